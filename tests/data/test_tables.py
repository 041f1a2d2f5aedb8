import json

import numpy as np
import pandas as pd
import pytest

from jfsl import InputError, Source, load_data

CLEAN = "a,b,label\n1.5,2,zebra\n-3,0.25,花猫\n5,6,apple\n"
X, LABELS = [[1.5, 2], [-3, 0.25], [5, 6]], ["zebra", "花猫", "apple"]


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", like=None, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_data(Source(tmp_path / name, **options), like=like)

    return read


def assert_clean(dataset):
    np.testing.assert_array_equal(dataset.x, X)
    assert (dataset.labels.tolist(), dataset.preprocessing.columns) == (LABELS, ("a", "b"))


SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "blank rows": "\n,,\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "capital": CLEAN.replace("label", "Label"),
    "another name": CLEAN.replace("label", "category"),
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "quotes": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("label,", "label"),
    "pandas index": pd.DataFrame(X, columns=["a", "b"]).assign(label=LABELS).to_csv(),
    "identifier": "sample_id,a,b,label\n1,1.5,2,zebra\n2,-3,0.25,花猫\n3,5,6,apple\n",
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_csv_as_people_save_it_equals_the_clean_one(read, content):
    assert_clean(read(content))


@pytest.mark.parametrize("suffix", ["jsonl", "xlsx", "parquet"])
def test_other_formats_equal_the_csv(tmp_path, suffix):
    frame, path = pd.DataFrame(X, columns=["a", "b"]).assign(label=LABELS), tmp_path / f"table.{suffix}"
    if suffix == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        (frame.to_excel if suffix == "xlsx" else frame.to_parquet)(path)
    assert_clean(load_data(path))


@pytest.mark.parametrize(
    "labels", [["007", "7", "NA"], ["10", "2", "-1"], ["1.0", "1", "None"], ["a\nb", "=1+1", "nan"]]
)
def test_labels_are_kept_as_typed(read, labels):
    assert read("x,label\n" + "".join(f'1,"{label}"\n' for label in labels)).labels.tolist() == labels


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16", "utf-16-le"])
def test_another_encoding_is_refused_until_named(read, encoding):
    with pytest.raises(InputError, match="--encoding"):
        read(CLEAN.encode(encoding))
    assert_clean(read(CLEAN.encode(encoding), encoding=encoding))


def test_a_column_of_lists_is_a_vector(read):
    dataset = read("".join(json.dumps({"z": x, "label": i}) + "\n" for i, x in enumerate(X)), "table.jsonl")
    np.testing.assert_array_equal(dataset.x, X)
    assert dataset.labels.tolist() == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("0.25", "NaN"), "row 3, column 'b': a value is missing, NaN"),
        (CLEAN.replace("0.25", "").replace("zebra\n", "zebra\n\n"), "row 4, column 'b': a value is missing"),
        (CLEAN.replace("0.25", "inf"), "row 3, column 'b'"),
        (CLEAN.replace("0.25", "1e99"), "row 3, column 'b'"),
        (CLEAN.replace("0.25", "tall"), "row 3, column 'b': 'tall' is not a number"),
        (CLEAN.replace("0.25", '"1,000"'), "'1,000' is not a number"),
        ("a;label\n1,5;x\noops;y\n", "row 3, column 'a': 'oops'"),
        (CLEAN.replace("apple", " "), "no label for 'row 4'"),
        (CLEAN.replace("label", "kind"), "--label-column"),
        ("My measurements\n" + CLEAN, "must be the header"),
        (CLEAN.replace("a,b", "label,b"), "more than one column named 'label'"),
        (CLEAN.replace("花猫", "花猫,9"), "more cells than the header"),
        (CLEAN.replace("zebra", "zebra,9"), "more cells than the header"),
        (CLEAN.replace("花猫", '"花猫'), "quotation mark"),
        ("label\nx\n", "no features"),
        ("a,label\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("suffix", ["jsonl", "xlsx", "parquet"])
def test_a_file_of_another_format_is_refused(read, suffix):
    with pytest.raises(InputError, match=r"damaged|one JSON object"):
        read(CLEAN, f"table.{suffix}")


def test_columns_can_be_named_and_dropped(read):
    content = CLEAN.replace("label", "kind,note").replace("zebra", "zebra,striped")
    assert_clean(read(content, label_column="kind", drop_columns=["note"]))


def test_columns_are_matched_to_a_model_by_name(read):
    like = read(CLEAN).preprocessing
    assert_clean(read("label,note,B,a\nzebra,x,2,1.5\n花猫,y,0.25,-3\napple,z,6,5\n", like=like))
    with pytest.raises(InputError, match="lacks the model's columns 'b'"):
        read(CLEAN.replace("a,b", "a,c"), like=like)


def test_columns_that_give_the_labels_away_are_left_out(read, caplog):
    y = np.repeat(np.arange(4), 6)
    frame = pd.DataFrame({"No": 2 * np.arange(24), "size": y % 2, "class_size": y // 2, "target": y, "label": -y})
    assert read(frame.to_csv(index=False)).preprocessing.columns == ("size", "class_size")
    assert "'No' is left out as a running number" in caplog.text and "'target' is left out as a copy" in caplog.text


def test_a_data_frame_keeps_its_column_names_and_its_missing_labels(read):
    frame = pd.DataFrame(X, columns=["a", "b"])
    assert_clean(load_data((frame[["b", "a"]], pd.Series(LABELS)), like=read(CLEAN).preprocessing))
    with pytest.raises(InputError, match="no label for 'row 1'"):
        load_data((frame, pd.Series([1, None, 2], dtype="Int64")))
