"""What `kernel-ridge` does with a very large support."""

import jax
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import jfsl
from jfsl import heads
from jfsl.episodes import Context, support_set
from jfsl.heads._discriminant import discriminant, ranks_of
from tests.heads.test_tuned_heads import run
from tests.samples import assert_close


def uneven(sizes, width, seed=0, apart=1.0):
    """Examples and their labels, then 200 queries of each class and theirs."""
    rng = np.random.default_rng(seed)
    centres = apart * rng.normal(size=(len(sizes), width))
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes)), np.arange(200 * len(sizes)) % len(sizes)
    return [each for y in labels for each in (np.float32(centres[y] + rng.normal(size=(len(y), width))), y)]


def equation(x, y, queries, penalty):
    """With the exact trace."""
    counts = np.bincount(y)
    means = np.stack([x[y == k].mean(0, float) for k in range(len(counts))])
    covariance = (x - means[y]).T @ (x - means[y]) / (len(y) - len(counts))
    inverse = np.linalg.inv(covariance + penalty * covariance.diagonal().mean() * np.eye(x.shape[1]))
    queries, means = queries - means.mean(0), means - means.mean(0)
    lengths, noise = np.diag(means @ inverse @ means.T), np.trace(inverse @ covariance) / counts
    shares = (lengths - noise).mean() / ((lengths - noise).mean() + noise)
    return shares * (queries @ inverse @ means.T) - shares**2 * lengths / 2


def test_scores_and_held_out_scores_are_the_documented_equation_and_padding_is_harmless():
    x, y, queries, _ = uneven([3000, 1200, 301], 400, apart=0.2)
    targets = np.float32(np.pad(np.eye(4)[y], ((0, 6), (0, 0))))  # with an empty class, and rows that take no part
    padded = np.pad(x, ((0, 6), (0, 0)), constant_values=50)
    linear, held_out = jax.jit(discriminant)(padded, np.zeros((len(padded), 1), "f"), targets, targets.any(1))
    scores = linear(np.pad(queries, ((0, 0), (0, 1))))[:, :3]
    chosen = min((0.01, 0.1, 1.0), key=lambda penalty: abs(scores - equation(x, y, queries, penalty)).max())
    assert_close(scores, equation(x, y, queries, chosen), 2e-3)
    out = np.isin(np.arange(len(y)), np.argsort(y, kind="stable")[1::4])
    assert_close(held_out[: len(y)][out, :3], equation(x[~out], y[~out], x[out], chosen), 2e-3)


def test_ranks_count_the_later_rows_of_a_class():
    targets = np.eye(3, 2, dtype=np.float32)[[1, 0, 1, 2, 1, 0]]
    assert ranks_of(targets).tolist() == [2, 1, 1, 6, 0, 0]


def test_rare_classes_are_recalled_better_than_by_logistic_regression_also_after_saving(tmp_path):
    x, y, queries, answers = uneven([11_000, 4000, 1200, 400, 110, 110], 100, apart=0.2)
    ours = jfsl.FewShotClassifier().fit(x, y)
    ours.save(tmp_path / "model")
    chances = jfsl.FewShotClassifier.load(tmp_path / "model").predict_proba(queries)
    assert_close(chances, ours.predict_proba(queries))
    right = chances.argmax(1) == answers
    theirs = LogisticRegression(class_weight="balanced").fit(x, y).predict(queries) == answers
    assert right[answers >= 4].mean() > theirs[answers >= 4].mean() + 0.05 and right.mean() > theirs.mean()
    assert chances.max(1).mean() == pytest.approx(right.mean(), abs=0.05)


def test_on_curved_boundaries_it_is_within_three_points_of_the_regression():
    x = np.float32(np.random.default_rng(0).uniform(0, 3, (19_000, 2)))
    y = x.astype(int).sum(1) % 2  # a chessboard
    support, accuracies = support_set(x[:17_000], y[:17_000], 2), []
    for ridge in (None, 0.02):
        scores, state = run(heads.kernel_ridge(ridge=ridge, landmarks=256), support, x[17_000:])
        assert hasattr(state.solution, "linear") == (ridge is None)
        accuracies.append(np.mean(scores.argmax(1) == y[17_000:]))
    assert accuracies[0] > max(accuracies[1] - 0.03, 0.9)


def test_a_mistyped_label_takes_almost_no_answers():
    x, y, queries, answers = uneven([5500] * 3, 32, apart=0.2)
    mistyped = np.where(np.arange(len(y)) == 0, 3, y)
    head = heads.kernel_ridge(landmarks=256)
    clean, found = (run(head, support_set(x, labels, 4), queries)[0].argmax(1) for labels in (y, mistyped))
    assert np.mean(found == 3) < 0.005 and np.mean(found == answers) > np.mean(clean == answers) - 0.01


def test_very_wide_features_keep_the_regression():
    def adapt(x):
        return heads.kernel_ridge().adapt({}, support_set(x, np.arange(17_000) % 2, 2), Context(jax.random.key(0)))

    states = (jax.eval_shape(adapt, jax.ShapeDtypeStruct((17_000, width), np.float32)) for width in (6144, 6145))
    assert [hasattr(state.solution, "linear") for state in states] == [True, False]
