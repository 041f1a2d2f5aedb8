"""What an evaluation runs: each method with its weights, from a model or needing none."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import jax

from jfsl import engine, registry
from jfsl.consent import repeats_methods
from jfsl.data import Preprocessing
from jfsl.encoders import Encoder
from jfsl.errors import InputError, check_choice, some
from jfsl.fitted import Fitted
from jfsl.heads import Head
from jfsl.lexicon import Lexicon
from jfsl.model import Model, ModelLike, all_saved
from jfsl.options import check_options, part_of
from jfsl.pipeline import template
from jfsl.plugins import method_entry
from jfsl.spec import Spec

Method = str | Head


@dataclasses.dataclass(frozen=True)
class Candidate:
    spec: Spec
    model: Model | Fitted | None = None
    own_head: bool = False  # the head is the model's, with its weights
    baseline: bool = False

    def for_task(self, task: str) -> "Candidate":
        return dataclasses.replace(self, spec=self.spec.for_task(task))

    def form(self, form: Preprocessing) -> Preprocessing:
        """Without the concepts, for a method that reads none."""
        return form if self.spec.reads_concepts else dataclasses.replace(form, concepts=None)

    def weights(self, form: Preprocessing, lexicon: Lexicon | None = None) -> engine.Weights:
        """The model's, and first values for the rest. Without a model, a word encoder needs the `lexicon`."""
        learner, weights = self.spec.learner, engine.Weights({}, {}, lexicon and lexicon.arrays)
        if self.model and self.own_head:
            return self.model.weights
        shapes = engine.weight_shapes(learner, template(form), way=2)
        if jax.tree.leaves(shapes.head if self.model else shapes):
            weights = engine.init_weights(learner, template(form, 1), way=2, shot=1, seed=0)._replace(
                shared=weights.shared
            )
        if not self.model:
            return weights
        return self.model.weights._replace(head=weights.head)

    def check_trained(self, form: Preprocessing) -> None:
        """Refuse parameters that would be random, and so score near chance."""
        spec, (encoder, head) = self.spec, self.spec.learner
        if self.own_head:
            return
        if not (self.model or encoder.ready):
            raise InputError(
                f"The encoder {spec.encoder_name} needs training. Run `jfsl train DATA --encoder "
                f"{spec.encoder_name} --out DIR`, then give --model DIR."
            )
        if self.model and spec.wraps_encoder:
            raise InputError(
                f"{spec.method_name} changes its encoder, so it cannot run on another model's. Train it with `jfsl "
                f"train DATA --method {spec.method_name} --out DIR`."
            )
        if head.prepare or (
            not head.ready
            and jax.tree.leaves(engine.weight_shapes(spec.learner, template(self.form(form)), way=2).head)
        ):
            raise InputError(
                f"{spec.method_name} needs training with these options. Run `jfsl train DATA --method "
                f"{spec.method_name} --out DIR` with them, then give --model DIR."
            )


def share_out(methods: Sequence[Method], options: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each method takes the options that it has, and those prefixed with its name. All take the encoder's."""
    common = {key: value for key, value in options.items() if part_of(key) == "encoder"}
    shares = [dict(common) for _ in methods]
    known, aliases = (
        [],
        {alias: name for each in registry.ALIASES.values() for alias, name in each.items() if name in methods},
    )

    def full(key: str) -> str:
        prefix, dot, option = key.rpartition(".")
        return aliases.get(prefix, prefix) + dot + option if dot and prefix not in methods else key

    options = {full(key): value for key, value in options.items() if key not in common}
    for method, share in zip(methods, shares, strict=True):
        for option in method_entry(method).options:
            known += [option, f"{method}.{option}"] if len(methods) > 1 else [option]
            share.update((option, options[key]) for key in (option, f"{method}.{option}") if key in options)
    for name in options:
        prefix, _, option = name.rpartition(".")
        check_choice("option", option if len(methods) == 1 and prefix in methods else name, dict.fromkeys(known))
    return shares


def _on_model(model: Model | Fitted, method: Method, options: dict[str, Any]) -> Candidate:
    spec, where = model.spec, model.folder or "the model"
    if any(part_of(name) == "encoder" for name in options):
        raise InputError(f'The encoder of {where} keeps its options. Leave out those that begin with "encoder.".')
    if method == spec.method:
        changed = Spec.of(method, spec.encoder, spec.all_options | options)
        free = spec.entry.adjustable
        if all(name in free or value == spec.all_options.get(name) for name, value in changed.all_options.items()):
            return Candidate(changed, model, own_head=True)
        if jax.tree.leaves(model.weights.head):
            remedy = f"Only {some(free)} may change." if free else "Leave out --set."
            raise InputError(f"{where} has a trained head, so its options are fixed. {remedy}")
        return Candidate(changed, model)
    if spec.wraps_encoder or (spec.owns_encoder and model.preprocessing.as_words):
        raise InputError(f"The encoder of {where} is part of its head, so no other method can use it.")
    encoder_options = {f"encoder.{name}": value for name, value in spec.encoder_options}
    return Candidate(Spec.of(method, spec.encoder, encoder_options | options), model)


def candidates(
    models: Sequence[Model | Fitted],
    methods: Sequence[Method],
    encoder: str | Encoder | None,
    options: Mapping[str, Any],
) -> list[Candidate]:
    """Each method on each model's encoder, or on `encoder`.

    Methods that only repeat the models' own code are there to allow it, and each model then runs its own.
    """
    check_options(options)
    methods = [] if repeats_methods(models, methods) else methods
    bases: Sequence[Model | Fitted | None] = models if models else [None]
    pairs = [
        (model, method)
        for model in bases
        for method in methods or [model.spec.method if model else registry.DEFAULT_METHOD]
    ]
    return [
        _on_model(model, method, share) if model else Candidate(Spec.of(method, encoder or "identity", share))
        for (model, method), share in zip(pairs, share_out([method for _, method in pairs], options), strict=True)
    ]


def lone_model(model: ModelLike | None, method: Method | None, encoder: Any) -> Model | Fitted | None:
    """The model of a command that has no choice of method, so that `method` can only allow the model's own."""
    saved = all_saved([] if model is None else [model], method, encoder)
    if not repeats_methods(saved, method):
        raise InputError("Here --method only allows the code of a --model that was made with your own. Leave it out.")
    return saved[0] if saved else None


def titles(chosen: Sequence[Candidate]) -> list[str]:
    """Each candidate's method, with its model's folder or a number where that is not unique."""
    result = [
        c.spec.method_name + " (raw input)" * (c.baseline and c.spec.entry.task != registry.VALUES) for c in chosen
    ]
    for marks in ([c.model and c.model.folder for c in chosen], range(1, len(chosen) + 1)):
        counts = Counter(result)
        result = [f"{n} ({mark})" if counts[n] > 1 and mark else n for n, mark in zip(result, marks, strict=True)]
    return result
