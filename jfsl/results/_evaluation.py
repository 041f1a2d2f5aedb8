"""The outcome of running methods on the same episodes, at one size or at several."""

import abc
import dataclasses
import functools
import itertools
import json
from collections.abc import Sequence
from typing import Any

from jfsl.errors import check_choice
from jfsl.recipe import Conditions
from jfsl.registry import CLASSES, UNITS, VALUES
from jfsl.results._intervals import interval
from jfsl.results._metrics import SHARES, TITLES, figure, half_width
from jfsl.results._result import Comparison, Result
from jfsl.results._tables import Table


def _width(metric: str, half: float | None) -> str:
    return "-" if half is None else f"+- {half_width(metric, half)}"


def _chosen(result: Result) -> str:
    return ", ".join(f"{name}={value}" for name, value in result.trials[0].options.items()) if result.trials else ""


class Tabular(abc.ABC):
    """What `Evaluation` and `Sweep` can be turned into."""

    @abc.abstractmethod
    def tables(self) -> list[Table]: ...

    @abc.abstractmethod
    def each_size(self) -> Sequence["Evaluation"]:
        """An evaluation for each way and shot."""

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.tables()))

    def _repr_html_(self) -> str:
        return "\n".join(each.html() for each in self.tables())

    def to_markdown(self) -> str:
        return "\n\n".join(each.markdown() for each in self.tables()) + "\n"

    def to_latex(self) -> str:
        return "\n\n".join(each.latex() for each in self.tables()) + "\n"

    def to_frame(self, what: str = "results") -> Any:
        """A pandas data frame of the "results", the "comparisons", or every method's metrics on the "episodes"."""
        import pandas as pd

        check_choice("table", what, ("results", "comparisons", "episodes"))
        frames = []
        for each in self.each_size():
            about = {key: getattr(each, key) for key in ("data", "split", "images", "way", "shot", "query", "seed")}
            if what == "episodes":
                numbered = {key: about[key] for key in ("images", "way", "shot")}
                numbered["episode"] = range(each.results[0].episodes)
                parts = ({"name": r.name} | {name: r.values[name] for name in r.metrics} for r in each.results)
                frames += [pd.DataFrame(numbered | part) for part in parts]
            else:
                rows = each.to_dict().get(what, [])
                frames.append(pd.DataFrame([{k: _flat(v) for k, v in (row | about).items()} for row in rows]))
        return pd.concat(frames, ignore_index=True)


def _flat(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list | tuple) else value


@dataclasses.dataclass(frozen=True, eq=False)
class Evaluation(Tabular):
    """The results of the methods asked for, in order; `protonet` beside routing; and the baseline if an encoder ran."""

    results: tuple[Result, ...]
    data: str
    split: str  # "test", "val", "train", "all", or "unseen": those that the models never met
    classes: tuple[str, ...] = dataclasses.field(repr=False)
    way: int
    shot: int
    query: int
    seed: int
    names: bool = False  # the episodes had their classes' names
    conditions: Conditions = dataclasses.field(default_factory=Conditions)
    grouped: bool = False  # each group stayed on one side of an episode
    task: str = CLASSES
    images: str | None = None  # their size, and whether they were cropped
    sizes_swept: int = 1  # how many evaluations its comparisons are corrected together with

    @functools.cached_property
    def comparisons(self) -> list[Comparison]:
        """Every pair of results; pairs with the baseline come last."""
        pairs = sorted(itertools.combinations(self.results, 2), key=lambda pair: pair[1].baseline)
        return [Comparison.of(a, b, len(pairs) * self.sizes_swept) for a, b in pairs]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        summary = {key: getattr(self, key) for key in ("data", "split", "way", "shot", "query", "seed", "names")}
        summary |= {**vars(self.conditions), "grouped": self.grouped, "task": self.task, "images": self.images}
        summary |= {"classes": len(self.classes), "results": [result.to_dict() for result in self.results]}
        if len(self.results) > 1:
            summary["comparisons"] = [comparison._asdict() for comparison in self.comparisons]
        return summary

    def described(self, sizes: str = "") -> str:
        """The data and the episodes, in one line. `sizes` replaces the way and shot."""
        which, how = "" if self.split == "all" else f"{self.split} ", self.conditions
        notes = {
            "with class names": self.names,
            f"queries in Dirichlet({how.dirichlet:g}) shares": how.dirichlet,
            f"{100 * how.label_noise:g}% wrong labels": how.label_noise,
            f"queries of {how.unknown} unknown classes": how.unknown,
            "groups kept apart": self.grouped,
            f"images: {self.images}": self.images,
        }
        many, one = UNITS[self.task]
        return (
            f"{self.data}, {len(self.classes):,} {which}{many}: {self.results[0].episodes:,} episodes, "
            f"{sizes or self.sizes}, {self.query} queries a {one}, seed {self.seed}"
        ) + "".join(f", {note}" for note, holds in notes.items() if holds)

    @property
    def sizes(self) -> str:
        """Such as "5-way 1-shot"."""
        ranges = zip(self.conditions.least(self.way, self.shot), (self.way, self.shot), strict=True)
        way, shot = (f"{least} to " * (least < most) + str(most) for least, most in ranges)
        return f"{way}-way " * (self.task != VALUES) + f"{shot}-shot"

    @property
    def title(self) -> str:
        return self.described()

    def each_size(self) -> tuple["Evaluation", ...]:
        return (self,)

    def tables(self) -> list[Table]:
        """The results, and with several methods, their paired differences."""
        first, *others = self.results[0].metrics
        seeds, swept = any(r.seeds for r in self.results), any(r.trials for r in self.results)
        wider = [f"over {UNITS[self.task][0]}", *["over seeds"] * seeds]
        header = ["method", "encoder", TITLES[first] + " (95% interval)" * (first in SHARES), *wider]
        header += [*(TITLES[name].removesuffix(" %") for name in others), *["chosen on val"] * swept]
        rows = [
            [
                *(r.title, r.encoder, figure(first, r.mean(first), r.ci95)),
                *(_width(first, half) for half in (r.class_ci95, r.seed_ci95)[: len(wider)]),
                *(figure(name, r.mean(name), interval(r.values[name]) if name == "auroc" else None) for name in others),
                *[_chosen(r)] * swept,
            ]
            for r in self.results
        ]
        if sum(not result.baseline for result in self.results) < 2:
            return [Table(self.title, header, rows)]
        titles, count = {r.name: r.title for r in self.results}, len(self.comparisons) * self.sizes_swept
        pairs = [
            [
                *(f"{titles[c.a]} - {titles[c.b]}", figure(first, c.difference, c.corrected_ci95, "+")),
                *(_width(first, half) for half in (c.class_ci95, c.seed_ci95)[: len(wider)]),
            ]
            for c in self.comparisons
        ]
        caption = f"{self.sizes}: 95% intervals" + f", corrected for {count} comparisons" * (count > 1)
        caption += f"; images: {self.images}" if self.images else ""
        differences = Table(caption, ["paired difference", "points" if first in SHARES else "MSE", *wider], pairs)
        return [Table(self.title, header, rows), differences]


@dataclasses.dataclass(frozen=True, eq=False)
class Sweep(Tabular):
    """An evaluation of the same methods and classes for each way and shot, as in `sweep[5, 1]`."""

    evaluations: tuple[Evaluation, ...]

    def each_size(self) -> tuple[Evaluation, ...]:
        return self.evaluations

    def __getitem__(self, sizes: tuple[int, int]) -> Evaluation:
        return {(each.way, each.shot): each for each in self.evaluations}[sizes]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints: that of an evaluation, with the way and shot in each result and comparison."""
        parts = [each.to_dict() for each in self.evaluations]
        joined = {key: list(dict.fromkeys(part[key] for part in parts)) for key in ("way", "shot")}
        for key in parts[0].keys() & {"results", "comparisons"}:
            joined[key] = [{"way": part["way"], "shot": part["shot"], **row} for part in parts for row in part[key]]
        return parts[0] | joined

    def tables(self) -> list[Table]:
        """The first metric with a column for each size, then each evaluation's own tables."""
        first, sizes = self.evaluations[0], [each.sizes for each in self.evaluations]
        metric = first.results[0].metrics[0]
        rows = [
            [row[0].title, row[0].encoder, *(figure(metric, r.mean(metric), r.ci95) for r in row)]
            for row in zip(*(each.results for each in self.evaluations), strict=True)
        ]
        summary = Table(first.described(TITLES[metric]), ["method", "encoder", *sizes], rows)
        return [summary, *(table for each in self.evaluations for table in each.tables())]
