"""The outcome of running methods on the same episodes."""

import dataclasses
import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jfsl.text import table

MACRO = ("precision", "recall", "f1")


def interval(values: Float[np.ndarray, " episodes"]) -> float | None:
    """The half-width of the mean's 95% interval, 1.96 * std / sqrt(episodes). One episode gives None."""
    return float(1.96 * values.std(ddof=1, dtype=float) / np.sqrt(len(values))) if len(values) > 1 else None


def percent(mean: float, ci95: float | None, sign: str = "") -> str:
    return f"{100 * mean:{sign}.2f}" + ("" if ci95 is None else f" +- {100 * ci95:.2f}")


@dataclasses.dataclass(frozen=True, eq=False)
class Result:
    """One method's result. `name` is unique in its evaluation; `values` has each episode's metrics."""

    name: str
    method: str
    encoder: str
    model: str | None
    options: Mapping[str, Any]
    transductive: bool
    baseline: bool
    values: Mapping[str, Float[np.ndarray, " episodes"]] = dataclasses.field(repr=False)

    @property
    def accuracy(self) -> float:
        """The mean over episodes, from 0 to 1."""
        return self.mean("accuracy")

    def mean(self, metric: str) -> float:
        """Of "accuracy", or of the macro "precision", "recall" or "f1"."""
        return float(self.values[metric].mean(dtype=float))

    @property
    def ci95(self) -> float | None:
        return interval(self.values["accuracy"])

    @property
    def episodes(self) -> int:
        return len(self.values["accuracy"])

    def to_dict(self) -> dict[str, Any]:
        figures = ("method", "accuracy", "ci95", "episodes")
        details = ("name", "encoder", "model", "options", "transductive", "baseline")
        means = {metric: self.mean(metric) for metric in MACRO}
        return {key: getattr(self, key) for key in figures} | means | {key: getattr(self, key) for key in details}


class Comparison(NamedTuple):
    """The accuracy of `a` less that of `b`, with the 95% half-width of the differences between episodes."""

    a: str
    b: str
    difference: float
    ci95: float | None

    @classmethod
    def of(cls, a: Result, b: Result) -> "Comparison":
        """For two results from the same episodes."""
        return cls(a.name, b.name, a.accuracy - b.accuracy, interval(a.values["accuracy"] - b.values["accuracy"]))


@dataclasses.dataclass(frozen=True, eq=False)
class Evaluation:
    """The results of the methods asked for, in order, then the raw-input baseline if an encoder ran."""

    results: tuple[Result, ...]
    data: str
    split: str  # "test", "val", "train", "all", or "unseen": those that the models never met
    classes: tuple[str, ...] = dataclasses.field(repr=False)
    way: int
    shot: int
    query: int
    seed: int
    names: bool = False  # the episodes had their classes' names

    @property
    def comparisons(self) -> list[Comparison]:
        """Every pair of results; pairs with the baseline come last."""
        pairs = sorted(itertools.combinations(self.results, 2), key=lambda pair: pair[1].baseline)
        return [Comparison.of(a, b) for a, b in pairs]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        summary = {key: getattr(self, key) for key in ("data", "split", "way", "shot", "query", "seed", "names")}
        summary |= {"classes": len(self.classes), "results": [result.to_dict() for result in self.results]}
        if len(self.results) > 1:
            summary["comparisons"] = [comparison._asdict() for comparison in self.comparisons]
        return summary

    def __str__(self) -> str:
        which = "" if self.split == "all" else f"{self.split} "
        title = (
            f"{self.data}, {len(self.classes):,} {which}classes: {self.results[0].episodes:,} episodes, "
            f"{self.way}-way {self.shot}-shot, {self.query} queries a class, seed {self.seed}"
            + ", with class names"
            * self.names
        )
        rows = [
            (
                r.name + (" (transductive)" if r.transductive else ""),
                r.encoder,
                percent(r.accuracy, r.ci95),
                *(percent(r.mean(metric), None) for metric in MACRO),
            )
            for r in self.results
        ]
        blocks = [
            title,
            table([("method", "encoder", "accuracy % (95% interval)", "precision", "recall", "macro F1"), *rows]),
        ]
        if sum(not result.baseline for result in self.results) > 1:
            pairs = [(f"{c.a} - {c.b}", percent(c.difference, c.ci95, "+")) for c in self.comparisons]
            blocks.append(table([("paired difference", "points"), *pairs]))
        return "\n\n".join(blocks)
