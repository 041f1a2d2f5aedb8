"""Rows for a program or a spreadsheet: the answers of `predict`, and the picks of `suggest`."""

import csv
import dataclasses
import io
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TextIO

from jfsl.files import write_whole
from jfsl.results._blocks import PREVIEWED, as_html, preview_note
from jfsl.results._workbook import check_workbooks, write_workbook
from jfsl.text import guarded, shown


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Sheet:
    """Columns by name, as in `sheet["label"]`. The first is `input`."""

    columns: Mapping[str, Sequence[Any]]

    @classmethod
    def of(cls, own: Mapping[str, Sequence[Any]], carried: Mapping[str, Sequence[Any]]) -> Self:
        """The input's columns follow jfsl's own. One whose name is taken gets the prefix "input_"."""
        columns = dict(own)
        for name, cells in carried.items():
            while name.casefold() in map(str.casefold, columns):
                name = f"input_{name}"
            columns[name] = cells
        return cls(columns)

    def __len__(self) -> int:
        return len(self.columns["input"])

    def __getitem__(self, name: str) -> Sequence[Any]:
        return self.columns[name]

    def __repr__(self) -> str:
        return f"Sheet({len(self):,} rows: {', '.join(self.columns)})"

    def _repr_html_(self) -> str:
        rows = zip(*(cells[:PREVIEWED] for cells in self.columns.values()), strict=True)
        cells = [[f"{cell:.6g}" if isinstance(cell, float) else shown(str(cell), 200) for cell in row] for row in rows]
        return as_html([[list(self.columns), *cells], *preview_note(len(self), "rows")])

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*self.columns.values(), strict=True)]

    def to_frame(self) -> Any:
        """As a pandas data frame."""
        import pandas as pd

        return pd.DataFrame(self.columns)

    def write(self, file: TextIO, for_spreadsheets: bool = False) -> None:
        """As CSV. For spreadsheets, a cell that would run as a formula gets an apostrophe, which jfsl reads past."""

        def cell(value: Any) -> Any:
            if isinstance(value, float):
                return f"{value:.{6 if abs(value) <= 1 else 8}g}"
            return guarded(value) if for_spreadsheets and isinstance(value, str) else value

        # A spreadsheet that splits at semicolons would find a formula inside an unquoted cell.
        quoting: Any = csv.QUOTE_ALL if for_spreadsheets else csv.QUOTE_MINIMAL
        writer = csv.writer(file, lineterminator="\r\n" if for_spreadsheets else "\n", quoting=quoting)
        writer.writerow(map(cell, self.columns))
        writer.writerows(map(cell, row) for row in zip(*self.columns.values(), strict=True))

    def fill(self, file: Any) -> None:
        """Write a binary file as CSV for spreadsheets, with the byte-order mark by which they know UTF-8."""
        text = io.TextIOWrapper(file, "utf-8-sig", errors="backslashreplace", newline="")
        self.write(text, for_spreadsheets=True)
        text.detach()

    def _fill_workbook(self, file: Any) -> None:
        write_workbook(file, list(self.columns), zip(*self.columns.values(), strict=True))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """As a workbook if `path` ends in .xlsx, or else as CSV for spreadsheets. `overwrite` replaces a file."""
        path = Path(path).expanduser()
        if is_workbook := path.suffix.lower() == ".xlsx":
            check_workbooks(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole({path: self._fill_workbook if is_workbook else self.fill}, overwrite=overwrite)
