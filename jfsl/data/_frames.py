"""Table files as data frames whose index is the row number that the user sees."""

import contextlib
import csv
import json
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Literal, TextIO

import numpy as np
import pandas as pd

from jfsl.data._column_names import FILE_NAMES, LABEL_NAMES, TEXT_NAMES
from jfsl.data._damage import parsing
from jfsl.data._header import FIRST_ROWS, Header, header_among, header_of, names_in
from jfsl.data._labels import label_text
from jfsl.data._texts import kind_of, text_file
from jfsl.errors import InputError, log
from jfsl.source import Source
from jfsl.text import shown

# Given the column names, says which to keep as they were typed.
Verbatim = Callable[[list[str]], Collection[str | None]]
_TOTALS = ("total", "totals", "grand total", "sum", "合计", "总计")
_DECIMAL_POINT = re.compile(r"(?<![^;]) *[-+]?\d*\.(?:\d\d?|\d{4,}) *(?![^;\r\n])")  # a cell between semicolons
_ESCAPE = re.compile("_x(00[01][0-9A-F]|005F)_")  # Excel's, for a control character or an underscore


def known_names(source: Source, more: Iterable[str | None] = ()) -> set[str]:
    """The names by which a header is told from a title, casefolded."""
    own = source.label_column, *source.text_columns, *source.target_columns
    return {name.strip().casefold() for name in (*LABEL_NAMES, *TEXT_NAMES, *FILE_NAMES, *own, *more) if name}


def _note_title(path: Path, header: Header) -> None:
    if header.title and not header.title.startswith("sep="):  # That line is meant for Excel.
        log.warning(f"{path}: row {header.row + 1} is the header. Above it, {shown(header.title, 40)!r} is left out.")


@contextlib.contextmanager
def _even_rows(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            yield
    except (pd.errors.ParserWarning, pd.errors.ParserError) as error:
        raise InputError(
            f"{path}: a row has more cells than the header, as below a title, or a quotation mark is never closed. "
            f"Counting from below the header: {str(error).strip()}"
        ) from None


def _quoting(text: str, separator: str, path: Path, row: int) -> Literal[0, 3]:
    """pandas lets a stray quotation mark swallow rows. Between tabs, a file that has one is taken to quote nothing."""
    ends = rf"{re.escape(separator)}\r\n"
    opening = rf'"(?:(?<![^{ends}]")|(?<=[{ends}] "))'
    for cell in re.finditer(rf'{opening}(?:[^"]++|"")*+(" *(?![^{ends}]))?', text):
        if not cell[1]:
            if separator == "\t":
                return csv.QUOTE_NONE
            raise InputError(
                f"{path}, line {row + text.count('\n', 0, cell.start())}: a quotation mark opens a cell, but is never "
                "closed at its end. Put the whole cell in quotation marks, and double those inside it."
            )
    return csv.QUOTE_MINIMAL


def _delimited(source: Source, path: Path, verbatim: Verbatim, known: set[str]) -> pd.DataFrame:
    with text_file(source, path, newline="") as file:
        lines, filled = [], 0
        while filled < FIRST_ROWS and (line := file.readline()):
            lines.append(line)
            filled += bool(line.strip(" \r\n\t,;"))
        separator, header, end = header_of(lines, known)
        if not (names := header.names):
            return pd.DataFrame()
        if any("\0" in name for name in names):
            raise source.undecodable(path)
        _note_title(path, header)
        kept = set(verbatim(names))

        def below_header() -> TextIO:
            file.seek(0)
            for _ in range(end):
                file.readline()
            return file

        quoting = _quoting(below_header().read(), separator, path, end + 1)
        with _even_rows(path):
            frame = pd.read_csv(
                below_header(),
                sep=separator,
                quoting=quoting,
                names=range(len(names)),
                dtype={i: object for i, name in enumerate(names) if name in kept},
                decimal="," if separator == ";" and not any(map(_DECIMAL_POINT.search, lines)) else ".",
                index_col=False,
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
            )
    return frame.set_axis(names, axis=1).set_axis(frame.index + header.row + 2)


def _json_lines(source: Source, path: Path) -> pd.DataFrame:
    records = {}
    with text_file(source, path) as file:
        for number, line in enumerate(file, 1):
            if "\0" in line:
                raise source.undecodable(path)
            try:
                if line.strip():
                    records[number] = {key.strip(): value for key, value in json.loads(line).items()}
            except (ValueError, AttributeError, RecursionError) as error:
                raise InputError(f"{path}, row {number}: each line must be one JSON object.") from error
    return pd.DataFrame(list(records.values()), index=list(records), dtype=object)


def _unescaped(cell: object) -> object:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), cell) if isinstance(cell, str) else cell


def _workbook(path: Path, known: set[str]) -> pd.DataFrame:
    """The first visible sheet whose header has a known name, or else the first."""
    with pd.ExcelFile(path, engine="openpyxl") as book:

        def cells(sheet: int | str, rows: int | None = None) -> pd.DataFrame:
            return pd.read_excel(book, sheet, header=None, nrows=rows, dtype=object, na_filter=False)

        sheets = [each.title for each in book.book.worksheets if each.sheet_state == "visible"] or book.sheet_names
        fitting = (name for name in sheets if header_among(cells(name, FIRST_ROWS).to_numpy().tolist(), known).known)
        frame = cells(sheet := next(fitting, sheets[0]))
    if sheet != sheets[0]:
        log.warning(f"{path}: the sheet {sheet!r} is read, as the first with a header that jfsl knows.")
    frame = frame.apply(lambda cells: pd.Series(map(_unescaped, cells), cells.index, object))
    frame = frame.mask(frame == "").dropna(how="all").rename(index=lambda row: row + 1)
    header = header_among(frame.head(FIRST_ROWS).to_numpy().tolist(), known)
    if not header.names:
        return pd.DataFrame()
    _note_title(path, header._replace(row=frame.index[header.row] - 1))
    return frame.iloc[header.row + 1 :].set_axis(header.names, axis=1)


def _parquet(path: Path) -> pd.DataFrame:
    frame = pd.read_parquet(path)
    frame = frame.reset_index(drop=frame.index.names == [None])
    return frame.set_axis(names_in(frame.columns), axis=1).set_axis(frame.index + 1)


def _ends_in_totals(frame: pd.DataFrame) -> bool:
    """Whether the last row says so, and each of its numbers is the sum of those above."""
    if len(frame) < 3 or not any(label_text(cell).casefold().rstrip(":") in _TOTALS for cell in frame.iloc[-1]):
        return False
    values = frame.map(str).apply(pd.to_numeric, errors="coerce").to_numpy(float)
    given = np.isfinite(values[-1])
    return bool(values[-1, given].any() and np.allclose(np.nansum(values[:-1, given], 0), values[-1, given], rtol=1e-3))


def _data_rows(path: Path, frame: pd.DataFrame) -> pd.DataFrame:
    """Without blank rows, a row of totals, and the header again, as files have it that were joined end to end."""
    frame = frame.dropna(how="all")
    if frame.shape[1] > 1 and not pd.api.types.is_numeric_dtype(last := frame.iloc[:, -1]):
        alike = frame[[isinstance(cell, str) and cell.strip() == frame.columns[-1] for cell in last]]
        alike = alike.map(lambda cell: cell.strip('\ufeff"') if isinstance(cell, str) else cell)  # A mark hides quotes.
        if again := [row for row, cells in alike.iterrows() if names_in(cells) == list(frame.columns)]:
            log.warning(f"{path}: row {again[0]} repeats the header. Such rows are left out.")
            frame = frame.drop(again)
    if _ends_in_totals(frame):
        log.warning(f"{path}: row {frame.index[-1]} has the totals of the others, and is left out.")
        return frame.iloc[:-1]
    return frame


def read_frame(source: Source, verbatim: Verbatim, names: Iterable[str | None] = ()) -> pd.DataFrame:
    """Read a table by its suffix. `names` are those that its header may have, beside the usual ones."""
    path, known = Path(source.location), known_names(source, names)
    suffix = kind_of(path)
    try:
        with parsing(path):
            if suffix == ".xlsx":
                frame = _workbook(path, known)
            elif suffix == ".parquet":
                frame = _parquet(path)
            elif suffix in (".jsonl", ".ndjson"):
                frame = _json_lines(source, path)
            else:
                frame = _delimited(source, path, verbatim, known)
    except ImportError:
        raise InputError(f"Reading {path} needs jfsl's extra `tables`: pip install openpyxl pyarrow") from None
    return _data_rows(path, frame)
