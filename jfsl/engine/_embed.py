"""Encoding every example once."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from jfsl.encoders import Encoder, Variables, identity
from jfsl.engine._learner import Weights
from jfsl.episodes import Context, as_float

_VALUES_PER_BATCH = {"cpu": 2**17}  # Small enough for the activations to stay in the cache.
_BATCHES_PER_CALL = 16  # Batches of one call reuse their buffers; each new call faults in new pages.


@functools.partial(jax.jit, static_argnums=0)
def _encode(encoder: Encoder, variables: Variables, shared: Any, batches: Array) -> PyTree[Array]:
    context, mask = Context(jax.random.key(0), shared), jnp.ones(batches.shape[1], bool)
    features = jax.lax.map(lambda x: encoder.apply(variables, as_float(x), mask, context)[0], batches)
    return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), features)


def embed(
    encoder: Encoder, weights: Weights, x: np.ndarray, advance: Callable[[int], None] | None = None
) -> PyTree[np.ndarray]:
    """The features of each row of `x`, in order. `advance` is told how many more rows are done.

    The identity returns `x` itself, so pixels stay bytes until an episode gathers them.
    """
    if encoder is identity():
        return x
    batch = int(np.clip(_VALUES_PER_BATCH.get(jax.default_backend(), 2**22) // x[0].size, 1, min(len(x), 4096)))
    calls = math.ceil(len(x) / (batch * _BATCHES_PER_CALL))
    size = batch * math.ceil(len(x) / (batch * calls))
    parts = []
    for first in range(0, len(x), size):
        rows = x.take(range(first, first + size), axis=0, mode="clip").reshape(-1, batch, *x.shape[1:])
        parts.append(jax.device_get(_encode(encoder, weights.encoder, weights.shared, rows)))
        if advance:
            advance(min(size, len(x) - first))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[: len(x)], *parts)
