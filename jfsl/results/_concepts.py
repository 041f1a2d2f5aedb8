"""How much each concept matters: for one query, and for a class."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jfsl.errors import InputError, check_choice, check_count, some
from jfsl.text import shown, table

IMPORTANCES = ("margin", "distance")
_SMALL = 1e-3  # of the mean distance, added before it is inverted


def concept_margins(
    distances: Float[np.ndarray, "Q N J"], classes: Int[np.ndarray, " Q"]
) -> tuple[Float[np.ndarray, "Q J"], Int[np.ndarray, " Q"]]:
    """Each concept's distance to the rival class, less that to the query's class in `classes`; and the rivals.

    The rival is the nearest other class over all concepts. So a query's margins add up to its lead in the scores.
    """
    rows, totals = np.arange(len(classes)), distances.sum(2, float)
    totals[rows, classes] = np.inf
    rivals = totals.argmin(1)
    return distances[rows, rivals] - distances[rows, classes], rivals


def telling_concepts(
    distances: Float[np.ndarray, "Q N J"], present: Bool[np.ndarray, "Q J"]
) -> Bool[np.ndarray, "Q J"]:
    """Those that the query has, and that are not as near to one class as to all others, as a constant concept is."""
    far = distances.max(1)
    return present & (far - distances.min(1) > 1e-5 * far + 1e-7 * far.max(1, keepdims=True))


class Importance(NamedTuple):
    """One concept's part in a decision. One that is absent or constant is not `telling`, and ranks last."""

    name: str
    margin: float
    inverse_distance: float
    telling: bool


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ConceptImportance:
    """Every concept's part in the decision on each query. The first concept is the whole input.

    Attributes:
        explained: for each query, the class that is explained: its answer, unless one class was asked for.
        distances: from each query to that class's prototypes.
        margins: as `concept_margins` gives them.
        present, telling: which concepts a query has, and which of those are not constant.
        by: "margin" or "distance", whichever ranks concepts unless the other is asked for.
        examples: the queries' pictures or texts.
        points, masks: where the concepts are in the pictures.
        spans: for each text, where each concept's words are.
    """

    names: tuple[str, ...]
    classes: tuple[str, ...]
    inputs: Sequence[str]
    explained: Int[np.ndarray, " Q"]
    distances: Float[np.ndarray, "Q J"]
    margins: Float[np.ndarray, "Q J"]
    present: Bool[np.ndarray, "Q J"]
    telling: Bool[np.ndarray, "Q J"]
    by: str = "margin"
    examples: Any = None
    points: Float[np.ndarray, "Q P 2"] | None = None
    masks: Bool[np.ndarray, "P h w"] | None = None
    spans: Sequence[dict[str, list[tuple[int, int]]]] | None = None

    def __post_init__(self) -> None:
        check_choice("importance", self.by, IMPORTANCES)

    @functools.cached_property
    def _small(self) -> float:
        return _SMALL * float(self.distances.mean(dtype=float)) + 1e-30

    def __repr__(self) -> str:
        return f"ConceptImportance({len(self.inputs):,} queries, {len(self.names):,} concepts)"

    @property
    def labels(self) -> list[str]:
        """The classes that are explained for some query."""
        return [self.classes[k] for k in np.unique(self.explained)]

    def _rows(self, label: str) -> Int[np.ndarray, " rows"]:
        if label not in self.labels:
            raise InputError(f"No query is explained for the class {label!r}, but for {some(self.labels)}.")
        return np.flatnonzero(self.explained == self.classes.index(label))

    def _ranked(self, rows: Any, by: str | None, count: int | None) -> list[Importance]:
        check_choice("importance", by := by or self.by, IMPORTANCES)
        if count is not None:
            check_count("count", count, 1)
        telling = self.telling[rows]
        counts = telling.sum(0)
        distance = np.where(telling, self.distances[rows], 0).sum(0, float) / np.maximum(counts, 1)
        inverse = np.where(counts > 0, 1 / (distance + self._small), 0)
        margin = self.margins[rows].mean(0, float)
        # What only a few of a class's queries have does not describe that class.
        common = 4 * counts >= len(telling)
        order = np.lexsort((-(margin if by == "margin" else inverse), ~common))[:count]
        return [Importance(self.names[j], float(margin[j]), float(inverse[j]), bool(common[j])) for j in order]

    def weight(self, concept: Importance) -> float:
        """Its margin or its inverse distance, whichever ranks."""
        return concept.margin if self.by == "margin" else concept.inverse_distance

    def of_query(self, row: int, by: str | None = None, count: int | None = None) -> list[Importance]:
        """Local importance, the highest first. The margins of all concepts add up to the query's lead."""
        return self._ranked([row], by, count)

    def of_class(self, label: str, by: str | None = None, count: int | None = None) -> list[Importance]:
        """Global importance over the queries explained for this class: the mean margin, and 1 / mean distance."""
        return self._ranked(self._rows(label), by, count)

    def ranking(self, concept: str, label: str) -> list[tuple[int, float]]:
        """The rows of a class's queries, each with its distance to this concept's prototype, the nearest first.

        Those that lack the concept come last.
        """
        if concept not in self.names:
            raise InputError(f"There is no concept {concept!r}, but {some(self.names)}.")
        rows, j = self._rows(label), self.names.index(concept)
        order = rows[np.lexsort((self.distances[rows, j], ~self.present[rows, j]))]
        return [(row, float(self.distances[row, j])) for row in order.tolist()]

    def to_dict(self, count: int, rank: str | None = None) -> dict[str, Any]:
        """Each class's `count` top concepts, and its queries in the order of the concept `rank`."""
        summary: dict[str, Any] = {
            "classes": {
                label: [each._asdict() for each in self.of_class(label, count=count) if each.telling]
                for label in self.labels
            }
        }
        if rank is not None:
            summary["ranking"] = {
                label: [
                    {
                        "input": self.inputs[row],
                        "distance": distance,
                        "present": bool(self.present[row, self.names.index(rank)]),
                    }
                    for row, distance in self.ranking(rank, label)
                ]
                for label in self.labels
            }
        return summary

    def summary(self, count: int, rank: str | None = None) -> str:
        found = self.to_dict(count, rank)
        rows = [
            (shown(label, 40), shown(each["name"]), f"{each['margin']:.3g}", f"{each['inverse_distance']:.3g}")
            for label, concepts in found["classes"].items()
            for each in concepts
        ]
        blocks = [table([("class", "concept", "margin", "1 / distance"), *rows])]
        if rank is not None:
            rows = [
                (shown(label, 40), shown(each["input"]), f"{each['distance']:.3g}", "" if each["present"] else "absent")
                for label, ranked in found["ranking"].items()
                for each in ranked
            ]
            blocks.append(table([("class", "query", f"distance in {shown(rank, 40)}", ""), *rows]))
        return "\n\n".join(blocks)
