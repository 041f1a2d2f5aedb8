"""Keeping work within bounds by a seeded sample of the rows."""

import numpy as np
from jaxtyping import Int


def at_most(count: int, rows: Int[np.ndarray, " n"] | int, seed: int = 0) -> Int[np.ndarray, " kept"]:
    """Of these rows, or of so many, in rising order. `RandomState` draws the same in every release of NumPy."""
    return np.sort(np.random.RandomState(seed).permutation(rows)[:count])
