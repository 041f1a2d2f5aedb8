"""The figures of zero-shot, multi-label and regression methods on some examples."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jfsl.results._blocks import Block, InBlocks, chosen_frame
from jfsl.results._metrics import TITLES, figure
from jfsl.text import shown

Row = dict[str, Any]


def per_class_accuracy(y: Int[np.ndarray, " Q"], answers: Int[np.ndarray, " Q"]) -> float | None:
    """The mean of each class's share of right answers; None without examples."""
    sizes = np.bincount(y)
    return float((np.bincount(y, y == answers)[sizes > 0] / sizes[sizes > 0]).mean()) if len(y) else None


def zero_shot_figures(scores: Float[np.ndarray, "Q N"], y: Int[np.ndarray, " Q"], seen: Bool[np.ndarray, " N"]) -> Row:
    """`accuracy` has only the unseen classes to choose from. `seen`, `unseen` and their `harmonic` mean have all."""
    answers, old = scores.argmax(1), seen[y]
    s, u = per_class_accuracy(y[old], answers[old]), per_class_accuracy(y[~old], answers[~old])
    alone = per_class_accuracy(y[~old], np.where(seen[None], -np.inf, scores[~old]).argmax(1))
    harmonic = None if s is None or u is None else 2 * s * u / max(s + u, 1e-12)
    return {"accuracy": alone, "seen": s, "unseen": u, "harmonic": harmonic}


def _table(rows: Sequence[Row]) -> Block:
    keys = [key for key in rows[0] if key in TITLES]

    def cell(row: Row, key: str) -> str:
        value = row[key]
        if isinstance(value, float):
            return figure(key, value, row.get("ci95") if key == "mse" else None)
        return "-" if value is None else shown(value, 60) if isinstance(value, str) else f"{value:,}"

    return [[TITLES[key] for key in keys], *([cell(row, key) for key in keys] for row in rows)]


@dataclasses.dataclass(frozen=True)
class Card(InBlocks):
    """`results` has a row for each method, and last for the baseline. `details` has one for each label or target."""

    task: str
    title: str
    results: Sequence[Row]
    details: Sequence[Row] = dataclasses.field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return dataclasses.asdict(self)

    def to_frame(self, what: str = "results") -> Any:
        """A pandas data frame of the "results" or the "details"."""
        return chosen_frame(what, {"results": self.results, "details": self.details})

    def _blocks(self) -> list[Block]:
        return [self.title, *(_table(rows) for rows in (self.details, self.results) if len(rows) > 1)]
