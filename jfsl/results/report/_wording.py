"""How the report ranks methods, and writes their names and figures."""

from collections.abc import Sequence

from jfsl.registry import UNITS
from jfsl.results._evaluation import Evaluation
from jfsl.results._html import counted, named
from jfsl.results._metrics import SHARES, half_width
from jfsl.results._result import Comparison, Result


def metric_of(evaluation: Evaluation) -> str:
    """The one by which methods are compared."""
    return evaluation.results[0].metrics[0]


def metric_name(evaluation: Evaluation) -> str:
    return SHARES.get(metric := metric_of(evaluation), metric.upper())


def axis_title(evaluation: Evaluation) -> str:
    return metric_name(evaluation) + " %" * (metric_of(evaluation) in SHARES)


def sign(metric: str) -> int:
    """-1 if the lowest is the best."""
    return 1 if metric in SHARES else -1


def scale(metric: str) -> int:
    return 100 if metric in SHARES else 1


def units(evaluation: Evaluation) -> str:
    """What its episodes draw: classes, labels or tasks."""
    return UNITS[evaluation.task][0]


def widths(evaluation: Evaluation, halves: Sequence[float | None]) -> list[tuple[str, str]]:
    """The intervals over episodes, classes and seeds, as far as there are any, each with what it is over."""
    over = zip(halves, ("episodes", units(evaluation), "seeds"), strict=True)
    metric = metric_of(evaluation)
    return [(f"±&nbsp;{half_width(metric, half)}", what) for half, what in over if half is not None]


def method(result: Result) -> str:
    tags = ["transductive"] * result.transductive + ["baseline"] * result.baseline
    return named(result.name) + "".join(f' <span class="tag">{tag}</span>' for tag in tags)


def ranked(evaluation: Evaluation) -> list[Result]:
    """The best first."""
    metric = metric_of(evaluation)
    return sorted(evaluation.results, key=lambda result: -sign(metric) * result.mean(metric))


def compared(evaluation: Evaluation, a: Result, b: Result) -> Comparison:
    """`a` less `b`, in whichever order the evaluation has the pair."""
    pair = next(each for each in evaluation.comparisons if {each.a, each.b} == {a.name, b.name})
    return pair if pair.a == a.name else pair._replace(a=a.name, b=b.name, difference=-pair.difference)


def basis(used: int, result: Result) -> str:
    """Which episodes a part of the report rests on."""
    episodes = counted(result.episodes, "episode")
    return f"the first {used:,} of the {episodes}" if used < result.episodes else f"all {episodes}"
