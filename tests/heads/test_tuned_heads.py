"""`kernel-ridge` and `simpleshot` against plain NumPy, and what they make of names and of uneven classes."""

import functools

import jax
import numpy as np
import pytest

from jfsl import heads
from jfsl.episodes import Context, Side, TextFeatures, query_set, support_set
from tests.samples import assert_close

KERNEL_RIDGE, SIMPLESHOT = heads.kernel_ridge(), heads.simpleshot()
both = pytest.mark.parametrize("head", [KERNEL_RIDGE, SIMPLESHOT], ids=["kernel-ridge", "simpleshot"])


@functools.partial(jax.jit, static_argnums=0)
def run(head, support, queries):
    state = head.adapt({}, support, Context(jax.random.key(0)))
    return head.score({}, state, query_set(queries), Context(jax.random.key(0))).scores, state


def clusters(way=10, shot=3, width=24, noise=1.6, seed=0):
    """Centres, a support, and 40 queries of each class with their labels."""
    rng = np.random.default_rng(seed)
    centres, y, query_y = rng.normal(size=(way, width)), np.arange(way * shot) % way, np.arange(way * 40) % way
    x, queries = (
        np.float32(centres[labels] + noise * rng.normal(size=(len(labels), width))) for labels in (y, query_y)
    )
    return np.float32(centres), support_set(x, y, way), queries, query_y


def accuracy(head, support, queries, y):
    return np.mean(run(head, support, queries)[0].argmax(1) == y)


def gaussian(a, b, gamma=1.0):
    return np.exp(-gamma / 2 * np.square(a[:, None] - b[None]).sum(2))


@pytest.mark.parametrize("landmarks", [None, np.arange(12), np.arange(0, 12, 2)], ids=["exact", "all", "half"])
def test_closed_form_leave_one_out_equals_refitting(landmarks):
    rng = np.random.default_rng(0)
    x, y, mask = rng.normal(size=(12, 3)), rng.normal(size=(12, 2)), np.ones(12, bool)
    kernel, basis = gaussian(x, x), np.arange(12) if landmarks is None else landmarks

    def fitted(rows):
        columns = kernel[rows][:, basis]
        return np.linalg.solve(columns.T @ columns + 0.3 * kernel[basis][:, basis], columns.T @ y[rows])

    if landmarks is None:
        solved = heads.kernel_ridge_solve(np.float32(kernel), np.float32(y), mask, 0.3)
    else:
        solved = heads.landmark_ridge_solve(np.float32(kernel[:, basis]), basis, np.float32(y), mask, 0.3)
    held_out = np.array([kernel[i, basis] @ fitted(np.arange(12) != i) for i in range(12)])
    assert_close(solved, (fitted(mask), held_out), 2e-3)


def test_kernel_ridge_is_the_documented_equation():
    _, support, queries, _ = clusters()
    x = np.asarray(support.features, float)
    z, q = ((each - x.mean(0)) / np.sqrt(x.var(0).sum()) for each in (x, queries))
    estimates = gaussian(q, z, 2.0) @ np.linalg.solve(gaussian(z, z, 2.0) + 0.1 * np.eye(30), support.targets)
    scores = np.asarray(run(heads.kernel_ridge(gamma=2.0, ridge=0.1, between=0.0), support, queries)[0])
    expected = np.arcsinh(10 * estimates)
    assert_close(scores / scores.max(), expected / expected.max())


def test_simpleshot_is_the_nearest_mean_after_centring_and_normalising():
    _, support, queries, _ = clusters()
    x, y = np.asarray(support.features, float), np.asarray(support.targets).argmax(1)
    z, q = ((v - x.mean(0)) / np.linalg.norm(v - x.mean(0), axis=1, keepdims=True) for v in (x, queries))

    def distances(points, kept):
        return np.stack([np.square(points - z[kept & (y == k)].mean(0)).sum(-1) for k in range(10)], -1)

    scores, state = run(heads.simpleshot(normalise=True), support, queries)
    expected = distances(q, y >= 0)
    scale = np.mean(scores / expected)
    assert scale < 0
    assert_close(scores, scale * expected)
    assert_close(state.held_out, scale * np.array([distances(z[i], np.arange(30) != i) for i in range(30)]))


@both
def test_a_large_offset_or_another_unit_changes_no_score(head):
    _, support, queries, _ = clusters()
    moved = run(head, support._replace(features=50 * (support.features + 1000)), 50 * (queries + 1000))[0]
    assert_close(moved, run(head, support, queries)[0], 2e-3)


def test_leave_one_out_finds_a_narrow_kernel_where_one_is_needed():
    rng = np.random.default_rng(0)
    x = np.float32(rng.uniform(0, 4, (900, 2)))
    y = x.astype(int).sum(1) % 2  # a chessboard
    support = support_set(x[:300], y[:300], 2)
    assert accuracy(KERNEL_RIDGE, support, x[300:], y[300:]) > 0.82
    assert accuracy(heads.kernel_ridge(gamma=1.5, ridge=0.15), support, x[300:], y[300:]) < 0.75


@both
def test_leave_one_out_leans_on_the_view_that_tells(head):
    _, support, queries, y = clusters(shot=10, noise=1.0)
    noise = np.float32(np.random.default_rng(1).normal(size=(500, 8)))
    features = TextFeatures(noise[:100], support.features)
    scores, state = run(head, support._replace(features=features), TextFeatures(noise[100:], queries))
    assert getattr(state, "settings", state).mix[1] > 0.6 and np.mean(scores.argmax(1) == y) > 0.8


@both
def test_telling_names_help_and_misleading_ones_change_nothing(head):
    centres, support, queries, y = clusters(shot=1)
    named, misled = (support._replace(side=Side(names + 3, np.ones(10, bool))) for names in (centres, centres[::-1]))
    assert accuracy(head, named, queries, y) > accuracy(head, support, queries, y) + 0.1
    assert_close(run(head, misled, queries)[0], run(head, support, queries)[0], 1e-3)


@both
@pytest.mark.parametrize("with_examples", [0, 7])
def test_a_class_with_only_a_name_gets_its_share_of_answers(head, with_examples):
    centres, support, queries, y = clusters(shot=8, noise=1.0)
    mask = np.asarray(support.targets).argmax(1) < with_examples
    answers = run(head, support._replace(mask=mask, side=Side(centres, np.ones(10, bool))), queries)[0].argmax(1)
    assert np.mean((answers == y)[y >= 7]) > 0.85 and np.mean((answers == y)[y < 7]) > 0.7


def test_a_class_of_one_is_answered_about_as_often_as_a_class_of_ten():
    _, support, queries, _ = clusters(shot=10)
    small = (np.asarray(support.targets).argmax(1) < 5) & (np.arange(100) >= 10)
    assert 0.3 < np.mean(run(KERNEL_RIDGE, support._replace(mask=~small), queries)[0].argmax(1) < 5) < 0.65


def test_landmarks_cost_little_accuracy_also_when_tuning_on_a_sample():
    _, support, queries, y = clusters(shot=160)
    exact, bounded = (run(heads.kernel_ridge(landmarks=count), support, queries) for count in (4096, 200))
    assert len(bounded[1].solution.basis) == 200
    assert np.mean(bounded[0].argmax(1) == y) > np.mean(exact[0].argmax(1) == y) - 0.03
    assert (
        abs(np.mean(bounded[1].held_out.argmax(1) == support.targets.argmax(1)) - np.mean(bounded[0].argmax(1) == y))
        < 0.06
    )
