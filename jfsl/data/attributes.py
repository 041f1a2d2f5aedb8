"""A vector of attributes for each class."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from jfsl.data._column_names import IDENTIFIER, LABEL_NAMES, first_among
from jfsl.data._cub import cub_folder
from jfsl.data._labels import label_text
from jfsl.data._numbers import as_numbers, check_points, plain_text
from jfsl.data._text_frames import text_frame
from jfsl.data._texts import read_json
from jfsl.errors import InputError, log, some
from jfsl.source import Source

_CUB = "class_attribute_labels_continuous.txt"
_TRUTHS = {"yes": "1", "true": "1", "no": "0", "false": "0"}
_WORD = r"[^\W\d]"


def _from_cub(path: Path) -> pd.DataFrame:
    try:
        names = [line.split(" ", 1)[1] for line in (path.parents[1] / "classes.txt").read_text("utf-8").splitlines()]
        return pd.DataFrame(np.loadtxt(path, ndmin=2), names)
    except (OSError, ValueError, IndexError) as error:
        raise InputError(f"{path} must lie in a whole CUB_200_2011 folder ({error}).") from None


def _from_mapping(given: Any, place: str) -> pd.DataFrame:
    kinds = list | tuple | np.ndarray | pd.Series | Mapping
    sized = isinstance(given, Mapping) and all(isinstance(each, kinds) for each in given.values())
    if not sized:
        raise InputError(f'{place} must look like {{"class": [0.5, 1, ...], ...}}, or be a table or a data frame.')
    return pd.DataFrame([pd.Series(each, dtype=object) for each in given.values()], list(given))


def _frame(source: Source, place: str) -> pd.DataFrame:
    """With the classes as its index."""
    given = source.location
    if isinstance(given, str | os.PathLike):
        path = cub_folder() / "attributes" / _CUB if given == "cub" else Path(given).expanduser()
        if not path.is_file():
            raise InputError(f"--attributes {given} is not a file. Give a table with a row for each class.")
        if path.name == _CUB:
            return _from_cub(path.absolute())
        if path.suffix.lower() == ".json":
            given = read_json(path)
    if not ((isinstance(given, str | os.PathLike) and Path(given).is_file()) or hasattr(given, "columns")):
        return _from_mapping(given, place)
    frame = text_frame(given, source, ["name"])
    named = [column for name in ("label", "name", *LABEL_NAMES) if (column := first_among([name], frame))]
    if not frame.size or (not named and hasattr(given, "columns") and not isinstance(given.index, pd.RangeIndex)):
        return frame
    first, *others = frame.columns
    numbered = first.startswith("Unnamed: ") and frame[first].tolist() == list(map(str, range(len(frame))))
    choices = [*named, *(name for name in others[: int(numbered)] if frame[name].str.match(_WORD).all()), first]
    return frame.set_index(next((name for name in choices[:-1] if frame[name].is_unique), choices[0]))


def _numbers(name: str, cells: pd.Series, place: str) -> Float[np.ndarray, "N columns"]:
    """A column of words has a column for each. Wherever a number is missing or odd, that is refused."""
    texts = plain_text(cells)
    values = as_numbers(texts.replace(_TRUTHS), place)
    if np.isnan(values).any() and texts.str.match(_WORD).all():
        if texts.is_unique and len(texts) > 2:
            log.warning(f"{place}: the column {name!r} is left out, as no two classes share a word of it.")
            return np.zeros((len(texts), 0))
        return pd.get_dummies(texts).to_numpy(float)
    if len(wrong := np.flatnonzero(~np.isfinite(values))):
        raise InputError(
            f"{place}: {name!r} of {cells.index[int(wrong[0])]!r} is {texts.iloc[wrong[0]][:40]!r}, but must be a "
            "number. Fill it in, or remove the column."
        )
    return values[:, None]


def read_attributes(given: Any) -> dict[str, Float[np.ndarray, " a"]]:
    """From a table with a row for each class, a mapping or its JSON file, or "cub". Each column gets a like spread."""
    source = given if isinstance(given, Source) else Source(given)
    place = os.fspath(source.location) if isinstance(source.location, str | os.PathLike) else "the attributes"
    frame = _frame(source, place).rename(index=label_text, columns=str)
    if len(odd := frame.index[frame.index.duplicated() | (frame.index == "")]):
        raise InputError(
            f"{place} has the class {some(odd)} twice, or blank. Each class needs one row, under its label."
        )
    if numbering := [name for name in frame.columns if IDENTIFIER.fullmatch(name)]:
        log.warning(f"{place}: the column {some(numbering)} is left out as an identifier.")
    check_points(frame, place)
    columns = [_numbers(name, frame[name], place) for name in frame.columns if name not in numbering]
    x = np.hstack([np.zeros((len(frame), 0)), *columns])
    if len(x) < 2 or not np.ptp(x, axis=0).any():
        raise InputError(f"{place} has no attribute that differs between classes. It needs a row for each class.")
    x = x[:, np.ptp(x, axis=0) > 0]
    return dict(zip(frame.index, ((x - x.mean(0)) / np.ptp(x, axis=0)).astype(np.float32), strict=True))
