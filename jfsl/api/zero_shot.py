"""Fitting a zero-shot head: each class's vector, and a bias against the classes that have examples."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from jfsl import engine
from jfsl.api.subsample import at_most
from jfsl.api.support import texts_as_data
from jfsl.calibration import fit_sharpness
from jfsl.data import class_texts, ranks_within, unit_rows
from jfsl.errors import InputError, some
from jfsl.fitted import Fitted
from jfsl.pipeline import frozen
from jfsl.pretrained import with_pretrained
from jfsl.registry import ZERO_SHOT
from jfsl.results import Card, zero_shot_figures

Attributes = Mapping[str, Float[np.ndarray, " a"]]
_FOLDS, _CLASSES_TO_JUDGE, _ROWS_TO_JUDGE = 5, 20, 4000


def attributes_in(given: Any) -> Attributes:
    if given is None:
        return {}
    from jfsl.data.attributes import read_attributes

    return read_attributes(given)


def check_attributes(classes: Sequence[str], attributes: Attributes) -> None:
    if attributes and (lacking := [name for name in classes if name not in attributes]):
        raise InputError(
            f"The attributes lack the class {some(lacking)}. They have {some(attributes)}. Give each class a row, "
            "under its label."
        )


def class_vectors(
    classes: Sequence[str], attributes: Attributes, descriptions: Mapping[str, str], precision: str
) -> Float[np.ndarray, "N a"]:
    """The attributes, the encoded descriptions, or both. With neither, the names are encoded."""
    check_attributes(classes, attributes)
    parts = [np.stack([attributes[name] for name in classes])] if attributes else []
    if any(descriptions.values()) or not attributes:
        texts = class_texts(classes, descriptions)
        if mute := [name for name, text in zip(classes, texts, strict=True) if not text]:
            raise InputError(
                f"The name of {some(mute)} tells nothing. Give --attributes, or --descriptions of each class."
            )
        parts.append(frozen(with_pretrained(texts_as_data(texts), (), precision), precision))
    return np.hstack([unit_rows(part - part.mean(0)) for part in parts], dtype=np.float32)


def _shares(fitted: Fitted, y: Int[np.ndarray, " n"]) -> Float[np.ndarray, "1 N"]:
    """How much of each prototype comes from examples."""
    counts = np.bincount(y, minlength=len(fitted.classes))[None]
    return (counts / (counts + dict(fitted.spec.options)["vector_weight"])).astype(np.float32)


def _round(blank: Fitted, unseen: Bool[np.ndarray, " N"]) -> tuple[np.ndarray, ...]:
    """Fit without these classes and a fifth of the others' examples, and score what was left out."""
    y = blank.y
    out = unseen[y] | (ranks_within(y) % _FOLDS == 1)
    state, _ = engine.adapt_alone(*blank.runner, blank.support._replace(mask=~out))  # type: ignore[arg-type]
    rows = at_most(_ROWS_TO_JUDGE, np.flatnonzero(out))
    scores = dataclasses.replace(blank, state=state).scores(blank.examples.take(rows).features)
    return scores, y[rows], _shares(blank, y[~out])


def _figures(rounds: Sequence[tuple[np.ndarray, ...]], bias: float) -> dict[str, Any]:
    each = [zero_shot_figures(scores - bias * shares, y, shares[0] > 0) for scores, y, shares in rounds]
    found = {name: [row[name] for row in each if row[name] is not None] for name in each[0]}
    return {name: float(np.mean(values)) if values else None for name, values in found.items()}


def chance(seen: Bool[np.ndarray, " N"]) -> dict[str, Any]:
    """The baseline's row, as no plain method can answer with a class that has no example."""
    figures = dict.fromkeys(("seen", "unseen", "harmonic"), 1 / len(seen))
    alone = 1 / int((~seen).sum()) if not seen.all() else None
    return {"method": "chance", "encoder": None, "baseline": True, "accuracy": alone, **figures}


def with_bias(blank: Fitted, val: Sequence[str] = ()) -> Fitted:
    """The fitted head. The bias gives the best harmonic mean where the `val` classes, or some in turn, are unseen."""
    taught = np.unique(blank.y)
    if len(taught) < 3:
        raise InputError(
            f"A zero-shot method learns what the vectors mean from classes that have examples. It needs three, and "
            f"there are {len(taught)}. For texts, kernel-ridge needs none."
        )
    folds = np.array_split(np.random.RandomState(0).permutation(taught), min(_FOLDS, len(taught)))
    masks = [np.isin(np.arange(len(blank.classes)), fold) for fold in folds[: -(-_CLASSES_TO_JUDGE // len(folds[0]))]]
    rounds = [_round(blank, unseen) for unseen in ([np.isin(blank.classes, val)] if val else masks)]
    biases = np.linspace(0, 2, 41) * np.mean([(scores.max(1) - scores.mean(1)).mean() for scores, _, _ in rounds])
    merits = np.array([_figures(rounds, bias)["harmonic"] or 0 for bias in biases])
    bias = float(np.median(biases[merits >= merits.max() - 1e-3])) if merits.any() else 0.0
    shifted = np.concatenate([scores - bias * shares for scores, _, shares in rounds])
    sharpness = fit_sharpness(shifted, np.concatenate([y for _, y, _ in rounds]), 1.0, 1.0)

    state = jax.device_get(engine.adapt_alone(*blank.runner, blank.support)[0])
    title = (
        f"{len(blank.y):,} examples of {len(taught):,} classes, and {len(blank.classes) - len(taught):,} classes "
        "without. With some classes and examples held out, by which the bias was chosen too:"
    )
    row = {"method": blank.spec.title, "encoder": blank.pipeline.encoder_name, "baseline": False}
    review = Card(ZERO_SHOT, title, [row | _figures(rounds, bias), chance(rounds[0][2][0] > 0)])
    offsets = -bias * _shares(blank, blank.y)
    return dataclasses.replace(blank, state=state, offsets=offsets, sharpness=sharpness, review=review)
