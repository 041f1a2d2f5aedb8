"""Every method at every size, on the same episodes, with the baseline last."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from jfsl import engine
from jfsl.api.candidates import Candidate, Method, candidates, titles
from jfsl.api.field import Field
from jfsl.api.scoring import Scorer, Sizes
from jfsl.api.sweep import Choice, Entry, Grid, choose, points
from jfsl.model import Model
from jfsl.pipeline import picture_note
from jfsl.results import Evaluation, Result
from jfsl.spec import Spec

_MOST_VAL_EPISODES = 2000


def entries_of(runs: Sequence[Sequence[Model]], methods: Sequence[Method], encoder: Any, options: Any) -> list[Entry]:
    """Each method on each model, with the model's seeds side by side."""
    flat = iter(candidates([model for seeds in runs for model in seeds], methods, encoder, options or {}))
    counts = [len(seeds) for seeds in runs] or [1]
    by_seed = ([list(itertools.islice(flat, len(methods) or 1)) for _ in range(count)] for count in counts)
    return [entry for rows in by_seed for entry in zip(*rows, strict=True)]


def _plain_rivals(entries: Sequence[Entry]) -> list[Entry]:
    """The methods that these must be shown beside, on the same features, unless they are among them already."""
    present, rivals = {(entry[0].spec.method, entry[0].model) for entry in entries}, list[Entry]()
    for entry in entries:
        spec, model = entry[0].spec, entry[0].model
        if spec.entry.beside and (spec.entry.beside, model) not in present:
            present.add((spec.entry.beside, model))
            options = {f"encoder.{name}": value for name, value in spec.encoder_options}
            plain = Spec.of(spec.entry.beside, spec.encoder, options)
            rivals.append(tuple(Candidate(plain, each.model) for each in entry))
    return rivals


def _rows(scorer: Scorer, named: Mapping[str, Sequence[Choice]], sizes: Sequence[Sizes], reported: bool) -> list[Any]:
    """Each method's result at each size. Seeds are the outer loop, so that methods share each one's features."""
    runs: dict[tuple[str, Sizes], list[Result]] = {(name, size): [] for name in named for size in sizes}
    for seed in range(max(len(choices[0].entry) for choices in named.values())):
        for name, choices in named.items():
            for (entry, trials), size in zip(choices, sizes, strict=True):
                if seed < len(entry):
                    result = scorer.result(entry[seed], name, size, reported and not seed)
                    runs[name, size].append(dataclasses.replace(result, trials=trials))
    return [[Result.over_seeds(runs[name, size]) for size in sizes] for name in named]


def _evaluation(scorer: Scorer, results: tuple[Result, ...], size: Sizes, count: int) -> Evaluation:
    field, first = scorer.field, scorer.field.first
    notes = dict.fromkeys(picture_note(each, scorer.precision) for each in field.by_form.values() or [first])
    return Evaluation(
        results,
        first.source,
        field.part,
        field.classes,
        *size,
        seed=scorer.seed,
        names=field.texts is not None,
        conditions=scorer.conditions,
        grouped=first.owners is not None,
        task=first.preprocessing.task,
        images="; ".join(filter(None, notes)) or None,
        sizes_swept=count,
    )


def contest(
    entries: Sequence[Entry],
    swept: Sequence[Grid],
    sizes: Sequence[Sizes],
    scorer: Scorer,
    val: Field | None,
    reported: bool,
) -> tuple[Evaluation, ...]:
    """An evaluation for each size. Options that an entry sweeps are first chosen on `val`."""
    rivals = _plain_rivals(entries)
    entries, swept = [*entries, *rivals], [*swept, *({} for _ in rivals)]
    field, leading = scorer.field, [entry[0] for entry in entries]
    task, baseline = field.first.preprocessing.task, field.baseline(leading)
    tried = [
        points([each.for_task(task) for each in entry], grid, task) for entry, grid in zip(entries, swept, strict=True)
    ]
    for candidate in (candidate for each in tried for entry in each for candidate in entry):
        candidate.check_trained(field.dataset(candidate).preprocessing)
    methods = [(each.spec.to_json(), getattr(each.model, "training", None)) for each in leading]
    episodes = sizes, scorer.conditions, scorer.episodes, scorer.seed, field.classes, len(field.first)
    engine.check_same((methods, swept, episodes), "their methods, episodes or data")

    names = titles([*leading, *(baseline or ())[:1]])
    chooser = val and dataclasses.replace(scorer, field=val, episodes=min(scorer.episodes, _MOST_VAL_EPISODES))
    chosen = {
        name: choose(chooser, each, grid, name, sizes) if chooser and grid else [Choice(each[0])] * len(sizes)
        for each, grid, name in zip(tried, swept, names, strict=False)
    }
    rows = _rows(scorer, chosen, sizes, reported)
    if baseline:
        rows += _rows(scorer.on(baseline[1]), {names[-1]: [Choice(baseline[:1])] * len(sizes)}, sizes, False)
    columns = zip(zip(*rows, strict=True), sizes, strict=True)
    return tuple(_evaluation(scorer, results, size, len(sizes)) for results, size in columns)
