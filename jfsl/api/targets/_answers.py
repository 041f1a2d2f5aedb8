"""The answers of a regression, with their intervals, and of a model of several labels."""

from typing import Any

import jax
import numpy as np
from jaxtyping import Float, PyTree

from jfsl.data import SEPARATOR
from jfsl.errors import InputError
from jfsl.fitted import Fitted
from jfsl.results import Card, student

USUAL_COVERAGE = 0.9


def check_coverage(coverage: object) -> None:
    if coverage is not None and not (isinstance(coverage, float | np.floating) and 0 < coverage < 1):
        raise InputError(f"coverage is {coverage!r}, but must be a share between 0 and 1, such as 0.9 for 90%.")


def margins_of_error(fitted: Fitted, features: PyTree[np.ndarray], coverage: float) -> Float[np.ndarray, "Q T"]:
    """Half the width of each interval, by Student's t. Of a head without deviations, the held-out error stands in."""
    assert isinstance(fitted.review, Card)
    evidence = fitted.evidence(features)
    if (deviations := evidence.get("deviation")) is None:
        deviations = np.sqrt([[row["mse"] for row in fitted.review.details]] * len(jax.tree.leaves(features)[0]))
    freedom = evidence.get("freedom", len(fitted.examples.labels) - 1)
    return np.vectorize(student, [float])(freedom, coverage) * deviations


def value_columns(fitted: Fitted, scores: np.ndarray, margins: np.ndarray) -> dict[str, list[Any]]:
    """`prediction`, `lower` and `upper`; of several targets, each with its name, as in `prediction_x`."""
    parts = {"prediction": scores, "lower": scores - margins, "upper": scores + margins}
    return {
        f"{kind}_{name}" if len(fitted.classes) > 1 else kind: values[:, k].tolist()
        for k, name in enumerate(fitted.classes)
        for kind, values in parts.items()
    }


def label_columns(fitted: Fitted, scores: Float[np.ndarray, "Q N"], top_k: int) -> dict[str, list[Any]]:
    """The joined labels, and the chance that all decisions are right. `top_k` adds the likeliest labels, one by one."""
    names, chances = np.array(fitted.classes, object), fitted.probabilities(scores)
    columns = {"label": [SEPARATOR.join(names[row > 0]) for row in scores]}
    columns["probability"] = np.maximum(chances, 1 - chances).prod(1).tolist()
    for rank, best in enumerate(np.argsort(-scores, 1, "stable")[:, : top_k * (top_k > 1)].T, 1):
        columns |= {
            f"label_{rank}": names[best].tolist(),
            f"probability_{rank}": chances[np.arange(len(best)), best].tolist(),
        }
    return columns
