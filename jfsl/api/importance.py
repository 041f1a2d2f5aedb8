"""The concepts behind a classifier's answers."""

from collections import defaultdict
from typing import Any

import numpy as np
from jaxtyping import Bool

from jfsl.api.answers import answers
from jfsl.concepts import points_of
from jfsl.data import WHOLE, ConceptSet, Dataset, Wording, as_pictures, names_of, spans_of_words, spelling
from jfsl.errors import InputError, some
from jfsl.fitted import Fitted
from jfsl.results import ConceptImportance, Evidence, Explanation, concept_margins, telling_concepts
from jfsl.text import NONE_OF_THESE

_VALUES_AT_ONCE = 2**24


def _spans(text: str, owners: dict[str, list[str]], wording: Wording) -> dict[str, list[tuple[int, int]]]:
    """Where each concept's words are, among those that count."""
    # A few characters change their length with their spelling. They stay as they are, so that the places hold.
    spelt = "".join(new if len(new := spelling(character)) == 1 else character for character in text)
    found = defaultdict(list)
    for _, (start, end) in zip(range(wording.length), spans_of_words(spelt, wording.dictionary), strict=False):
        for name in owners.get(" ".join(spelling(text[start:end]).split()), ()):
            found[name].append((start, end))
    return dict(found)


def _places(fitted: Fitted, queries: Dataset, concepts: ConceptSet) -> dict[str, Any]:
    """What pictures need: the queries themselves, and where their concepts are."""
    form = fitted.preprocessing
    if concepts.are_points:
        return {"examples": as_pictures(queries).x, "points": points_of(queries, concepts, fitted.pipeline.precision)}
    if concepts.kind == "pixels":
        masks = [np.isin(np.arange(np.prod(form.shape)), each).reshape(form.shape)[..., 0] for each in concepts.members]
        return {"examples": as_pictures(queries).x, "masks": np.array(masks)}
    if not form.words:
        return {}
    owners = defaultdict(list)
    for name, members in zip(concepts.names, concepts.members, strict=True):
        for member in members:
            owners[concepts.words[member]].append(name)
    return {"examples": queries.x, "spans": [_spans(text, owners, form.words) for text in queries.x]}


def _having(concepts: ConceptSet, inputs: Bool[np.ndarray, "n d"]) -> Bool[np.ndarray, "n J"]:
    """Which concepts have any of the marked inputs."""
    marked = np.ascontiguousarray(inputs.T)
    return np.stack([marked.any(0), *(marked[list(members)].any(0) for members in concepts.members)], 1)


def _evidence(found: ConceptImportance, row: int, count: int) -> tuple[Evidence, ...]:
    label, evidence = found.classes[found.explained[row]], []
    for each in found.of_query(row, count=count):
        spans = found.spans[row].get(each.name, ()) if found.spans else ()
        words = tuple(dict.fromkeys(found.examples[row][start:end] for start, end in spans))
        evidence += [Evidence(each.name, found.weight(each), "concept", label, words)] * each.telling
    return tuple(evidence)


def explain_concepts(
    fitted: Fitted, queries: Dataset, count: int, by: str, label: str | None, threshold: float | None, progress: bool
) -> tuple[list[Explanation], ConceptImportance]:
    """Each query's answer, with the concepts that speak for it, or else for the class `label`."""
    concepts, classes, parts = fitted.preprocessing.concepts, fitted.classes, []
    assert concepts is not None
    if label is not None and label not in classes:
        raise InputError(f"The classifier has no class {label!r}, but {some(classes)}.")
    most = max(1, _VALUES_AT_ONCE // (len(classes) * (len(concepts.names) + 1)))
    # Normalising makes a concept's vector follow the others, even where its own inputs never change.
    varying = True if fitted.extent is None else _having(concepts, fitted.extent[:1] < fitted.extent[1:])
    for part in answers(fitted, queries, progress, likeness=threshold is not None, most=most):
        ranks, evidence = np.argsort(-part.scores, 1, "stable")[:, :2], part.fitted.evidence(part.features)
        distances, rows = evidence["distances"], np.arange(len(ranks))
        explained = ranks[:, 0] if label is None else np.full(len(rows), classes.index(label))
        present, bits = evidence["present"], part.queries.expressed
        present = present if bits is None else _having(concepts, np.unpackbits(bits, axis=1).view(bool))
        arrays = distances[rows, explained], concept_margins(distances, explained)[0], present
        rejected = np.zeros(len(rows), bool) if threshold is None else part.familiarity() < threshold
        answer = ranks, fitted.probabilities(part.scores).max(1), rejected
        parts.append((*answer, explained, *arrays, telling_concepts(distances, present & varying)))
    ranks, chances, rejected, *columns = map(np.concatenate, zip(*parts, strict=True))
    names = (WHOLE, *concepts.names)
    found = ConceptImportance(names, classes, names_of(queries), *columns, by=by, **_places(fitted, queries, concepts))  # type: ignore[misc, arg-type]
    explanations = []
    for row, name in enumerate(found.inputs):
        labels = [NONE_OF_THESE] * int(rejected[row]) + [classes[k] for k in ranks[row]]
        lead = float(found.margins[row].sum(dtype=float))
        explanations.append(
            Explanation(name, labels[0], float(chances[row]), labels[1], _evidence(found, row, count), lead)
        )
    return explanations, found
