"""Which task some data sets, and the episodes that its rows give."""

import numpy as np

from jfsl import episodes
from jfsl.data import Dataset, Preprocessing
from jfsl.errors import InputError, some
from jfsl.recipe import Conditions
from jfsl.registry import CLASSES, LABELS, VALUES, named_set
from jfsl.source import Source


def stated_task(source: Source, form: Preprocessing | None = None) -> str:
    """What is known before the data is read. That it has several labels shows only then."""
    known = form or getattr(source.location, "preprocessing", None), named_set(source.location)
    return VALUES if source.target_columns or any(each and each.task == VALUES for each in known) else CLASSES


def check_no_way(task: str, way: object) -> None:
    if task == VALUES and way is not None:
        raise InputError("An episode of regression has one task, and so no way. Leave out --way and --train-way.")


def needs(task: str, way: int, shot: int, query: int, conditions: Conditions) -> tuple[int, int, int]:
    """The classes that such episodes need, and the examples and queries that each must be able to give."""
    if task != CLASSES and conditions != Conditions():
        raise InputError(f"Uneven episodes, wrong labels and unknown classes are for {CLASSES}, and this is {task}.")
    return 1 if task == VALUES else way + conditions.unknown, conditions.least(way, shot)[1], query


def check_groups(dataset: Dataset, source: Source) -> None:
    """Episodes without the groups would be easier than the ones asked for."""
    form = dataset.preprocessing
    if source.group_column and dataset.owners is None and form.task != VALUES:
        raise InputError(f"--group-column is for tables and cells, and {dataset.source} has no columns.")
    if dataset.owners is not None and form.task == LABELS:
        raise InputError("--group-column needs one label for each row. Leave it out, or drop it with --drop-column.")
    if dataset.owners is not None and len(blank := np.flatnonzero((dataset.owners == "") & (dataset.y >= 0))):
        places = some(dataset.inputs[i] for i in blank.tolist())
        raise InputError(
            f"{dataset.source}: {source.group_column or form.group_column!r} is blank in {places}. Fill it in."
        )


def episodes_of(
    rows: Dataset, way: int, shot: int, query: int, conditions: Conditions
) -> tuple[episodes.Task, episodes.ClassIndex]:
    if rows.targets is not None and rows.preprocessing.task == VALUES:
        return episodes.regression(shot, query), episodes.task_index(rows.y, rows.targets)
    if rows.targets is not None:
        return episodes.multi_label(way, shot, query), episodes.label_index(rows.targets)
    task = episodes.realistic(way, shot, query, conditions, rows.owners is not None)
    if rows.owners is None:
        return task, episodes.class_index(rows.y)
    return task, episodes.grouped_index(rows.y, rows.owners, *needs(CLASSES, way, shot, query, conditions))
