"""What stands for each example in an output file, and the columns that travel with it."""

import dataclasses
import os
import re
from pathlib import Path
from typing import Any

from jfsl.data._column_names import source_columns
from jfsl.data._dataset import Dataset
from jfsl.data._load import TABLE_SUFFIXES, Data
from jfsl.data._pictures import uncropped
from jfsl.data._texts import kind_of
from jfsl.source import Source

_ROW = re.compile(r"(row|line) \d+( of \w+)?")


def names_of(dataset: Dataset) -> list[str]:
    """A file's path, a text from a table or a list, or else the row's number."""

    def name(example: Any, place: str) -> str:
        if not isinstance(example, str):
            return os.fspath(file) if isinstance(file := uncropped(example), Path) else place
        return example if _ROW.fullmatch(place) else os.path.join(folder, place)  # noqa: PTH118

    folder = dataset.source if Path(dataset.source).is_dir() else ""
    if dataset.x.dtype != object:
        return list(dataset.inputs)
    return [name(example, place) for example, place in zip(dataset.x, dataset.inputs, strict=True)]


def columns_of(data: Data, dataset: Dataset, features: bool) -> dict[str, list[str]]:
    """The columns of the table that `dataset` was read from, as typed, for its rows. Other data has none.

    A lone column of text is left out, as it is the example's name, and unless `features`, so are numeric features.
    """
    source = data if isinstance(data, Source) else Source(data)
    is_file = isinstance(source.location, str | os.PathLike) and kind_of(Path(dataset.source)) in TABLE_SUFFIXES
    if not (is_file or hasattr(source.location, "columns")) or not dataset.inputs[0].startswith("row "):
        return {}
    from jfsl.data._table import as_typed
    from jfsl.data._text_frames import cell_text

    if dataset.table is not None and not features:
        frame = dataset.table
    elif is_file:
        frame = as_typed(dataclasses.replace(source, location=dataset.source), dataset.preprocessing)
    else:
        frame = source.location.reset_index(drop=True)
    frame, form = frame.loc[[int(place.removeprefix("row ")) for place in dataset.inputs]], dataset.preprocessing
    read = set() if features else source_columns((*(form.columns or ()), *(form.cells.genes if form.cells else ())))
    lone = form.text_columns if len(form.text_columns or ()) == 1 else ()
    kept = [name for name in frame.columns if str(name).casefold() not in read and name not in (lone or ())]
    columns = {str(name): [cell_text(cell) for cell in frame[name]] for name in kept}
    return {name: cells for name, cells in columns.items() if any(cells) or not name.startswith("Unnamed: ")}
