"""Which of a table's columns hold the text, or the paths of pictures."""

import dataclasses
import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from jfsl.data._column_names import FILE_NAMES, IDENTIFIER, TEXT_NAMES, find, first_among
from jfsl.data._dataset import Reading, objects
from jfsl.data._listed import Entry, listed_files
from jfsl.data._pictures import picture_suffixes
from jfsl.data._preprocessing import PICTURES, TEXTS, Preprocessing
from jfsl.data._text_frames import cell_text
from jfsl.data._texts import HAN, KANA, clean
from jfsl.errors import InputError, log, some
from jfsl.source import Source

_PROSE = re.compile(rf"\w\W*\s\W*[^\W\d]{{2}}\S*\s+\S|[{HAN}{KANA}\u0e00-\u0e7f]{{4}}")  # three words, or their like
_SENTENCE = re.compile(rf"(\S+\s+){{3}}\S|[{HAN}{KANA}].{{7}}")
_PHRASE = re.compile(rf"\s[a-z]|[{HAN}{KANA}].{{4}}")
_NUMERAL = re.compile(r"[-+\d.,'eE\s\u2212\uff0b-\uff0e]*|row \d+")
_ROWS_TO_TELL = 200
_START = 400  # the characters of a text that tell its kind


def _strings(cells: pd.Series) -> list[str]:
    """A sample of a column's cells, if most of them are text and not numbers; otherwise none."""
    sample = cells.dropna().iloc[:: max(1, len(cells) // _ROWS_TO_TELL)]
    texts = [cell for cell in sample if isinstance(cell, str) and not _NUMERAL.fullmatch(cell)]
    return texts if 2 * len(texts) > len(sample) else []


def _names_pictures(texts: list[str]) -> bool:
    """Whether most of those that are not blank end like image files."""
    suffixes, written = picture_suffixes(), [text.strip() for text in texts if text.strip()]
    return 2 * sum(os.path.splitext(text)[1].lower() in suffixes for text in written) > len(written)  # noqa: PTH122


def _parts_of(frame: pd.DataFrame, whole: str, names: list[str]) -> list[str]:
    """The columns that were joined to make the column `whole`, if the table has them; otherwise that column."""
    texts = _texts(frame, [whole])
    parts = [
        name
        for name in names
        if name != whole and all(map(str.__contains__, texts, _texts(frame, [name]), strict=False))
    ]
    orders = itertools.chain(*(itertools.permutations(parts[:6], count) for count in (2, 3, 4)))
    return next((list(order) for order in orders if _texts(frame.head(20), order) == texts[:20]), [whole])


def _guess(source: Source, like: Preprocessing | None, frame: pd.DataFrame, names: list[str]) -> list[str] | None:
    strings = {name: _strings(frame[name]) for name in names}
    wanted = like is not None and like.content == "texts"
    usual = first_among(TEXT_NAMES, names)
    if usual and (wanted or strings[usual] or len(names) == 1 == frame[usual].isna().all()):
        return _parts_of(frame, usual, names) if usual == "input" else [usual]
    prose = [name for name, ts in strings.items() if 2 * sum(bool(_PROSE.search(t[:_START])) for t in ts) > len(ts)]
    pictures = [name for name, texts in strings.items() if _names_pictures(texts)]
    data = [name for name in names if not IDENTIFIER.fullmatch(name)]
    numeric = [name for name in data if not strings[name] and frame[name].notna().any()]
    if (like and like.pixels) or (pictures and not wanted and (source.image_folder or source.crop is not None)):
        found = pictures
    elif wanted or len(numeric) < 3:
        found = list(dict.fromkeys(prose + pictures)) or [
            name for name in data if strings[name] and (wanted or not numeric)
        ]
    else:
        found = []
    if wanted and not found:
        raise InputError(f"{source.location} has no column of text among {some(names)}. Name one with --text-column.")
    if len(found) > 1:
        raise InputError(
            f"{source.location}: the text could be in {some(found)}. Name the column with --text-column, or repeat "
            "that option to join several."
        )
    if found and (_SENTENCE.search(found[0][:_START]) or (len(frame.columns) == 1 and _PHRASE.search(found[0]))):
        raise InputError(
            f"{source.location}: the first row has {found[0][:60]!r}, which looks like a text and not a column's "
            "name. Add a header row that says text, or confirm this one with --text-column."
        )
    if found and not (found == pictures and find(found[0], list(FILE_NAMES))):
        log.warning(f"{source.location}: the column {found[0]!r} is read as the input. --text-column names another.")
    return found or None


def text_columns(source: Source, like: Preprocessing | None, frame: pd.DataFrame, names: list[str]) -> list[str] | None:
    """Those that the user or the model names, or else the one that looks like it. None for a table of numbers.

    A table that has nothing but its labels is a list of class names, and its texts are empty.
    """
    remembered = like.text_columns or () if like and like.text_columns != ("input",) else ()
    if source.text_columns or (remembered and all(find(name, names) for name in remembered)) or len(remembered) > 1:
        wanted = source.text_columns or remembered
        if absent := [name for name in wanted if not find(name, list(frame.columns))]:
            raise InputError(
                f"{source.location} has no column {some(absent)}. It has {some(frame.columns)}. Name the columns "
                "that hold the text with --text-column."
            )
        return [str(find(name, list(frame.columns))) for name in wanted]
    if like and like.content == "numbers" and not like.pixels:
        return None
    return _guess(source, like, frame, names) if names else []


def _texts(frame: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """Each row's text, with a line for each column."""
    columns = [[clean(cell_text(cell)) for cell in frame[name]] for name in names]
    return ["\n".join(filter(None, cells)) for cells in zip(*columns, strict=True)] if names else [""] * len(frame)


def joined(
    source: Source, reading: Reading, frame: pd.DataFrame, names: list[str], label: str | None
) -> tuple[np.ndarray, Preprocessing]:
    """Each row's text; or its picture, which may lie in a folder named after its `label`."""
    texts, like = _texts(frame, names), reading.like
    if (like and like.content == "texts") or not _names_pictures(texts):
        return objects(texts), dataclasses.replace(TEXTS, text_columns=tuple(names))
    suffixes = picture_suffixes()
    if odd := [row for row, text in zip(frame.index, texts, strict=True) if Path(text).suffix.lower() not in suffixes]:
        raise InputError(f"{source.location}, row {odd[0]}: {names[0]!r} names no image, as it does in other rows.")
    entries = list(map(Entry, frame.index, texts, _texts(frame, [label] if label else []), strict=False))
    paths = listed_files(source, names[0], entries, reading.queries)
    return objects(paths), dataclasses.replace(PICTURES, text_columns=tuple(names))
