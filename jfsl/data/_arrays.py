"""Arrays `x` and `y`, in memory or mapped."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jfsl.data._dataset import Dataset
from jfsl.data._labels import labels_for
from jfsl.data._mapped import Mapped, blocks, extent, held, rowwise
from jfsl.data._preprocessing import Preprocessing
from jfsl.errors import InputError, log


def unit_rows(x: np.ndarray) -> np.ndarray:
    """Each row brought to length one, unless it is zero."""
    return x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)


def _examples(x: Any, source: str) -> tuple[Any, bool]:
    """Vectors as float32. Images as `[n, h, w, c]`, as bytes where they run from 0 to 255, and if they are pixels."""
    if x.dtype.kind not in "biuf" or not 1 <= x.ndim <= 4:
        raise InputError(
            f"{source}: x holds {x.dtype} in shape {x.shape}, but must hold numbers, as [n, features], "
            "[n, height, width] or [n, height, width, channels]."
        )
    if x.ndim == 3 and x.dtype == np.uint8 and x.shape[2] in (3, 4) and x.shape[1] > 4:
        raise InputError(f"{source}: x has shape {x.shape}, which looks like one colour image. Give a list of images.")
    if x.ndim % 2:
        x = rowwise(lambda rows: rows[..., None], x)
    elif x.ndim == 4 and x.shape[1] in (1, 3) and min(x.shape[2:]) > 4:
        log.warning(f"{source}: x has shape {x.shape}, and is read as [n, channels, height, width].")
        x = rowwise(lambda rows: rows.transpose(0, 2, 3, 1), x)
    low, high = extent(x) if x.ndim == 4 and x.size else (np.nan, np.nan)
    whole = low >= 0 and 1 < high <= 255 and (x.dtype.kind != "f" or all((b == b.round()).all() for b in blocks(x)))

    def converted(rows: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(rows, np.uint8 if whole else np.float32)

    return rowwise(converted, x), whole or (low >= 0 and high <= 1)


def from_arrays(x: ArrayLike, y: ArrayLike | None, source: str = "the data") -> Dataset:
    """A data set from examples and labels, row for row. A data frame's columns keep their names."""
    try:
        examples, pixels = _examples(held(x) if isinstance(x, np.memmap | Mapped) else np.asarray(x), source)
    except InputError:
        raise
    except ValueError:
        raise InputError(f"{source}: the rows of x differ in shape. They must all have one.") from None
    inputs = [f"row {row}" for row in range(len(examples))]
    names = tuple(getattr(x, "columns", ()))
    columns = names if names and all(isinstance(name, str) for name in names) else None
    preprocessing = Preprocessing(examples.shape[1:], pixels, columns=columns)
    return Dataset.from_labels(examples, labels_for(y, len(examples), source), inputs, source, preprocessing)
