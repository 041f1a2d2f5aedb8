"""An encoder with a head, their weights, and the keys from which everything random follows."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PyTree

from jfsl.encoders import Encoder, Variables
from jfsl.episodes import Context, as_float, support_set
from jfsl.heads import Head

_STREAMS = ("test", "val", "train", "init")
_SAMPLE_VALUES = 2**24


class Learner(NamedTuple):
    """The functions of a method. Compiled programs are cached by it."""

    encoder: Encoder
    head: Head


class Weights(NamedTuple):
    """The arrays of a method. `shared` reaches the encoder and the head as `context.shared`."""

    encoder: Variables
    head: Variables
    shared: Any = None


def episode_keys(seed: int | Array, stream: str, numbers: Int[Array, " episodes"]) -> tuple[Array, Array]:
    """For each episode number, a key to sample the episode and a key for the method to use on it.

    They depend on the seed, the stream ("test", "val", "train" or "init") and the number alone.
    """
    # Each use of the generator is a loop to compile, so all keys come from one.
    words = jnp.stack([jnp.uint32(_STREAMS.index(stream)), jnp.asarray(seed, jnp.uint32)])
    fold_in = functools.partial(jax.random.fold_in, jax.random.wrap_key_data(words, impl="threefry2x32"))
    keys = jax.vmap(jax.vmap(fold_in))(jnp.stack([2 * numbers, 2 * numbers + 1], 1))
    return keys[:, 0], keys[:, 1]


def init_keys(seed: int | Array) -> tuple[Array, Array]:
    """For the encoder's first weights, and for the head's."""
    (encoder_key,), (head_key,) = episode_keys(seed, "init", jnp.arange(1))
    return encoder_key, head_key


def _init(learner: Learner, way: int, shot: int, seed: Array, x: PyTree[Array], shared: Any) -> Weights:
    encoder_key, head_key = init_keys(seed)
    x, rows = as_float(x), jnp.arange(count_rows(x))
    variables = learner.encoder.init(encoder_key, x)
    features, _ = learner.encoder.apply(variables, x, rows >= 0, Context(encoder_key, shared))
    # A training episode's support. The masked rest of the sample is for a head that initialises an encoder.
    support = support_set(features, rows % way, way, mask=rows < way * shot)
    return Weights(variables, learner.head.init(head_key, support), shared)


_compiled_init = jax.jit(_init, static_argnums=(0, 1, 2))


def count_rows(x: PyTree) -> int:
    return jax.tree.leaves(x)[0].shape[0]


def values_per_row(x: PyTree) -> int:
    return sum(math.prod(leaf.shape[1:]) for leaf in jax.tree.leaves(x))


def work_per_row(x: PyTree) -> int:
    """About how many values an example makes on its way. A kind of example that makes more than it has says so."""
    return getattr(x, "work", None) or values_per_row(x)


def init_weights(
    learner: Learner, x: PyTree[np.ndarray], *, way: int, shot: int, seed: int, shared: Any = None
) -> Weights:
    """Fresh weights for training on examples `x`, in episodes of this way and shot."""
    count = max(way * shot, min(count_rows(x), 4096, _SAMPLE_VALUES // values_per_row(x)))
    rows = np.linspace(0, count_rows(x) - 1, count).round().astype(int)
    return _compiled_init(learner, way, shot, np.uint32(seed), jax.tree.map(lambda leaf: leaf[rows], x), shared)


def weight_shapes(learner: Learner, x: PyTree, *, way: int, shared: Any = None) -> Weights:
    """The shapes of the weights, with `shared` as it is. Of `x`, only shapes and types are read. Nothing compiles."""
    sample = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct((way, *leaf.shape[1:]), leaf.dtype), x)
    shapes = jax.eval_shape(functools.partial(_init, learner, way, 1), np.uint32(0), sample, shared)
    return shapes._replace(shared=shared)
