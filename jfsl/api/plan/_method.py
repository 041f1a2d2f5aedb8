"""A run's method, encoder and options: those given, or else the earlier run's, or those that suit the data."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax

from jfsl import engine, registry
from jfsl.api.plan._types import Earlier, Request
from jfsl.api.reading import usual_method
from jfsl.api.tasks import check_no_way, stated_task
from jfsl.data import Dataset, Preprocessing
from jfsl.errors import InputError
from jfsl.heads import Head
from jfsl.model import Model, saved_spec
from jfsl.options import part_of
from jfsl.pipeline import template
from jfsl.pretrained import split_encoder
from jfsl.source import as_source
from jfsl.spec import Spec


def given_method(request: Request, earlier: Earlier) -> str | Head | None:
    """What the request's method means in its task, or the usual one. None leaves the choice to the earlier run."""
    task = stated_task(as_source(request.data), Preprocessing(**earlier["preprocessing"]) if earlier else None)
    check_no_way(task, request.settings.get("way") or request.settings.get("train_way"))
    if earlier and not request.method:
        return None
    return registry.method_for(task, request.method or None, usual_method(request.data, registry.DEFAULT_METHOD))


def _trains(spec: Spec, weights: engine.Weights) -> bool:
    """Whether training changes anything that new classes meet, which the training classes' own rows are not."""
    if spec.entry.class_rows:
        return spec.encoder != "identity"
    return any(jax.tree.leaves(variables.get("params")) for variables in weights[:2])


def check_trains(spec: Spec, weights: engine.Weights) -> None:
    if not _trains(spec, weights):
        raise InputError(
            f"{spec.method_name} on the encoder {spec.encoder_name} has nothing to train. "
            "Use `jfsl evaluate`, or choose another --encoder."
        )


def _usual_encoder(dataset: Dataset, method: str | Head, options: Mapping[str, Any]) -> str:
    """Pooled words are used as they are, if the head has something to train."""
    form = dataset.preprocessing
    if own := registry.built_in(method).encoder:
        return own
    if form.as_words:
        return "identity"
    if form.concepts and not form.holds_images:
        return "concept-mlp"
    if form.words and "encoder" not in map(part_of, options):
        with contextlib.suppress(InputError):  # Some options need an encoder.
            spec = Spec.of(method, "identity", options)
            if _trains(spec, engine.weight_shapes(spec.learner, template(form), way=2)):
                return "identity"
    return "adapter" if form.content != "numbers" else "conv4" if dataset.x.ndim == 4 else "mlp"


def _check_goes_on(spec: Spec, form: Preprocessing) -> None:
    """The data has the earlier run's form, which this method and encoder must take."""
    if isinstance(spec.encoder, str) and form.as_words != (spec.entry.reads_words or spec.encoder_entry.reads_words):
        raise InputError(
            f"The earlier run {'read' if form.as_words else 'did not read'} single words, so {spec.method_name} on "
            f"{spec.encoder_name} cannot go on from it. Keep its method and encoder, or start without it."
        )
    if form.tuned != spec.encoder_entry.tunes_pretrained:
        raise InputError("Only one of this run and the earlier one tunes its pretrained encoder. Leave out --encoder.")


def spec_of(
    request: Request,
    method: str | Head | None,
    dataset: Dataset,
    earlier: Earlier,
    init: Model | None,
    folder: Path | None,
) -> Spec:
    """`method` is from `given_method`."""
    encoder, options, form = split_encoder(request.encoder)[1], dict(request.options or {}), dataset.preprocessing
    if init:
        method, encoder = method or init.spec.method, encoder or init.spec.encoder
        options = (dict(init.spec.options) if method == init.spec.method else {}) | options
    if registry.built_in(method or earlier["method"]).class_rows:
        options["classes"] = len(dataset.classes)
    if not earlier:
        assert method is not None
        return Spec.of(method, encoder or _usual_encoder(dataset, method, options), options).for_task(form.task)
    spec = saved_spec(earlier, folder, method, encoder, options).for_task(form.task)
    _check_goes_on(spec, form)
    return spec
