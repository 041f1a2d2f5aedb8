"""The columns that say where a row comes from: its batch, its part of a split, and its owner."""

import dataclasses
from typing import Any

import numpy as np

from jfsl.data._column_names import find
from jfsl.data._dataset import Dataset
from jfsl.data._labels import label_text
from jfsl.data._preprocessing import Preprocessing
from jfsl.errors import InputError, some
from jfsl.source import Source
from jfsl.text import unguarded

_SMALLEST_BATCH = 10
_FIELDS = {"batch_column": "batches", "split_column": "groups", "group_column": "owners"}


def origin_columns(source: Source, like: Preprocessing | None) -> dict[str, str | None]:
    """The user's, or else a model's."""
    return {name: getattr(source, name) or getattr(like, name, None) for name in _FIELDS}


def with_origins(dataset: Dataset, frame: Any, source: Source, like: Preprocessing | None) -> Dataset:
    """With the batches and groups in a frame that has the same rows. Only a run's own data needs its groups."""

    if like and source.batch_column and not like.batch_column:
        raise InputError("The model was made without centring batches. Leave out --batch-column, or make it anew.")
    names, found = origin_columns(source, like), {}
    for field, (option, name) in zip(_FIELDS.values(), names.items(), strict=True):
        if column := name and find(name, list(map(str, frame.columns))):
            found[field] = np.array([label_text(unguarded(cell)) for cell in frame[column].astype(object)])
        elif name and (field == "batches" or getattr(source, option)):
            raise InputError(
                f"{dataset.source} has no column {name!r}, but {some(frame.columns, 10)}. Name one with "
                f"--{option.replace('_', '-')}."
            )
    return dataclasses.replace(dataset, preprocessing=dataclasses.replace(dataset.preprocessing, **names), **found)  # type: ignore[arg-type]


def centred_apart(dataset: Dataset) -> Dataset:
    """Each batch less its own mean, in place. No label is used."""
    if dataset.batches is None:
        return dataset
    if dataset.preprocessing.content != "numbers":
        raise InputError(f"--batch-column is for cells and numbers, but {dataset.source} holds texts.")
    names, numbers, sizes = np.unique(dataset.batches, return_inverse=True, return_counts=True)
    if (sizes < _SMALLEST_BATCH).any():
        raise InputError(
            f"{dataset.source}: the batch {some(names[sizes < _SMALLEST_BATCH])} has fewer than {_SMALLEST_BATCH} "
            "rows, which are too few to centre. Merge or remove it."
        )
    dataset = dataclasses.replace(dataset, uncentred=np.array(dataset.digests(), object))
    for number in range(len(names)):
        rows = (numbers == number)[:, None]
        np.subtract(dataset.x, dataset.x.mean(0, float, where=rows).astype(np.float32), dataset.x, where=rows)
    return dataclasses.replace(dataset, batches=None)
