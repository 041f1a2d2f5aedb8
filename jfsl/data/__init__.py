"""Readers, named data sets and class splits. NumPy only: nothing here imports JAX."""

from jfsl.data._dataset import Dataset, Preprocessing
from jfsl.data._load import Data, load_data
from jfsl.data._splits import Splits, SplitsLike, draw_splits, resolve_splits, unrotated

__all__ = [
    "Data",
    "Dataset",
    "Preprocessing",
    "Splits",
    "SplitsLike",
    "draw_splits",
    "load_data",
    "resolve_splits",
    "unrotated",
]
