"""`jfsl.predict`: labels for new examples."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from jfsl.api.annotating import annotate, original_of
from jfsl.api.answers import answers, prepare, queries_or_support
from jfsl.api.candidates import Method
from jfsl.api.fit import Request
from jfsl.api.reading import check_new_file
from jfsl.api.targets import USUAL_COVERAGE, label_columns, margins_of_error, value_columns
from jfsl.arguments import check_values
from jfsl.data import Data, Dataset, Descriptions, columns_of, names_of
from jfsl.encoders import Encoder
from jfsl.errors import InputError
from jfsl.fitted import Fitted
from jfsl.model import ModelLike
from jfsl.registry import LABELS, VALUES
from jfsl.results import Sheet
from jfsl.source import as_source
from jfsl.text import NONE_OF_THESE


def _class_columns(
    fitted: Fitted, dataset: Dataset, top_k: int, threshold: float | None, progress: bool
) -> dict[str, list[Any]]:
    ranked, chances, rejected = [], [], []
    for part in answers(fitted, dataset, progress, likeness=threshold is not None):
        order = (
            part.scores.argmax(1)[:, None] if top_k == 1 else np.argsort(-part.scores, 1, "stable")[:, :top_k].copy()
        )
        ranked.append(order)
        chances.append(np.take_along_axis(fitted.probabilities(part.scores), order, 1))
        if threshold is not None:
            rejected.append(part.familiarity() < threshold)
    labels, probabilities = np.array(fitted.classes, object)[np.concatenate(ranked).T], np.concatenate(chances).T
    columns = {"label": labels[0].tolist(), "probability": probabilities[0].tolist()}
    if rejected:
        columns["closest"] = columns["label"]
        columns["label"] = np.where(np.concatenate(rejected), NONE_OF_THESE, labels[0]).tolist()
    for rank in range(1, len(labels)):
        columns |= {f"label_{rank + 1}": labels[rank].tolist(), f"probability_{rank + 1}": probabilities[rank].tolist()}
    return columns


def predict(
    support: Data,
    queries: Data = None,
    out: str | os.PathLike[str] | None = None,
    *,
    top_k: int = 1,
    reject: float | None = None,
    coverage: float | None = None,
    method: Method | None = None,
    encoder: str | Encoder | None = None,
    model: ModelLike | None = None,
    options: Mapping[str, Any] | None = None,
    descriptions: Descriptions | None = None,
    attributes: Any = None,
    concepts: Any = None,
    shot: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    precision: str = "auto",
    progress: bool = True,
) -> Sheet:
    """The columns `input`, `label` and `probability` for each query, in order, and then the queries' other columns.

    Args:
        support: a fitted classifier or its folder; or examples, which are fitted as by `fit`, with its arguments.
        queries: examples as `load_data` takes them; by default the support's rows that have no label.
        out: a `.csv` or `.xlsx` file to write, which is safe for spreadsheets; or a copy of the queries' `.h5ad` file.
        top_k: also give the runners-up, as `label_2`, `probability_2` and so on.
        reject: answer "none of these" to queries unlike every class, and to about this share of the others. The
            column `closest` then has the likeliest class, to which `probability` belongs.
        coverage: in regression, whose columns are `prediction`, `lower` and `upper`, the share of true values that
            should lie between the last two; 0.9 by default.
        overwrite: replace `out` if it exists.
    """
    check_values(top_k=top_k, reject=reject, coverage=coverage)
    target, asked = check_new_file(out, (".csv", ".xlsx", ".h5ad"), overwrite), queries_or_support(queries, support)
    original = original_of(asked, target, support)
    choices = method, encoder, model, options, descriptions, shot, seed, precision, progress, attributes
    request = Request(as_source(support, concepts), *choices)
    fitted, dataset = prepare(request, queries)
    threshold = fitted.threshold(reject)

    if coverage and fitted.task != VALUES:
        raise InputError("--coverage is for regression. Name the numbers to predict with --target-column.")
    if fitted.task == VALUES:
        if top_k > 1:
            raise InputError("--top-k is for classes and labels. A regression gives an interval: see --coverage.")
        parts = [
            (p.scores, margins_of_error(fitted, p.features, coverage or USUAL_COVERAGE))
            for p in answers(fitted, dataset, progress)
        ]
        columns = value_columns(fitted, *map(np.concatenate, zip(*parts, strict=True)))
    elif fitted.task == LABELS:
        columns = label_columns(fitted, np.concatenate([p.scores for p in answers(fitted, dataset, progress)]), top_k)
    else:
        columns = _class_columns(fitted, dataset, top_k, threshold, progress)
    if fitted.preprocessing.content == "texts" and not all(dataset.x):  # A guess would be counted like any answer.
        columns = {k: [v if text else None for v, text in zip(vs, dataset.x, strict=True)] for k, vs in columns.items()}
    columns = {"input": names_of(dataset), **columns}
    sheet = Sheet.of(columns, columns_of(asked, dataset, features=False))
    if original and target:
        annotate(original, target, dataset, columns, overwrite)
    elif target:
        sheet.save(target, overwrite=overwrite)
    return sheet
