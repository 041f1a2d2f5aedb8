"""The report's figures against slow loops, its wording, and the sections that each task gets."""

import dataclasses
import re
import shlex
from collections import Counter

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.metrics import accuracy_score, f1_score, mean_squared_error

import jfsl
from jfsl.episodes import Episode
from jfsl.results import Comparison, Sweep, Trial
from jfsl.results._charts import Axis
from jfsl.results.projection import plane
from jfsl.results.report import write_report
from jfsl.results.report._answers import Answered
from jfsl.results.report._confusion import Confusion
from jfsl.results.report._mistakes import worst_rows
from jfsl.results.report._reliability import calibration
from jfsl.results.report._verdict import standing
from tests.results.samples import Page, episodes_of, evaluation, page, result, texts
from tests.samples import QUICK, vectors, write_csv

DATA = texts([f"class {number:02}" for number in range(30)])
SMALL = {"way": 3, "shot": 2, "query": 3, "episodes": 20, "progress": False}


@pytest.fixture
def written(tmp_path):
    def write(outcome, dataset=DATA):
        write_report(tmp_path / "new" / "page.html", outcome, dataset, [], "jfsl evaluate data", overwrite=True)
        return page(tmp_path / "new" / "page.html")

    return write


def test_confusion_counts_mistakes_against_their_chances_and_skips_padding():
    rng, (support, query, targets) = np.random.default_rng(0), episodes_of(DATA, 40, 4, 1, 3)
    used = np.arange(4)[None] < rng.integers(2, 5, (40, 1))
    targets, asked = targets * used[:, None], rng.random(query.mask.shape) < 0.8
    scores = np.where(used[:, None], rng.normal(size=targets.shape), -1e30)
    episodes = support._replace(class_mask=used), query._replace(mask=asked), targets
    chances, counts = Counter(), Counter()
    for e, q, true in zip(*np.nonzero(targets * asked[..., None]), strict=True):
        ids = support.class_ids[e]
        chances.update((ids[true], other) for other in ids[used[e]])
        counts[ids[true], ids[scores[e, q].argmax()]] += 1
    expected = np.full((30, 30), np.nan)
    for pair, total in chances.items():
        expected[pair] = counts[pair] / total
    traced = result("a", Episode(*episodes), scores)
    np.testing.assert_allclose(Confusion.of(Answered(traced, "classification", DATA)).shares(np.arange(30)), expected)


def test_a_planted_pair_row_and_episode_come_first(written):
    episodes = episodes_of(DATA, 400, 5, 1, 4)
    rows, ids, scores = episodes.query.features, episodes.support.class_ids, episodes.query_targets.copy()
    scores += 2 * (DATA.y[rows] == 7)[..., None] * (ids == 21)[:, None]
    scores[rows == 100] *= -1
    scores[123] *= -1
    only = result("a", episodes, scores)
    answered = Answered(only, "classification", DATA)
    ((episode, query, errors, tries),) = worst_rows(answered, 1)
    assert rows[episode, query] == 100 and errors == tries == (rows == 100).sum()
    text = written(dataclasses.replace(evaluation(DATA, {"a": 1}), results=(only,))).text
    assert "of queries class 07 class 21 100%" in text and "The 20 most confused of 30 classes" in text
    assert re.search(r"Episode (\d+):", text)[1] == "123" and re.search(r"wrong answer\. text 100 class 08", text)


def test_calibration_finds_the_temperature_of_overconfident_scores():
    episodes, rng = episodes_of(DATA, 1500, 5, 1, 4), np.random.default_rng(0)
    # With a lead of 1 over noise of spread 1, the scores are the true logits.
    scores = 4 * (episodes.query_targets + rng.normal(size=episodes.query_targets.shape))
    text = Page(calibration(Answered(result("a", episodes, scores), "classification", DATA))).text
    raw, temperature, tempered = map(float, re.search(r"error (\S+) .* temperature (\S+): error (\S+)", text).groups())
    assert raw > 25 and tempered < 2 and temperature == pytest.approx(4, rel=0.1)
    assert "On episodes 100 to 1,499" in text


def test_the_plane_is_that_of_principal_components():
    points = np.random.default_rng(0).normal(size=(30, 50))
    own, more, shares = plane(points, points[:3])
    reference = PCA(2).fit(points)
    np.testing.assert_allclose(abs(own), abs(reference.transform(points)), atol=1e-8)
    np.testing.assert_allclose(more, own[:3])
    np.testing.assert_allclose(shares, reference.explained_variance_ratio_)
    assert not plane(np.ones((4, 1)), np.ones((1, 1)))[0].any()


@pytest.mark.parametrize("values", [[0], [100, 100], [-3, 0.2], [1e-9, 3e-9], [0, 1e12], [np.nan], [1, np.inf, 2]])
def test_an_axis_has_a_few_distinct_ticks(values):
    axis = Axis.over(values)
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 7
    assert all(axis.low < value < axis.high for value in values if np.isfinite(value))


@pytest.mark.parametrize(
    ("halves", "words"),
    [
        ((None, None, None), "may be chance"),
        ((3, 4, None), "may be chance"),
        ((1, 3, None), "but may not on others"),
        ((1, None, None), "too few"),
        ((1, 1.5, 3), "other training seeds"),
        ((1, 1.5, 1), "should hold on other classes"),
    ],
)
def test_a_gap_is_trusted_only_as_far_as_its_intervals_allow(halves, words):
    assert words in standing(Comparison("a", "b", -2, 0.1, *halves))


def test_the_verdict_names_the_leader_the_best_inductive_method_and_a_better_baseline(written):
    facts = {"tim": {"transductive": True}, "raw": {"baseline": True}}
    outcome = evaluation(DATA, {"weak": 0.2, "fair": 1, "tim": 2}, facts=facts)
    fair, tim = (100 * each.accuracy for each in outcome.results[1:])
    text = written(outcome).text
    assert f"tim transductive leads with {tim:.2f}% accuracy" in text and f"over fair +{tim - fair:.2f}" in text
    assert f"{tim - fair:.2f} points ahead of fair" in text and f"inductive method is fair, with {fair:.2f}%" in text
    text = written(evaluation(DATA, {"weak": 0.2, "fair": 1, "raw": 2}, facts=facts)).text
    assert "fair reaches" in text and "points behind raw baseline" in text


def test_a_sweep_has_its_curves_and_trials(written):
    facts = {"a": {"trials": (Trial({"ridge": 3}, 0.75), Trial({"ridge": 1}, 0.5))}}
    sizes = [evaluation(DATA, {"a": 1, "b": 2}, way=way, shot=shot, facts=facts) for way in (3, 5) for shot in (5, 1)]
    found = written(Sweep(tuple(sizes)))
    assert re.findall(r"Against (\w+, \d-\w+)", found.text) == [
        *("shots, 3-way", "shots, 5-way", "ways, 1-shot", "ways, 5-shot")
    ]
    assert "ridge=3 75.00% chosen ridge=1 50.00%" in found.text


def test_one_faultless_episode_of_two_classes(written):
    data = texts(["a", "b"])
    found = written(evaluation(data, {"a": 100}, count=1, way=2), data)
    assert "It made none" in found.text and not re.search(r"\b(nan|inf|None)\b", found.source.partition("</style>")[2])
    assert found.sections == ["results", "hardest-episodes", "each-method", "reproduce-it"]


def test_sections_say_how_many_episodes_they_rest_on(written):
    outcome = evaluation(DATA, {"a": 1})
    longer = dataclasses.replace(
        outcome.results[0], values={"accuracy": outcome.results[0].values["accuracy"].repeat(2)}
    )
    text = written(dataclasses.replace(outcome, results=(longer,))).text
    assert "From all 120 episodes" in text and text.count("the first 60 of the 120 episodes") == 2


def test_the_page_of_a_large_comparison_stays_small(written):
    data, skills = texts([f"class {number}" for number in range(50)]), {f"method {i}": i / 4 for i in range(8)}
    sweep = Sweep(tuple(evaluation(data, skills, 500, shot=shot, query=7) for shot in (1, 5)))
    assert len(written(sweep, data).source) < 2_000_000


@pytest.mark.parametrize("task", ["classification", "multi-label", "regression"])
def test_with_several_seeds_the_episodes_figures_are_those_of_the_traced_one(task):
    episodes = episodes_of(DATA, 5, 3, 1, 4)
    scores = np.random.default_rng(0).normal(size=episodes.query_targets.shape)
    pairs = zip(episodes.query_targets, scores, strict=True)
    reference = {
        "classification": lambda true, given: accuracy_score(true.argmax(1), given.argmax(1)),
        "multi-label": lambda true, given: f1_score(true, given > 0, average="micro"),
        "regression": mean_squared_error,
    }[task]
    traced = dataclasses.replace(result("a", episodes, scores, seeds=(0.1, 0.2)), values={"accuracy": np.zeros(5)})
    np.testing.assert_allclose(Answered(traced, task, DATA).figures, [reference(*pair) for pair in pairs], rtol=1e-6)


def test_training_from_two_seeds(tmp_path):
    run = jfsl.train(vectors(), seeds=2, report=tmp_path / "page.html", **QUICK)
    found = page(tmp_path / "page.html")
    assert found.text.count("A diamond marks") == 1 and "over seeds" in found.text
    for seed, model in enumerate(run.models):
        best = max(entry.score for entry in model.history)
        assert f"{seed} finished at 120 {model.training['best_episode']} {100 * best:.2f}" in found.text
    assert "jfsl train" in found.text and "--seeds 2" in found.text and "jax " in found.text


def test_realistic_episodes(tmp_path):
    hard = {"least_way": 2, "least_shot": 1, "unknown": 1, "dirichlet": 1.0, "label_noise": 0.2}
    jfsl.evaluate(vectors(), report=tmp_path / "page.html", **SMALL, **hard)
    found = page(tmp_path / "page.html")
    assert "Unknown classes" in found.text and "none of the classes" in found.text and "Guessing" not in found.text
    assert not re.search(r"\bnan\b|e\+30", found.text)


def test_regression(tmp_path):
    outcome = jfsl.evaluate("sinusoids", shot=10, episodes=20, report=tmp_path / "page.html", progress=False)
    text, errors = page(tmp_path / "page.html").text, outcome.results[0].values["mse"]
    assert re.search(r"Episode (\d+):", text)[1] == str(errors.argmax())
    assert "Predictions of" in text and "Hardest tasks" in text and "Calibration" not in text


def test_several_labels(tmp_path):
    marks = np.random.default_rng(0).random((120, 5)) < 0.4
    marks[:, 0] |= ~marks.any(1)
    labels = ["|".join(f"tag{k}" for k in np.flatnonzero(row)) for row in marks]
    noisy = marks + np.random.default_rng(1).normal(0, 0.5, marks.shape)
    table = write_csv(tmp_path / "my tags.csv", label=labels, **{f"x{k}": noisy[:, k] for k in range(5)})
    jfsl.evaluate(table, report=tmp_path / "page.html", **SMALL)
    text = page(tmp_path / "page.html").text
    assert all(
        words in text for words in ("micro F1", "Hardest labels", "sigmoid", "over labels", shlex.quote(str(table)))
    )
    assert "Confusion" not in text and "over classes" not in text and "Few-shot multi-label classification" in text


@pytest.mark.parametrize(
    ("scores", "faults"),
    [([1, -1, -1], "missed b"), ([1, 1, 1], "wrongly given c"), ([-1, 1, 1], "missed a wrongly given c")],
)
def test_a_mistake_with_several_labels_names_only_the_wrong_ones(scores, faults):
    data = texts(["a", "b", "c"])
    episodes = episodes_of(data, 1, 3, 1, 1)
    support = episodes.support._replace(class_ids=np.array([[0, 1, 2]]))
    episodes = episodes._replace(support=support, query_targets=np.tile(np.float32([1, 1, 0]), (1, 3, 1)))
    answered = Answered(result("a", episodes, np.tile(np.float32(scores), (1, 3, 1))), "multi-label", data)
    assert Page(answered.mistake(0, 0)).text == f"a, b {faults}"
