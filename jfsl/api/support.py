"""From labelled data to the encoded examples and names of a classifier."""

import dataclasses
import os
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from jfsl.api.progress import bar
from jfsl.data import TEXTS, Data, Dataset, class_texts, columns_of, names_of, objects
from jfsl.episodes import Side
from jfsl.errors import InputError, check_count, log, some
from jfsl.fitted import Fitted, Labelled
from jfsl.pipeline import Pipeline, check_texts, stacked
from jfsl.recipe import check_seed
from jfsl.registry import LABELS, VALUES
from jfsl.source import Source
from jfsl.text import NONE_OF_THESE

MOST_CLASSES = 10_000
MOST_TARGETS = 2**27  # examples times classes


def texts_as_data(texts: list[str], labels: list[str] | None = None) -> Dataset:
    rows = [f"row {row}" for row in range(len(texts))]
    return Dataset.from_labels(objects(texts), labels or [""] * len(texts), rows, "the class names", TEXTS)


def is_json(support: Data) -> bool:
    """A JSON file as the support holds names and descriptions, and no examples."""
    location = support.location if isinstance(support, Source) else support
    return isinstance(location, str | os.PathLike) and Path(location).suffix.lower() == ".json"


def _as_names(dataset: Dataset) -> Dataset:
    names = dataset.x.tolist()
    ends = [re.split("[,;\t]", name)[-1] for name in names if re.search("[,;\t]", name)]
    if len(ends) == len(names) > len(set(ends)):
        raise InputError(f"{dataset.source} looks like a table without a header. Add a first row that says text,label.")
    named = texts_as_data([""] * len(names), names)
    return dataclasses.replace(dataset, x=named.x, y=named.y, classes=named.classes)


def _lists_names(dataset: Dataset) -> bool:
    """Whether it is a bare list of texts, which as a support is one of class names."""
    form = dataset.preprocessing
    bare = form.content == "texts" and form.text_columns is None and not dataset.classes and dataset.targets is None
    return bare and dataset.inputs[0].startswith(("line ", "row "))


def check_some_labels(support: Data, dataset: Dataset) -> None:
    """Refuse a support in which no example has a label or a target. `dataset` was read from `support`."""
    form = dataset.preprocessing
    if not dataset.classes and form.task == VALUES:
        raise InputError(f"{dataset.source}: every row lacks a target. Fill in {some(form.target_columns or ())}.")
    if dataset.classes or dataset.targets is not None or _lists_names(dataset):
        return
    if form.label_column and (form.columns or form.text_columns is not None):
        none = f" (write {NONE_OF_THESE!r} where none applies)" * (form.task == LABELS)
        raise InputError(
            f"{dataset.source} has no labels: its column {form.label_column!r} is empty{none}. Fill them in, or give "
            "--label-column."
        )
    if form.columns or form.text_columns is not None:
        others = list(columns_of(support, dataset, features=True))
        remedy = f"Say with --label-column which of {some(others, 10)} has them." if others else "Add one."
        raise InputError(f"{dataset.source} has no labels: no column is named label. {remedy}")
    dataset.check_labelled()


def labelled_rows(dataset: Dataset, shot: int | None, seed: int, adding: bool) -> Dataset:
    """The rows that have a label; of a named set, its training examples. A bare list of texts is one of class names."""
    dataset = dataset.part("train")
    what = "target" if dataset.preprocessing.task == VALUES else "label"
    if _lists_names(dataset):
        if adding:
            raise InputError(f"{dataset.source} has no labels. To add a class by its name, use --descriptions.")
        return _as_names(dataset)
    if len(rest := np.flatnonzero(dataset.y < 0).tolist()):
        log.warning(f"{dataset.source}: left out {some((dataset.inputs[i] for i in rest), 3)}, for want of a {what}.")
        dataset = dataset.select(dataset.classes)
    if shot is None:
        return dataset
    check_count("shot", shot, 1)
    check_seed(seed)
    return dataset.draw(shot, seed)


def check_classes(classes: tuple[str, ...], examples: int, source: str) -> None:
    if len(classes) < 2:
        raise InputError(f"{source} has only the class {some(classes)}. A classifier needs at least two.")
    if len(classes) > MOST_CLASSES or len(classes) * (examples + len(classes)) > MOST_TARGETS:
        raise InputError(
            f"{source} has {examples:,} examples of {len(classes):,} classes. The limits are {MOST_CLASSES:,} classes, "
            f"and {MOST_TARGETS:,} for examples times classes. Check --label-column, or keep some examples with --shot."
        )


def encoded_examples(pipeline: Pipeline, dataset: Dataset, earlier: Fitted | None, progress: bool) -> Labelled:
    """The `earlier` examples and the new ones, each once. A new one replaces the same example, whatever its label was.

    A row without text only names its class.
    """
    if dataset.preprocessing.content == "texts":
        written = np.array([bool(text) for text in dataset.x])
        if lost := np.flatnonzero(~written & np.isin(dataset.y, dataset.y[written])).tolist():
            log.warning(f"{dataset.source}: left out {some((dataset.inputs[i] for i in lost), 3)}, for want of a text.")
        dataset = dataset.take(np.flatnonzero(written))
        check_texts(dataset, pipeline.lexicon)
    keys = list(zip(dataset.digests(), dataset.answers, strict=True))
    firsts = {key: row for row, key in reversed(list(enumerate(keys)))}
    rows = np.sort(np.array([*firsts.values()], int))
    if len(rows) < len(dataset):
        rows = np.union1d(rows, np.flatnonzero(~dataset.singular()))
    if len(rows) < len(dataset):
        log.warning(f"{dataset.source}: {len(dataset) - len(rows):,} repeated examples count only once.")
        dataset = dataset.take(rows)
    digests, labels = [keys[row][0] for row in rows], dataset.answers
    with bar(progress, "encoding", len(dataset), "examples") as advance:
        parts = [pipeline.features(chunk, advance) for chunk in pipeline.chunks(dataset)] or [pipeline.blank(0)]
    features = stacked(*parts)
    new = Labelled(features, tuple(labels), tuple(names_of(dataset)), tuple(digests))
    if earlier is None:
        return new
    old, given = earlier.examples, set(keys)
    again = np.isin(old.digests, np.array(digests, str)[dataset.singular()])
    if changed := [old.inputs[i] for i in np.flatnonzero(again) if (old.digests[i], old.labels[i]) not in given]:
        log.warning(f"The new labels replace the earlier ones of {some((text[:60] for text in changed), 3)}.")
    kept = old.take(np.flatnonzero(~again))
    return kept.extended(new) if len(dataset) else kept


def encoded_names(
    pipeline: Pipeline, classes: tuple[str, ...], descriptions: Mapping[str, str], examples: Labelled
) -> Side | None:
    """What the names say, for a method that can use it. A class that has nothing else must have a name that does."""
    reads = pipeline.preprocessing.content == "texts" and pipeline.spec.takes_names
    texts = class_texts(classes, descriptions) if reads else [""] * len(classes)
    filled = set(examples.labels)
    if bare := [name for name, text in zip(classes, texts, strict=True) if not text and name not in filled]:
        remedy = (
            "Add one, or say what it means with --descriptions."
            if reads
            else "Only texts can be classified by a name alone, and only by a method such as kernel-ridge."
        )
        raise InputError(f"There is no example of {some(bare)}, and the name alone tells nothing. {remedy}")
    if alone := [name for name in classes if name not in filled]:
        log.warning(f"There is no example of {some(alone)}, so the name or description is all there is to go by.")
    if any(descriptions.values()) and not reads:
        log.warning("Descriptions count only for texts, under kernel-ridge, simpleshot or protonet with a name_weight.")
    if not any(texts):
        return None
    return as_side(pipeline, texts)


def as_side(pipeline: Pipeline, texts: list[str]) -> Side:
    """A text for each class, encoded as an example is. An empty one is masked."""
    return Side(pipeline.features(texts_as_data(texts)), np.array([bool(text) for text in texts]))  # type: ignore[arg-type]
