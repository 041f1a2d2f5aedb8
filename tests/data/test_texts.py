import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from jfsl import InputError, Source, load_data
from jfsl.data import class_texts, language, ngram_vectors, read_descriptions, spans_of_words
from tests.samples import write_csv

TEXTS = ['He said "no", twice;\nthen left', "物流很快", "007", "NA", "=1+1 is my sum"]
LABELS = ["007", "7", "NA", "猫", "-1"]


def contents(data, **reading):
    dataset = load_data(data, **reading)
    return dataset.x.tolist(), dataset.labels.tolist()


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".xlsx", ".parquet"])
def test_every_table_format_keeps_texts_and_labels_as_typed(tmp_path, suffix):
    frame, path = pd.DataFrame({"id": range(4), "Text": TEXTS[:4], "Label": LABELS[:4]}), tmp_path / f"t{suffix}"
    writers = {
        ".csv": lambda: frame.to_csv(path, index=False, sep=";", encoding="utf-8-sig", lineterminator="\r\n"),
        ".tsv": lambda: frame.to_csv(path, index=False, sep="\t"),
        ".jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        ".xlsx": lambda: frame.to_excel(path, index=False),
        ".parquet": lambda: frame.to_parquet(path),
    }
    writers[suffix]()
    assert contents(path) == (TEXTS[:4], LABELS[:4])


def test_windows_line_ends_blank_rows_and_spaces_change_nothing(tmp_path):
    (tmp_path / "t.csv").write_bytes(b'\r\n text , label\r\n"one\r\ntwo" , a \r\n,\r\n\r\n three ,b\r\n')
    assert contents(tmp_path / "t.csv") == (["one\ntwo", "three"], ["a", "b"])


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16"])
@pytest.mark.parametrize("name", ["t.csv", "lines.txt", "folder"])
def test_another_encoding_is_named_as_the_cause(tmp_path, encoding, name):
    write_csv(tmp_path / "t.csv", encoding, text=["物流很快"], label=["好"])
    (tmp_path / "folder/好").mkdir(parents=True)
    for file in ("lines.txt", "folder/好/1.txt"):
        (tmp_path / file).write_text("物流很快\n", encoding)
    with pytest.raises(InputError, match="--encoding"):
        load_data(tmp_path / name, labelled=False)
    assert contents(Source(tmp_path / name, encoding=encoding), labelled=False)[0] == ["物流很快"]


def test_the_column_of_prose_is_found_and_several_are_joined_on_request(tmp_path, caplog):
    columns = {"ticket": ["T-1", "T-2"], "body": ["my card is lost", "it is raining today"], "label": ["a", "b"]}
    assert contents(write_csv(tmp_path / "t.csv", priority=[1, 2], **columns))[0] == columns["body"]
    assert "'body' is read as the input" in caplog.text
    both = write_csv(tmp_path / "t.csv", subject=["help me please now", "what a wet day"], code=["01", ""], **columns)
    with pytest.raises(InputError, match=r"'subject', 'body'.*--text-column"):
        load_data(both)
    assert contents(Source(both, text_columns=["Code", "body"]))[0] == ["01\nmy card is lost", "it is raining today"]


def test_a_table_of_measurements_with_notes_is_not_taken_for_texts(tmp_path):
    path = write_csv(tmp_path / "t.csv", a=[1, 2], b=[3, 4], c=[5, 7], notes=["seen at the lake"] * 2, label=["x", "y"])
    with pytest.raises(InputError, match=r"--drop-column.*--text-column"):
        load_data(path)


@pytest.mark.parametrize("first", ["where is my new card", "card broken", "银行卡丢了"])
def test_a_first_text_is_not_lost_as_a_header(tmp_path, first):
    (tmp_path / "q.csv").write_text(f"{first}\nit is raining today\n", "utf-8")
    with pytest.raises(InputError, match="looks like a text"):
        load_data(tmp_path / "q.csv", queries=True)


@pytest.mark.parametrize("first", ["class", "a\ttab", "Wrong item, category, and price"])
def test_a_txt_file_has_a_text_on_each_line(tmp_path, first):
    (tmp_path / "q.txt").write_text(f"{first}\n\nit is raining today\n")
    assert contents(tmp_path / "q.txt", queries=True)[0] == [first, "it is raining today"]


def test_a_folder_of_texts_passes_over_clutter(tmp_path):
    for name, text in {"a/1.txt": "\ufeffone\r\n", "a/.DS_Store": "x", "b/49960": "two", "b/Thumbs.db": "x"}.items():
        (tmp_path / "t" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "t" / name).write_bytes(text.encode())
    assert contents(tmp_path / "t") == (["one", "two"], ["a", "b"])
    (tmp_path / "t/c").mkdir()
    assert contents(tmp_path / "t", labelled=False) == (["one", "two", ""], ["a", "b", "c"])
    with pytest.raises(InputError, match="no texts in 'c'"):
        load_data(tmp_path / "t")


def test_a_table_may_name_pictures(tmp_path):
    Image.new("RGB", (8, 8), "red").save(tmp_path / "a.png")
    assert load_data(write_csv(tmp_path / "t.csv", file=["a.png"], label=["x"])).x[0, 0, 0].tolist() == [255, 0, 0]
    with pytest.raises(InputError, match=r"b\.png"):
        load_data(write_csv(tmp_path / "t.csv", file=["a.png", "b.png"], label=["x", "y"]))
    with pytest.raises(InputError, match="row 3: 'file' names no image"):
        load_data(write_csv(tmp_path / "t.csv", file=["a.png", ""], label=["x", "y"]))


@pytest.mark.parametrize("wrap", [list, tuple, np.array, pd.Series, lambda texts: pd.DataFrame({"text": texts})])
def test_texts_in_memory(wrap):
    assert contents((wrap(TEXTS), LABELS)) == (TEXTS, LABELS)


def test_odd_texts_are_cleaned_or_refused():
    assert contents(["e\u0301 \ud83d", None, float("nan")], queries=True)[0] == ["é \ufffd", "", ""]
    with pytest.raises(InputError, match="Example 1 is a int"):
        load_data(["a", 3], queries=True)
    with pytest.raises(InputError, match=r"row 1.*limit of 1,000,000"):
        load_data(["a", "b" * 1_000_001], queries=True)


def test_ngram_products_are_those_of_the_exact_counts():
    def grams(text):
        words = [f" {word} " for word in text.lower().split()]
        return {word[i : i + n] for word in words for n in (3, 4, 5) for i in range(len(word) - n + 1)}

    texts = ["Lost card", "cards lost", "heavy rain"]
    exact = [[len(grams(a) & grams(b)) / np.sqrt(len(grams(a)) * len(grams(b))) for b in texts] for a in texts]
    np.testing.assert_allclose(ngram_vectors(texts) @ ngram_vectors(texts).T, exact, atol=0.06)
    vectors = ngram_vectors(["物流很快", "\uff2c\uff2f\uff33\uff34 card!", "", "?!"])
    assert np.count_nonzero(vectors[0]) == 4 + 3 and not vectors[2:].any()
    np.testing.assert_array_equal(vectors[1], ngram_vectors(texts)[0])


def test_the_ngram_hash_is_the_one_that_saved_models_have():
    assert np.flatnonzero(ngram_vectors(["ab 猫"])).tolist() == [471, 1621, 1763, 1853]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Where is my card?", "top up", "a café in Zürich is the best", "ok 👍"], "English"),
        (["物流很快", "iPhone 15 下午就到了", "不错"], "Chinese"),
        (["Where is my card?"] * 20 + ["我的卡在哪里"], "mixed"),
        (["Ich habe meine Karte verloren", "Wo ist mein Geld"], "mixed"),
        (["Где моя карта"], "mixed"),
        (["カードを紛失しました"], "mixed"),
    ],
)
def test_language(texts, expected):
    assert language(texts) == expected


def test_words_are_found_in_mixed_text():
    text = "I can't top-up, 快递很快!"
    assert [text[a:b] for a, b in spans_of_words(text)] == ["I", "can't", "top", "up", "快递", "很快"]


def test_codes_say_nothing_and_names_become_words():
    codes = ["001", "-1", "B", "class_1", "class_2", "LABEL_A", "LABEL_B", "类别1", "类别2"]
    assert class_texts(codes, {"001": "refunds"}) == ["refunds"] + [""] * 8
    names = ["012.Card_notWorking", "PIN blocked", "猫", "401k plan"]
    assert class_texts(names, {"猫": "a pet"}) == ["card not working", "PIN blocked", "猫: a pet", "401k plan"]


def test_descriptions_come_from_json_or_a_table(tmp_path):
    expected = {"007": "refunds", "b": ""}
    (tmp_path / "d.json").write_text(json.dumps(expected), "utf-8-sig")
    table = write_csv(tmp_path / "d.csv", Label=["007", "b"], meaning=["refunds", ""])
    assert read_descriptions(tmp_path / "d.json") == read_descriptions(table) == expected
    with pytest.raises(InputError, match="row 3: the label is blank"):
        read_descriptions(write_csv(tmp_path / "d.csv", label=["a", " "], description=["x", "y"]))
    with pytest.raises(InputError, match="more than once"):
        read_descriptions(write_csv(tmp_path / "d.csv", label=["a", "a"], description=["x", "y"]))
