"""Induction networks."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jfsl.encoders import Variables
from jfsl.episodes import Context, Query, Support
from jfsl.errors import check_count
from jfsl.heads import _equations as eq
from jfsl.heads._base import Head, Output
from jfsl.heads._routing import route, squash

_WIDEST = 256  # The relation holds `slices` weights for each pair of features.


class _State(NamedTuple):
    forms: Float[Array, "N slices d"]  # c_k' M_m
    couplings: Float[Array, " S"]
    targets: Float[Array, "S N"]


def induction(*, iterations: int = 3, slices: int = 100) -> Head:
    """Induce each class's vector by routing, and relate a query to it by a neural tensor layer. It needs training.

        u_j = squash(W z_j + b),   c_k = route(u),   scores_k = w . relu([c_k' M_m z] for each m) + b'
        loss = mean (sigmoid(scores) - Y)^2

    Args:
        iterations: rounds of routing.
        slices: the number of matrices M.

    Geng et al., Induction Networks for Few-Shot Text Classification, EMNLP 2019. Departures: more than 256 features
    are first mapped to 256 by a learned matrix; W starts as the identity, and each M near a multiple of it.
    """
    check_count("iterations", iterations, 1, 100)
    check_count("slices", slices, 1, 1000)

    def init(key: PRNGKeyArray, support: Support) -> Variables:
        given = eq.flatten(support.features).shape[1]
        width, keys = min(given, _WIDEST), jax.random.split(key, 3)
        signs = jax.random.normal(keys[0], (slices,))
        params = {
            "transform": jnp.eye(width),
            "shift": jnp.zeros(width),
            "tensor": signs[None, :, None] * jnp.eye(width)[:, None]
            + 0.1 / width * jax.random.normal(keys[1], (width, slices, width)),
            "out": 2 * signs / slices,
            "bias": jnp.float32(-1.5),
        }
        if given > width:
            params["narrow"] = jax.random.normal(keys[2], (given, width)) / width**0.5
        return {"params": params}

    def narrowed(params: dict[str, Array], z: Float[Array, "m given"]) -> Float[Array, "m d"]:
        return z @ params["narrow"] if "narrow" in params else z

    def adapt(variables: Variables, support: Support, context: Context) -> _State:
        params, (z, targets) = variables["params"], eq.examples(support)
        votes = squash(narrowed(params, z) @ params["transform"] + params["shift"][None])
        vectors, couplings = route(votes, targets, iterations, squashed=True)
        return _State(jnp.einsum("nd,dme->nme", vectors, params["tensor"]), couplings.sum(1), targets)

    def score(variables: Variables, state: _State, query: Query, context: Context) -> Output:
        params = variables["params"]
        relations = jnp.einsum("qe,nme->qnm", narrowed(params, eq.flatten(query.features)), state.forms)
        scores = jax.nn.relu(relations) @ params["out"] + params["bias"]
        routing = jnp.broadcast_to(state.couplings, (len(scores), len(state.couplings)))
        return Output(eq.mask_classes(scores, state.targets), {"routing": routing})

    return Head(init, adapt, score, eq.sigmoid_mse)
