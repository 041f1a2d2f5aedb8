"""Folders as benchmarks are published: in parts for training, validation and testing, or with a table of files."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jfsl.data._column_names import FILE_NAMES, LABEL_NAMES, first_among
from jfsl.data._dataset import BY_ROW, SEPARATOR, Dataset, Reading
from jfsl.data._folder import listing, read_folder
from jfsl.data._labels import label_text
from jfsl.data._splits import Splits, resolve_splits
from jfsl.data._texts import read_text
from jfsl.errors import InputError, log, some
from jfsl.source import Source

_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".parquet")
_NAMES = {"train": "train|training|base", "val": "val|valid|validation|dev", "test": "test|testing|novel"}
Parts = Mapping[str, Path]


def _parts(paths: Iterable[Path]) -> Parts:
    """Those that are named as parts, if there is one for training and another."""
    paths, found = list(paths), {}
    for part, names in _NAMES.items():
        named = re.compile(rf"(meta[-_]?)?({names})", re.IGNORECASE)
        if matches := [
            path for path in paths if named.fullmatch(label_text(path.name if path.is_dir() else path.stem))
        ]:
            found[part] = matches
    if "train" not in found or len(found) < 2:
        return {}
    for part, matches in found.items():
        if len(matches) > 1:
            raise InputError(f"{some(matches)} could each be the {part} part. Rename or remove all but one.")
    return {part: path for part, (path,) in found.items()}


def _named(paths: Iterable[Path], *names: str) -> list[Path]:
    return [path for path in paths if path.name.lower() in names]


def _joined(root: Path, paths: Parts, datasets: Mapping[str, Dataset]) -> Dataset:
    """The parts end to end, with each example's part."""
    first = datasets["train"]
    for part, dataset in datasets.items():
        own, usual = dataset.preprocessing, first.preprocessing
        absent = [name for name in BY_ROW if (getattr(dataset, name) is None) != (getattr(first, name) is None)]
        if absent or (own.content, own.columns) != (usual.content, usual.columns):
            raise InputError(f"{paths[part]} and {paths['train']} differ in their kind or columns. Make them alike.")

    def name(path: Path, example: object, place: str) -> str:
        if path.is_dir():
            return f"{path.name}/{place}"
        if isinstance(example, Path):
            return (example.relative_to(root) if example.is_relative_to(root) else example.absolute()).as_posix()
        return f"{place} of {path.stem.replace('-', '_')}"

    arrays: dict[str, Any] = {
        field: np.concatenate([getattr(each, field) for each in datasets.values()])
        for field in BY_ROW
        if getattr(first, field) is not None
    }
    arrays["parts"] = np.repeat(list(datasets), list(map(len, datasets.values())))
    inputs = [name(paths[p], *pair) for p, each in datasets.items() for pair in zip(each.x, each.inputs, strict=True)]
    whole = dataclasses.replace(first, inputs=inputs, source=str(root), table=None, **arrays)
    return whole.relabelled([label for each in datasets.values() for label in each.labels.tolist()])


def _from_tables(source: Source, reading: Reading, tables: Parts) -> Dataset:
    from jfsl.data._listed import check_once
    from jfsl.data._table import read_table

    root = Path(source.location)
    source = dataclasses.replace(source, image_folder=source.image_folder or root)
    datasets = {part: read_table(dataclasses.replace(source, location=path), reading) for part, path in tables.items()}
    whole = _joined(root, tables, datasets)
    if whole.preprocessing.content == "images" and not reading.queries:
        rows = [f"{row} of {tables[part].name}" for part, each in datasets.items() for row in each.inputs]
        check_once(root, whole.x.tolist(), rows)
    return whole


def _from_class_lists(source: Source, reading: Reading, folder: Path, lists: Parts) -> Dataset:
    """One folder of all classes, and a text file of each part's, as CIFAR-FS was published."""
    dataset = read_folder(dataclasses.replace(source, location=folder), reading)
    if reading.queries:
        return dataset
    named = {
        part: [line for line in read_text(source, path).split("\n") if line.strip()] for part, path in lists.items()
    }
    splits = resolve_splits(named, dataset, f"The split in {lists['train'].parent}")
    inputs = [f"{folder.name}/{name}" for name in dataset.inputs]
    return dataclasses.replace(dataset, inputs=inputs, source=str(source.location), splits=splits)


def _lone_table(source: Source, reading: Reading, files: list[Path]) -> Path | None:
    """The only table, if it has labels and file names. Then the folder beside it is not a class."""
    if reading.queries or len(tables := [path for path in files if path.suffix.lower() in _TABLES]) != 1:
        return None
    from jfsl.data._text_frames import text_frame

    frame = text_frame(tables[0], source)
    labels = [source.label_column] if source.label_column else source.target_columns or LABEL_NAMES
    return tables[0] if first_among(source.text_columns or FILE_NAMES, frame) and first_among(labels, frame) else None


def _are_counted(names: tuple[str, ...]) -> bool:
    """Whether they are 0, 1, 2, ... or 1, 2, 3, ..."""
    numbers = sorted(int(name) if name.isdecimal() else -1 for name in names)
    return any(numbers == list(range(first, first + len(names))) for first in (0, 1))


def _with_split(dataset: Dataset, paths: Parts, source: Source, reading: Reading) -> Dataset:
    """Parts with classes of their own are a class split. Parts that repeat the training classes split the examples."""
    classes = {part: dataset.part(part).present for part in paths}
    counts = Counter(name for names in classes.values() for name in names)
    shared, place = sorted(name for name, count in counts.items() if count > 1), dataset.source
    several = not source.single_label and any(SEPARATOR in name for name in counts)
    if not (shared or several) and sum(map(bool, classes.values())) > 1:
        return dataclasses.replace(dataset, parts=None, splits=Splits(**classes))
    if all(map(_are_counted, classes.values())) and len({len(names) for names in classes.values() if names}) > 1:
        raise InputError(
            f"{place}: each part numbers its classes anew, so {shared[0]!r} may stand for several. Give each class a "
            "name of its own, or give one part."
        )
    mostly_new = any(2 * len({*names} - {*classes["train"]}) >= len(names) for names in classes.values() if names)
    if shared and mostly_new and not several:
        where = " and ".join(paths[part].name for part, names in classes.items() if shared[0] in names)
        raise InputError(
            f"{place}: more than one part has {some(shared)}; {shared[0]!r} is in {where}. A class split keeps each "
            "class in one part. Remove the others, or give one part."
        )
    scored = "test" if "test" in paths else "val"
    if not reading.queries:
        log.warning(f"{place}: its parts have no classes of their own, so episodes draw on all of them.")
    log.warning(f"{place}: a classifier is fitted on {paths['train'].name}, and is tried on {paths[scored].name}.")
    assert dataset.parts is not None
    return dataclasses.replace(dataset, parts=np.where(dataset.parts == scored, "test", dataset.parts))


def read_benchmark(source: Source, reading: Reading) -> Dataset | None:
    """None for a plain folder of classes."""
    root = Path(source.location)
    entries = listing(root)
    folders, files = [path for path in entries if path.is_dir()], [path for path in entries if not path.is_dir()]
    aside = [path for folder in _named(folders, "split", "splits") for path in listing(folder)]
    for beside in (files, aside):
        if tables := _parts(path for path in beside if path.suffix.lower() in _TABLES):
            return _with_split(_from_tables(source, reading, tables), tables, source, reading)
    if (parts := _parts(folders)) and any(path.is_dir() for path in listing(parts["train"])):
        if others := [path.name for path in folders if path not in parts.values()]:
            log.warning(f"{root}: passed over {some(others, 3)}: not named as a part.")
        datasets = {part: read_folder(dataclasses.replace(source, location=p), reading) for part, p in parts.items()}
        return _with_split(_joined(root, parts, datasets), parts, source, reading)
    aside += [path for folder in aside if folder.is_dir() for path in listing(folder)]
    if (images := _named(folders, "data", "images")) and (
        lists := _parts(p for p in aside if p.suffix.lower() == ".txt")
    ):
        return _from_class_lists(source, reading, images[0], lists)
    if len(folders) == 1 and (table := _lone_table(source, reading, files)):
        return dataclasses.replace(_from_tables(source, reading, {"train": table}), parts=None)
    return None
