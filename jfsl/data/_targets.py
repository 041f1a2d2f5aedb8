"""Targets other than one class: numbers to predict, and several labels."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from jfsl.data._dataset import SEPARATOR, Dataset
from jfsl.data._labels import label_text
from jfsl.data._preprocessing import Preprocessing
from jfsl.errors import InputError, log, some
from jfsl.registry import CLASSES, LABELS, VALUES
from jfsl.source import Source
from jfsl.text import NONE_OF_THESE

ONE_TASK = "all rows"
_LARGEST = 1e15  # Squared errors are summed in float32.
_MOST_PAIRS = 2**28


def target_names(source: Source, like: Preprocessing | None) -> tuple[str, ...]:
    """The user's, or else a model's."""
    names, known = tuple(source.target_columns), (like and like.target_columns) or ()
    if like and names and len(names) != len(known):
        task = f"predicts {some(known)}" if known else f"is for {like.task}"
        raise InputError(f"The model {task}, so it cannot take the targets {some(names)}. Make a new model for them.")
    return names or known


def with_values(dataset: Dataset, values: Float[np.ndarray, "n T"], names: Sequence[str]) -> Dataset:
    """For regression. Each group is a task, which stands where a class would. A row that lacks a target has none."""
    if (wrong := abs(values) > _LARGEST).any():
        row, column = np.argwhere(wrong)[0].tolist()
        raise InputError(
            f"{dataset.source}, {dataset.inputs[row]}: {names[column]!r} is {values[row, column]:g}, but must lie "
            f"within {_LARGEST:g} of zero. Correct it, or use a larger unit."
        )
    known, tasks = ~np.isnan(values).any(1), ONE_TASK if dataset.owners is None else dataset.owners
    if len(blank := np.flatnonzero(known & (tasks == ""))):
        raise InputError(
            f"{dataset.source}: the group is blank in {some(dataset.inputs[i] for i in blank.tolist())}. Fill it in."
        )
    form = dataclasses.replace(dataset.preprocessing, task=VALUES, target_columns=tuple(names), label_column=None)
    labelled = dataset.relabelled(np.where(known, tasks, "").tolist())
    return dataclasses.replace(labelled, targets=values.astype(np.float32), owners=None, preprocessing=form)


def values_in(y: object, dataset: Dataset, names: Sequence[str]) -> Dataset:
    """With the targets of an array `[n]` or `[n, T]`."""
    try:
        values = np.asarray(y.astype(float) if hasattr(y, "iloc") else y, float)  # type: ignore[attr-defined]
    except (TypeError, ValueError) as error:
        raise InputError(f"{dataset.source}: y must hold numbers ({error}).") from None
    if values.shape not in ((len(dataset), len(names)), (len(dataset),) if len(names) == 1 else None):
        raise InputError(
            f"{dataset.source}: y has shape {values.shape}, but must hold {some(names)} for {len(dataset):,} rows."
        )
    return with_values(dataset, values.reshape(len(dataset), -1), names)


def with_labels(dataset: Dataset, source: Source, like: Preprocessing | None) -> Dataset:
    """With several labels for each row, if a model takes those, or if some are joined by the separator."""
    if dataset.preprocessing.task != CLASSES or not dataset.classes:
        return dataset
    single = source.single_label or bool(like and like.single_label)
    listed = any(name.endswith(SEPARATOR) for name in dataset.classes)
    joined = not single and any(SEPARATOR in name for name in dataset.classes)
    remedy = f"If {SEPARATOR} is part of a name, give --single-label."
    if (listed and single) or (joined and like and like.task != LABELS):
        raise InputError(
            f"{dataset.source} has several labels in a row, but this takes one. Make a model for them. {remedy}"
        )
    if not (like.task == LABELS if like else joined):
        if dataset.preprocessing.label_column == "labels" and (odd := [n for n in dataset.classes if {*n} & {*",;"}]):
            log.warning(f"{dataset.source}: {odd[0]!r} is read as one label. Join several with {SEPARATOR}.")
        return dataclasses.replace(
            dataset, preprocessing=dataclasses.replace(dataset.preprocessing, single_label=single)
        )
    sets = [{*map(label_text, name.split(SEPARATOR))} - {"", NONE_OF_THESE} for name in (*dataset.classes, "")]
    classes, blank = tuple(sorted(set().union(*sets))), int((dataset.y < 0).sum())
    if 2 * blank > len(dataset) or not (classes or like):
        raise InputError(
            f"{dataset.source}: most rows have no label, which may mean that none applies, or that nobody has looked. "
            f"Remove those rows, or write {NONE_OF_THESE!r} in them. {remedy}"
        )
    if len(classes) * len(dataset) > _MOST_PAIRS:
        raise InputError(f"{dataset.source} has {len(classes):,} labels. Times its rows, the limit is {_MOST_PAIRS:,}.")
    if blank:
        log.warning(f"{dataset.source}: {blank:,} rows have a blank label, and count as examples of none.")
    if not (listed or like):
        log.warning(f"{dataset.source}: {SEPARATOR} joins several labels. {remedy}")
    numbers, table = {name: k for k, name in enumerate(classes)}, np.zeros((len(sets), len(classes)), bool)
    for row, names in enumerate(sets):
        table[row, [numbers[name] for name in names]] = True
    form = dataclasses.replace(dataset.preprocessing, task=LABELS)
    return dataclasses.replace(dataset, y=0 * dataset.y, classes=classes, targets=table[dataset.y], preprocessing=form)


def labels_apart(dataset: Dataset, parts: Sequence[Sequence[str]]) -> Dataset:
    """A row that has labels of several parts of a split serves only the last, so no test row is trained on."""
    if dataset.preprocessing.task != LABELS or dataset.targets is None:
        return dataset
    targets, taken = dataset.targets.copy(), np.zeros((len(dataset), 1), bool)
    for part in reversed(parts):
        columns = np.isin(dataset.classes, part)
        targets[:, columns] &= ~taken
        taken |= targets[:, columns].any(1, keepdims=True)
    return dataclasses.replace(dataset, targets=targets)
