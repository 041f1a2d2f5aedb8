import numpy as np
import pytest
from scipy import stats

from jfsl.results import class_interval, interval, student
from jfsl.results._intervals import seed_interval

WAY, SIZE = 5, 12


def nearest_mean(rng, classes, episodes):
    """One-shot episodes on a new draw of classes, which come in families and differ in their spread."""
    families = np.random.default_rng(9).normal(size=(12, 8))
    means = families[rng.integers(0, 12, classes)] + 0.35 * rng.normal(size=(classes, 8))
    x = means[:, None] + 0.6 * np.exp(0.3 * rng.normal(size=(classes, 1, 1))) * rng.normal(size=(classes, SIZE, 8))
    drawn = (
        rng.random((episodes, classes)).argsort(1)[:, :WAY]
        if classes < 1000
        else rng.integers(0, classes, (episodes, WAY))
    )
    z = x[drawn[..., None], rng.random((episodes, WAY, SIZE)).argsort(2)[..., :4]]
    prototypes, queries = z[:, :, 0], z[:, :, 1:].reshape(episodes, 3 * WAY, -1)
    scores = 2 * queries @ prototypes.mT - np.square(prototypes).sum(2)[:, None]
    return (scores.argmax(2) == np.repeat(np.arange(WAY), 3)).mean(1), drawn


@pytest.mark.parametrize(("classes", "episodes"), [(20, 600), (50, 300)])
def test_the_class_interval_covers_the_truth_about_95_times_in_100_and_the_usual_one_does_not(classes, episodes):
    rng = np.random.default_rng(0)
    truth, covered = nearest_mean(rng, 50_000, 50_000)[0].mean(), []
    for _ in range(400):
        values, drawn = nearest_mean(rng, classes, episodes)
        covered.append(abs(values.mean() - truth) < np.array([class_interval(values, drawn), interval(values)]))
    over_classes, over_episodes = np.mean(covered, 0)
    assert 0.92 <= over_classes <= 0.98 and over_episodes < 0.6


def test_more_episodes_do_not_shrink_the_class_interval_to_nothing():
    values, drawn = nearest_mean(np.random.default_rng(1), 20, 40_000)
    assert class_interval(values, drawn) > 0.8 * class_interval(values[:1000], drawn[:1000]) > 10 * interval(values)


def test_unused_places_and_repeats_of_a_class_do_not_count():
    values, drawn = nearest_mean(np.random.default_rng(2), 20, 200)
    padded = np.hstack([np.full((200, 1), -1), drawn, drawn[:, :2]])
    assert class_interval(values, padded) == pytest.approx(class_interval(values, drawn))


def test_there_is_no_class_interval_if_every_episode_has_every_class():
    assert class_interval(*nearest_mean(np.random.default_rng(3), WAY, 50)) is None


def test_corrected_intervals_all_hold_together_95_times_in_100():
    noise = np.random.default_rng(4).normal(size=(1000, 10, 200))
    held = [[all(abs(each.mean()) < interval(each, count) for each in trial) for count in (1, 10)] for trial in noise]
    plain, corrected = np.mean(held, 0)
    assert plain < 0.65 and 0.93 < corrected < 0.97


def test_intervals_over_seeds_are_those_of_student_and_welch():
    a, b = [0.61, 0.64, 0.60], [0.5, 0.58, 0.49, 0.55]
    for ours, test in (
        (seed_interval(a), stats.ttest_1samp(a, 0)),
        (seed_interval(a, b), stats.ttest_ind(a, b, equal_var=False)),
    ):
        assert ours == pytest.approx(np.ptp(test.confidence_interval()) / 2)
    assert seed_interval((), (0.5,)) is None and seed_interval(a, ()) == seed_interval(a)


@pytest.mark.parametrize("freedom", [1, 1.37, 2, 4.5, 19, 1691, 1e5])
def test_students_quantiles_are_scipys(freedom):
    for coverage in (0.01, 0.5, 0.9, 0.95, 0.999, 1 - 1e-9):
        assert student(freedom, coverage) == pytest.approx(stats.t.isf((1 - coverage) / 2, freedom), rel=1e-6)
