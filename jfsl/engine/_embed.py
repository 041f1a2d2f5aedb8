"""Encoding every example once."""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, PyTree

from jfsl import heads
from jfsl.encoders import Encoder, identity
from jfsl.engine import _devices as devices
from jfsl.engine._learner import Learner, Weights, count_rows, values_per_row, work_per_row
from jfsl.engine._processes import check_alike, gathered, share_of
from jfsl.episodes import Context, as_float

_VALUES_PER_BATCH = {"cpu": 2**17}  # Small enough for the activations to stay in the cache.
_MOST_STORED = 2**27
_BATCHES_PER_CALL = 16  # Batches of one call reuse their buffers; each new call faults in new pages.


def _on_one_device(encoder: Encoder, weights: Weights, batches: PyTree[Array]) -> PyTree[Array]:
    context, mask = Context(jax.random.key(0), weights.shared), jnp.ones(jax.tree.leaves(batches)[0].shape[1], bool)
    features = jax.lax.map(lambda x: encoder.apply(weights.encoder, as_float(x), mask, context)[0], batches)
    return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), features)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _encode(encoder: Encoder, mesh: Mesh | None, weights: Weights, batches: PyTree[Array]) -> PyTree[Array]:
    return devices.on_each_device(functools.partial(_on_one_device, encoder), mesh)(weights, batches)


def embed(
    encoder: Encoder, weights: Weights, x: PyTree[np.ndarray], advance: Callable[[int], None] | None = None
) -> PyTree[np.ndarray]:
    """The features of each row of `x`, in order. `advance` is told how many more rows are done.

    The identity returns `x` itself, so pixels stay bytes until an episode gathers them.
    """
    if encoder is identity():
        return x
    check_alike((x, weights.encoder), "their data or models")
    count, budget = count_rows(x), _VALUES_PER_BATCH.get(jax.default_backend(), 2**22)
    mesh, spread, own = devices.mesh_of(jax.local_devices()), jax.local_device_count(), share_of(count)
    weights = devices.replicated(weights._replace(head={}), mesh)
    each = math.ceil(len(own) / spread)
    batch = int(np.clip(budget // work_per_row(x), 1, min(each, 4096)))
    calls = math.ceil(each / (batch * _BATCHES_PER_CALL))
    size, features = spread * batch * math.ceil(each / (batch * calls)), None

    def run(first: int) -> PyTree[Array]:
        rows = np.arange(first, first + size).clip(max=count - 1).reshape(-1, batch)
        return _encode(encoder, mesh, weights, jax.tree.map(operator.itemgetter(rows), x))

    for first, part in zip(own[::size], devices.in_threads(run, own[::size], 2), strict=True):
        features = devices.written(features, len(own), first - own.start, part)
        if advance:
            advance(min(size, own.stop - first) * count // len(own))
    return gathered(features, count)


def outgrows_memory(learner: Learner, weights: Weights, x: PyTree, count: int) -> bool:
    """Whether so many examples like `x` are better encoded anew in each episode than once.

    A vector with many concepts has features many times its own size, which are quick to compute.
    """
    if work_per_row(x) == values_per_row(x) or learner.encoder is identity():
        return False
    batches = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct((1, 1, *leaf.shape[1:]), leaf.dtype), x)
    values = values_per_row(_encode.eval_shape(learner.encoder, None, weights, batches))
    return values > work_per_row(x) and count * values > _MOST_STORED


_in_head = functools.lru_cache(maxsize=32)(heads.with_encoders)


def with_encoder_in_head(learner: Learner, weights: Weights) -> tuple[heads.Head, Weights]:
    """The same method as a head of raw examples, and its weights."""
    variables = heads.nest({"support": weights.encoder, "head": weights.head})
    return _in_head(learner.head, learner.encoder), Weights({}, variables, weights.shared)


@functools.partial(jax.jit, static_argnums=0)
def _apply(module: Any, params: Any, batch: PyTree[Array]) -> Array:
    return module.apply({"params": params}, batch)


def embed_batches(module: Any, params: Any, batches: Iterable[PyTree[np.ndarray]]) -> Iterator[np.ndarray]:
    """A Flax module's output for each batch, in order. Later batches are made while earlier ones are computed.

    Batches differ in shape, so they are not cut up: this process's devices take them in turn.
    """
    local = jax.local_devices()
    copies = [jax.device_put(params, device) for device in local] if len(local) > 1 else [params]
    return devices.in_threads(lambda pair: _apply(module, *pair), zip(itertools.cycle(copies), batches), 2 * len(local))
