"""What happens where the user says nothing is right, and safe to share."""

import json
import shutil

import numpy as np
import optax
import pandas as pd
import pytest

import jfsl
from jfsl import Recipe, Source
from jfsl.files import without_home
from tests.samples import assert_identical, tickets, vectors, write_csv

SIZES = {"way": 2, "shot": 1, "query": 1, "progress": False}
BRIEF = SIZES | {"episodes": 2, "val_episodes": 2, "test_episodes": 0}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


def assert_homeless(home, *names):
    files = [path for name in names for path in (home / name, *(home / name).glob("*")) if path.is_file()]
    assert len(files) >= len(names) and not [path.name for path in files if bytes(home) in path.read_bytes()]


def test_only_paths_that_start_at_home_change(monkeypatch):
    monkeypatch.setenv("HOME", "/home/al")
    kept = ["/home/alice/a", "/mnt/home/al/a", "../home/al", 3, None]
    assert without_home({"a": [*kept, "/home/al", "x+/home/al/b"]}) == {"a": [*kept, "~", "x+~/b"]}
    monkeypatch.setenv("HOME", "/")
    assert without_home("/a / b") == "/a / b"


def test_a_run_names_no_home_folder_and_is_still_repeated_and_resumed(home):
    texts, labels = tickets(3, topics={f"é{i}": [f"w{i}{letter}" for letter in "abc"] for i in range(6)})
    table = write_csv(home / "texts.csv", "utf-16", text=texts, label=labels)
    (home / "vectors.txt").write_text("".join(f"w{i}{c} {i} {ord(c) % 3} 1\n" for i in range(6) for c in "abc"))
    (home / "words.txt").write_text("w0a\n")
    (home / "own.py").write_text("import jfsl\n\n\ndef head():\n    return jfsl.heads.protonet()\n")
    data, method = Source(table, encoding="utf-16", dictionary=home / "words.txt"), f"{home}/own.py:head"
    files = {"method": method, "encoder": f"{home}/vectors.txt+idf+linear", "report": home / "report.html"}
    first = jfsl.train(data, home / "a", **files, **BRIEF | {"test_episodes": 2}).model
    jfsl.evaluate(data, model=home / "a", method=method, episodes=2, export=home / "export", progress=False)
    assert_homeless(home, "a", "report.html", "export")
    again = {"method": method, "test_episodes": 0, "progress": False}
    assert_identical(jfsl.train(table, recipe=home / "a", **again).model.weights, first.weights)
    assert_identical(jfsl.train(table, home / "a", resume=True, **again).model.weights, first.weights)


def test_an_interrupted_run_remembers_its_encoding(tmp_path):
    def interrupt(episodes, figures):
        raise KeyboardInterrupt

    x, y = vectors(6, 2)
    pd.DataFrame(x).add_prefix("列").assign(label=y).to_csv(table := tmp_path / "a.csv", index=False, encoding="gbk")
    with pytest.raises(KeyboardInterrupt):
        jfsl.train(Source(table, encoding="gbk"), tmp_path / "a", encoder="linear", callback=interrupt, **BRIEF)
    assert jfsl.train(table, tmp_path / "a", resume=True, test_episodes=0).model.training["ended"] == "finished"


def test_a_classifier_of_photos_names_no_home_folder_and_still_finds_them(home, image_folder, tiny_models):
    encoder = shutil.copytree(tiny_models["dinov2"], home / "encoder")
    fitted = jfsl.fit(image_folder, home / "a", encoder=str(encoder), method="nearest", shot=2, progress=False)
    assert jfsl.load(home / "a").examples.inputs == fitted.examples.inputs
    jfsl.explain(home / "a", image_folder / "class0/0.png", report=home / "why.html", progress=False)
    assert_homeless(home, "a", "why.html")


def test_rotated_copies_do_not_narrow_the_class_interval():
    x, y = vectors(10, 6)
    x, turns = np.tile(x[:, :3], (4, 1)), ("", "/rot090", "/rot180", "/rot270")
    x = np.hstack([x, 9 * np.repeat(np.eye(4), len(y), 0)]) + np.random.default_rng(0).normal(size=(len(x), 7))
    rotated, apart = (
        jfsl.evaluate((x, [name + turn.replace("rot", word) for turn in turns for name in y]), **SIZES).results[0]
        for word in ("rot", "other")
    )
    assert rotated.accuracy == apart.accuracy
    assert np.array_equal(rotated.classes, apart.classes // 4 * 4) and rotated.class_ci95 > apart.class_ci95


def test_only_a_one_cycle_run_never_stops_early_by_default():
    assert Recipe().patience == 0 and Recipe(patience=3).patience == 3
    assert Recipe(schedule="halving").patience == Recipe(optimizer=optax.sgd(0.1)).patience == 10


def test_own_photos_get_the_pretrained_encoder_and_pixels_stay_pixels(image_folder, tiny_models):
    def encoders(data, **more):
        return [result.encoder for result in jfsl.evaluate(data, episodes=2, **SIZES, **more).results]

    assert encoders(image_folder) == [str(tiny_models["dinov2"]), "identity"]
    pixels = jfsl.load_data(image_folder)
    for data in (Source(image_folder, image_size=16), pixels, (pixels.x, pixels.labels)):
        assert encoders(data) == ["identity"]
    assert encoders(image_folder, encoder="identity") == ["identity"] and encoders("glyphs") == ["identity"]


def test_examples_that_chose_the_concepts_give_no_accuracy(tmp_path):
    x, y = vectors(3, 6)
    jfsl.fit((x[::2], y[::2]), tmp_path / "a", concepts="discover:3", progress=False)
    for review in (jfsl.load(tmp_path / "a").review, jfsl.fit((x[1::2], y[1::2]), tmp_path / "a", add=True).review):
        assert review.accuracy is None and "cannot measure the accuracy" in str(review) and "%" not in str(review)
    assert json.loads((tmp_path / "a/model.json").read_text())["review"]["chose_concepts"]


def test_routing_is_shown_beside_plain_prototypes_on_the_same_features():
    data, sizes = vectors(8, 3), SIZES | {"episodes": 6}
    asked = jfsl.evaluate(data, method="protonet,dr-proto", **sizes).results
    added = jfsl.evaluate(data, method="dr-proto", **sizes).results
    assert [result.name for result in (*asked, *added)] == ["protonet", "dr-proto", "dr-proto", "protonet"]
    assert added[1].accuracy == asked[0].accuracy
    run = jfsl.train(data, method="induction", encoder="linear", **BRIEF | {"test_episodes": 6})
    assert [result.name for result in run.evaluation.results] == ["induction", "protonet", "nearest (raw input)"]
    alone = jfsl.evaluate(data, model=run, method="protonet", **sizes).results[0]
    assert np.array_equal(run.evaluation.results[1].values["accuracy"], alone.values["accuracy"])
