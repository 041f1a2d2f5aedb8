"""Whether a method's scores can be read as confidence."""

from collections.abc import Mapping

import numpy as np
from jaxtyping import Bool, Float

from jfsl.calibration import fit_sharpness, label_probabilities, log_probabilities
from jfsl.registry import LABELS
from jfsl.results._charts import COLOURS, DOTTED, GREY, Axis, Chart, key
from jfsl.results._html import counted, headed
from jfsl.results._scorecard import auroc, calibration_error, confidence_bins
from jfsl.results.report._answers import Answered

_FEWEST = 10  # A bin with fewer answers is not drawn.
_MOST_FITTED, _MOST_SCORES = 10_000, 200_000


def _diagram(curves: Mapping[str, tuple[Float[np.ndarray, " n"], Bool[np.ndarray, " n"]]], up: str, about: str) -> str:
    axis = Axis.over([0, 100])
    chart, keys = Chart(axis, axis, "probability %", up), []
    chart.line([0, 100], [0, 100], GREY, DOTTED, 1)
    for ink, (label, (chances, right)) in zip(COLOURS, curves.items(), strict=False):
        bins = confidence_bins(chances)
        sizes = np.bincount(bins)
        kept = sizes >= min(_FEWEST, int(sizes.max()))
        x, y = (100 * np.bincount(bins, values)[kept] / sizes[kept] for values in (chances, right))
        chart.line(x, y, ink)
        for point in zip(x, y, sizes[kept] / len(bins), strict=True):
            chart.dots(*point[:2], ink, round(4 + 12 * point[2] ** 0.5, 1))
        keys.append(key(f"{label}: error {100 * calibration_error(chances, right):.1f} points", ink))
    about += " Below the diagonal, its probabilities are too high. A larger dot holds more answers."
    about += " The error is the mean gap."
    return headed("Calibration", chart.figure(keys, about))


def calibration(answered: Answered) -> str:
    """Of the scores as they are; and in classification, with one temperature that is fitted on other episodes."""
    each = answered.scores[0].size
    fitted = min(len(answered) // 2, max(1, _MOST_FITTED // each)) * (answered.task != LABELS)
    part = slice(fitted, min(len(answered), fitted + max(1, _MOST_SCORES // each)))
    kept, about = answered.counted[part], f"On episodes {part.start:,} to {part.stop - 1:,}."
    if not kept.any():
        return ""
    scores = answered.scores[part][kept]
    if answered.task == LABELS:
        pairs = label_probabilities(scores.ravel()), answered.targets[part][kept].ravel() > 0
        return _diagram({"sigmoid of the scores": pairs}, "labels that apply %", about)
    sharpnesses, right = {"softmax of the scores": 1.0}, answered.errors[part][kept] == 0
    if (early := answered.counted[:fitted]).any():
        known, truths = answered.scores[:fitted][early], answered.truths[:fitted][early]
        lead = float(np.diff(np.sort(known, 1)[:, -2:]).mean(dtype=float))
        sharpness = fit_sharpness(known, truths, 1 / (lead or 1), doubt=3)
        sharpnesses[f"at temperature {1 / sharpness:.3g}"] = sharpness
        about += f" The temperature was fitted on the {counted(fitted, 'episode')} before them, of the same classes."
    curves = {name: (np.exp(log_probabilities(scores, value).max(1)), right) for name, value in sharpnesses.items()}
    return _diagram(curves, "accuracy %", about)


def unknown_classes(answered: Answered) -> str:
    """The best scores of queries whose class is in the support, and of the others."""
    if not ((other := answered.present & ~answered.counted).any() and answered.counted.any()):
        return ""
    best = answered.scores.max(2).astype(float)
    groups = {"known classes": best[answered.counted], "unknown classes": best[other]}
    across = Axis.over(np.quantile(best[answered.present], [0.005, 0.995]))
    edges = np.linspace(across.low, across.high, 31)
    shares = [100 * np.histogram(values, edges)[0] / len(values) for values in groups.values()]
    chart = Chart(across, Axis.over([0, np.max(shares)]), "a query's best score", "queries %")
    for ink, heights in zip(COLOURS, shares, strict=False):
        chart.line(edges.repeat(2)[1:-1], heights.repeat(2), ink)
    about = (
        f"One threshold for all episodes tells them apart with an AUROC of {100 * auroc(*groups.values()):.1f}%. "
        "The table's AUROC is within each episode. Unknown queries count nowhere else."
    )
    return headed("Unknown classes", chart.figure([key(*each) for each in zip(groups, COLOURS, strict=False)], about))
