import itertools
import math
from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np

from jfsl import heads
from tests.samples import assert_close

WORDS, LABELS, TOPICS = np.array([[1, 2, 0], [1, 0, 0], [2, 3, 0]]), np.array([0, 0, 1]), 2
PRIORS = heads.Priors(0.4, 0.3, 0.6)
TOKENS = [(text, int(word), int(LABELS[text])) for text, row in enumerate(WORDS) for word in row if word]


def joint(assignment):
    """The probability of these topics with the words and classes, up to a constant, as products of Gamma functions."""

    def dirichlet(pairs, prior, size):
        groups = Counter(group for group, _ in pairs)
        cells = math.prod(math.gamma(n + prior) / math.gamma(prior) for n in Counter(pairs).values())
        return cells * math.prod(math.gamma(size * prior) / math.gamma(n + size * prior) for n in groups.values())

    drawn = list(zip(assignment, TOKENS, strict=True))
    return (
        dirichlet([(text, t) for t, (text, _, _) in drawn], PRIORS.alpha, TOPICS)
        * dirichlet([((t, k), word) for t, (_, word, k) in drawn], PRIORS.beta, 3)
        * dirichlet([(t, k) for t, (_, _, k) in drawn], PRIORS.gamma, 2)
    )


def test_the_sampler_draws_from_the_exact_posterior():
    def sample(key):
        return heads.sample_topics(key, jnp.asarray(WORDS), jnp.eye(2)[LABELS], TOPICS, 25, PRIORS)

    chains = 40_000
    drawn = np.asarray(jax.jit(jax.vmap(sample))(jax.random.split(jax.random.key(0), chains)))[:, WORDS > 0]
    states, seen = list(itertools.product(range(TOPICS), repeat=len(TOKENS))), Counter(map(tuple, drawn.tolist()))
    exact = np.array([joint(state) for state in states])
    expected, counts = chains * exact / exact.sum(), np.array([seen[state] for state in states])
    assert expected.max() > 20 * expected.min()
    assert ((counts - expected) ** 2 / expected).sum() < 62  # chi-squared with 31 degrees of freedom, at 99.9%


def test_the_sampler_tends_to_the_closed_form():
    rng, labels = np.random.default_rng(0), np.arange(9) % 3
    own = rng.random((9, 40)) < 0.5
    words = jnp.asarray(
        np.where(own, 11 + 5 * labels[:, None] + rng.integers(0, 5, own.shape), rng.integers(1, 11, own.shape))
    )
    targets, present = jnp.eye(3)[labels], jnp.ones(3, bool)
    assigned = heads.sample_topics(jax.random.key(0), words, targets, 5, 200)
    sampled, limit = heads.count_topics(assigned, words, targets, 26, 5), heads.class_topics(words, targets, 26)
    assert sampled.by_class.max(1).sum() > 0.95 * words.size
    chances = [np.asarray(heads.word_classes(counts, present, heads.Priors())) for counts in (sampled, limit)]
    assert np.abs(chances[0] - chances[1])[11:].max() < 0.1  # the words that belong to one class
    assert_close(chances[1].sum(1), np.ones(26))
    assert_close(chances[1][0], np.full(3, 1 / 3))
