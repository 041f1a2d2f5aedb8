"""The sections that rest on every episode's figures: tables, sizes, paired differences and sweeps."""

from collections.abc import Iterator, Sequence

import numpy as np

from jfsl.results._charts import COLOURS, DASHED, DOTTED, GREY, SOLID, Axis, Chart, Estimate, colour, forest, key
from jfsl.results._evaluation import Evaluation, Sweep
from jfsl.results._html import box, counted, folded, headed, named, note, tabled
from jfsl.results._metrics import SHARES, amount
from jfsl.results._result import Result
from jfsl.results.report._wording import (
    axis_title,
    compared,
    method,
    metric_name,
    metric_of,
    ranked,
    scale,
    units,
    widths,
)

_MOST_TRIALS = 30
_INTERVALS = (
    "The 95% interval over episodes is the one that papers give: it holds for these {0}, and shrinks as episodes "
    "are added. The one over {0} says what to expect of other {0} like these."
)


def _estimate(
    evaluation: Evaluation, label: str, value: float, halves: Sequence[float | None], ink: str, plus: str
) -> Estimate:
    """`halves` are over episodes, classes and seeds."""
    metric = metric_of(evaluation)
    figures = " ".join(f"{width}&nbsp;({what})" for width, what in widths(evaluation, halves))
    inner, outer = (half and scale(metric) * half for half in halves[:2])
    figures = f"<b>{plus}{amount(metric, value, '')}</b> <small>{figures}</small>"
    return Estimate(label, figures, scale(metric) * value, inner, outer, ink)


def _bars(evaluation: Evaluation, *more: str) -> str:
    bars = key("over episodes", COLOURS[0], width=8), key(f"over {units(evaluation)}", COLOURS[0], width=1.5)
    return box("legend", [*bars, *more])


def results(outcome: Evaluation | Sweep, evaluations: Sequence[Evaluation]) -> str:
    metric, episodes = metric_of(evaluations[0]), counted(evaluations[0].results[0].episodes, "episode")
    parts = [
        note(f"From all {episodes}, which are the same for every method. {_INTERVALS.format(units(evaluations[0]))}")
    ]
    if len(evaluations) > 1:
        caption = f"{axis_title(evaluations[0])}, with its interval over episodes"
        parts.append(tabled(outcome.tables()[0]._replace(caption=caption)))
    parts.append(_bars(evaluations[0]))
    for each in evaluations:
        rows = [
            _estimate(each, method(r), r.mean(metric), (r.ci95, r.class_ci95, r.seed_ci95), _ink(r), "")
            for r in ranked(each)
        ]
        table = tabled(each.tables()[0]._replace(caption=""))
        parts += [f"<h3>{each.sizes}: {axis_title(each)}</h3>", forest(rows)]
        parts.append(folded("All metrics", table, opened=len(evaluations) == 1))
    return "".join(parts)


def _ink(result: Result) -> str:
    return GREY if result.baseline else COLOURS[0]


def _against(size: str, evaluations: Sequence[Evaluation]) -> str:
    """For evaluations that differ only in `size`."""
    evaluations = sorted(evaluations, key=lambda each: getattr(each, size))
    first, metric, steps = evaluations[0], metric_of(evaluations[0]), np.arange(len(evaluations))
    figures = [[(r.mean(metric), r.ci95 or 0) for r in each.results] for each in evaluations]
    means, halves = scale(metric) * np.array(figures).T
    across = Axis.of_steps([getattr(each, size) for each in evaluations])
    chart, keys = Chart(across, Axis.over([means - halves, means + halves]), f"{size}s", axis_title(first)), []
    for i in np.argsort(-means[:, -1], kind="stable").tolist():
        result = first.results[i]
        ink, dashes = (GREY, DOTTED) if result.baseline else (colour(i), DASHED if result.transductive else SOLID)
        chart.line(steps, means[i], ink, dashes)
        chart.dots(steps, means[i], ink)
        for step, mean, half in zip(steps, means[i], halves[i], strict=True):
            chart.line(step, [mean - half, mean + half], ink, width=1)
        keys.append(key(method(result), ink, dashes))
    fixed = f"{first.shot}-shot" if size == "way" else f"{first.way}-way" * (metric in SHARES)
    return headed(f"Against {size}s" + f", {fixed}" * bool(fixed), chart.figure(keys))


def by_size(evaluations: Sequence[Evaluation]) -> str:
    charts = [
        _against(size, line)
        for size, fixed in (("shot", "way"), ("way", "shot"))
        for value in sorted({getattr(each, fixed) for each in evaluations})
        if len(line := [each for each in evaluations if getattr(each, fixed) == value]) > 1
    ]
    about = "From all episodes, with 95% intervals over them. A legend has the order of the lines' right ends."
    return note(about) + box("columns", charts) if charts else ""


def _differences(evaluation: Evaluation) -> Iterator[str]:
    metric, (best, *others) = metric_of(evaluation), ranked(evaluation)
    rows = []
    for other in others:
        pair = compared(evaluation, best, other)
        halves = pair.corrected_ci95, pair.class_ci95, pair.seed_ci95
        clear = pair.corrected_ci95 is not None and all(abs(pair.difference) > (half or 0) for half in halves)
        ink, plus = COLOURS[0] if clear else COLOURS[1], "+" * bool(pair.difference)
        rows.append(_estimate(evaluation, f"over {method(other)}", abs(pair.difference), halves, ink, plus))
    unit = f"points of {metric_name(evaluation)}" if metric in SHARES else f"{metric_name(evaluation)} saved"
    yield f"<h3>{evaluation.sizes}: the lead of {method(best)}, in {unit}</h3>{forest(rows, zero=True)}"
    if len(others) > 1:
        yield from (folded(f"All {len(table.rows):,} pairs", tabled(table)) for table in evaluation.tables()[1:])


def differences(evaluations: Sequence[Evaluation]) -> str:
    if not (count := sum(len(each.comparisons) for each in evaluations)):
        return ""
    about = "From all episodes. Both methods met the same ones, so what makes an episode hard cancels out."
    about += f" The 95% intervals are widened so that those of the {count:,} comparisons hold together." * (count > 1)
    keys = _bars(evaluations[0], key("an interval includes zero", COLOURS[1], None))
    return note(about) + keys + "".join(part for each in evaluations for part in _differences(each))


def _trials(evaluation: Evaluation, result: Result, opened: bool) -> str:
    metric, chosen = metric_of(evaluation), result.trials[0]
    rows = [
        Estimate(
            named(", ".join(f"{name}={value}" for name, value in trial.options.items()), 120),
            amount(metric, trial.score) + " <b>chosen</b>" * (trial is chosen),
            scale(metric) * trial.score,
            ink=COLOURS[0] if trial is chosen else GREY,
        )
        for trial in result.trials[:_MOST_TRIALS]
    ]
    rest = note(f"The best {len(rows)} of {len(result.trials):,}.") * (len(rows) < len(result.trials))
    return folded(f"<b>{method(result)}</b>, {evaluation.sizes}: {rows[0].label}", forest(rows) + rest, opened)


def trials(evaluations: Sequence[Evaluation]) -> str:
    swept = [(each, result) for each in evaluations for result in each.results if result.trials]
    about = (
        f"The {metric_name(evaluations[0])} of each setting on episodes of the validation {units(evaluations[0])}. "
        "Only the chosen setting was run on the episodes that the rest of this page is about."
    )
    return note(about) + "".join(_trials(*each, opened=i < 2) for i, each in enumerate(swept)) if swept else ""
