"""Choosing a method's options on the validation classes."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jfsl.api.candidates import Candidate, candidates, share_out
from jfsl.api.scoring import Scorer, Sizes
from jfsl.errors import InputError
from jfsl.results import Trial

_MOST_POINTS, _MOST_AT_ONCE = 1000, 32
Grid = Mapping[str, Sequence[Any]]
Entry = Sequence[Candidate]  # one method, with a candidate for each seed of its model


class Choice(NamedTuple):
    entry: Entry
    trials: tuple[Trial, ...] = ()


def grids(entries: Sequence[Entry], sweep: Grid | None, names: bool) -> list[Grid]:
    """Each entry's own part of the sweep. If episodes have class `names`, some method must be able to read them."""
    if not isinstance(sweep, Mapping | None):
        raise InputError(f'sweep is {sweep!r}, but must be a dictionary, such as {{"ridge": [0.1, 1, 10]}}.')
    for name, values in (sweep or {}).items():
        if isinstance(values, str) or not np.iterable(values) or not len(values):
            raise InputError(f"The sweep of {name} is {values!r}, but must list some values.")
    shares: list[Any] = share_out([entry[0].spec.method for entry in entries], sweep or {})
    if (most := max(math.prod(map(len, share.values())) for share in shares)) > _MOST_POINTS:
        raise InputError(f"The sweep has {most:,} settings of one method, and may have {_MOST_POINTS:,}. Thin it out.")
    specs = (entry[0].spec for entry in entries)
    if names and not any(s.takes_names or s.entry.names_with in share for s, share in zip(specs, shares, strict=True)):
        raise InputError(
            "None of these methods reads class names. Use kernel-ridge, simpleshot, or protonet with "
            "--set name_weight=3."
        )
    return shares


def points(entry: Entry, grid: Grid, task: str) -> list[Entry]:
    """The entry at each combination of values."""

    def changed(base: Candidate, point: Sequence[Any]) -> Candidate:
        options = (dict(base.spec.options) if base.model else base.spec.all_options) | dict(
            zip(grid, point, strict=True)
        )
        models = [base.model] if base.model else []
        return candidates(models, [base.spec.method], base.spec.encoder, options)[0].for_task(task)

    return (
        [[changed(base, point) for base in entry] for point in itertools.product(*grid.values())] if grid else [entry]
    )


def _batches(variants: Sequence[Candidate]) -> list[list[int]]:
    """Variants can share a program if they differ only in real numbers, and agree on which of those are zero."""
    alike: dict[Any, list[int]] = {}
    for i, each in enumerate(variants):
        key = tuple((float, value != 0) if isinstance(value, float) else value for _, value in each.spec.options)
        alike.setdefault((key, each.own_head, each.spec.encoder_options), []).append(i)
    return [same[i : i + _MOST_AT_ONCE] for same in alike.values() for i in range(0, len(same), _MOST_AT_ONCE)]


def choose(val: Scorer, tried: Sequence[Entry], grid: Grid, name: str, sizes: Sequence[Sizes]) -> list[Choice]:
    """For each size, the best of `tried`; among equals, the first. Too few classes lower the way."""
    fewer = [(min(way, len(val.field.classes) - val.conditions.unknown), shot, query) for way, shot, query in sizes]
    scores = np.zeros((len(sizes), len(tried)))
    for variants in zip(*tried, strict=True):
        for (place, size), batch in itertools.product(enumerate(fewer), _batches(variants)):
            scores[place, batch] += val.goals([variants[i] for i in batch], f"{name} on val", size) / len(tried[0])
    shown = [{key: entry[0].spec.to_json()["options"][key] for key in grid} for entry in tried]
    choices = []
    for size, row in zip(fewer, scores, strict=True):
        order = [i for i in np.argsort(-val.sampler(size)[0].sign * row, kind="stable").tolist() if np.isfinite(row[i])]
        if not order:
            raise InputError(f"{name} gave scores that are not finite at every setting of the sweep.")
        choices.append(Choice(tried[order[0]], tuple(Trial(shown[i], float(row[i])) for i in order)))
    return choices
