"""`jfsl.explain`: the examples, words or concepts behind each answer."""

import itertools
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jfsl.api.annotating import annotate, original_of
from jfsl.api.answers import Answers, answers, prepare, queries_or_support
from jfsl.api.candidates import Method
from jfsl.api.evidence import head_evidence
from jfsl.api.fit import Request
from jfsl.api.importance import explain_concepts
from jfsl.api.progress import bar
from jfsl.api.reading import check_new_file
from jfsl.api.support import texts_as_data
from jfsl.calibration import check_rate
from jfsl.data import ENTITY_TAG, WHOLE, Data, Dataset, Descriptions, class_texts, label_text, names_of, spans_of_words
from jfsl.encoders import Encoder
from jfsl.errors import InputError, check_choice, check_count, some
from jfsl.fitted import Fitted
from jfsl.heads import MASKED
from jfsl.model import ModelLike
from jfsl.results import IMPORTANCES, Evidence, Explanation, Explanations
from jfsl.source import as_source
from jfsl.text import NONE_OF_THESE

_WORDS_TO_TRY = 16  # Each is one more text to encode.
_QUERIES_AT_ONCE = 64
_NOT_REPEATED = ("out", "report", "overwrite", "progress")
Spans = list[tuple[int, int]]


def _leads(fitted: Fitted, texts: Sequence[Sequence[str]], classes: Int[np.ndarray, " Q"]) -> list[np.ndarray]:
    """For each query's list of texts, how far the score of its class lies above the mean of all classes."""
    sizes = [len(each) for each in texts]
    if not any(sizes):
        return [np.zeros(0)] * len(texts)
    parts = answers(fitted, texts_as_data(list(itertools.chain(*texts))), progress=False, notes=False)
    scores = np.concatenate([part.scores for part in parts])
    leads = scores[np.arange(len(scores)), np.repeat(classes, sizes)] - scores.mean(1)
    return np.split(leads, np.cumsum(sizes)[:-1])


def _occurrences(text: str) -> dict[str, Spans]:
    """Where each word is, under the spelling in which it first comes."""
    found = defaultdict(list)
    for start, end in spans_of_words(ENTITY_TAG.sub(lambda tag: " " * len(tag[0]), text)):
        found[text[start:end].casefold()].append((start, end))
    return {text[slice(*spans[0])]: spans for spans in found.values()}


def _without(text: str, spans: Spans) -> str:
    edges = [0, *itertools.chain(*spans), len(text)]
    return "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def _words(fitted: Fitted, texts: Sequence[str], classes: Int[np.ndarray, " Q"], count: int) -> list[list[Evidence]]:
    """A word's weight is the share of the answer's lead that goes when the word is taken out of the text.

    Of a long text, only the words are tried that point most to the answer by themselves.
    """
    places = [_occurrences(text) for text in texts]
    alone = _leads(fitted, [list(words) if len(words) > _WORDS_TO_TRY else [] for words in places], classes)
    tried = [
        [list(words)[i] for i in np.argsort(-leads, kind="stable")[:_WORDS_TO_TRY]] if len(leads) else list(words)
        for words, leads in zip(places, alone, strict=True)
    ]
    variants = [
        [text, *(_without(text, at[word]) for word in words)]
        for text, at, words in zip(texts, places, tried, strict=True)
    ]
    evidence = []
    for words, leads in zip(tried, _leads(fitted, variants, classes), strict=True):
        losses = leads[0] - leads[1:]
        shares = losses / max(leads[0], losses.max(initial=1e-9))
        evidence.append(
            [Evidence(words[i], float(shares[i]), "word") for i in np.argsort(-shares)[:count] if shares[i] > 0.01]
        )
    return evidence


def _examples(
    fitted: Fitted, names: Sequence[str], likeness: Float[np.ndarray, " R"], answer: int, count: int
) -> list[Evidence]:
    """The answer's nearest examples, among which its name may be."""
    size = len(fitted.y)
    rows = np.flatnonzero(
        (np.concatenate([fitted.y, np.arange(len(likeness) - size)]) == answer) & (likeness > MASKED / 2)
    )
    return [
        Evidence(fitted.examples.inputs[row], float(likeness[row]), "example", fitted.classes[answer])
        if row < size
        else Evidence(names[answer], float(likeness[row]), "name", fitted.classes[answer])
        for row in rows[np.argsort(-likeness[rows], kind="stable")[:count]]
    ]


def _explained(fitted: Fitted, part: Answers, threshold: float | None, count: int) -> list[Explanation]:
    assert part.likeness is not None
    ranks, best = np.argsort(-part.scores, 1, "stable")[:, :2], fitted.probabilities(part.scores).max(1)
    texts = fitted.pipeline.preprocessing.content == "texts"
    own = head_evidence(part, ranks[:, 0], count)
    texts = texts and not any(each.kind == "word" for evidence in own for each in evidence)
    words = _words(fitted, part.queries.x.tolist(), ranks[:, 0], count) if texts else [[]] * len(ranks)
    rejected = part.familiarity() < (-np.inf if threshold is None else threshold)
    names, explanations = class_texts(fitted.classes, fitted.descriptions), []
    for row, name in enumerate(names_of(part.queries)):
        labels = [NONE_OF_THESE] * int(rejected[row]) + [fitted.classes[k] for k in ranks[row]]
        evidence = _examples(fitted, names, part.likeness[row], ranks[row, 0], count) + words[row] + own[row]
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
        annotate(original, target, dataset, _columns(explanations))
    if page:
        from jfsl.api.illustrating import illustrate

        illustrate(page, explanations, fitted, dataset, call)
    return explanations
