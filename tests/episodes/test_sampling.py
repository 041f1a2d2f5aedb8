import itertools
from collections import Counter

import jax
import numpy as np
import pytest

from jfsl.episodes import class_index, classification, draw, gather

SIZES = [5, 9, 200, 5, 31, 6]
LABELS = np.random.default_rng(0).permutation(np.repeat([3, 4, 7, 8, 20, 21], SIZES))


@pytest.fixture(scope="module")
def episodes():
    keys = jax.random.split(jax.random.key(0), 20_000)
    return jax.device_get(jax.jit(jax.vmap(classification(3, 2, 3).sample, (0, None)))(keys, class_index(LABELS)))


def assert_uniform(counts):
    """Pearson's statistic lies within five deviations of its mean."""
    counts, freedom = np.asarray(counts), len(counts) - 1
    assert ((counts - counts.mean()) ** 2 / counts.mean()).sum() < freedom + 5 * np.sqrt(2 * freedom)


def test_every_ordered_draw_is_equally_likely():
    keys = jax.random.split(jax.random.key(0), 30_000)
    draws = np.asarray(jax.jit(jax.vmap(lambda key: draw(jax.random.bits(key, (3, 2)), np.array([5, 3]))))(keys))
    for column, size in enumerate((5, 3)):
        counts = Counter(map(tuple, draws[:, :, column].tolist()))
        assert set(counts) == set(itertools.permutations(range(size), 3))
        assert_uniform(list(counts.values()))


def test_no_example_or_class_appears_twice(episodes):
    for drawn in (np.hstack([episodes.support.features, episodes.query.features]), episodes.support.class_ids):
        assert (np.diff(np.sort(drawn)) > 0).all()


def test_targets_name_the_true_classes(episodes):
    support, query, query_targets = episodes
    for rows, targets, each in ((support.features, support.targets, 2), (query.features, query_targets, 3)):
        np.testing.assert_array_equal(np.take_along_axis(support.class_ids, targets.argmax(2), 1), LABELS[rows])
        assert (targets.sum(1) == each).all()


def test_classes_and_their_examples_are_equally_often_support(episodes):
    assert_uniform(np.unique(episodes.support.class_ids[:, 0], return_counts=True)[1])
    times = np.bincount(episodes.support.features.ravel(), minlength=len(LABELS))
    for label in set(LABELS):
        assert_uniform(times[label == LABELS])


def test_gather_takes_any_pytree_and_scales_pixels(episodes):
    episode = jax.tree.map(lambda leaf: leaf[0], episodes)
    features = {"pixels": np.arange(256, dtype=np.uint8), "labels": LABELS}
    gathered = gather(episode, features).query.features
    np.testing.assert_allclose(gathered["pixels"], episode.query.features / 255, rtol=1e-6)
    np.testing.assert_array_equal(gathered["labels"], LABELS[episode.query.features])


@pytest.mark.parametrize("sizes", [(7, 1, 1), (2, 3, 3)])
def test_data_that_cannot_fill_an_episode_is_refused(sizes):
    with pytest.raises(ValueError, match="has 6 classes, and its smallest has 5"):
        jax.jit(classification(*sizes).sample)(jax.random.key(0), class_index(LABELS))


def test_the_answer_is_the_best_class_and_masked_queries_do_not_count():
    task, scores = classification(2, 1, 1), np.array([[0, 1.0], [2, 1], [0, 3]])
    assert task.answer(scores).tolist() == [1, 0, 1]
    metrics = task.metrics(scores, np.eye(2)[[1, 1, 0]], np.array([True, True, False]))
    assert metrics == {"accuracy": 0.5, "precision": 0.5, "recall": 0.25, "f1": np.float32(1 / 3)}
