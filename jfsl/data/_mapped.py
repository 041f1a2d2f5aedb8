"""Examples that stay in their file, and the means to go through any array in bounded memory."""

import dataclasses
import functools
import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from jaxtyping import Int

from jfsl.errors import InputError
from jfsl.files import NO_ROOM, cache_folder

_MEGABYTES = 1024
_VALUES_PER_BLOCK = 2**20
Step = Callable[[np.ndarray], np.ndarray]


def is_large(nbytes: int) -> bool:
    """Whether an array is past `$JFSL_MEMORY_MB`, and so is not to be held in memory."""
    setting = os.environ.get("JFSL_MEMORY_MB") or _MEGABYTES
    try:
        return nbytes > float(setting) * 2**20
    except ValueError:
        raise InputError(f"JFSL_MEMORY_MB is {setting!r}, but must be a number of megabytes.") from None


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Mapped:
    """Some rows of a memory map. Indexing reads the rows that it names, and `np.asarray` reads them all.

    Attributes:
        base: the map, as it is stored.
        rows: each example's row in it.
        example: the shape of one example, after the steps.
        steps: what is done to each batch that is read, such as a change of type.
    """

    base: np.ndarray
    rows: Int[np.ndarray, " n"]
    example: tuple[int, ...]
    dtype: np.dtype
    steps: tuple[Step, ...] = ()

    @classmethod
    def of(cls, base: np.ndarray) -> Self:
        return cls(np.asarray(base), np.arange(len(base)), base.shape[1:], base.dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.example

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"Mapped({self.shape}, {self.dtype})"

    def __getitem__(self, index: Any) -> np.ndarray:
        """The rows of a number, a slice, a mask, or an array of numbers in any shape."""
        if isinstance(index, tuple):
            raise IndexError("A mapped array is indexed by rows alone. Write x[rows][:, columns].")
        rows = self.rows[index]
        if not rows.size:
            return np.empty((*rows.shape, *self.example), self.dtype)
        batch = functools.reduce(lambda batch, step: step(batch), self.steps, self.base[rows.reshape(-1)])
        return np.ascontiguousarray(batch).reshape((*rows.shape, *self.example))

    def __iter__(self) -> Iterator[np.ndarray]:
        return (row for block in blocks(self) for row in block)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("A mapped array cannot be read without a copy.")
        whole, done = np.empty(self.shape, self.dtype if dtype is None else dtype), 0
        for block in blocks(self):
            whole[done : done + len(block)] = block
            done += len(block)
        return whole

    def subset(self, rows: Any) -> Self:
        """Some rows, which are not read yet."""
        return dataclasses.replace(self, rows=self.rows[rows])

    def then(self, step: Step) -> Self:
        """With one more step, which must treat each row on its own."""
        sample = step(self[:1])
        return dataclasses.replace(self, example=sample.shape[1:], dtype=sample.dtype, steps=(*self.steps, step))

    def reshape(self, count: int, *example: int) -> Self:
        """With each example in another shape."""
        if count != len(self):
            raise ValueError(f"A mapped array keeps its {len(self):,} rows, and cannot have {count:,}.")
        return self.then(lambda batch: batch.reshape(len(batch), *example))


def blocks(x: Any) -> Iterator[np.ndarray]:
    """The rows in order, a few megabytes at a time."""
    step = max(1, _VALUES_PER_BLOCK // max(1, math.prod(x.shape[1:])))
    return (x[first : first + step] for first in range(0, len(x), step))


def extent(x: Any) -> tuple[float, float]:
    """The least and the greatest value, which are NaN if any is."""
    ends = np.array([(block.min(), block.max()) for block in blocks(x)], float)
    return float(ends.min()), float(ends.max())


def column_moments(x: Any) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the standard deviation over the rows. That of a constant column is exactly zero."""
    first = x[0].astype(float)
    mean = first + sum((block - first[None]).sum(0) for block in blocks(x)) / len(x)
    squares = sum((((block - mean[None]) ** 2).sum(0) for block in blocks(x)), np.zeros_like(mean))
    return mean, np.sqrt(squares / len(x))


def held(x: Any) -> Any:
    """A map as `Mapped` if it is large, and else as an array in memory. Anything else stays as it is."""
    if not isinstance(x, np.memmap | Mapped):
        return x
    if not is_large(x.nbytes):
        return np.array(x)
    return x if isinstance(x, Mapped) else Mapped.of(x)


def rows_of(x: Any, rows: Int[np.ndarray, " m"]) -> Any:
    x = Mapped.of(x) if isinstance(x, np.memmap) else x
    return held(x.subset(rows)) if isinstance(x, Mapped) else x[rows]


def rowwise(step: Step, x: Any) -> Any:
    """`step(x)`: at once for an array, and for a `Mapped` whenever rows are read."""
    return x.then(step) if isinstance(x, Mapped) else step(x)


def room_for_pixels(shape: tuple[int, ...]) -> np.ndarray:
    """Bytes to fill. Many go into a temporary file, in the cache folder, since /tmp is often kept in memory."""
    if not is_large(size := math.prod(shape)):
        return np.empty(shape, np.uint8)
    (folder := cache_folder()).mkdir(parents=True, exist_ok=True)
    no_room = InputError(
        f"{shape[0]:,} images of {shape[2]}x{shape[1]} pixels take {size / 2**20:,.0f} MB, and {folder} has no room "
        "for them. Lower --image-size, or set JFSL_CACHE to a folder on a larger disk."
    )
    if size > shutil.disk_usage(folder).free:
        raise no_room
    try:
        with tempfile.TemporaryFile(dir=folder) as file:  # The map keeps it alive, and it has no name to leave behind.
            # All of it is written now. If the disk filled up under a map with holes, the system would end the process.
            for first in range(0, size, _VALUES_PER_BLOCK):
                file.write(bytes(min(_VALUES_PER_BLOCK, size - first)))
            file.flush()
            return np.memmap(file, np.uint8, "r+", shape=shape)
    except OSError as error:
        if error.errno in NO_ROOM:
            raise no_room from None
        raise
