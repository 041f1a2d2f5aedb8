"""An encoder with a head, their weights, and the keys from which everything random follows."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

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


def _init(learner: Learner, shot: int, seed: Array, x: Array) -> Weights:
    (encoder_key,), (head_key,) = episode_keys(seed, "init", jnp.arange(1))
    x, rows = as_float(x), jnp.arange(len(x))
    variables = learner.encoder.init(encoder_key, x)
    features, _ = learner.encoder.apply(variables, x, jnp.ones(len(x), bool), Context(encoder_key))
    # Two classes of `shot` examples. The masked rest of the sample is for a head that initialises an encoder.
    support = support_set(features, rows % 2, 2, mask=rows < 2 * shot)
    return Weights(variables, learner.head.init(head_key, support))


_compiled_init = jax.jit(_init, static_argnums=(0, 1))


def init_weights(learner: Learner, x: np.ndarray, shot: int, seed: int) -> Weights:
    """Fresh weights for training on examples `x`, at `shot` examples a class."""
    count = max(2 * shot, min(len(x), 4096, _SAMPLE_VALUES // x[0].size))
    sample = x[np.linspace(0, len(x) - 1, count).round().astype(int)]
    return _compiled_init(learner, shot, np.uint32(seed), sample)


def weight_shapes(learner: Learner, shape: tuple[int, ...]) -> Weights:
    """The shapes of the weights for examples of `shape`. Nothing is compiled."""
    x = jax.ShapeDtypeStruct((2, *shape), jnp.float32)
    return jax.eval_shape(functools.partial(_init, learner, 1), np.uint32(0), x)
