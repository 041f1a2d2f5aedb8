"""Word vectors, their weighted sums, and each word's distance from a text's entities."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jfsl.episodes import Words
from jfsl.layers.rowwise import for_each_row

POSITION_WIDTH = 10
_FARTHEST = 40
_VALUES_AT_ONCE = 2**18


def look_up(table: Array, words: Words, missing: Any = 0) -> Array:
    """Each word's entry. A table may end before the words that were first seen later."""
    return jnp.take(table, words.ids, 0, mode="fill", fill_value=missing)


def word_vectors(words: Words, shared: Any) -> Float[Array, "... L d"]:
    """While variables are initialised there is no table yet, and the vectors are zero."""
    if shared is None:
        return jnp.zeros((*words.ids.shape, words.width))
    return jnp.take(shared["vectors"], words.ids, 0, mode="clip").astype(jnp.float32)


def for_each_text(function: Callable[..., Array], words: Words, shared: Any, *arrays: Array) -> Array:
    """`function(vectors [L, d], *rows of arrays)` for each text. All texts' vectors would take 100 MB an episode."""

    def one(rows: tuple[Any, ...]) -> Array:
        return function(word_vectors(rows[0], shared), *rows[1:])

    return for_each_row(one, (words, *arrays), words.ids.shape[1] * words.width, _VALUES_AT_ONCE)


def weighted_sum(words: Words, weights: Float[Array, "n L"], shared: Any) -> Float[Array, "n d"]:
    """sum_i weights_i e(w_i)."""
    return for_each_text(lambda vectors, row: row @ vectors, words, shared, weights)


def mean_vectors(words: Words, shared: Any, weights: Array | None = None) -> Float[Array, "n d"]:
    """The mean of the vectors of those words that have one, each times its entry of `weights`."""
    known = look_up(shared["known"], words, False).astype(jnp.float32)
    shares = known / jnp.maximum(known.sum(1, keepdims=True), 1)
    return weighted_sum(words, shares if weights is None else shares * look_up(weights, words), shared)


def init_positions(key: PRNGKeyArray) -> Float[Array, "2 distances 5"]:
    return 0.3 * jax.random.normal(key, (2, 2 * _FARTHEST + 1, POSITION_WIDTH // 2))


def positions(tables: Float[Array, "2 distances 5"], words: Words) -> Float[Array, "n L 10"]:
    """An embedding of each word's signed distance to the head and to the tail entity, which is 0 inside it."""
    assert words.entities is not None
    places, parts = jnp.arange(words.ids.shape[1])[None], []
    for entity in range(2):
        first, after = words.entities[:, 2 * entity, None], words.entities[:, 2 * entity + 1, None]
        distance = (jnp.minimum(places - first, 0) + jnp.maximum(places - after + 1, 0)).clip(-_FARTHEST, _FARTHEST)
        parts.append(jnp.where((first >= 0)[..., None], tables[entity][distance + _FARTHEST], 0))
    return jnp.concatenate(parts, 2)
