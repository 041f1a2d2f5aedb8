"""A fitted classifier's answers to a stream of queries."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, PyTree

from jfsl import engine, registry, store
from jfsl.api.fit import Request, fitted_to
from jfsl.api.progress import bar
from jfsl.data import Data, Dataset, load_data
from jfsl.errors import InputError, log, some
from jfsl.fitted import Fitted
from jfsl.model import Model, as_saved
from jfsl.pipeline import check_texts, stacked
from jfsl.pretrained import check_language, choose_precision
from jfsl.source import Source, as_source

_VALUES_AT_ONCE = 2**23
_MOST_TOGETHER = 12_000
_TEXTS_FOR_NEW_WORDS = 2**15  # Adding words copies their table, so it is done for many chunks at once.


class Answers(NamedTuple):
    """For some consecutive queries. `likeness` is None unless it was asked for."""

    fitted: Fitted  # the classifier, with these queries' new words
    queries: Dataset
    features: PyTree[np.ndarray]
    scores: Float[np.ndarray, "Q N"]
    likeness: Float[np.ndarray, "Q R"] | None

    def familiarity(self) -> Float[np.ndarray, " Q"]:
        assert self.likeness is not None
        return self.fitted.rejection.familiarity(self.scores.max(1), self.likeness.max(1))


def with_precision(fitted: Fitted, precision: str) -> Fitted:
    choose_precision(precision)
    pipeline = dataclasses.replace(fitted.pipeline, precision=precision)
    return fitted if precision == fitted.pipeline.precision else dataclasses.replace(fitted, pipeline=pipeline)


def _saved(request: Request) -> Fitted | None:
    location = request.support.location if isinstance(request.support, Source) else request.support
    location = getattr(location, "fitted_", location)  # a FewShotClassifier
    if isinstance(location, str | os.PathLike):
        path = Path(location).expanduser()
        if path.name == store.DESCRIPTION or any(os.path.isfile(path / name) for name in store.FILES):  # noqa: PTH113
            location = as_saved(path, request.method, request.encoder)
    if isinstance(getattr(location, "model", location), Model):  # itself, or in its `Run`
        raise InputError(
            "A model from `jfsl train` knows no classes of yours. Give labelled examples first, and it as --model."
        )
    return location if isinstance(location, Fitted) else None


def read_queries(fitted: Fitted, queries: Data) -> Dataset:
    """The queries in the classifier's form; of a named set, its test examples."""
    form = fitted.pipeline.preprocessing
    if fitted.spec.transductive:
        name = fitted.spec.method_name
        balanced = registry.holds(fitted.spec.entry.balanced_with, dict(fitted.spec.options))
        risk = " It assumes that all classes are equally common among them, and errs if they are not." * balanced
        log.warning(f"This {name} is transductive: an answer depends on the queries beside it.{risk}")
    dataset = load_data(queries, like=form, queries=True, decode=False).part("test")
    check_language(form, dataset)
    fitted.check_keypoints(dataset, as_source(queries))
    if form.content == "texts" and (blank := [dataset.inputs[i] for i, text in enumerate(dataset.x) if not text]):
        log.warning(f"{dataset.source}: there is no text in {some(blank, 3)}, so there is nothing to go by.")
    return dataset


@contextlib.contextmanager
def _naming_query_options() -> Iterator[None]:
    """Beside a support, a remedy for the queries must not change how the support is read."""
    try:
        yield
    except InputError as error:
        raise InputError(re.sub("--(encoding|text-column)", r"--query-\1", str(error))) from None


def queries_or_support(queries: Data, support: Data) -> Data:
    """Where the queries are read from."""
    return support if as_source(queries).location is None else queries


def _blank_rows(fitted: Fitted, support: Data) -> Dataset:
    dataset = load_data(support, like=fitted.preprocessing, labelled=False, decode=False)
    if not (dataset.y < 0).any():
        raise InputError(f"Every example of {dataset.source} has a label. Name the queries too, or leave some blank.")
    return dataset.take(np.flatnonzero(dataset.y < 0))


def prepare(request: Request, queries: Data) -> tuple[Fitted, Dataset]:
    """The classifier that the request's support is or makes, and the queries: by default its rows without a label."""
    fitted, concepts = _saved(request), as_source(request.support).concepts
    if as_source(queries).location is None:
        if fitted:
            raise InputError("Name the queries to label, after the classifier.")
        fitted = fitted_to(request)
        return fitted, _blank_rows(fitted, request.support)
    if concepts is not None and as_source(queries).concepts is None:
        queries = as_source(queries, concepts)
    if fitted:
        if request.changes(fitted) or request.descriptions or request.shot or request.attributes is not None:
            raise InputError("A fitted classifier has its method, encoder and examples. To change them, fit anew.")
        fitted = with_precision(fitted, request.precision)
        return fitted, read_queries(fitted, queries)
    read = []

    def texts(support: Dataset) -> Sequence[str]:
        # How words are read is not settled yet, and is the support's matter.
        plain = dataclasses.replace(as_source(queries), dictionary=None, max_words=None, concepts=None)
        with _naming_query_options():
            read.append(load_data(plain, like=support.preprocessing, queries=True))
        return read[0].x.tolist()

    fitted = fitted_to(dataclasses.replace(request, texts=texts))
    with _naming_query_options():
        return fitted, read_queries(fitted, read[0] if read else queries)


def _all_together(fitted: Fitted, queries: Dataset, progress: bool, likeness: bool) -> Answers:
    """In pieces, a file that is sorted by class would show a transductive head one class at a time."""
    if len(queries) + len(fitted.y) > _MOST_TOGETHER:
        raise InputError(
            f"{fitted.spec.method_name} is transductive, and takes at most {_MOST_TOGETHER:,} examples and queries "
            f"together, but there are {len(queries) + len(fitted.y):,}. Use another method, or random parts of them."
        )
    check_texts(queries, fitted.pipeline.lexicon)
    with bar(progress, "encoding", len(queries), "examples") as advance:
        features = stacked(*(fitted.pipeline.features(chunk, advance) for chunk in fitted.pipeline.chunks(queries)))
    return Answers(fitted, queries, features, fitted.scores(features), fitted.likeness(features) if likeness else None)


def _chunks(fitted: Fitted, queries: Dataset, most: int) -> Iterator[tuple[Fitted, Dataset]]:
    """Each with a classifier that knows its words."""
    step = _TEXTS_FOR_NEW_WORDS if fitted.pipeline.lexicon else max(len(queries), 1)
    for first in range(0, len(queries), step):
        part = queries if len(queries) <= step else queries.take(range(first, min(first + step, len(queries))))
        wider = fitted.knowing(part)
        yield from ((wider, chunk) for chunk in fitted.pipeline.chunks(part, most))


def answers(
    fitted: Fitted, queries: Dataset, progress: bool, likeness: bool = False, notes: bool = True, most: int = 2**31
) -> Iterator[Answers]:
    """In input order, and in pieces small enough that memory does not grow with the number of queries."""
    if engine.takes_all_queries(*fitted.runner):
        yield _all_together(fitted, queries, progress, likeness)
        return
    most = min(
        most, max(64, _VALUES_AT_ONCE // (len(fitted.classes) + likeness * len(fitted.examples.labels)) // 512 * 512)
    )
    with bar(progress, "classifying", len(queries), "examples") as advance:
        for wider, chunk in _chunks(fitted, queries, most):
            if notes:
                check_texts(chunk, fitted.pipeline.lexicon)
            features = wider.pipeline.features(chunk)
            yield Answers(
                wider, chunk, features, wider.scores(features), wider.likeness(features) if likeness else None
            )
            advance(len(chunk))
