"""Faults that users of other few-shot tools report, on the inputs that showed them. More are beside their code."""

import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import jfsl
from jfsl import InputError, heads, registry
from jfsl.episodes import Context, Query, Support
from jfsl.results._card import zero_shot_figures
from jfsl.spec import Spec
from tests.samples import write_csv

QUIET = {"progress": False}
TRANSDUCTIVE = [name for name, m in registry.METHODS.items() if m.transductive_with is True]


def apart(sizes, seed=0):
    """Classes that lie far from each other, in the same places for every seed."""
    y = np.repeat(np.arange(len(sizes)), sizes)
    return np.float32(4 * np.eye(len(sizes), 8)[y] + 0.1 * np.random.default_rng(seed).normal(size=(len(y), 8))), y


def test_data_that_cannot_fill_an_episode_is_refused_before_compiling(compilations, image_folder):
    with pytest.raises(InputError, match=r"need 6 examples .* '2' has 3\. Lower --shot"):
        jfsl.evaluate(apart([20, 20, 3]), way=3, shot=5, query=1)
    with pytest.raises(InputError, match=r"needs 5 classes, but there are 2\. Lower the way to 2"):
        jfsl.evaluate(apart([20, 20]), way=5)
    (image_folder / "unicorn").mkdir()
    with pytest.raises(InputError, match=r"no images in 'unicorn'\. Add some"):
        jfsl.evaluate(image_folder)
    assert not compilations


def test_the_confusion_matrix_names_classes_and_shows_only_the_identical_pair(tmp_path):
    (x, y), names = apart([30] * 6), np.array(["ant", "bee", "cat", "dog", "eel", "fox"])
    x[y == 4] = apart([30] * 6, seed=1)[0][y == 1]
    jfsl.evaluate((x, names[y]), way=3, shot=2, query=5, episodes=200, report=tmp_path / "a.html", **QUIET)
    matrix = re.search(r'<table class="matrix.*?<tbody>(.*?)</tbody>', (tmp_path / "a.html").read_text("utf-8"))[1]
    rows = {re.search('title="(.*?)"', row)[1]: re.findall(r">(\d*)</td>", row) for row in matrix.split("<tr>")[1:]}
    assert sorted(rows) == names.tolist()
    confused = {(a, b) for a, cells in rows.items() for b, cell in zip(rows, cells, strict=True) if cell and a != b}
    assert confused == {("bee", "eel"), ("eel", "bee")}


@pytest.mark.parametrize("kind", ["images", "vectors"])
def test_batch_norm_gives_a_query_the_same_answer_alone_in_a_crowd_and_beside_outliers(kind):
    folder = Path(__file__).parent / "saved/format1" / kind
    support = jfsl.load_data(next(folder.glob("support.*")))
    fitted = jfsl.fit(support, model=folder / "trained", **QUIET)
    crowd = support.x[np.arange(75) % len(support)]
    outliers = np.concatenate([crowd[:1], np.full_like(crowd[1:], 255 if crowd.dtype == np.uint8 else 1e6)])
    alone, *others = (jfsl.predict(fitted, x, **QUIET).records()[0] for x in (crowd[:1], crowd, outliers))
    assert alone["probability"] < 0.9999 and others == [pytest.approx(alone, abs=1e-5)] * 2


def test_constant_features_score_chance():
    data = np.ones((50, 3), np.float32), np.arange(50) % 5
    evaluation = jfsl.evaluate(data, method="protonet,nearest,tim", shot=2, query=4, episodes=20, **QUIET)
    assert [result.accuracy for result in evaluation.results] == pytest.approx([0.2] * 3)


@pytest.mark.parametrize("method", TRANSDUCTIVE)
def test_skewed_queries_and_a_lone_one_are_right_unless_the_head_says_that_it_assumes_balance(method):
    spec, (x, y), (queries, truth) = Spec.of(method, "identity", {}), apart([5] * 5), apart([71, 1, 1, 1, 1], seed=1)
    support = Support(x, np.eye(5, dtype=np.float32)[y], np.ones(25, bool), np.ones(5, bool), np.arange(5))

    @jax.jit
    def answers(support, mask):
        head, key = spec.learner.head, jax.random.key(0)
        return heads.run(head, head.init(key, support), support, Query(queries, mask), Context(key)).scores.argmax(1)

    right = (answers(support, truth >= 0) == truth).all() and answers(support, truth == 3)[73] == 3
    assert right or registry.holds(spec.entry.balanced_with, dict(spec.options))


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_query_that_is_not_finite_is_refused_by_its_row(tmp_path, value):
    (x, y), columns = apart([3, 3]), "abcdefgh"
    fitted = jfsl.fit(write_csv(tmp_path / "s.csv", **dict(zip(columns, x.T, strict=True)), label=y), method="protonet")
    x[4, 1] = value
    with pytest.raises(InputError, match="row 4: a value is missing, NaN, infinite"):
        jfsl.predict(fitted, x)
    with pytest.raises(InputError, match="row 6, column 'b': a value is missing, NaN, infinite"):
        jfsl.predict(fitted, write_csv(tmp_path / "q.csv", **dict(zip(columns, x.T, strict=True))))


def test_a_majority_guess_scores_half_per_class_and_not_nine_tenths():
    y, scores = np.repeat([0, 1], [90, 10]), np.tile([1.0, 0], (100, 1))
    assert zero_shot_figures(scores, y, np.zeros(2, bool))["accuracy"] == 0.5


def peaks():
    """The process's peak memory in megabytes, after a small and a large run of each kind."""

    def peak(result):
        print(int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) // 1024)

    for episodes in (100, 1_000_000):
        peak(jfsl.evaluate(apart([4] * 3), way=2, shot=1, query=1, episodes=episodes, **QUIET))
    x = np.float32(np.random.default_rng(0).normal(size=(1000, 8)))
    fitted = jfsl.fit((x, np.arange(1000)), method="protonet", **QUIET)
    for copies in (1, 100):
        peak(jfsl.predict(fitted, np.tile(x, (copies, 1)), **QUIET))


@pytest.mark.skipif(sys.platform != "linux", reason="the figure is Linux's")
def test_memory_hardly_grows_with_episodes_or_queries():
    command = [sys.executable, "-m", "tests.test_known_faults"]
    printed = subprocess.check_output(command, text=True, cwd=Path(__file__).parents[1])
    few_episodes, many_episodes, few_queries, many_queries = map(int, printed.split())
    assert many_episodes - few_episodes < 150, printed
    assert many_queries - few_queries < 150, printed  # The scores alone would take 400 MB.


if __name__ == "__main__":
    peaks()
