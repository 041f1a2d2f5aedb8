"""From a head's scores to probabilities, and to "none of these". Both rest on the support's held-out scores."""

import math
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from jfsl.arguments import check_values
from jfsl.errors import InputError, log
from jfsl.heads import MASKED
from jfsl.text import NONE_OF_THESE

# For a head whose scores have no unit of their own: the logit by which an example should lead the other classes
# while it is itself in the support. From `python -m experiments.calibration`.
TYPICAL_LEAD = 10.0


def label_probabilities(scores: Float[np.ndarray, "*axes"]) -> Float[np.ndarray, "*axes"]:
    """With several labels, a score is one label's log-odds."""
    return np.exp(-np.logaddexp(0, -scores.astype(float)))


def log_probabilities(scores: Float[np.ndarray, "Q N"], sharpness: float) -> Float[np.ndarray, "Q N"]:
    shifted = np.subtract(scores, scores.max(1, keepdims=True), dtype=float)
    shifted *= sharpness
    shifted -= np.log(np.exp(shifted).sum(1, keepdims=True))
    return shifted


def lead(scores: Float[np.ndarray, "S N"], y: Int[np.ndarray, " S"]) -> float:
    """How far the right class's score lies above the others', on average."""
    gaps = np.take_along_axis(scores.astype(float), y[:, None], 1) - scores
    return float(gaps.mean(where=(scores > MASKED / 2) & (np.arange(scores.shape[1])[None] != y[:, None])))


def fit_sharpness(scores: Float[np.ndarray, "n N"], y: Int[np.ndarray, " n"], default: float, doubt: float) -> float:
    """The likeliest inverse temperature, given these held-out scores and a log-normal prior around `default`."""

    def slope(shift: float) -> float:
        sharpness = default * math.exp(shift)
        odds = np.exp(sharpness * below_best)
        return sharpness * (np.einsum("nk,nk->n", odds, relative) / odds.sum(1)).sum() + shift / doubt**2

    below_best = scores.astype(float) - scores.max(1, keepdims=True)
    relative = np.where(scores > MASKED / 2, scores - np.take_along_axis(scores, y[:, None], 1), 0).astype(float)
    low, high = -8.0, 8.0
    for _ in range(20 if len(y) else 0):
        low, high = (low, (low + high) / 2) if slope((low + high) / 2) > 0 else ((low + high) / 2, high)
    return default * math.exp((low + high) / 2)


class Rejection(NamedTuple):
    """A query's familiarity is its best score plus its likeness to the nearest example, each over its spread.

    `held_out` has the familiarity of support examples to the others, in rising order.
    """

    weights: tuple[float, ...]
    held_out: tuple[float, ...]

    @classmethod
    def of(cls, best_scores: Float[np.ndarray, " n"], likeness: Float[np.ndarray, " n"]) -> Self:
        spreads = (float(values.std(dtype=float)) if len(values) else 0 for values in (best_scores, likeness))
        blank = cls(tuple(1 / spread if spread > 0 else 1.0 for spread in spreads), ())
        return blank._replace(held_out=tuple(np.sort(blank.familiarity(best_scores, likeness)).tolist()))

    def familiarity(self, best_scores: Float[np.ndarray, " Q"], likeness: Float[np.ndarray, " Q"]) -> np.ndarray:
        return self.weights[0] * best_scores.astype(float) + self.weights[1] * likeness.astype(float)

    def threshold(self, rate: float) -> float:
        """The k-th lowest of n held-out values. A new example of a known class falls below it k times in n + 1."""
        count, needed = len(self.held_out), math.ceil(1 / rate - 1e-9) - 1
        if not count:
            raise InputError(
                "The support is too small for --reject: with one example of each class, none can be held out. A "
                f"false-rejection rate of {rate:.3g} needs {needed:,} examples, in classes that have two or more."
            )
        if count < needed:
            log.warning(
                f"The support is too small to promise a false-rejection rate of {rate:.3g}: that needs {needed:,} "
                f"held-out examples, and there are {count:,}. Expect {1 / (count + 1):.3g}, the lowest that they allow."
            )
        return self.held_out[max(math.floor(rate * (count + 1) + 1e-9), 1) - 1]


def check_rate(rate: object, classes: tuple[str, ...] = ()) -> None:
    check_values(reject=rate)
    if rate is not None and NONE_OF_THESE in classes:
        raise InputError(f"A class is named {NONE_OF_THESE!r}, which is the answer of --reject. Rename it.")
