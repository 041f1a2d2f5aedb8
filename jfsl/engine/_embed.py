"""Encoding every example once."""

import functools
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from jfsl.encoders import Encoder, Variables, identity
from jfsl.engine._devices import in_threads
from jfsl.engine._learner import Weights, count_rows, values_per_row
from jfsl.episodes import Context, Words, as_float

_VALUES_PER_BATCH = {"cpu": 2**17}  # Small enough for the activations to stay in the cache.
_BATCHES_PER_CALL = 16  # Batches of one call reuse their buffers; each new call faults in new pages.


@functools.partial(jax.jit, static_argnums=0)
def _encode(encoder: Encoder, variables: Variables, shared: Any, batches: PyTree[Array]) -> PyTree[Array]:
    context, mask = Context(jax.random.key(0), shared), jnp.ones(jax.tree.leaves(batches)[0].shape[1], bool)
    features = jax.lax.map(lambda x: encoder.apply(variables, as_float(x), mask, context)[0], batches)
    return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), features)


def embed(
    encoder: Encoder, weights: Weights, x: PyTree[np.ndarray], advance: Callable[[int], None] | None = None
) -> PyTree[np.ndarray]:
    """The features of each row of `x`, in order. `advance` is told how many more rows are done.

    The identity returns `x` itself, so pixels stay bytes until an episode gathers them.
    """
    if encoder is identity():
        return x
    count, budget = count_rows(x), _VALUES_PER_BATCH.get(jax.default_backend(), 2**22)
    if isinstance(x, Words):  # Each stands for a vector.
        budget, weights = budget // 8, jax.device_put(weights)
    batch = int(np.clip(budget // values_per_row(x), 1, min(count, 4096)))
    calls = math.ceil(count / (batch * _BATCHES_PER_CALL))
    size = batch * math.ceil(count / (batch * calls))
    parts = []
    for first in range(0, count, size):
        rows = np.arange(first, first + size).clip(max=count - 1).reshape(-1, batch)
        batches = jax.tree.map(operator.itemgetter(rows), x)
        parts.append(jax.device_get(_encode(encoder, weights.encoder, weights.shared, batches)))
        if advance:
            advance(min(size, count - first))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[:count], *parts)


@functools.partial(jax.jit, static_argnums=0)
def _apply(module: Any, params: Any, batch: PyTree[Array]) -> Array:
    return module.apply({"params": params}, batch)


def embed_batches(module: Any, params: Any, batches: Iterable[PyTree[np.ndarray]]) -> Iterator[np.ndarray]:
    """A Flax module's output for each batch, in order. Later batches are made while earlier ones are computed."""
    return in_threads(functools.partial(_apply, module, params), batches, 2)
