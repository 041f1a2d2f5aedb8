"""Checks of arguments that need neither data nor JAX, so that the command line refuses a slip at once."""

import numbers
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from jfsl import registry
from jfsl.errors import InputError, check_choice, check_count
from jfsl.recipe import Recipe

_WORD = re.compile(r"[\w-]+")  # Any other name may be a path, a model of the hub or the user's own code.
_LEAST = {"way": 2, "shot": 1, "query": 1}
# How these may be set depends on the way and the shot, which may come from a saved run.
_DEPENDENT = ("least_way", "least_shot")


def check_share(name: str, value: object, example: float) -> None:
    if value is not None and not (isinstance(value, numbers.Real) and 0 < float(value) < 1):
        raise InputError(
            f"{name} is {value!r}, but must be a share between 0 and 1, such as {example} for {example:.0%}."
        )


def _check_methods(names: str) -> None:
    aliases = {alias for each in registry.ALIASES.values() for alias in each}
    for name in map(str.strip, names.split(",")):
        if _WORD.fullmatch(name) and name not in aliases:
            check_choice("method", name, registry.METHODS)


def _check_encoder(name: str) -> None:
    if _WORD.fullmatch(name) and not Path(name).exists():
        check_choice("encoder", name, [*registry.PRETRAINED, *registry.ENCODERS])


_CHECKS: dict[str, Callable[[Any], None]] = {
    "top_k": lambda value: check_count("top_k", value, 1),
    "count": lambda value: check_count("count", value, 1),
    "reject": lambda value: check_share("reject", value, 0.05),
    "coverage": lambda value: check_share("coverage", value, 0.9),
    "precision": lambda value: check_choice("precision", value, registry.PRECISIONS),
}


def check_values(**given: Any) -> None:
    """Refuse a value that is wrong whatever the data and the other arguments are."""
    for name, value in given.items():
        if name in _CHECKS:
            _CHECKS[name](value)


def check_typed(given: Mapping[str, Any]) -> None:
    """The same for a command's options, with its methods, its encoder and each of a recipe's settings."""
    check_values(**given)
    _check_methods(given.get("method") or "")
    _check_encoder(given.get("encoder") or "")
    for name, value in given.items():
        if name in Recipe.__dataclass_fields__ and name not in _DEPENDENT:
            for each in value if isinstance(value, list) else [value]:
                if each is not None and (name, each) != ("shot", 0):  # The task decides whether that may be.
                    Recipe(**_LEAST | {name: each})  # type: ignore[arg-type]
