"""The episodes and the examples that went worst."""

from collections.abc import Sequence

import numpy as np

from jfsl.registry import CLASSES, VALUES
from jfsl.results._charts import COLOURS, GREY, Axis, Chart, colour, key
from jfsl.results._evaluation import Evaluation
from jfsl.results._html import counted, folded, headed, named, note
from jfsl.results._metrics import amount
from jfsl.results.gallery import Gallery, captioned
from jfsl.results.report._answers import Answered
from jfsl.results.report._wording import basis, method, metric_name, metric_of, sign

_EPISODES, _MOST_SUPPORT, _QUERIES, _MISTAKES, _NAMED = 3, 8, 8, 8, 5


def worst_rows(answered: Answered, count: int) -> list[tuple[int, int, float, int]]:
    """For the rows that fare worst: the episode and query of a gravest mistake, the sum of errors, and the tries.

    Where an answer is right or wrong, a row counts as right once more, so that a single slip does not outrank many.
    """
    rows, size = answered.rows[answered.counted], len(answered.dataset)
    errors, gravity = answered.errors[answered.counted], answered.gravity[answered.counted]
    tries, totals, sureness = (np.bincount(rows, weights, size) for weights in (None, errors, gravity))
    worst = []
    shares = totals / np.maximum(tries + (answered.task != VALUES), 1)
    for row in np.lexsort((-sureness / np.maximum(tries, 1), -shares))[:count]:
        if totals[row]:
            episodes, queries = np.nonzero((answered.rows == row) & (answered.errors > 0))
            i = answered.gravity[episodes, queries].argmax()
            worst.append((int(episodes[i]), int(queries[i]), float(totals[row]), int(tries[row])))
    return worst


def worst_mistakes(answered: Answered, gallery: Gallery) -> str:
    examples, values = [], answered.task == VALUES
    for episode, query, total, tries in worst_rows(answered, _MISTAKES):
        record = f"MSE {total / tries:.4g} in" if values else f"wrong in {total:,.0f} of"
        caption = f"{answered.mistake(episode, query)}<small>{record} {counted(tries, 'episode')}</small>"
        examples.append((gallery.example(answered.dataset, int(answered.rows[episode, query])), caption))
    how = "with the largest errors, each with its worst" if values else "most often wrong, each with its surest wrong"
    about = f"The examples {how} answer." if examples else "It made none."
    return headed("Worst mistakes", note(about), captioned(examples))


def _fits(answered: Sequence[Answered], episode: int) -> str:
    """For regression from one number: the support, the truth, and each method's curve."""
    first, form = answered[0], answered[0].dataset.preprocessing
    (centre,), (spread,) = form.units or ((0,), (1,))
    parts = first.dataset.take(first.rows[episode]), first.dataset.take(first.support.features[episode])
    x, given = (centre + spread * np.asarray(part.x)[:, 0] for part in parts)
    order, truth, known = np.argsort(x), first.targets[episode, :, 0], first.support.targets[episode, :, 0]
    curves = [each.scores[episode, order, 0] for each in answered]
    heights = Axis.over(np.concatenate([truth, known, *curves]))
    titles = (form.columns or ("input",))[0], (form.target_columns or ("target",))[0]
    chart = Chart(Axis.over(np.concatenate([x, given])), heights, *titles)
    chart.dots(x, truth, GREY)
    for i, curve in enumerate(curves):
        chart.line(x[order], curve, colour(i))
    chart.squares(given, known, COLOURS[-1])
    keys = [key("queries", GREY, None), *(key(method(each.result), colour(i)) for i, each in enumerate(answered))]
    return chart.figure(keys, "Squares are the support.")


def _support(first: Answered, episode: int, gallery: Gallery) -> str:
    """In classification, one example of each class."""
    rows, targets, mask = (np.asarray(part[episode]) for part in first.support[:3])
    places, labels = np.flatnonzero(mask), targets.argmax(1)
    if first.task == CLASSES:
        places = places[np.unique(labels[places], return_index=True)[1]]
    examples = [
        (gallery.example(first.dataset, int(rows[i])), first.written(episode, targets[i]))
        for i in places[:_MOST_SUPPORT]
    ]
    part = f" ({len(examples)} of {mask.sum():,} examples)" * (len(examples) < int(mask.sum()))
    return note(f"The support{part}:") + captioned(examples)


def _queries(answered: Sequence[Answered], episode: int, gallery: Gallery) -> str:
    """Those that the methods got most wrong, and in classification, from each class in turn."""
    first, errors = answered[0], np.array([each.errors[episode] for each in answered])
    order = np.lexsort((-first.gravity[episode], -errors.sum(0)))[: np.count_nonzero(errors.any(0))]
    if first.task == CLASSES:
        truths = first.truths[episode, order]
        order = order[np.argsort(np.tril(truths[:, None] == truths[None]).sum(1), kind="stable")]
    examples = []
    for query in order[:_QUERIES].tolist():
        wrong = answered[int(errors[:, query].argmax())]
        erred = f"; {np.count_nonzero(errors[:, query])} of {len(answered)} methods erred" * (first.task != VALUES)
        caption = wrong.mistake(episode, query) + f"<small>by {named(wrong.result.name)}{erred}</small>" * (
            len(answered) > 1
        )
        examples.append((gallery.example(first.dataset, int(first.rows[episode, query])), caption))
    return note("Some queries that went wrong:" if examples else "No query went wrong.") + captioned(examples)


def hardest_episodes(evaluation: Evaluation, answered: Sequence[Answered], gallery: Gallery, opened: bool) -> str:
    """Those with the worst mean over the methods. Only the very worst is `opened`."""
    if not answered:
        return ""
    metric, first, count = metric_of(evaluation), answered[0], min(map(len, answered))
    means, name = np.mean([each.figures[:count] for each in answered], 0), metric_name(evaluation)
    curves = first.task == VALUES and first.dataset.x.shape[1:] == (1,)
    about = f"By {name}" + ", averaged over the methods" * (len(answered) > 1)
    about += f", among {basis(count, first.result)}, numbered from 0."
    about += " Of a model with several seeds, this is the first." * any(each.result.seeds for each in answered)
    parts = [f"<h3>{evaluation.sizes}</h3>", note(about)]
    for place, episode in enumerate(np.argsort(sign(metric) * means, kind="stable")[:_EPISODES].tolist()):
        classes = [first.class_name(episode, k) for k in np.flatnonzero(first.used[episode])]
        classes = list(dict.fromkeys(classes))  # In regression, every place has the one task.
        listed = ", ".join(named(each, 40) for each in classes[:_NAMED]) + ", ..." * (len(classes) > _NAMED)
        title = f"<b>Episode {episode:,}: {amount(metric, means[episode])} {name}</b> <small>{listed}</small>"
        scores = " · ".join(f"{method(each.result)}&nbsp;{amount(metric, each.figures[episode])}" for each in answered)
        shown = _fits(answered, episode) if curves else _support(first, episode, gallery)
        shown += "" if curves else _queries(answered, episode, gallery)
        parts.append(folded(title, note(scores) * (len(answered) > 1) + shown, opened and not place))
    return "".join(parts)
