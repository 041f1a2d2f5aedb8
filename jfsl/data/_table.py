"""A table with one column of labels, and a text or numbers in the others."""

import dataclasses
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Float

from jfsl.data._batches import origin_columns, with_origins
from jfsl.data._column_names import LABEL_NAMES, TEXT_NAMES, find, first_among, source_columns
from jfsl.data._columns import candidates, for_model, without_giveaways
from jfsl.data._dataset import Dataset, Reading
from jfsl.data._frames import known_names, read_frame
from jfsl.data._header import header_of
from jfsl.data._labels import labels_text
from jfsl.data._numbers import as_numbers, check_points, plain_text
from jfsl.data._preprocessing import Preprocessing
from jfsl.data._targets import target_names, values_in
from jfsl.data._text_columns import joined, text_columns
from jfsl.errors import InputError, some
from jfsl.source import Source
from jfsl.text import NONE_OF_THESE, unguarded


def _numbers(path: Path, name: str, cells: pd.Series, target: bool = False) -> dict[str, Float[np.ndarray, " rows"]]:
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
    text = plain_text(cells).replace({"true": "1", "false": "0"}).rename(name)
    values = as_numbers(text, path)
    if (wrong := np.isnan(values) & ~text.isin(["", "nan", "na", "n/a", "null"]).to_numpy()).any():
        row = cells.index[wrong][0]
        others = ", leave the column out with --drop-column, or classify its text with --text-column" * (not target)
        raise InputError(
            f"{path}, row {row}, column {name!r}: {str(cells[row])[:40]!r} is not a number. Correct it{others}."
        )
    return {name: values}


def _is_sheet(columns: list[str]) -> bool:
    return columns[:2] == ["input", "label"]


def _model_names(like: Preprocessing | None) -> tuple[str | None, ...]:
    return (like.label_column, *(like.columns or ()), *(like.text_columns or ())) if like else ()


def _check_header(source: Source, like: Preprocessing | None, frame: pd.DataFrame) -> None:
    """Refuse a row above the header that may be the header itself: one as wide as it, or above unknown names."""
    known = {name.casefold() for name in ("text", source.label_column or "label", *source.text_columns)}
    if known_names(source, _model_names(like)).isdisjoint(name.casefold() for name in frame.columns):
        lone = [str(name).startswith("Unnamed: ") for name in frame] == [False, *[True] * (frame.shape[1] - 1)]
        for row, cells in frame.head(3).iterrows():
            texts = [cell.strip().casefold() for cell in cells if isinstance(cell, str)]
            if (lone and len(texts) > 1) or any(known & set(re.split("[,;]", text)) for text in texts):
                raise InputError(f"{source.location}: the header seems to be row {row}. Remove what stands above it.")


def _find_label(source: Source, reading: Reading, columns: list[str]) -> str | None:
    """In a sheet that jfsl wrote, the labels are its own column and not one that it carried through."""
    if target_names(source, reading.like):
        return None
    like = reading.like or Preprocessing(())
    remembered = [like.label_column] if like.label_column and not _is_sheet(columns) else []
    wanted = [source.label_column] if source.label_column else [*remembered, *LABEL_NAMES]
    inputs = [*source.text_columns, *(like.text_columns or ()), *(like.columns or ())]
    free = [name for name in columns if not find(name, inputs) and (len(columns) > 1 or not reading.queries)]
    label = first_among(wanted, free)
    if label is None and not reading.queries and (reading.labelled or source.label_column):
        raise InputError(
            f"{source.location} has no column {source.label_column or 'label'!r}. Its first row, which must be the "
            f"header, has {some(columns)}. Name the column of labels with --label-column."
        )
    return label


def _labels(source: Source, reading: Reading, frame: pd.DataFrame, label: str | None) -> list[str]:
    if label is None or reading.queries:
        return [""] * len(frame)
    if frame[label].map(lambda cell: isinstance(cell, dict)).any():
        raise InputError(f"{source.location}: the column {label!r} holds objects. Each row needs a label, or a list.")
    cells = frame[label].astype(object)
    if label.casefold() == "labels":  # Elsewhere, [0, 5] may be the name of a range.
        cells = [re.findall(r"\d+", c) if isinstance(c, str) and re.fullmatch(r"\[[\d,\s]*\]", c) else c for c in cells]  # type: ignore[assignment]
    labels = [labels_text(unguarded(cell)) for cell in cells]
    rejects = _is_sheet(list(frame.columns)) and "closest" in frame  # There, a rejected query has no class.
    return ["" if rejects and name == NONE_OF_THESE else name for name in labels]


def _vectors(
    source: Source, reading: Reading, frame: pd.DataFrame, label: str | None, names: list[str]
) -> tuple[np.ndarray, Preprocessing]:
    """With a model, only the columns that it names are read, unless they are genes, which may go by other names."""
    path, known = Path(source.location), reading.like.columns if reading.like and not reading.like.cells else None
    if known:
        names = for_model(source, names, known, quiet=reading.queries)
    else:
        names = without_giveaways(source, frame, label, names)
    if reading.like and reading.like.cells:  # such as barcodes
        names = [n for n in names if n in reading.like.cells.genes or pd.api.types.is_numeric_dtype(frame[n])]
    check_points(frame[names], path)
    columns = {key: values for name in names for key, values in _numbers(path, name, frame[name]).items()}
    if not columns:
        needs = f"The model needs {some(known)}." if known else "It needs a column of text, or numeric columns."
        raise InputError(f"{path} has no features beside its labels. {needs}")
    with np.errstate(over="ignore"):
        x = np.ascontiguousarray(np.array(list(columns.values()), np.float32).T)
    return x, Preprocessing(x.shape[1:], columns=tuple(columns))


def with_targets(dataset: Dataset, frame: pd.DataFrame, source: Source, reading: Reading) -> Dataset:
    """With the numbers to predict, if there are any, from a frame that has the same rows."""
    names = target_names(source, reading.like)
    if not names or reading.queries:
        return dataset
    found = [find(name, list(frame.columns)) for name in names]
    if None in found or len(set(found)) < len(found):
        raise InputError(
            f"{dataset.source} needs the targets {some(names)}, once each, but has {some(frame.columns, 10)}. Name "
            "them with --target-column."
        )
    check_points(frame[list(filter(None, found))], dataset.source)
    columns = [v for name in found for v in _numbers(Path(dataset.source), str(name), frame[name], True).values()]
    return values_in(np.stack(columns, 1), dataset, names)


def from_frame(
    source: Source, reading: Reading, frame: pd.DataFrame, verbatim: Callable[[list[str]], pd.DataFrame] | None = None
) -> Dataset:
    """`verbatim` gives the frame again, with some columns as they were typed."""
    if frame.empty:
        raise InputError(f"{source.location} holds no rows of data.")
    if repeated := [name for name, count in Counter(frame.columns).items() if count > 1]:
        raise InputError(f"{source.location} has more than one column named {some(repeated)}. Rename or remove one.")
    _check_header(source, reading.like, frame)
    label = _find_label(source, reading, list(frame.columns))
    names = candidates(source, frame, label, strict=not reading.queries)
    inputs = (reading.like and reading.like.columns) or ()
    targets = [name for name in target_names(source, reading.like) if name not in inputs]
    origins = [find(name, names) for name in (*origin_columns(source, reading.like).values(), *targets) if name]
    names = [name for name in names if name not in origins]
    texts = text_columns(source, reading.like, frame, names)
    if texts is None or (not texts and reading.labelled):
        x, form = _vectors(source, reading, frame, label, names)
    else:
        retyped = verbatim and not all(isinstance(cell, str) for name in texts for cell in frame[name].dropna())
        x, form = joined(source, reading, verbatim(texts) if verbatim and retyped else frame, texts, label)
    form, rows = dataclasses.replace(form, label_column=label), [f"row {row}" for row in frame.index]
    dataset = Dataset.from_labels(x, _labels(source, reading, frame, label), rows, str(source.location), form)
    return with_targets(with_origins(dataset, frame, source, reading.like), frame, source, reading)


def as_typed(source: Source, like: Preprocessing) -> pd.DataFrame:
    """The whole file as text."""
    return read_frame(source, lambda columns: columns, _model_names(like))


def read_table(source: Source, reading: Reading) -> Dataset:
    """Where a model says which columns of the queries are numbers, the others are kept to go with the answers."""
    like, numbers = reading.like, None
    if reading.queries and like and not like.cells and (like.columns or like.content != "numbers"):
        numbers = source_columns(like.columns or ())

    def read(verbatim: list[str]) -> pd.DataFrame:
        def kept(columns: list[str]) -> list[str | None]:
            others = [] if numbers is None else [name for name in columns if name.casefold() not in numbers]
            return [_find_label(source, reading, columns), *verbatim, *others]

        return read_frame(source, kept, _model_names(like))

    dataset = from_frame(source, reading, frame := read([]), read)
    if numbers is None:
        return dataset
    return dataclasses.replace(dataset, table=frame[[name for name in frame if str(name).casefold() not in numbers]])


def is_table(source: Source, like: Preprocessing | None, lines: list[str]) -> bool:
    """Whether a .txt file that begins with these lines has a header, or else holds one text on each line."""
    known = ["text", source.label_column or "label", *source.text_columns]
    known += [*(like.columns or ()), *(like.text_columns or ())] if like else []
    titled = lines if "\t" in lines[-1] else lines[:1]  # Among commas, a title cannot be told from a text.
    separator, (_, header, *_), _ = header_of(titled, {name.casefold() for name in known})
    if first_among(known, header):
        return True
    even = len(header) > 1 and 2 * sum(line.count(separator) >= len(header) - 1 for line in lines[1:]) > len(lines) - 1
    return even and (separator == "\t" or bool(first_among((*LABEL_NAMES, *TEXT_NAMES), header)))
