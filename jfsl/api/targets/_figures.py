"""Such answers against the truth, beside those of the baseline."""

from typing import Any

import jax
import numpy as np
from jaxtyping import Float, PyTree

from jfsl import engine, heads
from jfsl.episodes import label_metrics
from jfsl.fitted import Fitted
from jfsl.registry import BASELINES, VALUES
from jfsl.results import Card, interval, precision_recall_f1

_NEAREST = heads.label_nearest()


def nearest_labels(fitted: Fitted, features: PyTree[np.ndarray] | None = None) -> Float[np.ndarray, "Q N"]:
    """The baseline's scores for some queries, or else for each example from the others. It meets the encoder alone."""

    def encoded(x: Any) -> Any:
        return getattr(x, "encoded", x)

    support, weights = fitted.support._replace(features=encoded(fitted.examples.features)), engine.Weights({}, {})
    state, held_out = engine.adapt_alone(_NEAREST, weights, support, features is None)
    if features is None:
        return np.asarray(held_out)
    return engine.score(_NEAREST, weights, state, encoded(features), len(support.mask))


def _value_figures(estimates: np.ndarray, true: np.ndarray) -> dict[str, Any]:
    errors, variance = estimates.astype(float) - true, true.var(0, dtype=float).mean()
    squares = np.square(errors).mean(1)
    r2 = 1 - float(squares.mean() / variance) if variance > 0 else None
    return {"mse": float(squares.mean()), "ci95": interval(squares), "mae": float(abs(errors).mean()), "r2": r2}


def card(
    fitted: Fitted, title: str, scores: np.ndarray, plain: np.ndarray, true: np.ndarray, covered: Any = None
) -> Card:
    """The figures of the method's `scores` and of the `plain` baseline's, and the method's for each column."""
    names = fitted.spec.title, BASELINES[fitted.task]
    rows = [
        {"method": name, "encoder": fitted.pipeline.encoder_name, "baseline": bool(i)} for i, name in enumerate(names)
    ]
    if fitted.task == VALUES:
        figures = [_value_figures(each, true) for each in (scores, plain)]
        if covered is not None:
            figures = [figures[0] | {"covered": float(covered.mean())}, figures[1] | {"covered": None}]
        details = [
            {"target": name, **_value_figures(scores[:, [k]], true[:, [k]])} for k, name in enumerate(fitted.classes)
        ]
    else:
        found = jax.device_get([label_metrics(each, true, np.ones(len(true), bool)) for each in (scores, plain)])
        figures = [{name: float(each[name]) for name in ("micro_f1", "macro_f1", "map")} for each in found]
        given, sizes = (scores > 0).sum(0), true.sum(0)
        precision, recall, f1 = precision_recall_f1(((scores > 0) * true).sum(0), given, sizes).tolist()
        details = [
            {"label": name, "precision": precision[k], "recall": recall[k]}
            | {"label_f1": f1[k], "examples": int(sizes[k])}
            for k, name in enumerate(fitted.classes)
            if given[k] + sizes[k]
        ]
    return Card(fitted.task, title, [row | each for row, each in zip(rows, figures, strict=True)], details)
