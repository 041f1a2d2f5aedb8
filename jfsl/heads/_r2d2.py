"""R2-D2 and LR-D2: a linear classifier that is solved on the support, and differentiated through."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jfsl.encoders import Variables
from jfsl.episodes import Context, Query, Support
from jfsl.errors import check_count, check_positive
from jfsl.heads import _equations as eq
from jfsl.heads._base import Head, Output
from jfsl.heads._ridge import penalised_solve, ridge_solve

_CLASSES_AT_ONCE = 8


def logistic_solve(
    x: Float[Array, "S d"], targets: Float[Array, "S N"], ridge: float | Array, steps: int = 5
) -> Float[Array, "d N"]:
    """One-against-the-rest logistic regression, by Newton's method from zero. Each step is a weighted ridge solve:

    eta = X w,   mu = sigmoid(eta),   s = mu (1 - mu),   w = X' (X X' + ridge diag(1/s))^-1 (eta + (y - mu) / s)
    """
    wide = len(x) <= x.shape[1]
    basis = eq.matmul(x, x.T) if wide else x  # With wide features, w = X'a, and the steps are taken in a.

    def one_class(y: Float[Array, " S"]) -> Array:
        def step(w: Array, _: None) -> tuple[Array, None]:
            eta = eq.matmul(basis, w)
            mu = jax.nn.sigmoid(eta)
            root = jnp.sqrt(jnp.maximum(mu * (1 - mu), 1e-6))
            right = root * eta + (y[:, None] - mu) / root
            if wide:
                return root * penalised_solve(root * basis * root.T, right, ridge), None
            return ridge_solve(root * x, right, ridge), None

        return jax.lax.scan(step, jnp.zeros((basis.shape[1], 1)), length=steps)[0][:, 0]

    solution = jax.lax.map(one_class, targets.T, batch_size=_CLASSES_AT_ONCE).T
    return eq.matmul(x.T, solution) if wide else solution


def _solved(solve: Callable[[Array, Array, Array], Array], ridge: float, scale: float, bias: bool) -> Head:
    check_positive("ridge", ridge)
    check_positive("scale", scale)

    def columns(x: Float[Array, "m d"], ones: Array) -> Float[Array, "m columns"]:
        return jnp.concatenate([x, ones[:, None].astype(x.dtype)], 1) if bias else x

    def init(key: PRNGKeyArray, support: Support) -> Variables:
        return {"params": {"log_ridge": jnp.log10(jnp.float32(ridge)), "log_scale": jnp.log10(jnp.float32(scale))}}

    def adapt(variables: Variables, support: Support, context: Context) -> tuple[Array, Array]:
        x, targets = eq.examples(support)
        return solve(columns(x, eq.examples_present(targets)), targets, 10 ** variables["params"]["log_ridge"]), targets

    def score(variables: Variables, state: tuple[Array, Array], query: Query, context: Context) -> Output:
        estimates = eq.matmul(columns(eq.flatten(query.features), jnp.ones_like(query.mask)), state[0])
        return Output(eq.mask_classes(10 ** variables["params"]["log_scale"] * estimates, state[1]))

    return Head(init, adapt, score, eq.cross_entropy, ready=True)


def r2d2(*, ridge: float = 0.1, scale: float = 10.0, bias: bool = False) -> Head:
    """Regress the support's one-hot targets on its features. It also runs untrained.

        W = X' (X X' + ridge I)^-1 Y,   scores = scale * z W,   loss = cross-entropy

    Args:
        ridge, scale: their first values. Training changes their logarithms.
        bias: join a column of ones to the features, as the paper does for images.

    Bertinetto, Henriques, Torr and Vedaldi, Meta-learning with Differentiable Closed-form Solvers, ICLR 2019, in the
    form of Bao et al. (ICLR 2020), whose scale starts at 1.
    """
    return _solved(ridge_solve, ridge, scale, bias)


def lrd2(*, ridge: float = 0.1, scale: float = 1.0, bias: bool = False, steps: int = 5) -> Head:
    """`r2d2` with logistic regression of each class against the rest, by so many Newton `steps`."""
    check_count("steps", steps, 1, 100)
    return _solved(lambda x, targets, penalty: logistic_solve(x, targets, penalty, steps), ridge, scale, bias)
