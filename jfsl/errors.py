"""The error that stands for a user's mistake, and the wording that its messages share."""

import difflib
import logging
import numbers
from collections.abc import Collection, Iterable

# Notes for the user. Python prints warnings to standard error unless the program says otherwise.
log = logging.getLogger("jfsl")


class InputError(ValueError):
    """Bad data or a bad option. The message names the place, the cause and the remedy."""


def some(names: Iterable[object], limit: int = 5) -> str:
    """Quote the first few names and count the rest."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - limit:,} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def check_choice(what: str, value: object, choices: Collection[str]) -> None:
    """Refuse a `value` that is not one of `choices`, and point to the closest."""
    if isinstance(value, str) and value in choices:
        return
    close = difflib.get_close_matches(str(value), choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    offer = f"Choose from: {', '.join(choices)}." if choices else "There is none to set."
    raise InputError(f"Unknown {what} {value!r}.{hint} {offer}")


def check_range(name: str, value: object, low: float, high: float = float("inf")) -> None:
    """Refuse a number outside `[low, high]`. Traced values and None pass: they cannot be compared."""
    if isinstance(value, int | float) and not (low <= value <= high and abs(value) != float("inf")):
        allowed = f"at least {low:,}" if high == float("inf") else f"from {low:,} to {high:,}"
        raise InputError(f"{name} is {value}, but must be {allowed}.")


def check_positive(name: str, value: object) -> None:
    """Refuse a number that is not above zero, or not finite. Traced values and None pass."""
    if isinstance(value, int | float) and not 0 < value < float("inf"):
        raise InputError(f"{name} is {value}, but must be a finite number above 0.")


def check_count(name: str, value: object, low: int, high: float = float("inf")) -> None:
    """Refuse anything but a whole number in `[low, high]`."""
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise InputError(f"{name} is {value!r}, but must be a whole number.")
    check_range(name, int(value), low, high)
