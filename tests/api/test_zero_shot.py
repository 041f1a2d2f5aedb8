"""Zero-shot classification, from the files to the figures."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest

import jfsl
from jfsl import InputError
from jfsl.data.attributes import read_attributes
from jfsl.results import zero_shot_figures

QUIET = {"progress": False}
NAMES = [f"kind {k:02}" for k in range(20)]
TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 4)).round(3), NAMES, list("abcd"))
SPLITS = {"train": NAMES[:12], "val": NAMES[12:16], "test": NAMES[16:]}


def animals(classes=20, size=15, seed=1, own=0.1):
    """Each class's mean is a linear map of its attributes, and something of its `own`."""
    fixed, y = np.random.default_rng(2), np.repeat(np.arange(classes), size)
    centres = TABLE.to_numpy() @ fixed.normal(size=(4, 10)) + own * fixed.normal(size=(20, 10))
    return centres[y] + 0.4 * np.random.default_rng(seed).normal(size=(len(y), 10)), np.array(NAMES)[y]


def test_all_methods_name_unseen_classes():
    card = jfsl.evaluate(animals(), attributes=TABLE, method="ridge,protonet,relation", splits=SPLITS, **QUIET)
    assert [row["method"] for row in card.results] == ["zero-ridge", "zero-protonet", "zero-relation", "chance"]
    assert all(row["accuracy"] > 0.85 and row["harmonic"] > 0.5 for row in card.results[:3])
    assert card.results[3]["accuracy"] == 0.25 and "harmonic mean" in str(card) and json.dumps(card.to_dict())


def test_attributes_and_a_few_examples_beat_either_alone():
    def accuracy(shot, weight=2.0):
        settings = {"attributes": TABLE, "splits": SPLITS, "shot": shot, "options": {"vector_weight": weight}}
        return jfsl.evaluate(animals(own=3), **settings, **QUIET).results[0]["unseen"]

    assert accuracy(0) + 0.2 < accuracy(3) > accuracy(3, 1e4) + 0.2


def test_a_saved_classifier_answers_with_classes_that_have_no_example(tmp_path):
    TABLE.to_csv(tmp_path / "attributes.csv", index_label="label")
    fitted = jfsl.fit(animals(16), tmp_path / "fitted", attributes=tmp_path / "attributes.csv", **QUIET)
    loaded, (x, y) = jfsl.load(tmp_path / "fitted"), animals(seed=3)
    sheet = jfsl.predict(loaded, x, **QUIET)
    assert sheet.columns == jfsl.predict(animals(16), x, attributes=TABLE, **QUIET).columns
    right, figures = sheet["label"] == y, jfsl.evaluate((x, y), model=loaded, **QUIET).results[0]
    assert (figures["seen"], figures["unseen"]) == pytest.approx((right[:240].mean(), right[240:].mean()))
    assert figures["unseen"] > 0.6 and loaded.review == fitted.review
    assert [each.label for each in jfsl.explain(loaded, x[::60], **QUIET)] == sheet["label"][::60]
    assert len(jfsl.fit((x[-2:], y[-2:]), tmp_path / "fitted", add=True, **QUIET).y) == 242
    assert jfsl.FewShotClassifier(attributes=TABLE).fit(*animals(16)).predict(x).tolist() == sheet["label"]
    with pytest.raises(InputError, match="--reject is for classification"):
        jfsl.predict(loaded, x, reject=0.1)
    with pytest.raises(InputError, match="descriptions alone would replace"):
        jfsl.fit((x[:1], y[:1]), tmp_path / "fitted", add=True, descriptions={name: name[::-1] for name in NAMES})
    with pytest.raises(InputError, match="A new class needs a vector"):
        jfsl.fit((x[:1] + 1, ["other"]), tmp_path / "fitted", add=True, **QUIET)


def test_the_bias_against_seen_classes_raises_the_harmonic_mean():
    fitted, queries = jfsl.fit(animals(16, own=1.2), attributes=TABLE, **QUIET), animals(seed=3, own=1.2)
    with_bias, without = (
        jfsl.evaluate(queries, model=each, **QUIET).results[0]["harmonic"]
        for each in (fitted, dataclasses.replace(fitted, offsets=None))
    )
    assert with_bias > without + 0.02 and fitted.offsets[0, 0] < 0 == fitted.offsets[0, -1]


def test_descriptions_are_encoded_as_class_vectors():
    descriptions = {name: f"a refund for card {'abcdefghijklmnopqrst'[k]}" for k, name in enumerate(NAMES[:6])}
    fitted = jfsl.fit(animals(4), method="zero-ridge", descriptions=descriptions, **QUIET)
    assert fitted.classes == tuple(NAMES[:6]) and len(np.unique(fitted.vectors, axis=0)) == 6
    with pytest.raises(InputError, match="tells nothing"):
        jfsl.fit(animals(4), method="zero-ridge", **QUIET)


def test_figures_are_means_over_classes():
    scores = np.array([[3, 0, 1], [0, 3, 1], [3, 2, 1], [0, 3, 1], [0, 3, 1], [0, 1, 3.0]])
    figures = zero_shot_figures(scores, np.array([0, 0, 1, 1, 1, 2]), np.array([True, False, False]))
    assert figures == pytest.approx({"accuracy": 1, "seen": 0.5, "unseen": 5 / 6, "harmonic": 0.625})


def test_attributes_are_the_same_in_every_format(tmp_path):
    TABLE.to_csv(tmp_path / "bare.csv")
    TABLE.to_csv(tmp_path / "german.csv", sep=";", decimal=",", index_label="Art", encoding="utf-8-sig")
    TABLE.rename_axis("class").reset_index().assign(id=range(20)).to_excel(tmp_path / "a.xlsx", index=False)
    (tmp_path / "lists.json").write_text(json.dumps(dict(zip(NAMES, TABLE.to_numpy().tolist(), strict=True))))
    for given in (*tmp_path.glob("*.*"), TABLE.to_dict("index"), 1000 * TABLE):
        found = read_attributes(given)
        assert list(found) == NAMES
        np.testing.assert_allclose(list(found.values()), list(read_attributes(TABLE).values()), atol=1e-6)
    words = read_attributes(pd.DataFrame({"label": ["a", "b"], "flies": ["Yes", "no"], "colour": ["red", "blue"]}))
    assert words["a"].tolist() == [0.5, -0.5, 0.5]
    zoo = pd.DataFrame(
        {"species": ["cat", "owl", "bat"], "tail": ["long", "no", "no"], "about": ["purrs", "hoots", "hangs"]}
    )
    zoo.to_csv(tmp_path / "numbered.csv")
    for given in (tmp_path / "numbered.csv", zoo.rename(columns={"species": "name", "tail": "class"})):
        assert {name: len(values) for name, values in read_attributes(given).items()} == {"cat": 2, "owl": 2, "bat": 2}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"attributes": TABLE[1:]}, "The attributes lack the class 'kind 00'"),
        ({"attributes": TABLE.mask(TABLE.iloc[3, 1] == TABLE)}, "'b' of 'kind 03' is '', but must be a number"),
        ({"attributes": pd.concat([TABLE, TABLE[:1]])}, "'kind 00' twice"),
        ({"attributes": 0 * TABLE}, "no attribute that differs"),
        ({"attributes": TABLE.assign(a="1,450")}, "column 'a': '1,450' is not a number for certain"),
        ({"attributes": {"a": 1}}, "must look like"),
        ({"attributes": "attributes.csv"}, "is not a file"),
        ({"attributes": TABLE, "method": "matching"}, "matching is for classification, but this is zero-shot"),
    ],
)
def test_bad_attributes_are_refused(settings, message):
    for call in (jfsl.fit, jfsl.evaluate):
        with pytest.raises(InputError, match=message):
            call(animals(size=5), **settings, **({"splits": SPLITS} if call is jfsl.evaluate else {}), **QUIET)


def test_too_few_seen_classes_and_training_are_refused():
    with pytest.raises(InputError, match="It needs three"):
        jfsl.fit(animals(2), attributes=TABLE, **QUIET)
    with pytest.raises(InputError, match="in `jfsl fit`"):
        jfsl.train(animals(), method="zero-protonet", way=3, shot=2, query=2, **QUIET)
