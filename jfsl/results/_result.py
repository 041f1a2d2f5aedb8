"""One method's figures on some episodes, and the difference between two."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from jfsl.results._intervals import class_interval, interval, seed_interval
from jfsl.results._metrics import METRICS

if TYPE_CHECKING:
    from jfsl.engine import Trace


class Trial(NamedTuple):
    """Values of the swept options, and the first metric that they gave on the validation classes."""

    options: Mapping[str, Any]
    score: float


@dataclasses.dataclass(frozen=True, eq=False)
class Result:
    """One method's result.

    Attributes:
        name: unique in its evaluation.
        values: each episode's metrics.
        classes: the classes of the first 100,000 episodes, as numbers, or -1. Rotated copies share a number.
        seeds: for a model that was trained from several seeds, each one's first metric. `values` are their means.
        trials: what a sweep tried, the chosen one first.
        trace, vectors: only with a report: the first episodes whole, and the features of the scored examples.
    """

    name: str
    method: str
    encoder: str
    model: str | None
    options: Mapping[str, Any]
    transductive: bool
    baseline: bool
    values: Mapping[str, Float[np.ndarray, " episodes"]] = dataclasses.field(repr=False)
    classes: Int[np.ndarray, "first N"] = dataclasses.field(repr=False)
    seeds: tuple[float, ...] = ()
    trials: tuple[Trial, ...] = dataclasses.field(default=(), repr=False)
    trace: "Trace | None" = dataclasses.field(default=None, repr=False)
    vectors: Float[np.ndarray, "n d"] | None = dataclasses.field(default=None, repr=False)

    @classmethod
    def over_seeds(cls, runs: Sequence[Self]) -> Self:
        """The mean of several runs on the same episodes. Everything else is the first's."""
        first = runs[0]
        if len(runs) == 1:
            return first
        values = {name: np.mean([run.values[name] for run in runs], 0) for name in first.values}
        return dataclasses.replace(first, values=values, seeds=tuple(run.mean(first.metrics[0]) for run in runs))

    @property
    def metrics(self) -> list[str]:
        """Those of `METRICS` that it has."""
        return [metric for names in METRICS.values() for metric in names if metric in self.values]

    @property
    def accuracy(self) -> float:
        """The mean over episodes, from 0 to 1."""
        return self.mean("accuracy")

    def mean(self, metric: str) -> float:
        """Of one of its `metrics`, over the episodes."""
        return float(self.values[metric].mean(dtype=float))

    @property
    def ci95(self) -> float | None:
        """Of the first metric (the accuracy, the micro F1 or the MSE), over further episodes of these classes."""
        return interval(self.values[self.metrics[0]])

    @property
    def class_ci95(self) -> float | None:
        """The same, over other classes like these."""
        return class_interval(self.values[self.metrics[0]], self.classes)

    @property
    def seed_ci95(self) -> float | None:
        """The same, over other training runs."""
        return seed_interval(self.seeds)

    @property
    def episodes(self) -> int:
        return len(self.values[self.metrics[0]])

    @property
    def title(self) -> str:
        return self.name + " (transductive)" * self.transductive

    def to_dict(self) -> dict[str, Any]:
        figures = ("ci95", "class_ci95", *["seed_ci95", "seeds"] * bool(self.seeds), "episodes")
        details = ("name", "encoder", "model", "options", "transductive", "baseline")
        means = {metric: self.mean(metric) for metric in self.metrics}
        trials = {"trials": [trial._asdict() for trial in self.trials]} if self.trials else {}
        return {"method": self.method} | means | {key: getattr(self, key) for key in (*figures, *details)} | trials


class Comparison(NamedTuple):
    """The first metric of `a` less that of `b`, on the same episodes.

    `ci95` is over episodes, for this pair alone. The other intervals are corrected for the number of comparisons.
    """

    a: str
    b: str
    difference: float
    ci95: float | None
    corrected_ci95: float | None
    class_ci95: float | None
    seed_ci95: float | None

    @classmethod
    def of(cls, a: Result, b: Result, comparisons: int = 1) -> "Comparison":
        metric = a.metrics[0]
        gaps = a.values[metric] - b.values[metric]
        corrected = interval(gaps, comparisons), class_interval(gaps, a.classes, comparisons)
        over_seeds = seed_interval(a.seeds, b.seeds, comparisons=comparisons)
        return cls(a.name, b.name, a.mean(metric) - b.mean(metric), interval(gaps), *corrected, over_seeds)
