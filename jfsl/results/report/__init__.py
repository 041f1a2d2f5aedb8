"""The report of an evaluation or a training run: one self-contained web page."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jfsl.data import Dataset
from jfsl.registry import CLASSES, LABELS
from jfsl.results._evaluation import Evaluation, Sweep
from jfsl.results._html import box, note, provenance, text, write_html
from jfsl.results.gallery import Gallery
from jfsl.results.report import _scores as scores
from jfsl.results.report._answers import Answered
from jfsl.results.report._learning import learning_curves
from jfsl.results.report._methods import each_method
from jfsl.results.report._mistakes import hardest_episodes
from jfsl.results.report._verdict import verdict
from jfsl.results.report._wording import metric_name
from jfsl.text import shown

__all__ = ["write_report"]

_TRANSDUCTIVE = (
    "A transductive method sees all of an episode's queries at once. The others answer each query alone, so the two "
    "kinds do not solve the same problem."
)


def write_report(
    path: Path,
    outcome: Evaluation | Sweep,
    dataset: Dataset,
    models: Sequence[Any],
    command: str,
    *,
    overwrite: bool = False,
) -> None:
    """Write the page.

    Args:
        dataset: the scored examples, to whose rows and classes the results' traces refer.
        models: those that were scored, for their learning curves.
        command: what reproduces the outcome.
    """
    evaluations = outcome.each_size()
    first, gallery = evaluations[0], Gallery()
    hardest, methods = [], []
    for each in evaluations:  # One size at a time, so that memory does not grow with their number.
        answered = [Answered(result, each.task, dataset) for result in each.results if result.trace]
        hardest.append(hardest_episodes(each, answered, gallery, opened=each is first))
        methods.append(each_method(each, answered, gallery, opened=each is first))
    top = [
        note(text(first.described(" and ".join(each.sizes for each in evaluations)), 1000)),
        box("verdicts", map(verdict, evaluations)),
        note(_TRANSDUCTIVE) * any(result.transductive for result in first.results),
    ]
    metric = metric_name(first)
    sections = {
        "Results": scores.results(outcome, evaluations),
        f"{metric[0].upper()}{metric[1:]} by episode size": scores.by_size(evaluations),
        "Paired differences": scores.differences(evaluations),
        "What the sweep tried": scores.trials(evaluations),
        "Learning curves": learning_curves(models, first),
        "Hardest episodes": "".join(hardest),
        "Each method": "".join(methods),
        "Reproduce it": provenance(command),
    }
    task = f"{LABELS} {CLASSES}" if first.task == LABELS else first.task
    title = f"Few-shot {task} on {shown(Path(first.data).name or first.data, 60)}"
    write_html(path, title, top, sections, gallery.style, overwrite)
