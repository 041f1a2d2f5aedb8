"""Which of a table's columns are features, and which would give the labels away."""

import re

import numpy as np
import pandas as pd

from jfsl.data._column_names import IDENTIFIER, LABEL_NAMES, find, source_columns
from jfsl.errors import InputError, log, some
from jfsl.source import Source

_LABEL_LIKE = re.compile("|".join((*LABEL_NAMES, "code", "^y$")), re.IGNORECASE)
_ROWS_TO_TELL = 20


def _counts_rows(cells: pd.Series) -> bool:
    """Whole numbers that rise from row to row. In a table sorted by class, they tell the class."""
    values = pd.to_numeric(cells.map(str), errors="coerce").to_numpy(float, na_value=np.nan)
    return len(values) >= _ROWS_TO_TELL and bool((values == values.round()).all() and (np.diff(values) > 0).all())


def _repeats_labels(cells: pd.Series, labels: pd.Series) -> bool:
    pairs = set(zip(cells.map(str), labels.map(str), strict=True))
    return len(pairs) == len({cell for cell, _ in pairs}) == len({label for _, label in pairs}) < len(cells)


def candidates(source: Source, frame: pd.DataFrame, label: str | None, strict: bool) -> list[str]:
    """Every column but the labels, those that the user drops, and those with neither name nor contents."""
    columns = list(frame.columns)
    if strict and (absent := [name for name in source.drop_columns if not find(name, columns)]):
        raise InputError(f"{source.location} has no column {some(absent)} to drop. Its columns are {some(columns)}.")
    dropped = {label, *(find(name, columns) for name in source.drop_columns)}
    blank = {name for name in columns if name.startswith("Unnamed: ") and frame[name].isna().all()}
    return [name for name in columns if name not in dropped and name not in blank]


def without_giveaways(source: Source, frame: pd.DataFrame, label: str | None, names: list[str]) -> list[str]:
    """Leave out identifiers, a running number in the first column, and the labels in another spelling."""
    reasons = {name: "an identifier" for name in names if IDENTIFIER.fullmatch(name)}
    if "input" in names and frame["input"].map(str).str.fullmatch(r"row \d+").all():  # as `suggest` writes it
        reasons["input"] = "an identifier"
    if len(names) > 1 and _counts_rows(frame[names[0]]):
        reasons[names[0]] = "a running number"
    for name in filter(_LABEL_LIKE.search, names):
        if label and _repeats_labels(frame[name], frame[label]):
            reasons[name] = "a copy of the labels"
    for name, reason in reasons.items():
        log.warning(f"{source.location}: the column {name!r} is left out as {reason}.")
    return [name for name in names if name not in reasons]


def for_model(source: Source, names: list[str], known: tuple[str, ...], quiet: bool) -> list[str]:
    """The columns among a model's."""
    wanted = source_columns(known)
    if not quiet and (unused := [name for name in names if name.casefold() not in wanted]):
        log.warning(f"{source.location}: {some(unused)} left out, as the model was trained without.")
    return [name for name in names if name.casefold() in wanted]
