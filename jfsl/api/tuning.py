"""Adapting a head to the encoded support, and calibrating it by leave-one-out."""

import dataclasses

import jax
import numpy as np
from jaxtyping import Float, Int, PyTree

from jfsl import engine
from jfsl.api.subsample import at_most
from jfsl.calibration import TYPICAL_LEAD, Rejection, fit_sharpness, lead, log_probabilities
from jfsl.data import column_moments, ranks_within
from jfsl.errors import InputError, log
from jfsl.fitted import Fitted
from jfsl.results import Review, confused_pairs, suspects

_MOST_HELD_OUT = 2000  # More would sharpen neither the temperature nor the threshold noticeably.
_LARGE, _HELD_OUT_IF_LARGE = 16_384, 1000  # Each held-out example is compared with all others.
# The prior's deviation in the logarithm of the sharpness: with a default from the head itself, and without.
_DOUBT, _WIDE_DOUBT = 0.3, 0.7


def check_finite(fit: PyTree[np.ndarray]) -> None:
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(fit)):
        raise InputError("The fit is not finite. Scale very large features down, or check your own functions for NaN.")


def _judged(fitted: Fitted) -> Int[np.ndarray, " n"]:
    """The examples whose class has another one."""
    return np.flatnonzero(np.bincount(fitted.y, minlength=1)[fitted.y] > 1)


def _adapted(blank: Fitted) -> tuple[Fitted, Float[np.ndarray, "S N"], float]:
    """The calibrated classifier, its held-out scores, and their loss."""
    (head, weights), support = blank.runner, blank.support
    state, around = engine.adapt(head, weights, support)
    state = jax.device_get(state)
    check_finite(state)
    fitted = dataclasses.replace(blank, state=state, around=around)
    held_out = engine.held_out(head, weights, support, state, blank.y)
    default, doubt = 1.0, _DOUBT if head.held_out else _WIDE_DOUBT
    if not head.held_out and (head.ready or not weights.head):  # Such scores may have the unit of the features.
        rows = at_most(_MOST_HELD_OUT, len(fitted.y))
        gap = lead(fitted.scores(fitted.examples.take(rows).features), fitted.y[rows])
        default = TYPICAL_LEAD / gap if gap > 0 else 1.0
    rows = at_most(_MOST_HELD_OUT, _judged(fitted))
    sharpness = fit_sharpness(held_out[rows], fitted.y[rows], default, doubt)
    loss = -log_probabilities(held_out[rows], sharpness)[np.arange(len(rows)), fitted.y[rows]].sum()
    return dataclasses.replace(fitted, sharpness=sharpness), held_out, float(loss)


def _in_best_units(blank: Fitted) -> tuple[Fitted, Float[np.ndarray, "S N"]]:
    """Plain columns of numbers may each have their own unit, or share one, as an embedding's do.

    Where their spreads differ widely, narrow tables are standardised and wide ones are not, unless leave-one-out
    clearly prefers the other way. So are all tables for the `ready` heads, to which the origin and the scale matter.
    """
    x, pipeline = blank.examples.features, blank.pipeline
    plain = pipeline.spec.encoder == "identity" and pipeline.preprocessing.content == "numbers"
    plain = plain and isinstance(x, np.ndarray) and not pipeline.preprocessing.units
    plain = plain and (not pipeline.weights.head or pipeline.spec.learner.head.ready)
    centres, spreads = column_moments(x) if plain and x.ndim == 2 and len(x) else (np.zeros(1), np.ones(1))
    varying = spreads[spreads > 0]
    picky = pipeline.spec.learner.head.ready and len(spreads) > 1
    if not len(varying) or (varying.max() < 3 * varying.min() and not picky):
        return _adapted(blank)[:2]
    # A column that the support leaves constant says nothing about the classes.
    units = np.array([centres, np.where(spreads > 0, spreads, np.finfo(np.float32).max)], np.float32)
    trial = blank
    if len(x) > _LARGE:  # A few examples of each class decide, so that the whole is fitted once.
        few = np.argsort(ranks_within(blank.y), kind="stable")[: max(_HELD_OUT_IF_LARGE, 2 * len(blank.classes))]
        trial = dataclasses.replace(blank, examples=blank.examples.take(few))
    ways = [
        _adapted(dataclasses.replace(trial, units=way))
        for way in ((units, None) if len(spreads) < 100 else (None, units))
    ]
    best = ways[ways[1][2] < ways[0][2] - 2]
    best = best if trial is blank else _adapted(dataclasses.replace(blank, units=best[0].units))
    if best[0].units is not None:
        log.warning("Each column is standardised by the support.")
    return best[:2]


def _names_in_use(fitted: Fitted) -> int:
    if fitted.names is None or fitted.around is None:
        return 0
    way, wanted = len(fitted.classes), dict(fitted.spec.options).get("names")
    if wanted is None:
        return int(fitted.names.mask.sum())
    used = np.asarray(fitted.around.used)[-way:] & (wanted | ~np.isin(np.arange(way), fitted.y))
    if wanted and any(text and not used[fitted.classes.index(name)] for name, text in fitted.descriptions.items()):
        log.warning("The descriptions fit the examples no better than chance, so they are not used.")
    return int(used.sum())


def tuned(blank: Fitted, chose_concepts: bool = False) -> Fitted:
    """The classifier with its state, its calibration and its review. `chose_concepts` is as in `Review`."""
    fitted, held_out = _in_best_units(blank)
    y, judged, pipeline = fitted.y, _judged(fitted), fitted.pipeline
    review = Review(pipeline.spec.title, pipeline.encoder_name, len(y), len(fitted.classes), _names_in_use(fitted))
    if not len(judged):
        return dataclasses.replace(fitted, review=review)
    rows = at_most(_HELD_OUT_IF_LARGE if len(y) > _LARGE else _MOST_HELD_OUT, judged)
    likeness = fitted.likeness(fitted.examples.take(rows).features)
    likeness[np.arange(len(rows)), rows] = -np.inf
    answers, inputs = held_out[judged].argmax(1), [fitted.examples.inputs[row] for row in judged]
    review = dataclasses.replace(
        review,
        held_out=len(judged),
        chose_concepts=chose_concepts,
        accuracy=None if chose_concepts else float((answers == y[judged]).mean()),
        baseline=float((y[likeness[:, : len(y)].argmax(1)] == y[rows]).mean()),
        confused=confused_pairs(y[judged], answers, fitted.classes),
        suspects=suspects(fitted.probabilities(held_out[judged]), y[judged], inputs, fitted.classes),
    )
    return dataclasses.replace(fitted, review=review, rejection=Rejection.of(held_out[rows].max(1), likeness.max(1)))
