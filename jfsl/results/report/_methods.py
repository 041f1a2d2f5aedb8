"""Each method in detail, with the parts that make sense for its task."""

from collections.abc import Sequence

import numpy as np

from jfsl.registry import CLASSES, LABELS, VALUES
from jfsl.results._charts import COLOURS, DOTTED, GREY, Axis, Chart
from jfsl.results._evaluation import Evaluation
from jfsl.results._html import box, folded, headed, named, note, tabled, text
from jfsl.results._metrics import amount, precision_recall_f1
from jfsl.results._tables import Table
from jfsl.results.gallery import Gallery
from jfsl.results.projection import Cloud, projection
from jfsl.results.report._answers import Answered
from jfsl.results.report._confusion import confusion
from jfsl.results.report._mistakes import worst_mistakes
from jfsl.results.report._reliability import calibration, unknown_classes
from jfsl.results.report._wording import basis, method, metric_of, ranked
from jfsl.text import shown

_MOST_ROWS, _MOST_TARGETS, _MOST_POINTS = 15, 4, 800


def _projection(answered: Answered) -> str:
    """Of the episode with the median accuracy."""
    vectors, support = answered.result.vectors, answered.support
    if vectors is None:
        return ""
    episode = int(np.argsort(answered.figures, kind="stable")[len(answered) // 2])
    given, asked = support.mask[episode], answered.present[episode]
    cloud = Cloud(
        [answered.class_name(episode, k) for k in np.flatnonzero(answered.used[episode])],
        vectors[support.features[episode][given]],
        np.asarray(support.targets)[episode][given].argmax(1),
        vectors[answered.rows[episode][asked]],
        np.where(answered.counted[episode], answered.truths[episode], -1)[asked],
        answered.errors[episode][asked] > 0,
    )
    about = (
        "Dots are queries that it got right, and crosses wrong, in the colour of their true class. These are the "
        "encoder's features, before the method changes them."
    )
    return headed(f"A typical episode: number {episode:,}", projection(cloud, about))


def _worst_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    rest = note(f"The worst {_MOST_ROWS} of {len(rows):,}.") * (len(rows) > _MOST_ROWS)
    return headed(title, rest, tabled(Table("", header, rows[:_MOST_ROWS])))


def _labels(answered: Answered) -> str:
    names, (given, true) = answered.dataset.classes, answered.marks
    hits, said, had = (np.bincount(answered.ids.ravel(), marks.sum(1).ravel()) for marks in (given & true, given, true))
    figures = precision_recall_f1(hits, said, had)
    order = [k for k in np.argsort(figures[2], kind="stable") if had[k]]
    rows = [[shown(names[k], 60), *(f"{100 * each:.1f}" for each in figures[:, k]), f"{had[k]:,.0f}"] for k in order]
    return _worst_table("Hardest labels", ["label", "precision %", "recall %", "F1 %", "queries"], rows)


def _tasks(answered: Answered) -> str:
    tasks, errors = answered.ids[:, 0], answered.figures
    episodes = np.bincount(tasks)
    means = np.bincount(tasks, errors) / np.maximum(episodes, 1)
    order = [k for k in np.argsort(-means, kind="stable") if episodes[k]]
    rows = [[shown(answered.dataset.classes[k], 60), f"{means[k]:.4g}", f"{episodes[k]:,}"] for k in order]
    return _worst_table("Hardest tasks", ["task", "MSE", "episodes"], rows)


def _predictions(answered: Answered) -> list[str]:
    true, given = answered.targets[answered.counted], answered.scores[answered.counted]
    kept = np.linspace(0, len(true) - 1, min(len(true), _MOST_POINTS)).astype(int)
    names, charts = answered.dataset.preprocessing.target_columns or ("the target",), []
    for column, name in enumerate(names[:_MOST_TARGETS]):
        x, y = true[kept, column], given[kept, column]
        chart = Chart(axis := Axis.over([x, y]), axis, "truth", "prediction")
        chart.line(axis[:2], axis[:2], GREY, DOTTED, 1)
        chart.dots(x, y, COLOURS[0], 3, 0.55)
        about = f"{len(kept):,} of {len(true):,} queries, evenly spaced over the episodes."
        charts.append(headed(f"Predictions of {named(name)}", chart.figure(caption=about)))
    return charts


def _detail(answered: Answered, gallery: Gallery) -> str:
    result, task = answered.result, answered.task
    options = ", ".join(f"{name}={value}" for name, value in result.options.items())
    about = f"Based on {basis(len(answered), result)}" + ", with the first seed's model" * bool(result.seeds)
    about += f". Encoder: {named(result.encoder, 120)}." + f" Options: {text(options, 500)}." * bool(options)
    if task == VALUES:
        charts = [*_predictions(answered), _tasks(answered)]
    elif task == LABELS:
        charts = [_labels(answered), calibration(answered)]
    else:
        charts = [calibration(answered), _projection(answered), unknown_classes(answered)]
    matrix = confusion(answered) if task == CLASSES else ""
    return note(about) + matrix + worst_mistakes(answered, gallery) + box("columns", charts)


def each_method(evaluation: Evaluation, answered: Sequence[Answered], gallery: Gallery, opened: bool) -> str:
    """The best first. Only that one is `opened`."""
    metric, order, parts = metric_of(evaluation), ranked(evaluation), []
    for i, each in enumerate(sorted(answered, key=lambda each: order.index(each.result))):
        summary = f"<b>{method(each.result)}</b>, {evaluation.sizes}: {amount(metric, each.result.mean(metric))}"
        parts.append(folded(summary, _detail(each, gallery), opened and not i))
    return "".join(parts)
