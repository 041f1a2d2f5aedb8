"""Users' text in a terminal and in a spreadsheet, where it must stay text."""

import re
from collections.abc import Sequence
from typing import Any

NONE_OF_THESE = "none of these"  # the label of a rejected query
_FORMULA = re.compile(r"'*\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|'*[\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_UNSEEN = "\0\ufeff\u200b"  # padding, a byte-order mark and a space without width


def trimmed(text: str) -> str:
    """Without what cannot be seen at either end."""
    return text.strip().strip(_UNSEEN).strip()


def guarded(cell: str) -> str:
    """With an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def unguarded(cell: Any) -> Any:
    """The inverse of `guarded`, so that a file from jfsl reads back as it was."""
    return cell[1:] if isinstance(cell, str) and cell.startswith("'") and guarded(cell[1:]) == cell else cell


def shown(text: str, most: int = 80) -> str:
    """One line of limited length, without the codes that steer a terminal."""
    line = _CONTROL.sub("?", " ".join(text.split()))
    return line if len(line) <= most else line[: most - 3] + "..."


def table(rows: Sequence[Sequence[str]]) -> str:
    """Left-aligned columns, two spaces apart."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(c + " " * (width - cell_len(c)) for c, width in zip(row, widths, strict=True)) for row in rows)
    return "\n".join(line.rstrip() for line in lines)
