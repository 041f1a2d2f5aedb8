"""Fitting where examples have real targets, or several labels."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jfsl import engine
from jfsl.api.settling import UNUSED
from jfsl.api.support import as_side, encoded_examples
from jfsl.api.targets._figures import card, nearest_labels
from jfsl.api.tuning import check_finite
from jfsl.data import ONE_TASK, SEPARATOR, Dataset, class_texts
from jfsl.errors import InputError, log, some
from jfsl.fitted import Fitted
from jfsl.pipeline import Pipeline
from jfsl.registry import LABELS, VALUES

_MOST_EXAMPLES, _MOST_PAIRS = 10_000, 2**24


def _check_support(dataset: Dataset, earlier: Fitted | None, columns: int) -> None:
    size = len(dataset) + (len(earlier.examples.labels) if earlier else 0)
    groups = sorted({*dataset.present, *(earlier.groups if earlier else ())} - {ONE_TASK})
    if dataset.preprocessing.task == VALUES and len(groups) > 1:
        raise InputError(f"{dataset.source}: the groups {some(groups, 3)} are separate tasks. Give the rows of one.")
    if earlier and earlier.spec.encoder == "identity" and (units := earlier.preprocessing.units):
        unused = np.flatnonzero((np.array(units[1]) == UNUSED) & np.any(dataset.x, 0)).tolist()
        if names := [(earlier.preprocessing.columns or range(len(units[1])))[i] for i in unused]:
            raise InputError(
                f"{dataset.source}: the column {some(names)} was constant in the earlier examples, so the model left "
                "it out. Fit anew on all examples."
            )
    if size > _MOST_EXAMPLES or size * columns > _MOST_PAIRS:
        raise InputError(
            f"{dataset.source} has {size:,} examples, with {columns:,} labels or targets. The limits are "
            f"{_MOST_EXAMPLES:,} examples, and {_MOST_PAIRS:,} for the product. Keep some examples with --shot."
        )


def _note_constants(fitted: Fitted, source: str) -> None:
    targets, names = fitted.targets, np.array(fitted.classes)
    if len(same := names[np.ptp(targets, axis=0) == 0].tolist()):
        what = "the same value of" if fitted.task == VALUES else "the label"
        log.warning(f"{source}: every example has {what} {some(same)}, and so every query gets it.")


def fitted_to_targets(
    pipeline: Pipeline, dataset: Dataset, earlier: Fitted | None, descriptions: Mapping[str, str], progress: bool
) -> Fitted:
    """The model with its state, and a review of what each example gets from the others."""
    form = pipeline.preprocessing
    _check_support(dataset, earlier, len(form.target_columns or dataset.present))
    examples = encoded_examples(pipeline, dataset, earlier, progress)
    if len(examples.labels) < 2:
        raise InputError(f"{dataset.source} needs at least two different examples, but has {len(examples.labels)}.")
    examples = examples.in_fixed_order()
    labels = {name for each in examples.labels for name in each.split(SEPARATOR)} - {""}
    classes = form.target_columns or tuple(sorted(labels))
    if bare := sorted(descriptions.keys() - {*classes}) if form.task == LABELS else list(descriptions):
        raise InputError(f"The descriptions name {some(bare)}, which no example has as a label. Add one, or remove it.")
    texts = class_texts(classes, descriptions) if form.content == "texts" and pipeline.spec.takes_names else []
    blank = Fitted(pipeline, classes, descriptions, examples, as_side(pipeline, texts) if any(texts) else None)
    _note_constants(blank, dataset.source)
    state, held_out = jax.device_get(engine.adapt_alone(*blank.runner, blank.support, True))
    check_finite(held_out)
    true, size = blank.targets, len(blank.targets)
    plain = (true.sum(0, float) - true) / (size - 1) if form.task == VALUES else nearest_labels(blank)
    title = f"{size:,} examples, each answered from the others"
    kept: dict[str, Any] = {name: getattr(earlier, name) for name in ("label_types", "label_columns") if earlier}
    kept["groups"] = tuple(sorted({*dataset.present, *(earlier.groups if earlier else ())})) * (form.task == VALUES)
    return dataclasses.replace(blank, state=state, review=card(blank, title, held_out, plain, true), **kept)
