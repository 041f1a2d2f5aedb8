"""What holds for episodes of any data. Shapes are fixed, so that each sampler compiles once."""

import dataclasses
import functools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jfsl import episodes
from jfsl.recipe import Conditions
from tests.seeded import seeded

CLASSES, ROWS, WAY, SHOT, QUERY = 6, 60, 3, 2, 3
SEEDS = st.integers(0, 2**32 - 1)
TASKS = {
    "plain": episodes.classification(WAY, SHOT, QUERY),
    "uneven": episodes.realistic(WAY, SHOT, QUERY, Conditions(least_way=2, least_shot=1)),
    "skewed and open": episodes.realistic(WAY, SHOT, QUERY, Conditions(dirichlet=0.3, unknown=2)),
}


@st.composite
def labels(draw):
    """Any numbers, in any order, in classes from the smallest that fills an episode to one that has all the rest."""
    ids = draw(st.lists(st.integers(0, 10_000), min_size=CLASSES, max_size=CLASSES, unique=True))
    spare = ROWS - CLASSES * (SHOT + QUERY)
    more = draw(st.lists(st.sampled_from(ids), min_size=spare, max_size=spare))
    return np.random.default_rng(draw(SEEDS)).permutation(ids * (SHOT + QUERY) + more)


@functools.cache
def sampler(task):
    return jax.jit(task.sample)


def sampled(task, index, seed):
    return jax.device_get(sampler(task)(jax.random.key(seed), dataclasses.replace(index, smallest=SHOT + QUERY)))


def used_rows(support, query):
    rows = np.append(support.features[support.mask], query.features[query.mask])
    assert len(set(rows)) == len(rows) and rows.min() >= 0 and rows.max() < ROWS
    return rows


@seeded
@given(
    bits=st.lists(st.sampled_from([0, 1, 2**31, 2**32 - 1]) | SEEDS, min_size=6, max_size=6),
    size=st.integers(1, 8) | st.integers(1, 2**31 - 1),
)
def test_a_draw_equals_taking_from_a_list(bits, size):
    taken = []
    for turn, number in enumerate(bits[:size]):
        rank = number % (size - turn)
        for earlier in sorted(taken):
            rank += earlier <= rank
        taken.append(rank)
    drawn = jax.jit(episodes.draw)(np.uint32(bits)[:, None], np.int32([size]))
    assert drawn[:size, 0].tolist() == taken and len(set(taken)) == len(taken) and max(taken) < size


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
@seeded
@given(y=labels(), seed=SEEDS)
def test_rows_are_distinct_and_have_their_own_classes(task, y, seed):
    support, query, targets = sampled(task, episodes.class_index(y), seed)
    used_rows(support, query)
    assert len(set(support.class_ids)) == WAY and query.mask.any()
    for part, truth in ((support, support.targets), (query, targets)):
        np.testing.assert_array_equal(truth[part.mask], y[part.features[part.mask], None] == support.class_ids[None])
    np.testing.assert_array_equal(support.targets[support.mask].any(0), support.class_mask)


@seeded
@given(y=labels(), seed=SEEDS)
def test_a_regression_episode_has_the_targets_of_one_task(y, seed):
    values = np.arange(2.0 * ROWS).reshape(ROWS, 2)
    support, query, targets = sampled(episodes.regression(SHOT, QUERY), episodes.task_index(y, values), seed)
    rows = used_rows(support, query)
    assert len(rows) == SHOT + QUERY and set(y[rows]) == set(support.class_ids)
    np.testing.assert_array_equal(np.concatenate([support.targets, targets]), values[rows])


@seeded
@given(seed=SEEDS, crowd=st.integers(10, ROWS))
def test_rows_with_several_labels_come_once_and_give_each_its_shots(seed, crowd):
    marks, rng = np.zeros((ROWS, CLASSES), bool), np.random.default_rng(seed)
    for column in marks.T:
        column[rng.choice(crowd, 10, replace=False)] = True
    support, query, targets = sampled(episodes.multi_label(WAY, SHOT, QUERY), episodes.label_index(marks), seed)
    rows, given_targets = used_rows(support, query), support.targets[support.mask]
    assert (given_targets.sum(0) >= SHOT).all()
    np.testing.assert_array_equal(
        np.concatenate([given_targets, targets[query.mask]]), marks[rows][:, support.class_ids]
    )
