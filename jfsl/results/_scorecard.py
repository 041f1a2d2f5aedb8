"""A fitted classifier's answers, set against the true labels."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jfsl.results._blocks import Block, InBlocks, chosen_frame
from jfsl.results._intervals import interval
from jfsl.results._metrics import figure, precision_recall_f1
from jfsl.results._review import confused_pairs
from jfsl.text import shown

_SHARES = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5, 0.25)
_BINS = 15


def confidence_bins(probabilities: Float[np.ndarray, " Q"]) -> Int[np.ndarray, " Q"]:
    """Each one's place among 15 bins of equal width."""
    return np.minimum((_BINS * probabilities).astype(int), _BINS - 1)


def calibration_error(probabilities: Float[np.ndarray, " Q"], right: Bool[np.ndarray, " Q"]) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy, over the bins."""
    return float(abs(np.bincount(confidence_bins(probabilities), probabilities - right)).sum() / len(right))


def auroc(higher: Float[np.ndarray, " m"], lower: Float[np.ndarray, " n"]) -> float:
    """The chance that a value of `higher` exceeds one of `lower`, with ties counting half."""
    lower = np.sort(lower)
    return float(sum(np.searchsorted(lower, higher, side).mean() for side in ("left", "right")) / 2 / len(lower))  # type: ignore[call-overload]


def _per_class(
    y: Int[np.ndarray, " Q"], answers: Int[np.ndarray, " Q"], classes: Sequence[str]
) -> list[dict[str, Any]]:
    """For the classes that occur or were answered."""
    true, given, hits = (np.bincount(values, minlength=len(classes)) for values in (y, answers, y[y == answers]))
    precision, recall, f1 = precision_recall_f1(hits, given, true).tolist()
    return [
        {"label": classes[k], "precision": precision[k], "recall": recall[k], "f1": f1[k], "examples": int(true[k])}
        for k in np.flatnonzero(true + given).tolist()
    ]


def _result(method: str, y: np.ndarray, answers: np.ndarray, classes: Sequence[str], **more: Any) -> dict[str, Any]:
    right, f1 = (y == answers).astype(float), [row["f1"] for row in _per_class(y, answers, classes)]
    figures = {"accuracy": float(right.mean()), "ci95": interval(right), "macro_f1": float(np.mean(f1))}
    return {"method": method, **figures, "episodes": 1, "examples": len(y), **more}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Scorecard(InBlocks):
    """Each array has one value for each example. `y` is -1 where the true class is none of the classifier's.

    Those examples count only in `unknown`. No other figure is changed by the rejection `threshold`.
    """

    data: str
    method: str
    encoder: str
    classes: tuple[str, ...]
    y: Int[np.ndarray, " Q"]
    answers: Int[np.ndarray, " Q"]
    probabilities: Float[np.ndarray, " Q"]
    familiarity: Float[np.ndarray, " Q"]
    nearest: Int[np.ndarray, " Q"]  # the baseline's answers
    threshold: float | None = None

    @property
    def _known(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.y[self.y >= 0], self.answers[self.y >= 0], self.probabilities[self.y >= 0]

    @property
    def results(self) -> list[dict[str, Any]]:
        """The classifier, then the baseline: the nearest example under the same encoder."""
        y, answers, _ = self._known
        pairs = (self.method, answers, False), ("nearest", self.nearest[self.y >= 0], True)
        return [
            _result(name, y, given, self.classes, encoder=self.encoder, baseline=plain) for name, given, plain in pairs
        ]

    @property
    def accuracy(self) -> float:
        return self.results[0]["accuracy"]

    @property
    def macro_f1(self) -> float:
        return self.results[0]["macro_f1"]

    @property
    def per_class(self) -> list[dict[str, Any]]:
        return _per_class(*self._known[:2], self.classes)

    @property
    def calibration_error(self) -> float:
        y, answers, probabilities = self._known
        return calibration_error(probabilities, y == answers)

    @property
    def coverage(self) -> list[dict[str, float]]:
        """The share answered, and the accuracy, when only answers of at least some probability are given."""
        y, answers, probabilities = self._known
        limits = dict.fromkeys(np.quantile(probabilities, 1 - np.array(_SHARES), method="lower").tolist())
        kept = ((limit, probabilities >= limit) for limit in limits)
        return [
            {"answered": float(k.mean()), "accuracy": float((y == answers)[k].mean()), "probability": p}
            for p, k in kept
        ]

    @property
    def unknown(self) -> dict[str, Any]:
        """How well examples of other classes are told from known ones, and what the threshold rejects of each."""
        known, other = self.familiarity[self.y >= 0], self.familiarity[self.y < 0]
        figures: dict[str, Any] = {"examples": len(other), "auroc": auroc(known, other) if len(other) else None}
        for name, values in (("rejected", other), ("false_rejections", known)):
            figures[name] = (
                float((values < self.threshold).mean()) if self.threshold is not None and len(values) else None
            )
        return figures

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        names = ("data", "results", "macro_f1", "calibration_error", "per_class", "coverage", "unknown")
        return {name: getattr(self, name) for name in names} | {
            "confused": confused_pairs(*self._known[:2], self.classes)
        }

    def to_frame(self, what: str = "results") -> Any:
        """A pandas data frame of the "results", the figures "per_class", the "coverage", or the "confused" pairs."""
        summary = self.to_dict()
        return chosen_frame(what, {name: summary[name] for name in ("results", "per_class", "coverage", "confused")})

    def _blocks(self) -> list[Block]:
        classes = [
            (
                shown(row["label"], 50),
                *(f"{100 * row[key]:.1f}" for key in ("precision", "recall", "f1")),
                f"{row['examples']:,}",
            )
            for row in self.per_class
        ]
        shares = [
            (f"{100 * r['answered']:.0f}", f"{100 * r['accuracy']:.1f}", f"{r['probability']:.3f}")
            for r in self.coverage
        ]
        results = [
            (r["method"], figure("accuracy", r["accuracy"], r["ci95"]), f"{100 * r['macro_f1']:.2f}")
            for r in self.results
        ]
        unknown, notes = self.unknown, [f"Expected calibration error: {self.calibration_error:.3f}"]
        if unknown["examples"]:
            notes.append(
                f"Examples of other classes: {unknown['examples']:,}, told apart with AUROC {unknown['auroc']:.3f}"
            )
        if self.threshold is not None:
            others = "" if unknown["rejected"] is None else f", and {unknown['rejected']:.1%} of the others"
            notes.append(f"Rejected: {unknown['false_rejections']:.1%} of the examples of known classes{others}")
        return [
            f"{self.data}: {len(self._known[0]):,} examples, encoded by {self.encoder}",
            [("class", "precision %", "recall %", "F1 %", "examples"), *classes],
            [("answered %", "accuracy %", "at a probability of at least"), *shares],
            [("method", "accuracy % (95% interval)", "macro F1 %"), *results],
            "\n".join(notes),
        ]
