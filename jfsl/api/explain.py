"""`jfsl.explain`: the examples, words or concepts behind each answer."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from jfsl.api.annotating import annotate, original_of
from jfsl.api.answers import Answers, answers, prepare, queries_or_support
from jfsl.api.candidates import Method
from jfsl.api.evidence import example_evidence, head_evidence
from jfsl.api.fit import Request
from jfsl.api.importance import explain_concepts
from jfsl.api.occlusion import word_evidence
from jfsl.api.progress import bar
from jfsl.api.reading import check_new_file
from jfsl.calibration import check_rate
from jfsl.data import WHOLE, Data, Dataset, Descriptions, class_texts, label_text, names_of
from jfsl.encoders import Encoder
from jfsl.errors import InputError, check_choice, check_count, some
from jfsl.fitted import Fitted
from jfsl.model import ModelLike
from jfsl.results import IMPORTANCES, Explanation, Explanations
from jfsl.source import as_source
from jfsl.text import NONE_OF_THESE

_QUERIES_AT_ONCE = 64
_NOT_REPEATED = ("out", "report", "overwrite", "progress")


def _explained(fitted: Fitted, part: Answers, threshold: float | None, count: int) -> list[Explanation]:
    assert part.likeness is not None
    ranks, best = np.argsort(-part.scores, 1, "stable")[:, :2], fitted.probabilities(part.scores).max(1)
    texts = fitted.pipeline.preprocessing.content == "texts"
    own = head_evidence(part, ranks[:, 0], count)
    texts = texts and not any(each.kind == "word" for evidence in own for each in evidence)
    words = word_evidence(fitted, part.queries.x.tolist(), ranks[:, 0], count) if texts else [[]] * len(ranks)
    rejected = part.familiarity() < (-np.inf if threshold is None else threshold)
    names, explanations = class_texts(fitted.classes, fitted.descriptions), []
    for row, name in enumerate(names_of(part.queries)):
        labels = [NONE_OF_THESE] * int(rejected[row]) + [fitted.classes[k] for k in ranks[row]]
        evidence = example_evidence(fitted, names, part.likeness[row], ranks[row, 0], count) + words[row] + own[row]
        strongest = tuple(sorted(evidence, key=lambda each: -each.weight))
        explanations.append(Explanation(name, labels[0], float(best[row]), labels[1], strongest))
    return explanations


def _by_examples(
    fitted: Fitted, queries: Dataset, threshold: float | None, count: int, progress: bool
) -> list[Explanation]:
    explanations = []
    with bar(progress, "explaining", len(queries), "examples") as advance:
        for chunk in fitted.pipeline.chunks(queries, _QUERIES_AT_ONCE):
            for part in answers(fitted, chunk, progress=False, likeness=True):
                explanations += _explained(fitted, part, threshold, count)
            advance(len(chunk))
    return explanations


def _columns(explanations: Explanations) -> dict[str, list[Any]]:
    columns = {name: [getattr(each, name) for each in explanations] for name in ("label", "probability")}
    for place in range(max(len(each.evidence) for each in explanations) if explanations.concepts else 0):
        found = [each.evidence[place] if place < len(each.evidence) else None for each in explanations]
        columns[f"concept_{place + 1}"] = [each and each.name for each in found]
        columns[f"weight_{place + 1}"] = [each.weight if each else np.nan for each in found]
    return columns


def explain(
    support: Data,
    queries: Data = None,
    out: str | os.PathLike[str] | None = None,
    *,
    count: int = 3,
    by: str = "margin",
    for_class: str | None = None,
    rank: str | None = None,
    report: str | os.PathLike[str] | None = None,
    reject: float | None = None,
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
) -> Explanations:
    """Each query's answer, with up to `count` nearest examples of that class and `count` words that mattered.

    A method with word attention, topics or routing gives those too. `comet` gives its `count` top concepts instead.

    Args:
        out: a copy of the queries' `.h5ad` file to write, with the answers and top concepts in `obs`.
        by: what ranks concepts: "margin", or "distance" for the inverse distance.
        for_class: explain every query's score for this class, and not its answer.
        rank: a concept, by whose distance each class's queries are ranked.
        report: an HTML file to write, with pictures, a projection and the command.

    The other arguments are those of `predict`.
    """
    call = {name: value for name, value in locals().items() if name not in _NOT_REPEATED}
    check_count("count", count, 1)
    check_rate(reject)
    check_choice("importance", by, IMPORTANCES)
    target, page = check_new_file(out, ".h5ad", overwrite), check_new_file(report, ".html", overwrite)
    original = original_of(queries_or_support(queries, support), target, support)
    choices = method, encoder, model, options, descriptions, shot, seed, precision, progress, attributes
    request = Request(as_source(support, concepts), *choices)
    fitted, dataset = prepare(request, queries)
    fitted.check_plain("explain")
    threshold, known = fitted.threshold(reject), fitted.preprocessing.concepts
    if known and fitted.spec.entry.reads_concepts:
        if rank not in (None, WHOLE, *known.names):
            raise InputError(f"There is no concept {rank!r}, but {some(known.names)}.")
        label = None if for_class is None else label_text(for_class)
        listed, found = explain_concepts(fitted, dataset, count, by, label, threshold, progress)
        explanations = Explanations(tuple(listed), found, count, rank)
    elif by != "margin" or for_class is not None or rank is not None:
        raise InputError(
            "--by, --for-class and --rank are for comet with concepts. Give --concepts, or leave them out."
        )
    else:
        explanations = Explanations(tuple(_by_examples(fitted, dataset, threshold, count, progress)))
    if original and target:
        annotate(original, target, dataset, _columns(explanations), overwrite)
    if page:
        from jfsl.api.illustrating import illustrate

        illustrate(page, explanations, fitted, dataset, call, overwrite)
    return explanations
