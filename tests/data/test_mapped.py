import dataclasses
import shutil
import tracemalloc
import zipfile

import numpy as np
import pytest

import jfsl
from jfsl import InputError, Source, load_data
from jfsl.data import Mapped, _mapped, as_pictures, column_moments, names_of, read_images
from tests.faults.machine import full_disk
from tests.samples import vectors

RNG = np.random.default_rng(0)
PIXELS, Y = RNG.integers(0, 256, (12, 8, 6, 3), np.uint8), np.arange(12) % 3
VECTORS = RNG.normal(size=(12, 20))


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    """Arrays of more than 200 bytes are large, and are read in several blocks."""
    monkeypatch.setenv("JFSL_MEMORY_MB", "0.0002")
    monkeypatch.setattr(_mapped, "_VALUES_PER_BLOCK", 100)


@pytest.fixture
def saved(tmp_path):
    def saved(x, y=Y):
        (folder := tmp_path / "arrays").mkdir(exist_ok=True)
        np.save(folder / "x.npy", x)
        np.save(folder / "y.npy", y)
        np.savez(tmp_path / "arrays.npz", y=y, X=x)
        return folder, tmp_path / "arrays.npz"

    return saved


@pytest.mark.parametrize(
    "x",
    [VECTORS, VECTORS.astype(">f2"), np.asfortranarray(VECTORS), PIXELS, PIXELS / 255, PIXELS.astype(float),
     PIXELS[..., 0], PIXELS.transpose(0, 3, 1, 2), PIXELS > 99],
    ids=lambda x: f"{x.dtype}{x.shape}",
)  # fmt: skip
def test_a_map_reads_like_the_array_in_memory(saved, x):
    expected, (folder, archive) = load_data((x, Y)), saved(x)
    for data in (folder, folder / "x.npy", archive, (np.load(folder / "x.npy", "r"), Y), (load_data(folder).x, Y)):
        dataset = load_data(data)
        assert isinstance(dataset.x, Mapped) and dataset.preprocessing == expected.preprocessing
        np.testing.assert_array_equal(np.asarray(dataset.x), expected.x, strict=True)
        assert (dataset.fingerprint(), dataset.digests()) == (expected.fingerprint(), expected.digests())
        assert dataset.singular().tolist() == expected.singular().tolist()


@pytest.mark.parametrize("rows", [3, -1, slice(1, 7, 2), slice(0), [5, 0, 5], np.array([[1, 2], [7, 1]]), Y[:8] == 1])
def test_rows_of_a_selection_are_indexed_as_an_array_is(saved, rows):
    x, expected = load_data(saved(VECTORS)[0]).select(["0", "2"]).x, VECTORS[Y != 1].astype(np.float32)
    assert isinstance(x, Mapped) and (x.shape, x.ndim, x.nbytes) == (expected.shape, 2, expected.nbytes)
    np.testing.assert_array_equal(x[rows], expected[rows], strict=True)


def test_small_files_and_small_selections_are_plain_arrays(saved, monkeypatch):
    assert type(load_data(saved(VECTORS)[0]).take([4, 2]).x) is np.ndarray
    monkeypatch.delenv("JFSL_MEMORY_MB")
    assert all(type(load_data(path).x) is np.ndarray for path in saved(VECTORS))


def test_a_model_changes_mapped_examples_as_it_does_others(saved):
    units = (tuple(range(20)), (2.0,) * 20)
    for x, changes in [(VECTORS, {"units": units}), (PIXELS, {"shape": (4, 4, 1)}), (PIXELS, {"pixels": False})]:
        like = dataclasses.replace(load_data((x, Y)).preprocessing, **changes)
        mapped = load_data(saved(x)[0], like=like).x
        np.testing.assert_array_equal(np.asarray(mapped), np.asarray(load_data((x, Y), like=like).x), strict=True)
    np.testing.assert_array_equal(read_images(as_pictures(load_data(saved(PIXELS / 255)[0])).x, (8, 6, 3)), PIXELS)


def test_column_moments(saved):
    x = np.hstack([VECTORS + 1000, np.full((12, 1), 0.1)]).astype(np.float32)
    mean, spread = column_moments(load_data(saved(x)[0]).x)
    np.testing.assert_allclose([mean, spread], [x.mean(0, float), x.std(0, float)], atol=1e-9)
    assert spread[-1] == 0


def test_what_embed_writes_is_mapped(tmp_path):
    x, y = vectors(4)
    written = jfsl.embed((x, y), tmp_path / "features.npz", progress=False)
    for dataset in (written, load_data(tmp_path / "features.npz")):
        part = dataset.select(["c01"]).x
        assert isinstance(part, Mapped)
        np.testing.assert_array_equal(np.asarray(part), x[y == "c01"])


def test_many_images_go_to_a_temporary_file_that_leaves_nothing(image_folder, tmp_path, monkeypatch):
    mapped = load_data(image_folder)
    assert isinstance(mapped.x, Mapped) and not list((tmp_path / "cache").iterdir())
    ink = load_data(image_folder, like=dataclasses.replace(mapped.preprocessing, inverted=True))
    np.testing.assert_array_equal(ink.x[:], 255 - mapped.x[:])
    monkeypatch.setattr(shutil, "disk_usage", lambda path, usage=shutil.disk_usage: usage(path)._replace(free=9))
    with pytest.raises(InputError, match=r"60 images of 20x20 pixels take .* set JFSL_CACHE"):
        load_data(Source(image_folder, image_size=20))
    monkeypatch.delenv("JFSL_MEMORY_MB")
    assert load_data(image_folder).fingerprint() == mapped.fingerprint()


@pytest.mark.parametrize("shape", [(2000, 4096), (2000, 3, 32, 32)])
def test_memory_stays_far_below_the_size_of_the_file(saved, monkeypatch, shape):
    monkeypatch.setattr(_mapped, "_VALUES_PER_BLOCK", 2**15)
    x = np.resize(np.arange(251, dtype=np.float32), shape)
    for path in saved(x, np.arange(2000) % 10):
        load_data((VECTORS, Y))  # Imports are not counted.
        tracemalloc.start()
        part = load_data(path).select(list("012345678")).take(range(1700))
        part.fingerprint(), part.digests(), part.singular(), names_of(part), as_pictures(part), part.x[[[1, 9]]]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < x.nbytes / 12


def test_a_value_that_is_not_finite_is_found_in_a_later_block(saved):
    x = VECTORS.copy()
    x[7, 3] = 1e300
    for path in saved(x):
        with pytest.raises(InputError, match="row 7: a value is missing, NaN, infinite"):
            load_data(path)


def test_a_compressed_archive_is_read_whole_with_a_note(tmp_path, caplog):
    np.savez_compressed(tmp_path / "a.npz", x=PIXELS, y=Y)
    assert type(load_data(tmp_path / "a.npz").x) is np.ndarray and "is compressed" in caplog.text


def test_bad_files_are_refused(saved):
    for x, y in [(VECTORS.astype(object), Y), (VECTORS, Y.astype(object))]:
        for path in saved(x, y):
            with pytest.raises(InputError, match="holds Python objects"):
                load_data(path)
    folder, archive = saved(VECTORS)
    (folder / "y.npy").unlink()
    with pytest.raises(InputError, match=r"Put x\.npy and y\.npy in one folder"):
        load_data(folder)
    assert len(load_data(folder, queries=True)) == 12
    whole = (folder / "x.npy").read_bytes()
    for content in (whole[:-8], whole[:40], b""):
        (folder / "x.npy").write_bytes(content)
        with zipfile.ZipFile(archive, "w") as file:
            file.writestr("x.npy", content)
            file.writestr("rest", bytes(100))
        for path in (folder, archive)[: 1 + bool(content)]:
            with pytest.raises(InputError, match="is damaged"):
                load_data(path, queries=True)


def test_a_changed_byte_fails_a_mapped_archives_checksum(saved):
    archive = saved(x := RNG.normal(size=(12, 2000)))[1]
    archive.write_bytes(archive.read_bytes().replace(x[7, 3].tobytes(), bytes(8)))
    with pytest.raises(InputError, match=r"is damaged.*CRC"):
        load_data(archive)


def test_room_for_pixels_is_taken_at_once(monkeypatch):
    written, memmap = [], np.memmap

    def measured(file, *arguments, **options):
        written.append(file.tell())
        return memmap(file, *arguments, **options)

    monkeypatch.setattr(np, "memmap", measured)
    assert _mapped.room_for_pixels((5, 30, 30, 3)).nbytes == written[0]
    with full_disk(1000), pytest.raises(InputError, match="has no room"):
        _mapped.room_for_pixels((5, 30, 30, 3))
