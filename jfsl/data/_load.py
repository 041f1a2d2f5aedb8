"""From what the user names to a data set, in the form that a model expects."""

import dataclasses
import os
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from jfsl import registry
from jfsl.data._arrays import from_arrays, read_npz
from jfsl.data._dataset import Dataset, Preprocessing
from jfsl.errors import InputError, log, some
from jfsl.source import Source

Data = str | os.PathLike[str] | Source | Dataset | tuple[ArrayLike, ArrayLike | None]

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".xlsx", ".parquet")


def _read(source: Source, like: Preprocessing | None, labelled: bool) -> Dataset:
    location, path = source.location, Path(source.location).expanduser()
    if isinstance(location, str) and location in registry.DATASETS:
        if path.exists():
            log.warning(f"{location} means the named data set. For the folder here, write ./{location}")
        return registry.resolve(registry.DATASETS[location].reader)(like.shape[0] if like else source.image_size)
    source = dataclasses.replace(source, location=path)
    if not location or not path.exists():
        raise InputError(
            f"{str(location)!r} is neither a path that exists nor a named data set ({', '.join(registry.DATASETS)})."
        )
    if path.is_dir():
        from jfsl.data._folder import read_folder

        return read_folder(source, like)
    if path.suffix.lower() == ".npz":
        return read_npz(path, labelled)
    if path.suffix.lower() in TABLE_SUFFIXES:
        from jfsl.data._table import read_table

        return read_table(source, like, labelled)
    raise InputError(
        f"Cannot read {path}. Give a folder of images, an .npz file or a table ({' '.join(TABLE_SUFFIXES)})."
    )


def _resized(dataset: Dataset, shape: tuple[int, ...]) -> np.ndarray:
    """The images in `shape`, where they are pixels and can take it."""
    x = dataset.x
    if x.dtype != np.uint8 or x.shape[1:] == shape or len(shape) != 3 or shape[2] not in (1, 3) or x.shape[3] > 4:
        return x
    from PIL import Image

    from jfsl.data._images import fit

    return np.stack([fit(Image.fromarray(image[..., 0] if x.shape[3] == 1 else image), shape) for image in x])


def _rescaled(x: np.ndarray, dataset: Dataset, like: Preprocessing) -> np.ndarray:
    """Where only one of the model and the data looks like pixels, the model decides what the values mean."""
    if like.pixels and not (x.min() > -0.5 and x.max() < 1.5):
        raise InputError(
            f"{dataset.source} has values from {x.min():g} to {x.max():g}, but the model was trained on pixels. "
            "Give whole numbers from 0 to 255, or fractions from 0 to 1."
        )
    if dataset.preprocessing.inverted is not None:
        raise InputError(
            f"{dataset.source} holds pictures, but the model was trained on arrays with values outside 0 to 1. "
            "Give it arrays, scaled in the same way."
        )
    return x.astype(np.float32, copy=False)


def _conform(dataset: Dataset, like: Preprocessing) -> Dataset:
    """Bring the examples into the form that a model was trained on."""
    x, own = _resized(dataset, like.shape), dataset.preprocessing
    if like.columns and own.columns:
        position = {name.casefold(): i for i, name in enumerate(own.columns)}
        position |= {name: i for i, name in enumerate(own.columns)}
        order = [position.get(name, position.get(name.casefold(), -1)) for name in like.columns]
        if missing := [name for name, i in zip(like.columns, order, strict=True) if i < 0]:
            raise InputError(f"{dataset.source} lacks the model's columns {some(missing)}. It has {some(own.columns)}.")
        x = np.ascontiguousarray(x[:, order])
    if x.shape[1:] != like.shape:
        raise InputError(
            f"{dataset.source} has examples of shape {own.shape}, but the model takes {like.shape}. Give it data "
            "of the kind that it was trained on."
        )
    if like.pixels != own.pixels:
        x = _rescaled(x, dataset, like)
    known = None not in (like.inverted, own.inverted)
    x = 255 - x if known and like.inverted != own.inverted else x
    inverted = like.inverted if known else own.inverted
    preprocessing = dataclasses.replace(like, inverted=inverted)
    return dataclasses.replace(dataset, x=x, preprocessing=preprocessing)


def load_data(data: Data, *, like: Preprocessing | None = None, labelled: bool = True) -> Dataset:
    """Read a named set, a path, a `Source`, or a pair of arrays `(x, y)`.

    Args:
        like: a model's preprocessing, to follow.
        labelled: refuse examples without a label.
    """
    size = data.image_size if isinstance(data, Source) else None
    if size and like and like.shape[:2] != (size, size):
        raise InputError(f"--image-size is {size}, but the model takes examples of shape {like.shape}. Leave it out.")
    if isinstance(data, Dataset):
        dataset = data
    elif isinstance(data, str | os.PathLike | Source):
        dataset = _read(data if isinstance(data, Source) else Source(data), like, labelled)
    elif isinstance(data, tuple) and len(data) == 2:
        dataset = from_arrays(*data)
    else:
        raise InputError(f"The data is a {type(data).__name__}. Give a name, a path, a Source or a pair (x, y).")
    if labelled:
        dataset.check_labelled()
    if size and not like:
        if dataset.x.dtype != np.uint8:
            raise InputError(f"--image-size is for images with pixels from 0 to 255, which {dataset.source} lacks.")
        like = dataclasses.replace(dataset.preprocessing, shape=(size, size, 1 if dataset.x.shape[3] < 3 else 3))
    return _conform(dataset, like) if like else dataset
