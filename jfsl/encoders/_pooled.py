"""Encoders of `Words` that have nothing to train. Each gives vectors of length one, or zero for a text of no words."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from jfsl.encoders._base import Encoder
from jfsl.episodes import Words
from jfsl.layers.words import look_up, mean_vectors


def _fixed(function: Callable[[Words, Any], Float[Array, "n d"]]) -> Encoder:
    def apply(variables: Any, words: Words, mask: Array, context: Any) -> tuple[Array, None]:
        z = function(words, context.shared)
        return z / jnp.sqrt(jnp.square(z).sum(1, keepdims=True) + 1e-24), None

    return Encoder(lambda key, x: {}, apply, ready=True)


def _in_columns(words: Words, shared: Any, values: Float[Array, "n L"]) -> Float[Array, "n columns"]:
    rows = jnp.arange(len(words))[:, None]
    return jnp.zeros((len(words), words.width)).at[rows, look_up(shared["columns"], words)].add(values * words.mask)


def _counts(words: Words, shared: Any) -> Float[Array, "n columns"]:
    return _in_columns(words, shared, jnp.ones(words.ids.shape))


def _tfidf(words: Words, shared: Any) -> Float[Array, "n columns"]:
    counts = jnp.maximum(_counts(words, shared), 1)
    return _in_columns(words, shared, look_up(shared["idf"], words)) * (1 + jnp.log(counts)) / counts


_BOW, _TFIDF = _fixed(_counts), _fixed(_tfidf)
_MEAN, _IDF = _fixed(mean_vectors), _fixed(lambda words, shared: mean_vectors(words, shared, shared["idf"]))


def bow() -> Encoder:
    """How often each word comes."""
    return _BOW


def tfidf() -> Encoder:
    """(1 + log count) idf for each word."""
    return _TFIDF


def mean() -> Encoder:
    """The mean of the words' vectors."""
    return _MEAN


def idf() -> Encoder:
    """The mean of the words' vectors, each times its inverse document frequency."""
    return _IDF
