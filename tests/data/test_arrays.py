import numpy as np
import pytest

from jfsl import InputError, load_data

PIXELS, Y = np.random.default_rng(0).integers(0, 256, (4, 8, 6, 3), np.uint8), np.array([10, 2, -1, 2])


@pytest.fixture
def read(tmp_path):
    def read(**arrays):
        np.savez(tmp_path / "data.npz", **arrays)
        return load_data(tmp_path / "data.npz")

    return read


@pytest.mark.parametrize("y", [Y, Y.astype(float), Y.astype(str), Y.astype(bytes), Y[:, None]], ids=repr)
def test_labels_of_any_type_become_text_in_input_order(read, y):
    assert read(X=np.eye(4), y=y).labels.tolist() == ["10", "2", "-1", "2"]


@pytest.mark.parametrize("x", [PIXELS, PIXELS.astype(int), PIXELS.astype(float), PIXELS.transpose(0, 3, 1, 2)])
def test_pixels_of_any_type_become_bytes(read, x):
    np.testing.assert_array_equal(read(x=x, y=Y).x, PIXELS, strict=True)


def test_vectors_of_bytes_and_masks_keep_their_values(read):
    for x in (PIXELS.reshape(4, -1), PIXELS > 99):
        np.testing.assert_array_equal(read(x=x, y=Y).x, x.astype(np.float32), strict=True)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.diag([1, 1, np.nan, 1]), "y": Y}, "row 2: a value is missing, NaN"),
        ({"x": np.eye(4), "y": [1, 2, np.nan, 1]}, "no label for 'row 2'"),
        ({"x": np.eye(4), "y": Y[:3]}, "one label for each of x's 4 rows"),
        ({"x": np.eye(4), "y": np.eye(4)}, "one label for each"),
        ({"x": np.eye(4), "y": Y.astype(object)}, "Python objects"),
        ({"x": Y.astype(str), "y": Y}, "must hold numbers"),
        ({"x": np.zeros((0, 3)), "y": []}, "no examples"),
        ({"features": np.eye(4)}, "named x and y, but has 'features'"),
    ],
)
def test_bad_arrays_are_refused(read, arrays, message):
    with pytest.raises(InputError, match=message):
        read(**arrays)


def test_a_cut_archive_is_refused(read, tmp_path):
    read(x=np.eye(4), y=Y)
    (path := tmp_path / "data.npz").write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="damaged"):
        load_data(path)


def test_a_model_of_pixels_refuses_values_on_another_scale():
    like = load_data((PIXELS, Y)).preprocessing
    assert load_data((PIXELS / 255, Y), like=like).x.max() <= 1
    with pytest.raises(InputError, match="trained on pixels"):
        load_data((PIXELS + 0.5, Y), like=like)


def test_a_model_of_counts_never_takes_them_for_pixels(image_folder):
    counts = np.concatenate([PIXELS, np.full((1, 8, 6, 3), 300)])
    like = load_data((counts, [*Y, 1])).preprocessing
    np.testing.assert_array_equal(load_data((PIXELS, Y), like=like).x, PIXELS.astype(np.float32), strict=True)
    with pytest.raises(InputError, match="holds pictures"):
        load_data(image_folder, like=like)
    assert load_data(image_folder, like=load_data((PIXELS / 255, Y)).preprocessing).x.dtype == np.uint8
