"""A table with one column of labels and numbers in the others."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Float

from jfsl.data import _columns
from jfsl.data._arrays import label_text
from jfsl.data._dataset import Dataset, Preprocessing
from jfsl.data._frames import read_frame
from jfsl.errors import InputError, some
from jfsl.source import Source


def _numbers(path: Path, name: str, cells: pd.Series) -> dict[str, Float[np.ndarray, " rows"]]:
    """A column as numbers, or a column of equally long lists as several. Blank cells become NaN."""
    if pd.api.types.is_numeric_dtype(cells):
        return {name: cells.to_numpy(float, na_value=np.nan)}
    cells = cells.astype(object)
    if np.ndim(cells.iloc[0]) == 1:
        lengths = cells.map(lambda cell: len(cell) if isinstance(cell, list | np.ndarray) else -1)
        if (lengths != lengths.iloc[0]).any():
            row = cells.index[lengths != lengths.iloc[0]][0]
            raise InputError(f"{path}, row {row}, column {name!r}: expected a list of {lengths.iloc[0]} numbers.")
        parts = pd.DataFrame(cells.tolist(), cells.index)
        return {key: v for i in parts for key, v in _numbers(path, f"{name}[{i}]", parts[i]).items()}
    text = cells.map(str).str.strip().str.lower().replace({"true": "1", "false": "0"})
    values = pd.to_numeric(text, errors="coerce")
    wrong = values.isna() & cells.notna() & ~text.isin(["", "nan", "na", "n/a", "null"])
    if wrong.any():
        unlike_a_number = wrong & ~text.str.fullmatch(r"[-+]?\d*,\d+(e[-+]?\d+)?")
        row = cells.index[unlike_a_number if unlike_a_number.any() else wrong][0]
        raise InputError(
            f"{path}, row {row}, column {name!r}: {str(cells[row])[:40]!r} is not a number. Correct it, or leave "
            "the column out with --drop-column. Decimal commas are read between semicolons, if a column has no points."
        )
    return {name: values.to_numpy(float, na_value=np.nan)}


def read_table(source: Source, like: Preprocessing | None, labelled: bool) -> Dataset:
    """With `like`, only the columns that it names are read."""
    path = Path(source.location)

    def find_label(columns: list[str]) -> str | None:
        remembered = [like.label_column] if like and like.label_column else []
        wanted = [source.label_column] if source.label_column else [*remembered, *_columns.LABEL_NAMES]
        label = next(filter(None, (_columns.find(name, columns) for name in wanted)), None)
        if label is None and (labelled or source.label_column):
            raise InputError(
                f"{path} has no column {source.label_column or 'label'!r}. Its first row, which must be the "
                f"header, has {some(columns)}. Name the column of labels with --label-column."
            )
        return label

    frame = read_frame(path, source.encoding, find_label).dropna(how="all")
    if frame.empty:
        raise InputError(f"{path} holds no rows of data.")
    if repeated := [name for name, count in Counter(frame.columns).items() if count > 1]:
        raise InputError(f"{path} has more than one column named {some(repeated)}. Rename or remove one.")
    label = find_label(list(frame.columns))
    names = _columns.candidates(source, frame, label)
    if like and like.columns:
        names = _columns.for_model(source, names, like.columns)
    else:
        names = _columns.without_giveaways(source, frame, label, names)
    columns = {key: values for name in names for key, values in _numbers(path, name, frame[name]).items()}
    if not columns:
        needs = f"The model needs {some(like.columns)}." if like and like.columns else "It needs numeric columns."
        raise InputError(f"{path} has no features beside its labels. {needs}")

    with np.errstate(over="ignore"):
        x = np.ascontiguousarray(np.array(list(columns.values()), np.float32).T)
    if label and frame[label].map(lambda cell: isinstance(cell, list | dict | np.ndarray)).any():
        raise InputError(f"{path}: the column {label!r} holds lists. Each row needs one label.")
    labels = [label_text(cell) for cell in frame[label].astype(object).fillna("")] if label else [""] * len(x)
    preprocessing = Preprocessing(x.shape[1:], columns=tuple(columns), label_column=label)
    return Dataset.from_labels(x, labels, [f"row {row}" for row in frame.index], str(path), preprocessing)
