"""Half-widths of 95% intervals. One of `comparisons` intervals is widened so that all hold together (Bonferroni)."""

import functools
import statistics
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int


@functools.lru_cache(maxsize=1024)
def student(freedom: float, coverage: float) -> float:
    """The t within which, either way, this share of Student's distribution lies. It is good to six digits.

    With t = sqrt(freedom) sinh(u) the density is cosh(u)^-freedom, which is summed from the far end. SciPy has this,
    but importing it would add a quarter to the start of every evaluation.
    """
    u = np.linspace(np.arccosh(np.exp(50 / freedom)), 0, 50_000)
    density = np.cosh(u) ** -freedom
    tails = np.cumsum(density[1:] + density[:-1])
    return float(np.sqrt(freedom) * np.sinh(np.interp((1 - coverage) * tails[-1], tails, u[1:])))


def interval(values: Float[np.ndarray, " episodes"], comparisons: int = 1) -> float | None:
    """Over episodes of the same classes: 1.96 * std / sqrt(episodes), as papers give it. One episode gives None."""
    z = 1.96 if comparisons == 1 else statistics.NormalDist().inv_cdf(1 - 0.025 / comparisons)
    return float(z * values.std(ddof=1, dtype=float) / np.sqrt(len(values))) if len(values) > 1 else None


def class_interval(
    values: Float[np.ndarray, " episodes"], classes: Int[np.ndarray, "first N"], comparisons: int = 1
) -> float | None:
    """Over other classes like these, with their examples. `classes` are those of the first episodes, or -1.

    The classes are resampled by the jackknife: each in turn is left out, with every episode that has it. That counts
    an episode's own noise once for each of its classes, so this noise is taken out, and added back once. The result is
    None if some class is in every episode.
    """
    count, ordered = len(classes), np.sort(classes, 1)
    episodes, places = np.nonzero(np.diff(ordered, axis=1, prepend=-1))
    ids, centred = ordered[episodes, places], values[:count] - values[:count].mean(dtype=float)
    met = np.bincount(ids) > 0
    others = count - np.bincount(ids)[met]
    if not others.all():
        return None
    means, noise = -np.bincount(ids, centred[episodes])[met] / others, centred.var(ddof=1)
    between = (len(means) - 1) * (means.var() - noise * (1 / others - 1 / count).mean())
    return student(len(means) - 1, 1 - 0.05 / comparisons) * float(np.sqrt(max(between, 0) + noise / len(values)))


def seed_interval(*runs: Sequence[float], comparisons: int = 1) -> float | None:
    """Over training runs: of one method's mean, or of the difference of two (Welch). None if none was run twice."""
    repeated = [np.array(each) for each in runs if len(each) > 1]
    variances = np.array([each.var(ddof=1) / len(each) for each in repeated])
    if not variances.any():
        return 0.0 if repeated else None
    freedom = variances.sum() ** 2 / sum(v**2 / (len(each) - 1) for v, each in zip(variances, repeated, strict=True))
    return student(freedom, 1 - 0.05 / comparisons) * float(np.sqrt(variances.sum()))
