import numpy as np
import pytest

import jfsl
from jfsl import InputError
from tests.samples import assert_close, vectors

X, Y = DATA = vectors()


def test_stored_features_score_as_the_model_does_and_on_its_unseen_classes(run, tmp_path):
    embedded = jfsl.embed(DATA, tmp_path / "features.npz", model=run.model.folder)
    sizes = {"way": 3, "shot": 2, "query": 3, "episodes": 50}
    from_file = jfsl.evaluate(tmp_path / "features.npz", **sizes)
    assert from_file.results[0].accuracy == run.evaluation.results[0].accuracy
    assert jfsl.evaluate(embedded, **sizes).classes == run.model.splits.test


def test_rows_keep_their_order_and_need_no_labels(run, tmp_path):
    forwards = jfsl.embed((X, None), model=run.model)
    jfsl.embed((X[::-1], Y[::-1]), tmp_path / "backwards.npz", model=run.model)
    with np.load(tmp_path / "backwards.npz") as backwards:
        assert_close(backwards["x"], forwards.x[::-1])
        np.testing.assert_array_equal(backwards["y"], Y[::-1])


def test_one_part_of_the_split(run):
    assert set(jfsl.embed(DATA, model=run.model, classes="val").labels) == set(run.model.splits.val)
    test = jfsl.embed(DATA, encoder=str(run.model.folder), classes="test")
    assert jfsl.evaluate(test, way=3, shot=2, query=3, episodes=50).classes == run.model.splits.test


def test_the_identity_flattens_images(image_folder):
    embedded = jfsl.embed(image_folder, encoder="identity")
    assert_close(embedded.x, jfsl.load_data(image_folder).x.reshape(60, -1) / 255)
    assert embedded.inputs[7] == "class1/1.png"


def test_a_file_is_replaced_only_when_asked(tmp_path):
    (out := tmp_path / "features.npz").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        jfsl.embed(DATA, out)
    assert out.read_text() == "mine"
    jfsl.embed(DATA, out, overwrite=True)
    assert len(jfsl.load_data(out)) == len(X)


def test_features_that_are_not_finite_name_their_row():
    x = np.ones((4, 2))
    x[2] = 0
    with pytest.raises(InputError, match="row 2: the encoder gave features that are not finite"):
        jfsl.embed((x, None), encoder=jfsl.encoders.custom(lambda params, x: 1 / x))
