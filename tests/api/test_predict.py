"""`predict`, `explain`, `suggest`, and `evaluate` on a fitted classifier."""

import csv
import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn import metrics

import jfsl
from jfsl import InputError, Source
from tests import tiny
from tests.samples import TOPICS, tickets, write_csv


@pytest.fixture(scope="module")
def fitted():
    return jfsl.fit(tickets(), encoder="ngrams")


def test_photos_get_a_path_a_class_name_and_a_probability(tmp_path):
    cat, dog, _ = tiny.pictures()
    files = {"pets/cat/1.png": cat, "new/2024/05/x.jpg": cat, "new/y.png": dog}
    for name, image in (files | {f"pets/dog/{turn}.png": dog.rotate(turn) for turn in range(3)}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(tmp_path / name)
    (tmp_path / "new/empty").mkdir()
    sheet = jfsl.predict(tmp_path / "pets", tmp_path / "new")
    assert sheet["input"] == [str(tmp_path / "new/2024/05/x.jpg"), str(tmp_path / "new/y.png")]
    assert sheet["label"] == ["cat", "dog"] and all(0.5 < p <= 1 for p in sheet["probability"])
    assert jfsl.predict(tmp_path / "pets", tmp_path / "new/y.png")["label"] == ["dog"]
    assert jfsl.explain(tmp_path / "pets", [cat])[0].evidence[0].name == str(tmp_path / "pets/cat/1.png")
    (tmp_path / "new/2024/05/x.jpg").write_bytes((tmp_path / "new/2024/05/x.jpg").read_bytes()[:900])
    with pytest.raises(InputError, match=r"x\.jpg"):
        jfsl.predict(tmp_path / "pets", tmp_path / "new")


def test_a_pretrained_encoder_sees_the_same_photo_however_it_was_saved(tmp_path):
    photo, exif = tiny.pictures()[1], Image.Exif()
    exif[0x0112] = 6
    grey = photo.convert("L")
    copies = {"a.png": photo, "b.png": photo.convert("RGBA"), "c.tif": photo.convert("CMYK"), "d.gif": photo}
    copies |= {"f.png": grey, "g.png": Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)}
    (folder := tmp_path / "photos").mkdir()
    for name, image in copies.items():
        image.save(folder / name)
    photo.rotate(90, expand=True).save(folder / "e.jpg", exif=exif, quality=95)
    x = jfsl.embed(folder).x
    assert abs(x[:5] - x[0]).max() < 0.1 < 0.3 < abs(x[5] - x[0]).max() and abs(x[6] - x[5]).max() < 1e-3


def test_other_columns_are_carried_as_typed_and_runners_up_follow(fitted, tmp_path):
    columns = {"id": ["007", "1.50"], "text": ["the refund invoice", "thunder"], "label": ["x", ""], "n": ["NA", "3"]}
    sheet = jfsl.predict(fitted, write_csv(tmp_path / "q.csv", **columns), top_k=9)
    own = ["input", "label", "probability", "label_2", "probability_2", "label_3", "probability_3"]
    assert list(sheet.columns) == [*own, "id", "input_label", "n"]
    assert [sheet[name] for name in ("id", "input", "input_label", "n")] == list(columns.values())
    chances = sheet.to_frame().filter(like="probability").to_numpy()
    assert sheet["label"] == ["billing", "weather"] and (np.diff(chances) <= 0).all()
    np.testing.assert_allclose(chances.sum(1), 1)


def test_several_text_columns_are_remembered(tmp_path):
    texts, labels = tickets()
    support = write_csv(tmp_path / "s.csv", subject=texts, body=["hello"] * 24, label=labels)
    jfsl.fit(Source(support, text_columns=["subject", "body"]), tmp_path / "m", encoder="ngrams")
    sheet = jfsl.predict(tmp_path / "m", write_csv(tmp_path / "q.csv", Body=["referee"], Subject=["hello"]))
    assert sheet.records()[0].items() >= {"input": "hello\nreferee", "label": "sport", "Body": "referee"}.items()
    with pytest.raises(InputError, match="no column 'subject'"):
        jfsl.predict(tmp_path / "m", write_csv(tmp_path / "q.csv", body=["referee"]))


def test_a_saved_file_is_safe_in_a_spreadsheet_and_reads_back_as_it_was(tmp_path):
    texts, labels = ["=HYPERLINK(1) 猫", "@sum;=2", "'=quoted", "- a list"], ["-1", "=x", "=x", "-1"]
    sheet = jfsl.predict((texts, labels), texts, tmp_path / "out.csv", encoder="ngrams", method="nearest")
    rows = list(csv.reader(io.StringIO((tmp_path / "out.csv").read_text("utf-8"))))
    assert rows[0][0].startswith("\ufeff") and [row[:2] for row in rows[1:3]] == [
        [f"'{texts[0]}", "-1"],
        [f"'{texts[1]}", "'=x"],
    ]
    again = jfsl.load_data(tmp_path / "out.csv")
    assert (again.x.tolist(), again.labels.tolist()) == (sheet["input"], labels)
    with pytest.raises(InputError, match="--overwrite"):
        jfsl.predict((texts, labels), texts, tmp_path / "out.csv")


def test_an_answer_does_not_depend_on_the_other_queries(fitted, caplog):
    crowd = jfsl.predict(fitted, ["a late refund", "", *tickets(300, 1)[0]])
    assert crowd["probability"][0] == pytest.approx(jfsl.predict(fitted, ["a late refund"])["probability"][0], abs=1e-5)
    assert "no text in 'row 1'" in caplog.text


def test_memory_does_not_grow_with_queries_times_classes():
    x = np.float32(np.random.default_rng(0).normal(size=(1000, 8)))
    fitted, queries = jfsl.fit((x, np.arange(1000)), method="protonet"), np.tile(x, (50, 1))
    tracemalloc.start()
    sheet = jfsl.predict(fitted, queries, top_k=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6 and sheet["label"][-1] == "999"  # The scores alone would take 200 MB.


def test_embed_writes_what_it_returns(tmp_path):
    texts = [f"rain {i}" for i in range(2100)]
    embedded, saved = jfsl.embed(texts, tmp_path / "e.npz"), np.load(tmp_path / "e.npz")
    np.testing.assert_array_equal(saved["x"], embedded.x)
    np.testing.assert_array_equal(saved["x"], jfsl.pretrained.load("minilm").embed(texts))


def test_explanations_name_the_nearest_example_and_the_word_that_mattered(fitted):
    filler = " ".join(f"word{i}" for i in range(40))
    queries = [tickets()[0][9], "please look at the Referee tomorrow", f"{filler} invoice {filler}", ""]
    copy, short, long, empty = explanations = jfsl.explain(fitted, queries)
    assert copy.evidence[0][:3:2] == (queries[0], "example") and copy.evidence[0].weight == pytest.approx(1)
    for each, word in ((short, "Referee"), (long, "invoice")):
        assert next(evidence.name for evidence in each.evidence if evidence.kind == "word") == word
    assert [copy.label, short.label, long.label, None] == jfsl.predict(fitted, queries)["label"]
    assert all(np.diff([evidence.weight for evidence in each.evidence]).max() <= 0 for each in explanations)
    assert {evidence.label for evidence in empty.evidence} == {empty.label}
    assert "\x1b" not in str(jfsl.explain(fitted, ["refund \x1b[2J"]))


def test_the_scorecard_agrees_with_scikit_learn_and_leaves_out_the_support(caplog):
    rng = np.random.default_rng(0)
    y = rng.choice(4, 600, p=[0.5, 0.2, 0.1, 0.2])
    x = np.float32(3 * np.eye(4)[y] + 1.2 * rng.normal(size=(600, 4)))
    taught = np.flatnonzero(y < 3)[:60]
    fitted, scored = jfsl.fit((x[taught], y[taught])), np.setdiff1d(np.flatnonzero(y < 3), taught)
    card = jfsl.evaluate((x, y), model=fitted, reject=0.1)
    answers = np.array(jfsl.predict(fitted, x[scored])["label"], int)
    expected = metrics.precision_recall_fscore_support(y[scored], answers, average=None)
    np.testing.assert_allclose(
        [[row[key] for row in card.per_class] for key in ("precision", "recall", "f1", "examples")], expected
    )
    assert card.macro_f1 == pytest.approx(metrics.f1_score(y[scored], answers, average="macro"))
    assert card.unknown["auroc"] == pytest.approx(metrics.roc_auc_score(card.y >= 0, card.familiarity))
    assert (
        card.coverage[0]["answered"] == 1
        and card.coverage[0]["accuracy"] == card.accuracy < card.coverage[-1]["accuracy"]
    )
    assert "60 examples are left out" in caplog.text and "lacks '3'" in caplog.text and "nearest" in str(card)
    with pytest.raises(InputError, match="Every example"):
        jfsl.evaluate((x[taught], y[taught]), model=fitted)


def test_suggestions_find_rare_classes_and_then_the_doubtful():
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(6), [400, 400, 15, 15, 15, 15])
    x = np.float32(12 * np.eye(6)[y] + rng.normal(size=(len(y), 6)))
    rows = [int(name.removeprefix("row ")) for name in jfsl.suggest(x, count=8)["input"]]
    assert set(y[rows]) == set(range(6))
    between = np.float32(6 * (np.eye(6)[0] + np.eye(6)[1]) + 0.3 * rng.normal(size=(10, 6)))
    picks = jfsl.suggest(np.vstack([between, x[::5]]), model=jfsl.fit((x[::5], y[::5])), count=1)
    assert int(picks["input"][0].removeprefix("row ")) < 10


@pytest.mark.parametrize("kind", ["table", "numbers", "photos", "files"])
def test_filled_in_suggestions_go_back_into_fit(tmp_path, image_folder, kind):
    texts = tickets()[0]
    (tmp_path / "files").mkdir()
    for number, text in enumerate(texts):
        (tmp_path / f"files/{number}.txt").write_text(text)
    pool = {
        "table": write_csv(
            tmp_path / "t.csv", id=range(24), body=[f"={text}" for text in texts], category=["old"] * 24
        ),
        "numbers": write_csv(tmp_path / "n.csv", a=np.sin(np.arange(24)), b=np.cos(np.arange(24)), label=[""] * 24),
        "photos": image_folder,
        "files": tmp_path / "files",
    }[kind]
    picked = []
    for model in (None, tmp_path / "m"):
        picked += jfsl.suggest(pool, tmp_path / "picks.csv", count=4, model=model, overwrite=True)["input"]
        rows = list(csv.DictReader(io.StringIO((tmp_path / "picks.csv").read_text("utf-8-sig"))))
        write_csv(tmp_path / "picks.csv", **{name: [row[name] for row in rows] for name in rows[0]} | {"label": "abab"})
        fitted = jfsl.fit(tmp_path / "picks.csv", tmp_path / "m", **({"add": True} if model else {"method": "nearest"}))
    assert len(set(picked)) == 8 and sorted(fitted.examples.labels) == list("aaaabbbb")
    sheet = jfsl.predict(fitted, pool)
    assert [dict(zip(sheet["input"], sheet["label"], strict=True))[name] for name in picked] == list("abababab")


def test_few_distinct_examples_are_each_suggested_once(caplog):
    assert sorted(jfsl.suggest([*TOPICS, *TOPICS, ""], encoder="ngrams")["input"]) == sorted(TOPICS)
    assert "only 3 examples" in caplog.text


def test_suggestions_keep_a_text_that_spans_columns(tmp_path):
    pool = write_csv(tmp_path / "t.csv", body=tickets()[0], subject=["a short line here"] * 24)
    picks = jfsl.suggest(Source(pool, text_columns=["subject", "body"]), count=2, encoder="ngrams").to_frame()
    support = jfsl.load_data(picks.assign(label=["a", "b"]))
    assert support.preprocessing.text_columns == ("subject", "body")


def test_photos_go_through_a_model_that_was_trained_on_pixels(image_folder):
    sizes = {"way": 2, "shot": 1, "query": 1, "episodes": 1, "val_episodes": 1, "test_episodes": 0}
    run = jfsl.train(image_folder, encoder="linear", progress=False, **sizes)
    fitted = jfsl.fit(image_folder, model=run, shot=2)
    assert jfsl.evaluate(image_folder, model=fitted).accuracy > 0.9
    assert (
        len(jfsl.suggest(image_folder, model=run, count=3))
        == len(jfsl.suggest(image_folder, model=fitted, count=3))
        == 3
    )


def test_a_frame_with_a_column_named_training_is_examples_and_a_run_is_not(run):
    frame = pd.DataFrame({"training": [0.0, 9.0], "model": [1.0, 5.0], "label": ["a", "b"]})
    assert jfsl.predict(frame, frame, method="nearest")["label"] == ["a", "b"]
    with pytest.raises(InputError, match="knows no classes of yours"):
        jfsl.predict(run, frame)
