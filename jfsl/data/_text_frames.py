"""The small tables that go with a data set, such as its concepts, boxes or attributes, with every cell as text."""

import datetime
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jfsl.data._frames import read_frame
from jfsl.data._labels import label_text
from jfsl.errors import InputError, some
from jfsl.source import Source
from jfsl.text import unguarded


def cell_text(cell: object) -> str:
    """A cell as it was typed. A spreadsheet's 7.0 is 7."""
    if isinstance(cell, str):
        return unguarded(cell)
    if isinstance(cell, list | dict | np.ndarray):
        return json.dumps(cell.tolist() if isinstance(cell, np.ndarray) else cell, ensure_ascii=False, default=str)
    if pd.isna([cell])[0]:
        return ""
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def text_frame(table: Any, source: Source, names: Iterable[str | None] = ()) -> pd.DataFrame:
    """A data frame or a table's file, without blank rows and columns. `names` are those that its header may have."""
    if isinstance(table, str | os.PathLike):
        table = read_frame(Source(Path(table).expanduser(), encoding=source.encoding), lambda columns: columns, names)
    if table.columns.duplicated().any():
        raise InputError(f"The table has more than one column named {some(table.columns[table.columns.duplicated()])}.")
    cells = table.astype(object).map(lambda cell: label_text(cell_text(cell))).rename(columns=str)
    filled = cells != ""
    return cells.loc[filled.any(axis=1), [filled[name].any() or not name.startswith("Unnamed: ") for name in cells]]
