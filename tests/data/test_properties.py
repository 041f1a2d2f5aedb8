"""What holds for all inputs: a file reads back as it was meant, and any other gives a result or an `InputError`."""

import codecs
import contextlib
import csv
import gzip
import io
import json
import unicodedata
import zipfile

import numpy as np
import pandas as pd
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from jfsl import InputError, Source, load_data
from jfsl.data import (
    columns_of,
    hypernym_lists,
    read_descriptions,
    read_dictionary,
    read_lists,
    read_vectors,
    resolve_splits,
    vector_width,
    words_of,
)
from jfsl.data.attributes import read_attributes
from jfsl.results import Sheet
from jfsl.text import guarded, trimmed, unguarded
from tests.concept_samples import wordnet
from tests.samples import write_csv
from tests.seeded import seeded

NAMES = (
    st.text(' ,;\t\n"=+-.@#07eNAaé花😀', min_size=1, max_size=6)
    .map(lambda text: unicodedata.normalize("NFC", trimmed(text)))
    .filter(bool)
)
NUMBERS = st.floats(-(2.0**40), 2.0**40, width=32)
PIECES = [
    *(bytes([byte]) for byte in b'\0\xff\n\r\t ,;|"-.0[{'),
    b"\xef\xbb\xbf",
    b"nan",
    b"1e99",
    b"9" * 5000,
    b"label",
]


@st.composite
def damaged(draw, content):
    """With a few stretches replaced, and perhaps cut short."""
    content = bytearray(content)
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(content)))
        content[start : start + draw(st.integers(0, 6))] = draw(st.sampled_from(PIECES) | st.binary(max_size=4))
    return bytes(content[: draw(st.none() | st.integers(0, len(content)))])


@seeded
@given(
    rows=st.lists(st.tuples(NUMBERS, NUMBERS, NAMES), min_size=1, max_size=5),
    separator=st.sampled_from(",;\t|"),
    end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gb18030"]),
    above=st.lists(st.sampled_from([[], ["", "", ""], ["My data"], ["Made on", "3 May"]]), max_size=3),
    label=st.sampled_from(["label", " Label ", "CLASS", "标签"]),
)
def test_a_table_reads_the_same_however_it_is_saved(tmp_path, rows, separator, end, quoting, encoding, above, label):
    with (path := tmp_path / "a.csv").open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=end, quoting=quoting)
        writer.writerows([*above, ["a", "b", label], *rows, []])
    dataset = load_data(Source(path, encoding=None if "utf-8" in encoding else encoding))
    np.testing.assert_array_equal(dataset.x, np.array([row[:2] for row in rows], np.float32))
    assert dataset.labels.tolist() == [row[2] for row in rows]
    assert dataset.inputs[0] == f"row {len(above) + 2}"


@seeded
@given(st.lists(st.tuples(NAMES, NAMES), min_size=1, max_size=4))
def test_a_sheet_reads_back_as_it_was(tmp_path, rows):
    texts, labels = map(list, zip(*rows, strict=True))
    Sheet.of({"input": texts, "label": labels}, {}).save(tmp_path / "a.csv", overwrite=True)
    dataset = load_data(Source(tmp_path / "a.csv", text_columns="input"))
    assert (dataset.x.tolist(), dataset.labels.tolist()) == (texts, labels)


CELLS = st.text(" ,;\t\r\n\"'=+-@\uff1d07e.a花😀", min_size=1, max_size=5).filter(str.strip)


@seeded
@given(st.dictionaries(CELLS.map(trimmed), st.tuples(CELLS, CELLS), min_size=1, max_size=3))
def test_carried_columns_run_no_formula_and_come_back_with_their_names(tmp_path, carried):
    carried = {name: list(cells) for name, cells in carried.items()}
    Sheet.of({"input": ["花猫", "=1+1"], "label": ["a", "b"]}, carried).save(
        str(path := tmp_path / "a.csv"), overwrite=True
    )
    assert path.read_bytes().startswith(codecs.BOM_UTF8)
    with path.open(encoding="utf-8-sig", newline="") as file:
        cells = [cell.lstrip() for row in csv.reader(file) for cell in row]
    assert all(np.isfinite(float(cell)) or "e" in cell for cell in cells if cell.startswith(tuple("=+-@\uff1d")))
    dataset = load_data(path)
    assert columns_of(path, dataset, features=True) == {"label": ["a", "b"]} | carried


@seeded
@given(
    cents=st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=4),
    marks=st.sampled_from([",.", ".,", " ,", "\xa0,", "'.", " ."]),
    separator=st.sampled_from(",;\t"),
)
def test_numbers_read_the_same_in_every_country(tmp_path, cents, marks, separator):
    cells = [f"{each / 100:,.2f}".translate(str.maketrans(",.", marks)) for each in cents]
    path = write_csv(tmp_path / "a.csv", delimiter=separator, a=cells, label="x" * len(cells))
    np.testing.assert_allclose(load_data(path).x[:, 0], np.array(cents) / 100, rtol=1e-6)


GENES = st.text("ABab1-. 花", min_size=1, max_size=4).map(str.strip).filter(bool)


@seeded
@given(
    lists=st.dictionaries(GENES, st.lists(GENES, min_size=1, max_size=3), min_size=1, max_size=3),
    end=st.sampled_from(["\n", "\r\n", "\t\t\n\n"]),
    quote=st.sampled_from(["", '"']),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_a_gmt_file_reads_back_exactly(tmp_path, lists, end, quote, encoding):
    lines = ["\t".join(quote + cell + quote for cell in (name, "", *members)) for name, members in lists.items()]
    (path := tmp_path / "a.GMT").write_text(end.join(lines), encoding, newline="")
    assert read_lists(Source(None, concepts=path)) == lists


@seeded
@given(st.text("'=+-@\t\r 1.ea", max_size=5))
def test_guarding_a_cell_can_be_undone_and_leaves_no_formula(cell):
    assert unguarded(guarded(cell)) == cell and not guarded(cell).lstrip().startswith(("=", "@"))


@seeded
@given(
    st.dictionaries(st.text("abc花", min_size=1), st.tuples(NUMBERS, NUMBERS), min_size=1, max_size=4), st.booleans()
)
def test_word_vectors_read_back_exactly(tmp_path, vectors, binary):
    def numbers(vector):
        return np.array(vector, "<f4").tobytes() if binary else " ".join(map(repr, vector)).encode()

    lines = [f"{len(vectors)} 2".encode(), *(f"{word} ".encode() + numbers(each) for word, each in vectors.items())]
    (path := tmp_path / ("a.bin" if binary else "a.vec")).write_bytes(b"\n".join(lines))
    assert {word: tuple(each.tolist()) for word, each in read_vectors(path, ()).items()} == vectors


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def zipped(content):
    def write(file):
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo("a.vec"), content, zipfile.ZIP_DEFLATED)
            archive.writestr(zipfile.ZipInfo("__MACOSX/._a.vec"), "")

    return saved(write)


def lists(path):
    found = read_lists(Source(None, concepts=path))
    assert found and all(name and members and all(members) for name, members in found.items())


def words(path):
    width, found = vector_width(path), read_vectors(path, ())
    assert found and all(vector.shape == (width,) and np.isfinite(vector).all() for vector in found.values())


def examples(path):
    dataset = load_data(path, labelled=False)
    assert len(dataset) == len(dataset.y) == len(dataset.inputs) > 0
    assert dataset.x.dtype == object or np.isfinite(dataset.x).all()


def splits(path):
    parts = resolve_splits(path, load_data((np.eye(3), ["a", "b", "c"])))
    assert sum(map(len, parts)) == len(set().union(*parts))


def dictionary(path):
    assert words_of("a text", dictionary=read_dictionary(Source(None, dictionary=path)))


def annotated(option):
    def read(path):
        dataset = load_data(Source(np.full((2, 9, 9), 9, np.uint8), **{option: path}), queries=True)
        shares = dataset.boxes if option == "crop" else dataset.points
        assert not ((shares < 0) | (shares > 1)).any()

    return read


GMT, VECTORS = b"one\tna\tG1\tG2\ntwo\t\tG3\n", b"2 3\ncat 0.5 1 -2\ndog 1 2 3\n"
FRAME = pd.DataFrame({"a": [1.5, 2, 3], "b": [4, 5, 7], "label": ["x", "y", "x"]})
PICTURE, EXIF = Image.linear_gradient("L").resize((6, 5)).convert("RGB"), Image.Exif()
EXIF[274] = 6
FILES = {
    "a.gmt": (lists, GMT),
    "a.gmt.gz": (lists, gzip.compress(GMT, mtime=0)),
    "lists.csv": (lists, b"concept,gene\none,G1\none,G2\n"),
    "lists.json": (lists, json.dumps({"one": ["G1", "G2"]}).encode()),
    "a.vec": (words, VECTORS),
    "glove.txt": (words, VECTORS[4:]),
    "a.vec.gz": (words, gzip.compress(VECTORS, mtime=0)),
    "a.zip": (words, zipped(VECTORS)),
    "a.bin": (words, b"2 2\n" + b"".join(word + np.ones(2, "<f4").tobytes() for word in (b"cat ", b"\ndog "))),
    "numbers.csv": (examples, FRAME.to_csv(sep=";", decimal=",").encode()),
    "texts.csv": (examples, b'text,label\n"my card, it is gone",a|b\nrain,c\n'),
    "lines.txt": (examples, b"my card is gone\nrain\n"),
    "a.jsonl": (examples, b'{"z": [1, 2], "label": "x"}\n{"z": [3, 4], "label": ["x", 7]}\n'),
    "a.xlsx": (examples, saved(FRAME.to_excel)),
    "a.parquet": (examples, saved(FRAME.to_parquet)),
    "a.npz": (examples, saved(lambda file: np.savez(file, x=np.eye(2), y=["a", "b"]))),
    "a.npy": (examples, saved(lambda file: np.save(file, np.eye(2)))),
    "a.png": (examples, saved(lambda file: PICTURE.save(file, "PNG", exif=EXIF))),
    "a.jpg": (examples, saved(lambda file: PICTURE.save(file, "JPEG", exif=EXIF))),
    "a.heic": (examples, saved(pillow_heif.from_pillow(PICTURE).save)),
    "splits.json": (splits, b'{"train": ["a", "b"], "test": ["c"]}'),
    "dictionary.txt": (dictionary, b"c++ 5 n\nmachine learning\n"),
    "boxes.csv": (annotated("crop"), b"row;x;y;w;h\n0;1,5;2;4;4\n1;0;0;9;9\n"),
    "keypoints.csv": (annotated("concepts"), b"row,part,x,y\n0,eye,1.5,2\n1,eye,,\n"),
    "descriptions.csv": (read_descriptions, b"label,description\nx,the first\ny,the other\n"),
    "attributes.csv": (read_attributes, b"class,furry,size\ncat,yes,0.5\nhen,no,2\n"),
}


@pytest.mark.filterwarnings("ignore:::PIL")
@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_gives_a_sound_result_or_an_input_error(tmp_path, name):
    (read, content), path = FILES[name], tmp_path / name
    path.write_bytes(content)
    read(path)

    @seeded
    @given(damaged(content) | st.binary(max_size=30))
    def check(content):
        path.write_bytes(content)
        try:
            read(path)
        except InputError as error:  # In a format of jfsl's own parsing, the cause is always known.
            assert "cut short, or not a" not in str(error) or path.suffix not in (".gmt", ".vec", ".txt", ".bin")

    check()


@pytest.mark.parametrize("name", ["data.noun", "index.noun", "noun.exc", "data.verb"])
def test_a_damaged_wordnet_gives_lists_of_the_words_or_an_input_error(tmp_path, name):
    folder, frequencies = wordnet(tmp_path / "dict"), dict.fromkeys(["cat", "dogs", "foxes", "geese", "ponies"], 1)

    @seeded
    @given(damaged((folder / name).read_bytes()))
    def check(content):
        (folder / name).write_bytes(content)
        with contextlib.suppress(InputError):
            assert all({*each} <= {*frequencies} for each in hypernym_lists(folder, frequencies, 5).values())

    check()
