"""What a model's description must look like. A file may come from anyone, so it is checked before it is used."""

import dataclasses
import functools
import math
import re
import reprlib
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jfsl import registry
from jfsl.calibration import Rejection, check_rate
from jfsl.data import SEPARATOR, Preprocessing, Splits
from jfsl.engine import Validation
from jfsl.errors import check_choice, check_count, check_positive
from jfsl.recipe import RUN_CONDITIONS, Recipe
from jfsl.results import Card, Review
from jfsl.source import MOST_WORDS

_MOST_VALUES = 2**27  # of one example
_EPISODES = ("way", "shot", "query", "train_way", "seed", *RUN_CONDITIONS)


class _Examples(NamedTuple):
    labels: Sequence[str]
    inputs: Sequence[str]
    digests: Sequence[str]


class _Position(NamedTuple):
    step: int
    loss_sum: float
    ended: str | None


_COMMON = {"method": str, "encoder": str, "options": dict[str, Any], "classes": Sequence[str]}
_KEYS: dict[str, dict[str, Any]] = {
    "trained": {
        "training": dict[str, Any],
        "history": Sequence[Validation],
        "splits": Splits,
        "inherited": Sequence[str],
    },
    "fitted": {
        "examples": _Examples,
        "descriptions": dict[str, str],
        "label_types": dict[str, bool | float | str],
        "reject": float | None,
        "sharpness": float,
        "rejection": Rejection,
        "review": Review | Card,
        **dict.fromkeys(("tables", "label_columns", "groups"), Sequence[str]),
    },
}
_fields = functools.cache(typing.get_type_hints)


def _fits(value: Any, kind: Any) -> bool:
    """Whether a value from JSON is of an annotation's kind. A record is an object, or a list of its fields."""
    if kind in (str, int, bool, types.NoneType):
        return type(value) is kind
    if kind is float or kind is Any:
        return kind is Any or type(value) in (int, float)
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return any(_fits(value, each) for each in inner)
    if origin in (dict, Mapping):
        return isinstance(value, dict) and all(_fits(each, inner[1]) for each in value.values())
    if origin is tuple and ... not in inner:
        sized = isinstance(value, list) and len(value) == len(inner)
        return sized and all(_fits(*pair) for pair in zip(value, inner, strict=True))
    if origin in (tuple, Sequence):
        return isinstance(value, list) and all(_fits(each, inner[0]) for each in value)
    fields = _fields(kind)
    if isinstance(value, list) and not dataclasses.is_dataclass(kind) and len(value) <= len(fields):
        value = dict(zip(fields, value, strict=False))
    needed = fields.keys() - getattr(kind, "_field_defaults", fields).keys()
    whole = isinstance(value, dict) and needed <= value.keys() <= fields.keys()
    return whole and all(_fits(value[name], fields[name]) for name in value)


def _require(holds: object, cause: str) -> None:
    if not holds:
        raise ValueError(cause)


def _check_kinds(values: Mapping[str, Any], kinds: Mapping[str, Any]) -> None:
    for name, kind in kinds.items():
        _require(name in values, f"{name} is missing")
        _require(_fits(values[name], kind), f"{name} is {reprlib.repr(values[name])}")


def _form(values: Mapping[str, Any]) -> Preprocessing:
    _check_kinds(values, {name: kind for name, kind in _fields(Preprocessing).items() if name in values})
    form = Preprocessing(**values)
    size, words, concepts = math.prod(form.shape), form.words, form.concepts
    _require(min(form.shape, default=1) > 0 and size <= _MOST_VALUES, f"shape is {reprlib.repr(form.shape)}")
    check_choice("task", form.task, (registry.CLASSES, registry.LABELS, registry.VALUES))
    check_choice("content", form.content, ("numbers", "texts", "images", "cells"))
    _require(form.task != registry.VALUES or form.target_columns, "a regression has no target_columns")
    _require(all(len(each) == size for each in form.units or ()), "the units do not fit the shape")
    for stage in filter(None, (*form.pretrained, words and words.vectors, concepts and concepts.finder)):
        check_count(f"the width of {stage.name}", stage.width, 1, _MOST_VALUES)
        # It names a folder of the hub's cache.
        _require(re.fullmatch(r"\w+", stage.revision), f"the revision of {stage.name} is {stage.revision!r}")
    if form.shorter_side is not None:
        check_count("shorter_side", form.shorter_side, max(form.shape, default=1), _MOST_VALUES)
    if words:
        _require(form.content == "texts", "only texts have words")
        check_count("the words' width", words.width, 1, _MOST_VALUES)
        check_count("the words' length", words.length, 1, MOST_WORDS)
        check_choice("pooling", words.pooling or registry.POOLINGS[0], registry.POOLINGS)
    if concepts:
        check_choice("kind of concepts", concepts.kind, ("columns", "words", "pixels", "parts", "landmarks"))
        _require(concepts.are_points or len(concepts.members) == len(concepts.names), "a concept lacks its members")
        _require(all(0 <= i < size for each in concepts.members for i in each), "a concept lies outside the input")
    return form


def _check_training(training: Mapping[str, Any]) -> None:
    optional = {"groups": Splits, "seen_groups": Sequence[str]}
    _check_kinds(training, {"recipe": dict[str, Any]} | {name: optional[name] for name in optional.keys() & training})
    kinds = {name: _fields(Recipe)[name] for name in _EPISODES}
    _check_kinds(training["recipe"], kinds)
    Recipe(**{name: training["recipe"][name] for name in kinds})


def _check_fitted(description: Mapping[str, Any], form: Preprocessing) -> None:
    classes, examples = set(description["classes"]), _Examples(**description["examples"])
    _require(0 < len(classes) == len(description["classes"]), "the classes are missing or repeated")
    _require(len({len(each) for each in examples}) == 1, "the examples' lists differ in length")
    if form.task == registry.CLASSES:
        _require(classes.issuperset(examples.labels), "an example's label is not among the classes")
    if form.task == registry.VALUES:
        rows = [[float(cell) for cell in label.split(SEPARATOR)] for label in examples.labels]
        _require(all(len(row) == len(classes) == form.outputs(0) for row in rows), "an example lacks a target")
    check_positive("sharpness", description["sharpness"])
    check_rate(description["reject"])
    _require(len(Rejection(**description["rejection"]).weights) == 2, "the rejection needs two weights")


def check_description(description: Mapping[str, Any]) -> None:
    """Raise ValueError or TypeError for a damaged one. Its method, encoder and options are left to `Spec.of`."""
    check_choice("kind", description.get("kind"), _KEYS)
    _check_kinds(description, _COMMON | {"preprocessing": dict[str, Any]} | _KEYS[description["kind"]])
    form = _form(description["preprocessing"])
    if description["kind"] == "fitted":
        _check_fitted(description, form)
    else:
        _check_kinds(description["splits"], _fields(Splits))
        _check_training(description["training"])


def check_position(description: Mapping[str, Any]) -> None:
    """The same for what a checkpoint adds to a trained model's description."""
    check_choice("kind", description["kind"], ("trained",))
    _check_kinds(description, {"position": _Position, "recipe_file": dict[str, Any]})
    position = _Position(**description["position"])
    _require(0 <= position.step <= description["training"]["recipe"]["episodes"], f"the step is {position.step}")
    _require(position.ended in (None, "diverged") or description["history"], "it has ended without a validation")


def check_vocabulary(description: Mapping[str, Any], shared: Mapping[str, np.ndarray]) -> None:
    """The same for a lexicon's arrays, whose shapes no method or encoder states."""
    if words := Preprocessing(**description["preprocessing"]).words:
        rows = len(shared["idf"])
        wanted = {"words": ("u", (shared["words"].size,)), "idf": ("f", (rows,)), "texts": ("f", ())}
        wanted |= {"vectors": ("f", (rows, words.width)), "known": ("b", (rows,))} if words.vectors else {}
        wanted |= {} if words.vectors else {"columns": ("i", (rows,)), "own_columns": ("i", ())}
        for name, like in wanted.items():
            _require((shared[name].dtype.kind, shared[name].shape) == like, f"shared/{name} does not fit model.json")
        _require(shared["words"].tobytes().decode().count("\n") < rows, "some words have no row")
