"""Rows as an Excel workbook, whose cells have types: from CSV, a spreadsheet would drop the zeros of 007."""

import contextlib
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

from jfsl.errors import InputError

_MOST_ROWS = 2**20 - 1  # below the header
_MOST_COLUMNS, _LONGEST_CELL = 2**14, 2**15 - 1
_DIGITS = 8  # In a column of the usual width, Excel shows a longer number with an exponent.
_NOT_XML = dict.fromkeys({*range(32), *range(0xD800, 0xE000), 0xFFFE, 0xFFFF} - {9, 10, 13}, "\ufffd")


def check_workbooks(path: object) -> None:
    try:
        import openpyxl  # noqa: F401
    except ImportError:
        raise InputError(f"Writing {path} needs jfsl's extra `tables`: pip install openpyxl pyarrow") from None


def _typed(value: Any) -> Any:
    """A text becomes a number only if the spreadsheet will show it as it was typed."""
    if not isinstance(value, str):
        return value
    with contextlib.suppress(ValueError):
        if math.isfinite(number := float(value)) and "e" not in value and f"{number + 0.0:.{_DIGITS}g}" == value:
            return number
    if len(value) > _LONGEST_CELL:
        raise InputError(
            f"A workbook's cell holds {_LONGEST_CELL:,} characters, not {len(value):,}. Write a .csv file."
        )
    return re.sub("_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", value.translate(_NOT_XML))  # Excel would read an escape.


def write_workbook(file: BinaryIO, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """One sheet, with the header frozen and room for the first column. No cell is a formula."""
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    table = [[name.translate(_NOT_XML) for name in names], *([*map(_typed, row)] for row in rows)]
    if len(table) - 1 > _MOST_ROWS or len(names) > _MOST_COLUMNS:
        raise InputError(f"A workbook holds {_MOST_ROWS:,} rows of {_MOST_COLUMNS:,} columns. Write a .csv file.")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("jfsl")
    sheet.freeze_panes, sheet.column_dimensions["A"].width = "A2", 60

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, value or None)
        text.data_type = "s" if value else "n"
        text.number_format = "@"  # So it stays text when it is edited or filled in.
        return text

    for row in table:
        sheet.append([*map(cell, row)])
    book.save(file)
