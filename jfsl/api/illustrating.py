"""What the page of `explain` shows beside the explanations: pictures, a projection, and the command."""

import hashlib
import os
import shlex
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jfsl.api.answers import answers
from jfsl.api.command import as_command
from jfsl.data import Dataset, load_data, names_of
from jfsl.fitted import Fitted
from jfsl.pipeline import as_vectors
from jfsl.results import Explanations
from jfsl.results.gallery import picture_of
from jfsl.results.page import MOST_QUERIES, write_page
from jfsl.results.projection import MOST_CLASSES, Cloud
from jfsl.source import Source, as_source

_USUAL = {"count": 3, "by": "margin", "seed": 0, "precision": "auto"}


def _saved_pictures(fitted: Fitted, names: Collection[str]) -> dict[str, Any]:
    """A saved classifier only names its files. One is shown if it still holds what was encoded, and so no other is."""
    named = zip(fitted.examples.inputs, fitted.examples.digests, strict=True)
    files = ((name, digest) for name, digest in named if name in names and os.access(name, os.R_OK))
    return {
        name: Path(name)
        for name, digest in files
        if Path(name).is_file() and hashlib.sha256(Path(name).read_bytes()).hexdigest().startswith(digest)
    }


def _pictures(fitted: Fitted, support: Source, names: Collection[str]) -> dict[str, Any]:
    """Those of the support's examples with these names."""
    if fitted.folder or isinstance(getattr(support.location, "fitted_", support.location), Fitted):
        return _saved_pictures(fitted, names)
    dataset = load_data(support, like=fitted.preprocessing, labelled=False, decode=False).part("train")
    rows = {name: row for listed in (dataset.inputs, names_of(dataset)) for row, name in enumerate(listed)}
    return {name: picture_of(dataset, rows[name]) for name in names if name in rows}


def _cloud(fitted: Fitted, queries: Dataset) -> Cloud | None:
    """The classes that are most often answered come first, and are drawn."""
    parts = list(answers(fitted, queries, progress=False, notes=False))
    given = np.concatenate([part.scores.argmax(1) for part in parts])
    order = np.argsort(-np.bincount(given, minlength=len(fitted.classes)), kind="stable")
    places = np.argsort(order)
    rows = np.flatnonzero(places[fitted.y] < MOST_CLASSES)
    if len(rows) < 2:
        return None
    spread = 1 if fitted.units is None else fitted.units[1:]
    support = as_vectors(fitted.comparable(fitted.examples.take(rows).features)) / spread
    asked = np.concatenate([as_vectors(part.fitted.comparable(part.features)) for part in parts]) / spread
    classes = [fitted.classes[k] for k in order]
    return Cloud(classes, support, places[fitted.y[rows]], asked, places[given], np.zeros(len(asked), bool))


def _command(support: Source, queries: Source, arguments: Mapping[str, Any]) -> str:
    given = {name: value for name, value in arguments.items() if name not in _USUAL or value != _USUAL[name]}
    if queries.encoding != support.encoding:
        given["query_encoding"] = queries.encoding
    if tuple(queries.text_columns) != tuple(support.text_columns):
        given["query_text_column"] = queries.text_columns
    words, location = shlex.split(as_command("explain", support, given)), queries.location
    if location is not None:
        words.insert(3, os.fspath(location) if isinstance(location, str | os.PathLike) else "QUERIES")
    return shlex.join(words)


def illustrate(
    path: Path, explanations: Explanations, fitted: Fitted, dataset: Dataset, call: Mapping[str, Any], overwrite: bool
) -> None:
    """Write the page. `dataset` has the queries, and `call` the arguments of `explain` that decide the answers."""
    arguments = dict(call)
    support = as_source(arguments.pop("support"), arguments.pop("concepts"))
    command = _command(support, as_source(arguments.pop("queries")), arguments)
    first = dataset.take(range(min(len(dataset), MOST_QUERIES)))
    about = f"{fitted.spec.method_name} on {fitted.pipeline.encoder_name}, with {len(fitted.y):,} examples of "
    about += f"{len(fitted.classes):,} classes"
    if explanations.concepts:
        return write_page(path, explanations, first, about, command, overwrite=overwrite)
    cited = {e.name for each in explanations.explanations[: len(first)] for e in each.evidence if e.label is not None}
    pictures = {} if picture_of(first, 0) is None else _pictures(fitted, support, cited)
    return write_page(path, explanations, first, about, command, pictures, _cloud(fitted, first), overwrite=overwrite)
