"""Labels as text, from cells, file names and arrays."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from jfsl.data._dataset import SEPARATOR
from jfsl.errors import InputError, log, some
from jfsl.text import trimmed

_QUOTED = "'([^']*)'|\"([^\"]*)\""
_PRINTED_LIST = re.compile(rf"\[(\s*+({_QUOTED})\s*+,?)*\]")
_NO_BREAK = str.maketrans("\xa0\u202f", "  ")


def label_text(label: object) -> str:
    """A label as it was typed, without surrounding spaces. 7.0 is 7, and None or NaN is no label.

    What looks the same is spelt the same: macOS stores accents apart, and web pages have spaces that do not break.
    """
    if isinstance(label, float | np.floating):
        return "" if np.isnan(label) else str(int(label)) if float(label).is_integer() else str(label)
    if label is None or type(label).__name__ in ("NAType", "NaTType"):  # pandas, which is slow to import
        return ""
    text = label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label)
    return unicodedata.normalize("NFC", trimmed(text)).translate(_NO_BREAK)


def labels_text(cell: object) -> str:
    """One label; or a list of them, also as Python prints one, each followed by the separator."""
    if isinstance(cell, str) and _PRINTED_LIST.fullmatch(cell.strip()):
        cell = [a or b for a, b in re.findall(_QUOTED, cell)]
    if not isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        return label_text(cell)
    if any(isinstance(each, list | dict) or SEPARATOR in label_text(each) for each in cell):
        raise InputError(f"The labels {str(cell)[:80]} must be a list of names, and none may have {SEPARATOR} in it.")
    return SEPARATOR.join(sorted(map(label_text, cell))) + SEPARATOR


def note_lookalikes(names: Iterable[str], place: str) -> None:
    """Point to names that may be slips for one another. Single letters often differ by case on purpose."""
    spellings = defaultdict(list)
    for name in names:
        spellings[" ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".。").split())].append(name)
    if alike := next((each for key, each in spellings.items() if len(each) > 1 and len(key) > 1), None):
        log.warning(f"{place}: {some(alike)} are kept apart, as typed. If they mean the same, spell them alike.")


def labels_for(y: Any, count: int, source: str) -> list[str]:
    """For each of `count` examples, a label or a list of them, as text. Several columns of 0 and 1 mark labels."""
    y = y.toarray() if hasattr(y, "toarray") else y
    if isinstance(y, list) and len(y) == count and all(isinstance(each, list | tuple | set) for each in y):
        flags = len({len(each) for each in y}) == 1 and all(
            isinstance(item, int | float) for each in y for item in each
        )
        if (
            not flags
            or isinstance(y[0], set)
            or not ({item for each in y for item in each} <= {0, 1} or len(y[0]) == 1)
        ):
            return list(map(labels_text, y))
    labels: np.ndarray = np.full(count, "") if y is None else y if isinstance(y, np.ndarray) else np.asarray(y, object)
    if labels.ndim == 2 and len(labels) == count and labels.shape[1] > 1 and np.isin(labels, (0, 1)).all():
        names = np.array(getattr(y, "columns", range(labels.shape[1])), object)
        if (labels.sum(1) != 1).any():
            return [labels_text(names[row == 1]) for row in labels]
        raise InputError(f"{source}: y is one-hot. Give one label for each row, or a list of labels.")
    if labels.shape not in ((count,), (count, 1)):
        raise InputError(
            f"{source}: y has shape {labels.shape}, but must hold one label for each of x's {count:,} rows."
        )
    return [labels_text(label) for label in labels.ravel()]
