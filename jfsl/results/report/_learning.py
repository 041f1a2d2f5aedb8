"""The learning curves of the models that were scored."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from jfsl.results._charts import DASHED, GREY, SOLID, Axis, Chart, colour, key
from jfsl.results._evaluation import Evaluation
from jfsl.results._html import box, named, note, tabled
from jfsl.results._metrics import amount
from jfsl.results._tables import Table
from jfsl.results.report._wording import axis_title, metric_of, scale, sign, units

_MOST_DOTS = 40


def _curves(seeds: Sequence[Any], evaluation: Evaluation) -> str:
    """Of one recipe. A history's columns are the episode, the training loss, the signed score and the loss."""
    metric, histories = metric_of(evaluation), [np.array(model.history, float).T for model in seeds]
    factor, joined = sign(metric) * scale(metric), np.hstack(histories)
    across, title = Axis.over([0, *joined[0]]), "training episodes"
    scores = Chart(across, Axis.over(factor * joined[2]), title, f"validation {axis_title(evaluation)}")
    losses, keys, rows = Chart(across, Axis.over(joined[[1, 3]]), title, "loss"), [], []
    for i, (model, (episodes, train_loss, score, loss)) in enumerate(zip(seeds, histories, strict=True)):
        facts, ink = model.training, colour(i)
        best = episodes == facts["best_episode"]
        curves = (scores, factor * score, SOLID), (losses, train_loss, DASHED), (losses, loss, SOLID)
        for chart, values, dashes in curves:
            chart.line(episodes, values, ink, dashes)
            if len(episodes) <= _MOST_DOTS:
                chart.dots(episodes, values, ink, 4)
        scores.diamonds(episodes[best], factor * score[best], ink)
        seed, kept = str(facts["recipe"]["seed"]), amount(metric, sign(metric) * score[best].max(), "")
        keys += [key(f"seed {seed}", ink)] * (len(seeds) > 1)
        rows.append([seed, f"{facts['ended']} at {facts['episodes']:,}", f"{facts['best_episode']:,}", kept])
    spec, folder = seeds[0].spec, seeds[0].folder
    where = f", in {named(str(folder), 100)}" if folder else ""
    figures = [
        scores.figure(keys, "A diamond marks the weights that were kept."),
        losses.figure([key("training", GREY, DASHED), key("validation", GREY)]),
    ]
    table = Table("", ["seed", "training", "kept episode", f"its validation {axis_title(evaluation)}"], rows)
    return f"<h3>{named(spec.method_name)} on {named(spec.encoder_name)}{where}</h3>{box('columns', figures)}" + tabled(
        table
    )


def learning_curves(models: Sequence[Any], evaluation: Evaluation) -> str:
    """The seeds of one recipe share their charts."""
    recipes = defaultdict(list)
    for model in (model for model in models if model.history):
        recipes[repr((model.folder, model.spec.to_json(), model.training["recipe"] | {"seed": 0}))].append(model)
    about = f"Each point is one validation, on episodes of the validation {units(evaluation)}. "
    about += "The training loss is the mean since the last point."
    return note(about) + "".join(_curves(seeds, evaluation) for seeds in recipes.values()) if recipes else ""
