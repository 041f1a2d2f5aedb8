"""Trained encoders of `Words`. The word vectors stay as they are; entity positions join them where texts have any."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jfsl.encoders._base import Encoder, Variables
from jfsl.episodes import Context, Words
from jfsl.errors import check_count
from jfsl.layers import lstm
from jfsl.layers.conv import kernel_init
from jfsl.layers.words import POSITION_WIDTH, for_each_text, init_positions, positions, word_vectors

_SPANS = (3, 4, 5)
# A tap is one word of one span's window.
_OWNERS, _OFFSETS = np.array([(i, offset) for i, span in enumerate(_SPANS) for offset in range(span)]).T


def _start(key: PRNGKeyArray, words: Words) -> tuple[dict[str, Any], int]:
    """The position embeddings, if any, and the width of a word with them."""
    if words.entities is None:
        return {}, words.width
    return {"positions": init_positions(key)}, words.width + POSITION_WIDTH


def _places(params: dict[str, Any], words: Words) -> Float[Array, "n L k"]:
    if "positions" not in params:
        return jnp.zeros((*words.ids.shape, 0))
    return jnp.where(words.mask[..., None], positions(params["positions"], words), 0)


def _best_windows(x: Float[Array, "L d"], mask: Bool[Array, " L"], kernel: Float[Array, "d taps*F"]) -> Array:
    """For each span and filter, `[spans, F]`, the real word at which the window with the largest response starts."""
    products = jnp.pad(x @ kernel, ((0, max(_SPANS) - 1), (0, 0))).reshape(
        -1, len(_OFFSETS), kernel.shape[1] // len(_OFFSETS)
    )
    taps = [products[offset : offset + len(x), tap] for tap, offset in enumerate(_OFFSETS)]
    responses = jnp.stack(
        [sum(each for each, own in zip(taps, _OWNERS, strict=True) if own == i) for i in range(len(_SPANS))]
    )
    return jnp.where(mask[None, :, None], responses, -jnp.inf).argmax(1)


def cnn(*, filters: int = 50) -> Encoder:
    """So many filters each over 3, 4 and 5 words, their maxima over the text, and a ReLU (Kim, EMNLP 2014)."""
    check_count("filters", filters, 1, 2048)

    def init(key: PRNGKeyArray, words: Words) -> Variables:
        key, *keys = jax.random.split(key, 1 + len(_SPANS))
        params, width = _start(key, words)
        for span, key in zip(_SPANS, keys, strict=True):
            params[f"kernel{span}"] = kernel_init(key, (span, width, filters)).transpose(0, 2, 1)
        return {"params": params | {"bias": jnp.zeros(len(_SPANS) * filters)}}

    def apply(variables: Variables, words: Words, mask: Array, context: Context) -> tuple[Array, None]:
        params = variables["params"]

        kernel = jnp.concatenate([params[f"kernel{span}"] for span in _SPANS])
        flat, places = kernel.reshape(-1, kernel.shape[2]), _places(params, words)
        # Only the winning windows have a gradient, so they are found first, and then computed again by themselves.
        fixed, columns = jax.lax.stop_gradient((places, flat.T))

        def search(vectors: Float[Array, "L d"], places: Float[Array, "L k"], real: Bool[Array, " L"]) -> Array:
            return _best_windows(jnp.concatenate([vectors, places], 1), real, columns)

        starts = for_each_text(search, words, context.shared, fixed, words.mask)
        at = (starts[:, _OWNERS] + _OFFSETS[None, :, None]).reshape(len(words), -1)
        winners = Words(jnp.take_along_axis(words.ids, at, 1, mode="fill", fill_value=0), None, words.width)
        own, placed = flat[:, : words.width], flat[None, :, words.width :]
        taps = for_each_text(lambda vectors: (vectors * own).sum(1), winners, context.shared)
        taps += (jnp.take_along_axis(places, at[..., None], 1, mode="fill", fill_value=0) * placed).sum(2)
        by_span = jnp.split(taps.reshape(len(words), -1, filters), np.cumsum(_SPANS)[:-1], 1)
        maxima = jnp.concatenate([each.sum(1) for each in by_span], 1)
        return jax.nn.relu(maxima + params["bias"][None]), None

    return Encoder(init, apply)


def bilstm(*, hidden: int = 128, attention: int = 64) -> Encoder:
    """z = sum_i softmax_i(v . tanh(A h_i + a)) h_i, over the states h of a bidirectional LSTM (Geng et al., 2019).

    Args:
        hidden: units in each direction.
        attention: rows of A.
    """
    check_count("hidden", hidden, 1, 2048)
    check_count("attention", attention, 1, 2048)

    def init(key: PRNGKeyArray, words: Words) -> Variables:
        keys = jax.random.split(key, 4)
        params, width = _start(keys[0], words)
        params["lstm"] = lstm.init_lstm(keys[1], width, hidden, (2,))
        params["kernel"], params["bias"] = kernel_init(keys[2], (2 * hidden, attention)), jnp.zeros(attention)
        return {"params": params | {"out": kernel_init(keys[3], (attention, 1))[:, 0]}}

    def apply(variables: Variables, words: Words, mask: Array, context: Context) -> tuple[Array, None]:
        params = variables["params"]
        x = jnp.concatenate([word_vectors(words, context.shared), _places(params, words)], 2)
        states = lstm.bilstm(params["lstm"], x, words.mask).reshape(*words.ids.shape, -1)
        logits = jnp.tanh(states @ params["kernel"] + params["bias"][None, None]) @ params["out"]
        return jnp.einsum("nl,nld->nd", jax.nn.softmax(logits, where=words.mask), states), None

    return Encoder(init, apply)
