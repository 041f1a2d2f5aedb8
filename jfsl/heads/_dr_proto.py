"""DR-Proto: a prototype for each query and class, by dynamic routing."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jfsl.encoders import Variables
from jfsl.episodes import Context, Query, Support
from jfsl.errors import check_choice, check_count, check_positive
from jfsl.heads import _equations as eq
from jfsl.heads._base import Head, Output
from jfsl.heads._labels import paired
from jfsl.heads._routing import route, squash
from jfsl.layers.rowwise import for_each_row

Cross = Callable[[Float[Array, " d"], Float[Array, " d"]], Float[Array, " d"]]
CROSSES = ("gate", "linear", "product", "dense", "none")
_WIDEST = 2048  # Beyond it, W is diagonal.
_VALUES_AT_ONCE = 2**14


class _State(NamedTuple):
    votes: Float[Array, "S d"]
    targets: Float[Array, "S N"]


def cross_features(u: Float[Array, "S d"], v: Float[Array, " d"], kind: str, tau: float) -> Float[Array, "S d"]:
    """The support's vectors `u`, strengthened or weakened by a query's `v`, element by element.

    gate: u exp(-|u - v| / tau),   linear: u (1 - |u - v| / tau),   product: u (1 + |u v| / tau)
    """
    if kind == "product":
        return u * (1 + jnp.abs(u * v[None]) / tau)
    apart = jnp.abs(u - v[None]) / tau
    return u * (jnp.exp(-apart) if kind == "gate" else 1 - apart)


def dr_proto(
    overlap: bool = False,
    *,
    cross: str | Cross = "gate",
    tau: float = 1.0,
    iterations: int = 3,
    scale: float | None = None,
) -> Head:
    """Score a query by its distance to prototypes that are routed for it alone. It also runs untrained.

        u_j = squash(W z_j + b),   v = squash(W z + b),   c_k = route(cross(u, v)),   scores_k = -scale |v - c_k|
        loss = mean sum_k (softmax(scores)_k - Y_k)^2

    Args:
        overlap: an example may be of several classes.
        cross: a kind of `cross_features`; "dense", which adds a learned map of [u v; |u - v|] to u; "none"; or your
            own function of one support vector and one query vector.
        iterations: rounds of routing.
        scale: by default it is learned, from 10. The paper's is 1.

    The head of DRP-SLDA (Journal of Data Acquisition and Processing, 2022, no. 3), reconstructed from its prose.
    """
    if not callable(cross):
        check_choice("cross", cross, CROSSES)
    check_positive("tau", tau)
    check_count("iterations", iterations, 1, 100)
    check_positive("scale", scale)

    def init(key: PRNGKeyArray, support: Support) -> Variables:
        width = eq.flatten(support.features).shape[1]
        shape = (width, width) if width <= _WIDEST else (width,)
        params = {"change": jnp.zeros(shape), "shift": jnp.zeros(width)}
        params |= {"products": jnp.zeros(shape), "differences": jnp.zeros(shape)} if cross == "dense" else {}
        return {"params": params | ({} if scale else {"log_scale": jnp.float32(1)})}

    def mapped(x: Float[Array, "m d"], matrix: Array) -> Float[Array, "m d"]:
        """Adam moves every weight by about its rate, which for a whole matrix must shrink with the width."""
        return x @ matrix / len(matrix) if matrix.ndim == 2 else x * matrix[None]

    def transform(params: dict[str, Array], z: Float[Array, "m d"]) -> Float[Array, "m d"]:
        return squash(z + mapped(z, params["change"]) + params["shift"][None] / z.shape[1] ** 0.5)

    def crossed(params: dict[str, Array], u: Float[Array, "S d"], v: Float[Array, " d"]) -> Float[Array, "S d"]:
        if callable(cross):
            return jax.vmap(cross, (0, None))(u, v)
        if cross == "dense":
            return u + mapped(u * v[None], params["products"]) + mapped(jnp.abs(u - v[None]), params["differences"])
        return u if cross == "none" else cross_features(u, v, cross, tau)

    def adapt(variables: Variables, support: Support, context: Context) -> _State:
        z, targets = eq.examples(support)
        return _State(transform(variables["params"], z), targets)

    def score(variables: Variables, state: _State, query: Query, context: Context) -> Output:
        params = variables["params"]

        def one(v: Float[Array, " d"]) -> tuple[Float[Array, " N"], dict[str, Array]]:
            vectors, couplings = route(crossed(params, state.votes, v), state.targets, iterations, overlap=overlap)
            evidence = {"routing": couplings.sum(1), "features": v, "prototypes": vectors}
            return jnp.sqrt(jnp.square(vectors - v[None]).sum(1) + 1e-12), evidence

        queries = transform(params, eq.flatten(query.features))
        distances, evidence = for_each_row(one, queries, state.votes.size, _VALUES_AT_ONCE)
        scores = -(scale or 10 ** params["log_scale"]) * distances
        return Output(eq.mask_classes(scores, state.targets), evidence)

    return Head(init, adapt, score, eq.softmax_mse, ready=True)


def label_routing(**options: Any) -> Head:
    """`dr_proto` with a pair of routed prototypes for each label."""
    return paired(dr_proto(True, **options))
