"""A spreadsheet's user: columns with names of their own go in, and a workbook comes out."""

import sys

import openpyxl
import pytest

import jfsl
from jfsl import InputError
from jfsl.results import Sheet
from tests.samples import write_csv

REVIEWS = {"快递太慢了，等了一个星期": "物流", "发货很慢，催了好几次": "物流", "质量很差，用两天就坏了": "质量"}  # noqa: RUF001


def workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


def cells(path):
    return [[(cell.value, cell.data_type) for cell in row] for row in openpyxl.load_workbook(path).active]


def test_a_workbook_keeps_codes_and_formulas_as_text(tmp_path):
    texts = ["007", "2026050112345678901", "123456789012", "1.50", "1e5", "nan", "-0", "=1+1", "#N/A", "+86", "好评"]
    Sheet({"input": [*texts, "19.9", "-5", 0.25, "a\x07b"]}).save(tmp_path / "a.XLSX")
    others = [(19.9, "n"), (-5, "n"), (0.25, "n"), ("a\ufffdb", "s")]
    with (tmp_path / "a.XLSX").open("rb") as file:
        assert [row[0] for row in cells(file)] == [(text, "s") for text in ["input", *texts]] + others


def test_a_cell_that_excel_would_cut_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"32,767 characters.*\.csv"):
        Sheet({"input": ["a" * 2**15]}).save(tmp_path / "a.xlsx")
    assert not list(tmp_path.iterdir())


def test_answers_and_suggestions_go_to_workbooks_that_read_back(tmp_path):
    queries = workbook(tmp_path / "new.xlsx", [("订单号", "评论内容"), *zip(["007", "08", "09"], REVIEWS, strict=True)])
    jfsl.predict((list(REVIEWS), list(REVIEWS.values())), queries, answers := tmp_path / "a.xlsx", encoder="ngrams")
    assert [row[3][0] for row in cells(answers)] == ["订单号", "007", "08", "09"]
    read = jfsl.load_data(answers)
    assert dict(zip(read.x, read.answers, strict=True)) == REVIEWS
    jfsl.suggest(queries, picks := tmp_path / "b.xlsx", count=2, encoder="ngrams")
    assert [row[1][0] for row in cells(picks)] == ["label", None, None]


def test_a_missing_extra_is_named_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(InputError, match="extra `tables`"):
        jfsl.predict("absent.csv", "absent.csv", tmp_path / "a.xlsx")


@pytest.mark.parametrize("encoder", [None, "minilm", "minilm+idf"])
def test_unknown_labels_are_asked_for_before_an_encoder_is_fetched(tmp_path, monkeypatch, encoder):
    for name in ("with_pretrained", "vector_source"):
        monkeypatch.setattr(f"jfsl.api.reading.{name}", lambda *arguments: pytest.fail("An encoder was fetched."))
    write_csv(tmp_path / "a.csv", **{"评论内容": list(REVIEWS), "情感": list(REVIEWS.values())})
    with pytest.raises(InputError, match="--label-column which of '情感'"):
        jfsl.fit(tmp_path / "a.csv", encoder=encoder)


def test_a_row_without_text_keeps_its_place_and_gets_no_answer(tmp_path):
    queries = write_csv(tmp_path / "new.csv", text=["", "快递太慢了"], order=["a", "b"])
    support = list(REVIEWS), list(REVIEWS.values())
    sheet = jfsl.predict(support, queries, tmp_path / "a.csv", top_k=2, encoder="ngrams")
    assert sheet["label"] == [None, "物流"]
    assert (tmp_path / "a.csv").read_text("utf-8-sig").splitlines()[1] == '"","","","","","a"'


def test_a_hidden_sheet_and_excels_escapes_are_not_data(tmp_path):
    book = openpyxl.load_workbook(workbook(tmp_path / "a.xlsx", [("text", "label"), ("old", "a"), ("older", "b")]))
    for row in [("text", "label"), ("one", "x_x000D_\n"), ("two", "x")]:
        (book["new"] if "new" in book else book.create_sheet("new")).append(row)
    book.worksheets[0].sheet_state, book.active = "hidden", 1
    book.save(tmp_path / "a.xlsx")
    assert jfsl.load_data(tmp_path / "a.xlsx").classes == ("x",)


def test_phone_numbers_escapes_and_cells_to_fill_in_are_text(tmp_path):
    texts = ["13800138000", "img_x0041_b", "a_x000D_b"]
    Sheet({"input": texts, "label": ["a", "b", ""]}).save(path := tmp_path / "a.xlsx")
    assert {cell.number_format for row in openpyxl.load_workbook(path).active for cell in row} == {"@"}
    assert jfsl.load_data(path, queries=True).x.tolist() == texts
