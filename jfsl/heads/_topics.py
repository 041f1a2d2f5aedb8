"""Supervised LDA with a distribution over classes for each topic (SLDA-TC, Acta Electronica Sinica 47(6), 2019).

Axes: `S` texts of `L` words, `N` classes, `T` topics, and `W` rows for the texts' distinct words, of which row 0 is
padding. Everything is for one support.
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jfsl.heads import _equations as eq


class Priors(NamedTuple):
    alpha: float = 0.1  # of a text's topics
    beta: float = 0.1  # of a topic's words
    gamma: float = 0.1  # of a topic's classes


class Counts(NamedTuple):
    """How many of the support's words each topic has."""

    by_word: Float[Array, "W T"]
    by_class: Float[Array, "T N"]


def number_words(ids: Int[Array, "S L"], size: int) -> tuple[Int[Array, " size"], int]:
    """For each of `size` ids, its row among the distinct ones in `ids`, or 0; and a bound on the rows, `W`."""
    present = jnp.zeros(size, jnp.int32).at[ids].set(1).at[0].set(0)
    return jnp.cumsum(present) * present, min(size, ids.size + 1)


def class_topics(words: Int[Array, "S L"], targets: Float[Array, "S N"], rows: int) -> Counts:
    """The counts with one topic for each class, which is where the sampler tends."""
    way = targets.shape[1]
    by_word = jnp.zeros((rows, way)).at[words, targets.argmax(1)[:, None]].add((words > 0).astype(jnp.float32))
    return Counts(by_word, jnp.diag(by_word.sum(0)))


def sample_topics(
    key: PRNGKeyArray,
    words: Int[Array, "S L"],
    targets: Float[Array, "S N"],
    topics: int,
    sweeps: int = 30,
    priors: Priors = Priors(),  # noqa: B008
) -> Int[Array, "S L"]:
    """Each word's topic after collapsed Gibbs sampling. For word w of text i in class k, with itself taken out:

    p(t) ~ (n_it + alpha) (n_tkw + beta) / (n_tk + V beta) (n_tk + gamma) / (n_t + N gamma)

    The words are numbered 1 to V. For each class without examples one topic goes unused, so padding changes nothing.
    """
    chex.assert_rank([words, targets], 2)
    (texts, length), way = words.shape, targets.shape[1]
    classes, labels, real = eq.classes_present(targets).sum(), targets.argmax(1), (words > 0).ravel()
    usable, order = jnp.arange(topics) < topics - way + classes, jnp.argsort(~real, stable=True)
    text, word = order // length, words.ravel()[order]
    label, distinct = labels[text], words.max()

    def uniforms(sweep: Array | int) -> Float[Array, " tokens"]:
        own = jax.random.fold_in(key, sweep)
        return jax.vmap(lambda i: jax.random.uniform(jax.random.fold_in(own, i)))(jnp.arange(real.size))

    # All counts are rows of one array, so that a step reads and writes it once.
    pairs = jnp.unique(word * way + label, return_inverse=True, size=real.size)[1]
    starts = texts, texts + real.size, texts + real.size + way
    places = jnp.stack([text, starts[0] + pairs, starts[1] + label, jnp.full_like(text, starts[2])], 1)
    first = (uniforms(0) * usable.sum()).astype(jnp.int32)
    counts = jnp.zeros((starts[2] + 1, topics)).at[places, first[:, None]].add(real[order, None].astype(jnp.float32))

    def sweep(number: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        chances = uniforms(number + 1)

        def step(i: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            counts, assigned = state
            others = counts[places[i]] - jax.nn.one_hot(assigned[i], topics)[None]
            n_it, n_tkw, n_tk, n_t = others
            weights = (n_it + priors.alpha) * (n_tkw + priors.beta) / (n_tk + distinct * priors.beta)
            weights *= usable * (n_tk + priors.gamma) / (n_t + classes * priors.gamma)
            sums = jnp.cumsum(weights)
            topic = jnp.minimum((sums <= chances[i] * sums[-1]).sum(), usable.sum() - 1)
            return counts.at[places[i]].set(others + jax.nn.one_hot(topic, topics)[None]), assigned.at[i].set(topic)

        return jax.lax.fori_loop(0, real.sum(), step, state)

    _, assigned = jax.lax.fori_loop(0, sweeps, sweep, (counts, first))
    return jnp.zeros_like(assigned).at[order].set(assigned).reshape(words.shape)


def count_topics(
    assigned: Int[Array, "S L"], words: Int[Array, "S L"], targets: Float[Array, "S N"], rows: int, topics: int
) -> Counts:
    real = (words > 0).astype(jnp.float32)
    by_class = jnp.zeros((topics, targets.shape[1])).at[assigned, targets.argmax(1)[:, None]].add(real)
    return Counts(jnp.zeros((rows, topics)).at[words, assigned].add(real), by_class)


def topic_words(counts: Counts, beta: float) -> Float[Array, "W T"]:
    """phi_tw = (n_tw + beta) / (n_t + V beta), and zero for a topic without words."""
    sizes, distinct = counts.by_word.sum(0, keepdims=True), counts.by_word.any(1).sum()
    return jnp.where(sizes > 0, (counts.by_word + beta) / jnp.maximum(sizes + distinct * beta, 1), 0)


def word_classes(counts: Counts, present: Array, priors: Priors) -> Float[Array, "W N"]:
    """P(k | w) ~ sum_t phi_tw delta_tk, with delta_tk = (n_tk + gamma) / (n_t + N gamma); uniform for other words."""
    delta = (counts.by_class + priors.gamma) * present[None]
    joint = eq.matmul(topic_words(counts, priors.beta), delta / jnp.maximum(delta.sum(1, keepdims=True), 1e-12))
    joint = jnp.where(counts.by_word.any(1, keepdims=True), joint, present[None])
    return joint / jnp.maximum(joint.sum(1, keepdims=True), 1e-30)
