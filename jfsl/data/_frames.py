"""Table files as data frames whose index is the row number that the user sees."""

import csv
import json
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from jfsl.errors import InputError

# Given the column names, says which one to keep as text.
FindLabel = Callable[[list[str]], str | None]


def _header(cells: list[object]) -> list[str]:
    names = ["" if pd.isna([cell])[0] else str(cell).strip() for cell in cells]
    return [name or f"Unnamed: {i}" for i, name in enumerate(names)]


def _delimited(path: Path, encoding: str, find_label: FindLabel) -> pd.DataFrame:
    with path.open(encoding=encoding, newline="") as file:
        number, line = next(((i, line) for i, line in enumerate(file, 1) if line.strip(" \r\n\t,;")), (0, ""))
        if "\0" in line:
            raise UnicodeError
        separator = max(",;\t|", key=lambda sign: len(next(csv.reader([line], delimiter=sign))))
        names = _header([*next(csv.reader([line], delimiter=separator, skipinitialspace=True))])
        if not names:
            return pd.DataFrame()
        label = find_label(names)
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            frame = pd.read_csv(
                file,
                sep=separator,
                names=range(len(names)),
                dtype={names.index(label): object} if label else None,
                decimal="," if separator == ";" else ".",
                index_col=False,
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
            )
    return frame.set_axis(names, axis=1).set_axis(frame.index + number + 1)


def _json_lines(path: Path, encoding: str) -> pd.DataFrame:
    records = {}
    with path.open(encoding=encoding) as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                records[number] = {key.strip(): value for key, value in json.loads(line).items()}
            except (ValueError, AttributeError):
                if "\0" in line:
                    raise UnicodeError from None
                raise InputError(f"{path}, row {number}: each line must be one JSON object.") from None
    return pd.DataFrame(list(records.values()), index=list(records), dtype=object)


def _workbook(path: Path) -> pd.DataFrame:
    cells = pd.read_excel(path, header=None, dtype=object, keep_default_na=False, na_values=[""], engine="openpyxl")
    cells = cells.set_axis(cells.index + 1).dropna(how="all")
    return cells.iloc[1:].set_axis(_header(cells.iloc[0].tolist()), axis=1) if len(cells) else cells


def _parquet(path: Path) -> pd.DataFrame:
    frame = pd.read_parquet(path)
    frame = frame.reset_index(drop=frame.index.names == [None])
    return frame.set_axis(_header(list(frame.columns)), axis=1).set_axis(frame.index + 1)


def read_frame(path: Path, encoding: str | None, find_label: FindLabel) -> pd.DataFrame:
    """Read a table by its suffix. Of a workbook, the first sheet is read."""
    suffix = path.suffix.lower()
    codec = "utf-8-sig" if (encoding or "utf8").lower().replace("-", "") == "utf8" else str(encoding)
    try:
        if suffix == ".xlsx":
            return _workbook(path)
        if suffix == ".parquet":
            return _parquet(path)
        return _json_lines(path, codec) if suffix in (".jsonl", ".ndjson") else _delimited(path, codec, find_label)
    except InputError:
        raise
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text. Name its encoding with --encoding, such as utf-16, "
            "gb18030 or cp1252."
        ) from None
    except ImportError:
        raise InputError(f"Reading {path} needs jfsl's extra `tables`: pip install openpyxl pyarrow") from None
    except (pd.errors.ParserWarning, pd.errors.ParserError) as error:
        raise InputError(
            f"{path}: a row has more cells than the header, or a quotation mark is never closed. Counting "
            f"from below the header: {str(error).strip()}"
        ) from None
    except (ValueError, KeyError, csv.Error, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged, or not a {suffix} file: {error}") from None
