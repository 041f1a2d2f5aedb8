"""What an evaluation shows, in a few sentences."""

from jfsl.results._evaluation import Evaluation
from jfsl.results._metrics import SHARES, amount
from jfsl.results._result import Comparison, Result
from jfsl.results.report._wording import compared, method, metric_name, metric_of, ranked, units, widths

_CHANCE = "may be chance"


def standing(pair: Comparison, drawn: str = "classes") -> str:
    """How far a difference can be trusted: the widest corrected interval that excludes zero decides."""
    gap = abs(pair.difference)
    if pair.corrected_ci95 is None or gap <= pair.corrected_ci95:
        return _CHANCE
    if pair.seed_ci95 is not None and gap <= pair.seed_ci95:
        return "may not hold for other training seeds"
    if pair.class_ci95 is None:
        return f"holds on these {drawn}; there are too few to speak for others"
    if gap <= pair.class_ci95:
        return f"holds on these {drawn}, but may not on others"
    return f"should hold on other {drawn}"


def _gap(evaluation: Evaluation, a: Result, b: Result) -> str:
    metric, pair = metric_of(evaluation), compared(evaluation, a, b)
    if not pair.difference:
        return f"level with {method(b)}"
    side = "ahead of" if (pair.difference > 0) == (metric in SHARES) else "behind"
    trust = standing(pair, units(evaluation))
    return f"{amount(metric, abs(pair.difference), ' points')} {side} {method(b)}, a gap that <b>{trust}</b>"


def verdict(evaluation: Evaluation) -> str:
    """The best of the methods asked for, against the next, the best inductive one, and the baseline."""
    metric, order = metric_of(evaluation), ranked(evaluation)
    best, *others = (result for result in order if not result.baseline)
    score = f"<b>{amount(metric, best.mean(metric))}</b> {metric_name(evaluation)}"
    leads = bool(others) and best is order[0] and standing(compared(evaluation, best, others[0])) != _CHANCE
    lines = [f"It is {_gap(evaluation, best, other)}." for other in others[:1]]
    inductive = next((result for result in others if not result.transductive), None)
    if best.transductive and inductive:
        lines.append(
            f"The best inductive method is {method(inductive)}, with {amount(metric, inductive.mean(metric))}."
        )
    lines += [f"It is {_gap(evaluation, best, result)}." for result in order if result.baseline]
    halves = best.ci95, best.class_ci95, best.seed_ci95
    intervals = ", ".join(f"{width} over {what}" for width, what in widths(evaluation, halves))
    chance = metric == "accuracy" and not evaluation.conditions.least_way
    notes = [f"95% intervals: {intervals}."] * bool(intervals) + [f"Guessing gives {1 / evaluation.way:.1%}."] * chance
    return (
        f'<article><p class="note">{evaluation.sizes}</p>'
        f'<p class="headline"><b>{method(best)}</b> {"leads with" if leads else "reaches"} {score}</p>'
        f'<p class="note">{" ".join(notes)}</p>{"".join(f"<p>{line}</p>" for line in lines)}</article>'
    )
