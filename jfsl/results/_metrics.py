"""The metrics' names, the equations that several tables share, and how figures are written."""

import numpy as np
from jaxtyping import Float, Num

from jfsl.registry import CLASSES, LABELS, VALUES

# The metrics of each task's episodes. The first is the one by which methods are compared.
METRICS = {
    CLASSES: ("accuracy", "precision", "recall", "f1", "auroc"),
    LABELS: ("micro_f1", "macro_f1", "map"),
    VALUES: ("mse", "mae"),
}
_AMOUNTS = {"mse": "MSE (95% interval)", "mae": "MAE", "r2": "R2"}
SHARES = {
    **{name: name for name in ("accuracy", "precision", "recall", "seen", "unseen")},
    **{"f1": "macro F1", "micro_f1": "micro F1", "macro_f1": "macro F1", "label_f1": "F1", "map": "mAP"},
    **{"auroc": "AUROC", "harmonic": "harmonic mean", "covered": "in the 90% interval"},
}
TITLES = {name: name for name in ("method", "encoder", "label", "target", "examples")}
TITLES |= _AMOUNTS | {name: f"{title} %" for name, title in SHARES.items()}


def precision_recall_f1(
    hits: Num[np.ndarray, " N"], given: Num[np.ndarray, " N"], true: Num[np.ndarray, " N"]
) -> Float[np.ndarray, "3 N"]:
    """From how often each class or label was rightly given, given, and true. A share of nothing is zero."""
    return np.array([hits, hits, 2 * hits], float) / np.maximum([given, true, given + true], 1)


def amount(metric: str, value: float, unit: str = "%", sign: str = "") -> str:
    """A share is in hundredths, and has the `unit`."""
    return f"{100 * value:{sign}.2f}{unit}" if metric in SHARES else f"{value:{sign}.4g}"


def half_width(metric: str, half: float) -> str:
    return f"{100 * half:.2f}" if metric in SHARES else f"{half:.2g}"


def figure(metric: str, mean: float, ci95: float | None = None, sign: str = "") -> str:
    return amount(metric, mean, "", sign) + ("" if ci95 is None else f" +- {half_width(metric, ci95)}")
