"""Examples that a Python caller holds: arrays, data frames, and lists of texts, paths or Pillow images."""

import dataclasses
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from jfsl.data._arrays import from_arrays
from jfsl.data._batches import origin_columns
from jfsl.data._dataset import Dataset, Reading, objects
from jfsl.data._labels import labels_for
from jfsl.data._mapped import Mapped
from jfsl.data._pictures import picture_suffixes
from jfsl.data._preprocessing import PICTURES, TEXTS
from jfsl.data._targets import target_names, values_in
from jfsl.data._texts import clean, read_text
from jfsl.errors import InputError
from jfsl.source import Source


def _is_missing(item: object) -> bool:
    return item is None or (isinstance(item, float) and math.isnan(item)) or type(item).__name__ == "NAType"


def _from_frame(frame: Any, y: Any, source: Source, reading: Reading) -> Dataset:
    """A frame of numbers beside its labels is an array with named columns. Any other is read as a table is."""
    numeric = all(dtype.kind in "biuf" for dtype in frame.dtypes)
    unnamed = not all(isinstance(name, str) for name in frame.columns)
    if (
        numeric
        and not (source.text_columns or any(origin_columns(source, reading.like).values()))
        and (y is not None or unnamed)
    ):
        return from_arrays(frame, y)
    from jfsl.data._table import from_frame

    frame = frame.set_axis([str(name) for name in frame.columns], axis=1).reset_index(drop=True)
    dataset = from_frame(source, reading if y is None else reading._replace(labelled=False, queries=True), frame)
    return dataset if y is None else _relabelled(dataset, y)


def _relabelled(dataset: Dataset, y: Any) -> Dataset:
    return dataset.relabelled(labels_for(y, len(dataset), dataset.source))


def _from_items(items: list[Any], y: Any, source: Source, reading: Reading) -> Dataset:
    suffixes, texts_wanted = picture_suffixes(), reading.like and reading.like.content == "texts"

    def is_picture(item: object) -> bool:
        if isinstance(item, str | os.PathLike):
            return os.path.splitext(item)[1].lower() in suffixes and not texts_wanted  # noqa: PTH122
        return isinstance(item, Image.Image)

    x: list[Any]
    if all(map(is_picture, items)):
        x, form = [item if isinstance(item, Image.Image) else Path(item).expanduser() for item in items], PICTURES
    else:
        x, form = [], TEXTS
        for row, item in enumerate(items):
            if not (isinstance(item, str | os.PathLike) or _is_missing(item)) or (
                not isinstance(item, str) and is_picture(item)
            ):
                raise InputError(f"Example {row} is a {type(item).__name__} among texts. Give examples of one kind.")
            is_file = isinstance(item, os.PathLike)
            x.append(read_text(source, Path(item)) if is_file else clean(item) if isinstance(item, str) else "")
    named = [isinstance(item, os.PathLike) or isinstance(example, Path) for item, example in zip(items, x, strict=True)]
    inputs = [os.fspath(item) if named[row] else f"row {row}" for row, item in enumerate(items)]
    return Dataset.from_labels(objects(x), labels_for(y, len(x), "the data"), inputs, "the data", form)


def from_memory(x: Any, y: Any, source: Source, reading: Reading) -> Dataset:
    """`x` may also map each label to a list of its examples. An empty list makes a class that has only its name."""
    if y is not None and (names := target_names(source, reading.like)):
        framed = hasattr(x, "obsm") or (hasattr(x, "dtypes") and hasattr(x, "columns"))
        plain = dataclasses.replace(source, target_columns=())
        return values_in(y, _examples(x, np.zeros(len(x)) if framed else None, plain, reading), names)
    return _examples(x, y, source, reading)


def _examples(x: Any, y: Any, source: Source, reading: Reading) -> Dataset:
    if hasattr(x, "obsm"):
        from jfsl.data.h5ad import read_anndata

        dataset = read_anndata(x, source, reading if y is None else reading._replace(queries=True))
        return dataset if y is None else _relabelled(dataset, y)
    if isinstance(x, Mapping) and y is None:
        if any(isinstance(examples, str) for examples in x.values()):
            raise InputError("Give each label a list of its examples, even of one.")
        pairs = [(example, label) for label, examples in x.items() for example in (list(examples) or [""])]
        x, y = [example for example, _ in pairs], [label for _, label in pairs]
    if (
        hasattr(x, "iloc")
        and x.ndim == 2
        and x.shape[1] == 1
        and len(x)
        and isinstance(x.iloc[0, 0], Image.Image | os.PathLike)
    ):
        x = x.iloc[:, 0]
    if hasattr(x, "columns") and hasattr(x, "dtypes"):
        return _from_frame(x, y, source, reading)
    if hasattr(x, "toarray"):  # a SciPy sparse matrix, as a scikit-learn pipeline may pass on
        x = x.toarray()
    if not hasattr(x, "__len__") or isinstance(x, str | bytes | set):
        raise InputError(
            f"The data is a {type(x).__name__}. Give a name, a path, a Source, a list or array of examples, or a "
            "pair (examples, labels)."
        )
    if isinstance(x, Mapped) or (not isinstance(x, list | tuple) and np.asarray(x).dtype.kind not in "OUT"):
        return from_arrays(x, y)
    items = list(x) if isinstance(x, list | tuple) else np.asarray(x, object).tolist()
    if items and all(isinstance(item, list | tuple) and len(item) == 1 for item in items):
        items = [item[0] for item in items]
    texts_wanted = reading.like and reading.like.content == "texts" and items and all(map(_is_missing, items))
    if texts_wanted or any(isinstance(item, str | os.PathLike | Image.Image) for item in items):
        return _from_items(items, y, source, reading)
    return from_arrays(x if isinstance(x, list | tuple) else items, y)
