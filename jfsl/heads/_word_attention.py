"""Attention over a text's words that sees only their statistics, and so carries over to new classes."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jfsl.encoders import Variables
from jfsl.episodes import Context, Query, Support, Words
from jfsl.errors import InputError, check_count, check_positive, check_range
from jfsl.heads import _equations as eq
from jfsl.heads._base import Head, Output
from jfsl.heads._owned import nest, part_of
from jfsl.layers.lstm import bilstm, init_lstm
from jfsl.layers.words import POSITION_WIDTH, init_positions, look_up, positions, weighted_sum


class Statistic(NamedTuple):
    """How class-specific each word is. No gradient flows through it.

    fit(words, targets, rarity, context)      -> state, from the support alone
    apply(state, words, context)              -> t(w) `[texts, L]`
    evidence(state, words, attention)         -> arrays by name, with one row for each text
    """

    fit: Callable[[Words, Array, Array, Context], Any]
    apply: Callable[[Any, Words, Context], Array]
    evidence: Callable[[Any, Words, Array], dict[str, Array]] = lambda state, words, attention: {}


class _State(NamedTuple):
    rarity: Float[Array, " V"]
    statistics: tuple[Any, ...]
    head: Any


def count_words(words: Words, y: Int[np.ndarray, " n"]) -> dict[str, np.ndarray]:
    """How often each word comes in each training class, and in all of them."""
    ids, size = np.asarray(words.ids), int(words.ids.max()) + 1
    counts = np.zeros((y.max() + 1, size), np.float32)
    for number in np.unique(y):
        counts[number, 1:] = np.bincount(ids[y == number].ravel(), minlength=size)[1:]
    return {"class_counts": counts, "counts": counts.sum(0)}


def source_pool(shared: Any, support: Support, train: bool) -> Float[Array, " V"]:
    """Word counts of the training classes. In training the episode's classes are left out, if that leaves any."""
    if not train:
        return shared["counts"]
    rest = shared["counts"] - support.class_mask.astype(jnp.float32) @ shared["class_counts"][support.class_ids]
    return jnp.where(rest.any(), rest, shared["counts"])


def rarity(counts: Float[Array, " V"], epsilon: float) -> Float[Array, " V"]:
    """s(w) = epsilon / (epsilon + P(w)), with P a word's share of the `counts`."""
    return epsilon / (epsilon + counts / jnp.maximum(counts.sum(), 1))


def with_word_attention(
    head: Head,
    statistics: tuple[Statistic, ...],
    *,
    pool: bool = True,
    epsilon: float = 1e-3,
    hidden: int = 25,
    dropout: float = 0.1,
    normalise: bool = False,
    vote: bool = False,
) -> Head:
    """Put word attention in front of `head`. The result takes `Words`, and needs training.

        alpha = softmax over a text's words of v . biLSTM([s(w); t(w)]),   z = sum_i alpha_i e(w_i)

    Where texts have entities, each word's distances from them join the LSTM's input.

    Args:
        statistics: each gives one t(w).
        pool: use the rarity s(w) in the source pool.
        hidden: units in each direction.
        dropout: the share of the LSTM's outputs that a text loses in training.
        normalise: bring z to length one.
        vote: add a learned multiple of the statistic's evidence "votes" `[texts, N]` to the scores.
    """
    check_positive("epsilon", epsilon)
    check_count("hidden", hidden, 1, 1024)
    check_range("dropout", dropout, 0, 0.9)
    if not (pool or statistics):
        raise InputError("Without the source pool and the class statistic, attention has nothing to go by. Keep one.")

    def init(key: PRNGKeyArray, support: Support) -> Variables:
        keys, words = jax.random.split(key, 4), support.features
        params: dict[str, Any] = {} if words.entities is None else {"positions": init_positions(keys[0])}
        params["lstm"] = init_lstm(keys[1], pool + len(statistics) + len(params) * POSITION_WIDTH, hidden, (2,))
        params["out"] = jax.random.normal(keys[2], (2, hidden)) / hidden**0.5
        params |= {"log_vote": jnp.float32(0.5)} if vote else {}
        inner = head.init(keys[3], support._replace(features=jnp.zeros((len(words), words.width))))
        return nest({"attention": {"params": params}, "head": inner})

    def attend(variables: Variables, state: _State, words: Words, context: Context) -> tuple[Array, Array]:
        params = variables["params"]["attention"]
        inputs = [4 * look_up(state.rarity, words, 1) - 3] if pool else []
        inputs += [each.apply(own, words, context) for each, own in zip(statistics, state.statistics, strict=True)]
        x = jax.lax.stop_gradient(jnp.stack(inputs, 2))
        x = jnp.concatenate([x, positions(params["positions"], words)], 2) if "positions" in params else x
        out = params["out"][..., None]
        if context.train and dropout:  # One key for each text, so that padding changes no other's.
            keys = jax.vmap(jax.random.fold_in, (None, 0))(context.key, jnp.arange(len(words)))
            kept = jax.vmap(lambda key: jax.random.bernoulli(key, 1 - dropout, (2, hidden)), out_axes=2)(keys)
            out = out * kept / (1 - dropout)
        logits = bilstm(params["lstm"], x, words.mask, lambda states: (out * states).sum(1, keepdims=True)).sum((2, 3))
        attention = jax.nn.softmax(logits, where=words.mask)
        z = weighted_sum(words, attention, context.shared)
        return eq.unit(z) if normalise else z, attention

    def adapt(variables: Variables, support: Support, context: Context) -> _State:
        rare = rarity(source_pool(context.shared, support, context.train), epsilon)
        fitted = tuple(each.fit(support.features, eq.membership(support), rare, context) for each in statistics)
        state = _State(rare, jax.lax.stop_gradient(fitted), None)
        own = dataclasses.replace(context, key=jax.random.split(context.key)[0])
        z, _ = attend(variables, state, support.features, own)
        return state._replace(head=head.adapt(part_of(variables, "head"), support._replace(features=z), context))

    def score(variables: Variables, state: _State, query: Query, context: Context) -> Output:
        z, attention = attend(variables, state, query.features, context)
        output = head.score(part_of(variables, "head"), state.head, query._replace(features=z), context)
        evidence = {"words": attention, "features": z, **(output.evidence or {})}
        for each, own in zip(statistics, state.statistics, strict=True):
            evidence |= each.evidence(own, query.features, attention)
        votes = 10 ** variables["params"]["attention"]["log_vote"] * evidence["votes"] if vote else 0
        return Output(output.scores + votes, evidence, output.batch_stats and {"head": output.batch_stats})

    return Head(init, adapt, score, head.loss, prepare=count_words, transductive=head.transductive)
