"""A factory's options: which values its signature allows, and which of them a model can keep."""

import inspect
import numbers
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any

from jfsl.errors import InputError, check_choice

Options = tuple[tuple[str, Any], ...]


def _is_plain(value: object) -> bool:
    """Whether it comes back from JSON as it went in, but for lists, which become tuples."""
    if type(value) in (tuple, list):
        return all(map(_is_plain, value))  # type: ignore[call-overload]
    return type(value) in (bool, int, float, str, types.NoneType)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if type(value) in (tuple, list) else value


_KINDS: dict[Any, tuple[str, Callable[[Any], bool]]] = {
    bool: ("true or false", lambda value: isinstance(value, bool)),
    int: ("a whole number", lambda value: isinstance(value, numbers.Integral) and not isinstance(value, bool)),
    float: ("a number", lambda value: isinstance(value, numbers.Real) and not isinstance(value, bool)),
    str: ("a name", lambda value: isinstance(value, str)),
    tuple: ("a list", lambda value: isinstance(value, tuple | list) and _is_plain(value)),
    Callable: ("a function", callable),
    types.NoneType: ("none", lambda value: value is None),
}


def _members(annotation: Any) -> list[Any]:
    """The alternatives of an annotation: types, and each `Literal` as it is."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType, typing.Annotated):
        return [member for each in arguments[: 1 if origin is typing.Annotated else None] for member in _members(each)]
    return [annotation if origin is typing.Literal else tuple if list in (origin, annotation) else origin or annotation]


def _kinds(parameter: inspect.Parameter) -> list[Any]:
    """What the annotation allows, and the default's kind. Where it says nothing that is known, the default decides."""
    default, members = _frozen(parameter.default), _members(parameter.annotation)
    usual = [type(default)] if _is_plain(default) else []
    if all(member in list(_KINDS) for member in members):
        return list(dict.fromkeys(members + usual))
    if parameter.annotation is parameter.empty and usual and default is not None:
        return [int, float] if usual == [int] else usual  # `scale=1` does not mean that it is whole.
    return list(_KINDS)


def _checked(owner: str, parameter: inspect.Parameter, value: Any) -> Any:
    members, kinds = _members(parameter.annotation), _kinds(parameter)
    if all(typing.get_origin(member) is typing.Literal or member is types.NoneType for member in members):
        choices = [each for member in members for each in typing.get_args(member) or (None,)]
        if not _is_plain(value) or value not in (*choices, parameter.default):
            raise InputError(f"{owner}'s option {parameter.name} is {value!r}, but must be one of {choices}.")
    kind = next((kind for kind in kinds if _KINDS[kind][1](value)), None)
    if kind is None:
        allowed = " or ".join(_KINDS[kind][0] for kind in kinds)
        raise InputError(f"{owner}'s option {parameter.name} is {value!r}, but must be {allowed}.")
    return kind(value) if kind in (int, float) else _frozen(value)


def part_of(name: str) -> str:
    """Whose option this is: "encoder" if it has that prefix, and otherwise "method"."""
    return "encoder" if name.startswith("encoder.") else "method"


def check_options(options: object) -> None:
    if not isinstance(options, Mapping | None):
        raise InputError(f'options is {options!r}, but must be a dictionary, such as {{"distance": "cosine"}}.')


def complete(owner: str, known: Mapping[str, inspect.Parameter], given: Mapping[str, Any]) -> Options:
    """All of a factory's options, so that a saved model does not follow later changes of their defaults.

    A default that JSON cannot hold, such as a function, is left to the factory.
    """
    for name in given:
        check_choice(f"option of {owner}:", name, known)
    options = []
    for name, parameter in known.items():
        if name in given:
            options.append((name, _checked(owner, parameter, given[name])))
        elif parameter.default is parameter.empty:
            raise InputError(f"{owner}'s option {name} has no default. Give it one, or set it with --set.")
        elif _is_plain(parameter.default):
            options.append((name, _frozen(parameter.default)))
    return tuple(options)
