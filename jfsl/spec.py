"""A method, an encoder and their options: checked, turned into functions, and written as JSON."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, Self

from jfsl import registry
from jfsl.encoders import Encoder, identity
from jfsl.engine import Learner
from jfsl.errors import InputError
from jfsl.files import without_home
from jfsl.heads import Head, paired, thresholded
from jfsl.options import Options, check_options, complete, part_of
from jfsl.plugins import CUSTOM, Factory, encoder_entry, method_entry

# Stands in a saved model for an option that is a function of the user's, which is never stored.
FUNCTION = "<function>"
_EACH_CONCEPT = "jfsl.encoders:each_concept"
_REMEDIES = {
    registry.VALUES: "Name the numbers to predict with --target-column.",
    registry.ZERO_SHOT: "It learns from examples of one class each, in `jfsl fit`, `predict` and `evaluate`.",
}


def _complete(owner: str, factory: str, kind: type, given: Mapping[str, Any]) -> Options:
    return complete(owner, Factory.named(factory, kind).options if factory else {}, given)


@dataclasses.dataclass(frozen=True)
class Spec:
    """Make one with `Spec.of`. Equal specs give the same `learner`, and so share compiled programs."""

    method: str | Head
    encoder: str | Encoder
    options: Options
    encoder_options: Options
    each_label: bool = False  # examples have several labels

    @classmethod
    def of(cls, method: str | Head, encoder: str | Encoder, options: Mapping[str, Any] | None = None) -> Self:
        """`options` are the method's, and the encoder's with the prefix "encoder.". A plugin's name is imported."""
        entry = method_entry(method)
        check_options(options)
        if callable(encoder):
            raise InputError("Wrap your own encoder, with its parameters: jfsl.encoders.custom(apply, params).")
        inner = encoder_entry(encoder)
        if entry.reads_words and encoder != "identity":
            raise InputError(
                f"{method} weighs a text's words itself, so it cannot follow the encoder {_name(encoder)}. Give "
                "--encoder only the source of its word vectors, or use dr-proto or r2d2."
            )
        own: dict[str, Any] = {}
        encoders = dict(entry.encoder_options.get(_name(encoder), {}))
        for name, value in (options or {}).items():
            (encoders if part_of(name) == "encoder" else own)[name.removeprefix("encoder.")] = value
        # Any encoder can serve each concept, and then has the further option of `each_concept`.
        wrapping = {}
        if encoder != "identity" and not inner.reads_concepts:
            wrapping = {"shared": True} if entry.reads_concepts else {}
            wrapping |= {"shared": encoders.pop("shared")} if "shared" in encoders else {}
        spec = cls(
            method,
            encoder,
            _complete(_name(method), entry.factory, Head, own),
            _complete(_name(encoder), inner.factory, Encoder, encoders)
            + _complete(_name(encoder), _EACH_CONCEPT if wrapping else "", Encoder, wrapping),
        )
        _build(spec)  # The factories refuse values that are out of range.
        return spec

    def for_task(self, task: str) -> Self:
        """The spec for such data, which the method must suit. Your own head is taken as it is."""
        entry = self.entry
        if task not in entry.tasks:
            suited = ", ".join(name for name, other in registry.METHODS.items() if task in other.tasks)
            remedy = _REMEDIES.get(entry.task, f"Use one of {suited}.")
            raise InputError(f"{self.method_name} is for {' and '.join(entry.tasks)}, but this is {task}. {remedy}")
        spec = dataclasses.replace(self, each_label=task == registry.LABELS)
        if spec.each_label:
            _check_label_options(spec)
        _build(spec)
        return spec

    @property
    def entry(self) -> registry.Method:
        return method_entry(self.method)

    @property
    def encoder_entry(self) -> registry.EncoderEntry:
        return encoder_entry(self.encoder)

    @property
    def is_zero_shot(self) -> bool:
        return self.entry.task == registry.ZERO_SHOT

    @property
    def method_name(self) -> str:
        return _name(self.method)

    @property
    def title(self) -> str:
        return self.method_name + " (transductive)" * self.transductive

    @property
    def encoder_name(self) -> str:
        return _name(self.encoder)

    @property
    def transductive(self) -> bool:
        return self.learner.head.transductive

    @property
    def owns_encoder(self) -> bool:
        return self.entry.reads_words or registry.holds(self.entry.owns_encoder_with, dict(self.options))

    @property
    def wraps_encoder(self) -> bool:
        """Whether the head runs an encoder that was given to it. One that owns the identity runs none."""
        return self.owns_encoder and self.encoder != "identity"

    @property
    def reads_concepts(self) -> bool:
        return "shared" in dict(self.encoder_options) or self.entry.reads_concepts

    @property
    def takes_names(self) -> bool:
        """Whether the head is given the classes' names. With `names` off, they serve classes without examples."""
        return registry.holds(self.entry.names_with, dict(self.options))

    @property
    def learner(self) -> Learner:
        return _build(self)

    def head_with(self, /, **options: Any) -> Head:
        """`learner.head` with some options replaced. They are neither checked nor cached, so they may be traced."""
        return _head(self, _encoder(self), tuple((dict(self.options) | options).items()), _new_head)

    @property
    def all_options(self) -> dict[str, Any]:
        """The options as `Spec.of` takes them."""
        return dict(self.options) | {f"encoder.{name}": value for name, value in self.encoder_options}

    def to_json(self) -> dict[str, Any]:
        options = {name: FUNCTION if callable(value) else value for name, value in self.all_options.items()}
        return without_home({"method": self.method_name, "encoder": self.encoder_name}) | {"options": options}


def _name(part: str | Head | Encoder) -> str:
    return part if isinstance(part, str) else CUSTOM


def _label_options(entry: registry.Method) -> list[str]:
    """The options that count with several labels."""
    own = isinstance(entry.for_labels, str) and Factory.named(entry.for_labels, Head).options
    return list(own or entry.options)


def _check_label_options(spec: Spec) -> None:
    name, given, used = spec.method_name, dict(spec.options), _label_options(spec.entry)
    for key, parameter in Factory.named(spec.entry.factory, Head).options.items() if spec.entry.for_labels else ():
        if key not in used and given[key] != parameter.default:
            raise InputError(f"{name}'s option {key} has no effect with several labels. Leave it out.")


def _new_head(factory: Factory, options: Options, wrappers: tuple[Callable, ...], *arguments: Encoder) -> Head:
    return functools.reduce(lambda head, wrap: wrap(head), wrappers, factory(*arguments, **dict(options)))


_same_head = functools.lru_cache(maxsize=256)(_new_head)


def _head(spec: Spec, encoder: Encoder, options: Options, make: Callable[..., Head]) -> Head:
    if isinstance(spec.method, Head):
        return spec.method
    entry = spec.entry
    factory, labels = Factory.named(entry.factory, Head), spec.each_label and entry.for_labels
    if isinstance(labels, str):
        used = tuple((name, dict(options)[name]) for name in _label_options(entry))
        return make(Factory.named(labels, Head), used, (thresholded,) if entry.fits_thresholds else ())
    if labels:
        return make(factory, options, (paired, thresholded))
    # The built-in factories have a default for the identity.
    owned = spec.wraps_encoder or (spec.owns_encoder and spec.method not in registry.METHODS)
    return make(factory, options, (), encoder) if owned else make(factory, options, ())


@functools.lru_cache(maxsize=256)
def _same_encoder(factory: Factory, options: Options, *arguments: Encoder) -> Encoder:
    return factory(*arguments, **dict(options))


def _encoder(spec: Spec) -> Encoder:
    encoder, entry = spec.encoder, spec.encoder_entry
    own = tuple(option for option in spec.encoder_options if option[0] in entry.options)
    if not isinstance(encoder, Encoder):
        encoder = _same_encoder(Factory.named(entry.factory, Encoder), own)
    if wrapping := tuple(option for option in spec.encoder_options if option not in own):
        encoder = _same_encoder(Factory.named(_EACH_CONCEPT, Encoder), wrapping, encoder)
    return encoder


def _build(spec: Spec) -> Learner:
    encoder = _encoder(spec)
    return Learner(identity() if spec.wraps_encoder else encoder, _head(spec, encoder, spec.options, _same_head))
