"""Which classes are for training, validation and testing."""

import dataclasses
import functools
import hashlib
import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jfsl.data._dataset import Dataset
from jfsl.data._labels import label_text
from jfsl.data._preprocessing import Preprocessing
from jfsl.data._texts import read_json
from jfsl.errors import InputError, check_choice, log, some
from jfsl.registry import LABELS

_ROTATION = re.compile(r"/rot(090|180|270)$")


class Splits(NamedTuple):
    train: tuple[str, ...] = ()
    val: tuple[str, ...] = ()
    test: tuple[str, ...] = ()


SplitsLike = Splits | Mapping[str, Sequence[str | int]] | str | os.PathLike[str]


def unrotated(name: str) -> str:
    """The class that `name` is a rotated copy of, or `name` itself."""
    return _ROTATION.sub("", name)


def resolve_splits(splits: SplitsLike, dataset: Dataset, origin: str = "The split") -> Splits:
    """Check a split, or a JSON file of one, against the data. Rotated copies follow their original."""
    given: object = splits._asdict() if isinstance(splits, Splits) else splits
    if isinstance(splits, str | os.PathLike):
        origin, given = str(splits), read_json(Path(splits).expanduser())
    if not isinstance(given, Mapping) or any(
        isinstance(names, str) or not hasattr(names, "__len__") for names in given.values()
    ):
        raise InputError(f'{origin} must look like {{"train": [...], "val": [...], "test": [...]}}.')
    listed = {key: set[str]() for key in Splits._fields}
    for key, members in given.items():
        check_choice(f"key in {origin}:", part := label_text(key).casefold(), Splits._fields)
        listed[part].update(map(label_text, members))
    counts = Counter(name for names in listed.values() for name in names)
    if twice := sorted(name for name, count in counts.items() if count > 1):
        raise InputError(f"{origin} lists {some(twice)} in more than one part. Keep each class in one.")
    if unknown := sorted(counts.keys() - set(dataset.present)):
        raise InputError(
            f"{origin} lists {some(unknown)}, which {dataset.source} lacks. Its classes are {some(dataset.present)}."
        )
    owners = {name: name if name in counts else unrotated(name) for name in dataset.present}
    return Splits(*(tuple(name for name in owners if owners[name] in names) for names in listed.values()))


def _lot(seed: int, name: str) -> bytes:
    return hashlib.sha256(f"{seed} {name!a}".encode()).digest()


def draw_splits(dataset: Dataset, seed: int, way: int, train_way: int, seen: Collection[str] = ()) -> Splits:
    """Three fifths of the classes for training and a fifth each for validation and testing, as the ways allow.

    The order comes from a hash of the seed and each name, so no library version or listing order changes it.
    Classes that an earlier model has `seen` are the last to be held out.
    """
    present, used = set(dataset.present), set(map(unrotated, seen))
    names = [name for name in present if name == unrotated(name) or unrotated(name) not in present]
    names.sort(key=lambda name: (unrotated(name) in used, _lot(seed, name)))
    spare = len(names) - train_way - way - 2
    if spare < 0:
        raise InputError(
            f"{dataset.source} has {len(names)} classes, but training needs {train_way + way + 2}: {train_way} to "
            f"train on, 2 to validate and {way} to test. Lower --way or --train-way, add classes, or use "
            "`jfsl evaluate`, which needs no training."
        )
    share = max(round(len(names) / 5), way)
    val = min(share, 2 + spare)
    test = min(share, len(names) - train_way - val, max(way, sum(unrotated(name) not in used for name in names)))
    parts = Splits(tuple(names[test + val :]), tuple(names[test : test + val]), tuple(names[:test]))
    return resolve_splits(parts, dataset)


def split_by_groups(dataset: Dataset, splits: SplitsLike | None, seed: int) -> tuple[Dataset, Splits]:
    """The data with the class split that follows from a split of its groups, and that split, drawn if none is given.

    A class that an earlier part has too becomes another, such as "B cell (test)". Unlisted groups lose their labels.
    """
    assert dataset.groups is not None
    if dataset.preprocessing.task == LABELS:
        raise InputError("--split-column needs one label for each row. Split by the labels, or into separate files.")
    place = f"{dataset.source}'s column {dataset.preprocessing.split_column!r}"
    groups = Dataset.from_labels(dataset.y, dataset.groups.tolist(), dataset.inputs, place, Preprocessing(()))
    if splits is None and len(groups.classes) < 3:
        raise InputError(f"{place} has only {some(groups.classes)}. Training needs three values, one for each part.")
    if splits is None:
        names, share = sorted(groups.classes, key=functools.partial(_lot, seed)), max(round(len(groups.classes) / 5), 1)
        splits = Splits(tuple(names[2 * share :]), tuple(names[share : 2 * share]), tuple(names[:share]))
    chosen, labels, renamed = resolve_splits(splits, groups), dataset.labels, np.full(len(dataset), "", object)
    parts, earlier, shared = [], set[str](), set[str]()
    for part, values in chosen._asdict().items():
        rows = np.isin(dataset.groups, values) & (labels != "")
        renamed[rows] = [f"{name} ({part})" if name in earlier else name for name in labels[rows].tolist()]
        parts.append(tuple(sorted(set(renamed[rows]))))
        shared |= earlier.intersection(labels[rows].tolist())
        earlier.update(labels[rows].tolist())
    if shared:
        log.warning(f"{place}: more than one part has {some(sorted(shared), 3)}, so these are not new classes there.")
    return dataclasses.replace(dataset.relabelled(renamed.tolist()), splits=Splits(*parts), groups=None), chosen
