import gzip
import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from jfsl import InputError, Source, load_data
from jfsl.data import columns_of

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
    "title": "My measurements, May\n\n" + CLEAN,
    "title in a cell": ",My measurements,\n,,\n" + CLEAN,
    "title with commas above semicolons": "Cats, dogs, hens, owls\n" + CLEAN.replace(",", ";"),
    "comments": "# Exported today\n# by me\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "joined files": CLEAN.replace("zebra\n", "zebra\n\ufeffa,b,label\n"),
    "totals": CLEAN + "3.5,8.25,Total\n",
    "typographic numbers": CLEAN.replace("-", "\u2212").replace("1.5", "\uff11\uff0e\uff15"),
    "unseen characters": CLEAN.replace("zebra", "\u200bzebra\0 "),
    "decimal commas among tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "cells": "barcode,a,b,cell_type\nAC-1,1.5,2,zebra\nAG-1,-3,0.25,花猫\nAT-1,5,6,apple\n",
    "Chinese header": "序号,a,b,类别\n1,1.5,2,zebra\n2,-3,0.25,花猫\n3,5,6,apple\n",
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
        ("My measurements\n" + CLEAN.replace("label", "kind"), "must be the header"),
        ("length,mass,kind\n" + CLEAN, "must be the header"),
        ("a;b;label\n0,5;1.200;x\n1;7;y\n", "row 2, column 'b': the point in '1.200' may separate thousands"),
        ("a;b;label\n5;1.200;x\n1;7;y\n", "row 2, column 'b': the point in '1.200' may separate thousands"),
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


def test_rows_below_a_title_keep_their_numbers_and_the_title_is_noted(read, caplog):
    dataset = read('"Two\nlines"\n\na,"b\n(kg)",label\n1,2,x\n')
    assert (dataset.inputs, dataset.preprocessing.columns) == (["row 4"], ("a", "b\n(kg)"))
    assert "row 3 is the header. Above it, 'Two lines' is left out" in caplog.text


def test_data_is_not_taken_for_a_header_or_for_totals(read):
    assert read(",a,kind\n0,1.5,text\n1,2,image\n", label_column="kind").labels.tolist() == ["text", "image"]
    assert read("a,category\n1,label\n2,text\n4,Total\n").labels.tolist() == ["label", "text", "Total"]


def test_a_workbook_is_read_from_below_its_title_and_behind_its_cover(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for sheet in ("cover", "data"):
            pd.DataFrame([["My measurements"]]).to_excel(book, sheet_name=sheet, header=False, index=False)
        frame = pd.DataFrame(X, columns=["a", "b"]).assign(label=LABELS)
        frame.to_excel(book, sheet_name="data", startrow=3, startcol=1, index=False)
    assert_clean(dataset := load_data(tmp_path / "a.xlsx"))
    assert dataset.inputs[0] == "row 5"


@pytest.mark.parametrize("slip", ["Zebra", "zebra.", "\uff5aebra"])
def test_labels_that_look_alike_stay_apart_with_a_note(read, slip, caplog):
    assert len(read(CLEAN.replace("apple", slip)).classes) == 3 and "are kept apart" in caplog.text


@pytest.mark.parametrize("support", [CLEAN, "text,label\nrain,sky\n"])
def test_a_table_of_queries_is_parsed_once_and_its_other_columns_stay_as_typed(read, tmp_path, monkeypatch, support):
    like, parses, parse = read(support).preprocessing, [], pd.read_csv
    (path := tmp_path / "new.csv").write_text("New\nA;b;text;code;price\n0,5;2;12;007;1,50\n")
    monkeypatch.setattr(pd, "read_csv", lambda *a, **k: parses.append(a) or parse(*a, **k))
    carried = columns_of(path, load_data(path, like=like, queries=True), features=False)
    assert (carried["code"], carried["price"], len(parses)) == (["007"], ["1,50"], 1)
    assert ("A" in carried) != ("text" in carried)


@pytest.mark.parametrize("encoding", ["hex", "nonsense", "a\0"])
def test_what_is_no_encoding_of_text_is_refused(encoding):
    with pytest.raises(InputError, match="Unknown encoding"):
        Source("a.csv", encoding=encoding)


def test_three_decimals_among_semicolons_are_decimals(read):
    assert read("a;label\n1.500;x\n2.000;y\n").x.tolist() == [[1.5], [2]]


def test_a_packed_table_equals_the_plain_one(read):
    assert_clean(read(gzip.compress(CLEAN.encode()), "table.CSV.gz"))
    lines = pd.DataFrame(X, columns=["a", "b"]).assign(label=LABELS).to_json(orient="records", lines=True)
    assert_clean(read(gzip.compress(lines.encode()), "table.jsonl.gz"))


def test_a_space_that_does_not_break_makes_no_other_class(read, tmp_path):
    assert read("a,label\n1,lost card\n2,lost\xa0card\n").classes == ("lost card",)
    (folder := tmp_path / "photos/lost\xa0card").mkdir(parents=True)
    Image.new("L", (2, 2)).save(folder / "9.41\u202fAM.png")  # as macOS names a screenshot
    assert load_data(folder.parent).classes == ("lost card",)
    assert len(read("image,label\n9.41 AM.png,x\n", image_folder=folder)) == 1


@pytest.mark.parametrize("texts", [['"my card is lost', "late", 'they said "no'], ['"Best" phone', "a", '"open']])
def test_a_stray_quotation_mark_swallows_no_row(read, texts):
    table = "text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in zip(texts, "xyz", strict=True))
    assert read(table, "table.tsv").x.tolist() == texts
    with pytest.raises(InputError, match="line 2: a quotation mark opens a cell"):
        read(table.replace("\t", ","))


def test_well_quoted_cells_between_tabs_keep_their_line_breaks(read):
    assert read('text\tlabel\n"a ""b""\nc"\tx\n5" screen\t"y" \n').x.tolist() == ['a "b"\nc', '5" screen']


def test_a_title_above_unknown_names_is_not_taken_for_the_header(tmp_path):
    (tmp_path / "new.csv").write_text("March export,\nOrder,Comment\n1,my card is lost\n2,the parcel is late\n")
    with pytest.raises(InputError, match="header seems to be row 2"):
        load_data(tmp_path / "new.csv", queries=True)


def test_joined_files_with_byte_order_marks_gain_no_class(read):
    assert read('\ufeff"text","label"\r\n"a b","x"\r\n\ufeff"text","label"\r\n"c d","y"\r\n').classes == ("x", "y")


def test_a_last_row_of_zeros_is_no_total(read):
    assert len(read("text,label,flag\nhi there,greet,0\nbye now,bye,0\nadd these up,sum,0\n")) == 3


def test_beside_decimal_points_a_comma_between_semicolons_is_unclear(read):
    with pytest.raises(InputError, match="'1,200' is not a number for certain"):
        read("a;b;label\n1,200;3.5;x\n950;4.5;y\n")
