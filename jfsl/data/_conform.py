"""Bringing examples into the form that a model expects."""

import dataclasses
import functools
from typing import Any

import numpy as np

from jfsl.data._dataset import Dataset, objects
from jfsl.data._images import centre_of, natural_shape, read_images
from jfsl.data._mapped import Mapped, extent, held, rowwise
from jfsl.data._preprocessing import Preprocessing
from jfsl.errors import InputError, some


def _takes_pixels(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and shape[2] in (1, 3)


def _pixels(pictures: np.ndarray, shape: tuple[int, ...], like: Preprocessing | None) -> Any:
    side = like.shorter_side if like else None
    resize = functools.partial(centre_of, shape=shape, shorter_side=side) if side else None
    return held(read_images(pictures, shape, resize))


def decoded(dataset: Dataset, like: Preprocessing | None, side: int | None) -> Dataset:
    """Pictures as pixels: in a model's shape, or else of this `side`, or else in the shape that suits them."""
    if dataset.preprocessing.content != "images":
        return dataset
    shape = like.shape if like and _takes_pixels(like.shape) else natural_shape(dataset.x, side)
    form = dataclasses.replace(dataset.preprocessing, shape=shape, content="numbers", pretrained=())
    return dataclasses.replace(dataset, x=_pixels(dataset.x, shape, like), preprocessing=form)


def as_pictures(dataset: Dataset) -> Dataset:
    """Arrays of pixels as separate pictures, for an encoder that does its own resizing. Other data stays as it is."""
    x, form = dataset.x, dataset.preprocessing
    if form.content != "numbers" or not form.pixels or x.shape[3] > 4:
        return dataset
    pixels = x if x.dtype == np.uint8 else rowwise(lambda rows: (255 * rows).round().astype(np.uint8), x)
    pictures = [pixels.subset([row]) for row in range(len(x))] if isinstance(pixels, Mapped) else list(pixels)
    form = dataclasses.replace(form, shape=(), content="images")
    return dataclasses.replace(dataset, x=objects(pictures), preprocessing=form)


def _resized(dataset: Dataset, like: Preprocessing) -> np.ndarray:
    """The images in the model's shape, where they are pixels and can take it."""
    x, shape = dataset.x, like.shape
    if x.dtype != np.uint8 or x.shape[1:] == shape or not _takes_pixels(shape) or x.shape[3] > 4:
        return x
    return _pixels(x, shape, like)


def _rescaled(x: np.ndarray, dataset: Dataset, like: Preprocessing) -> np.ndarray:
    """Where only one of the model and the data looks like pixels, the model decides what the values mean."""
    low, high = extent(x)
    if like.pixels and not (low > -0.5 and high < 1.5):
        raise InputError(
            f"{dataset.source} has values from {low:g} to {high:g}, but the model was trained on pixels. "
            "Give whole numbers from 0 to 255, or fractions from 0 to 1."
        )
    if dataset.preprocessing.inverted is not None:
        raise InputError(
            f"{dataset.source} holds pictures, but the model was trained on arrays with values outside 0 to 1. "
            "Give it arrays, scaled in the same way."
        )
    return rowwise(lambda rows: rows.astype(np.float32, copy=False), x)


def _conform_numbers(dataset: Dataset, like: Preprocessing) -> Dataset:
    x, own = _resized(dataset, like), dataset.preprocessing
    if (own.cells or own.units) and (own.cells, own.units, own.columns) != (like.cells, like.units, like.columns):
        raise InputError(f"{dataset.source} was standardised for another model. Give this one the file itself.")
    if like.columns and own.columns and like.columns != own.columns:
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
    if like.units and not own.units:
        centre, spread = np.array(like.units, np.float32)
        x = rowwise(lambda rows: (rows - centre) / spread, x)
    known = None not in (like.inverted, own.inverted)
    x = rowwise(lambda rows: 255 - rows, x) if known and like.inverted != own.inverted else x
    inverted = like.inverted if known else own.inverted
    preprocessing = dataclasses.replace(like, inverted=inverted, crop=own.crop)
    return dataclasses.replace(dataset, x=x, preprocessing=preprocessing)


def conform(dataset: Dataset, like: Preprocessing, decode: bool) -> Dataset:
    """The data set in the form `like`. Without `decode`, pictures that must become pixels are left for later."""
    dataset = as_pictures(dataset) if like.content == "images" else dataset
    content = dataset.preprocessing.content
    if content == "cells" and like.cells:
        from jfsl.data.cells import conform_cells

        return conform_cells(dataset, like)
    if content == "images" and like.content == "numbers" and _takes_pixels(like.shape):
        return _conform_numbers(decoded(dataset, like, None), like) if decode else dataset
    if content != like.content:
        takes = "images" if like.pixels else like.content
        hint = " Name the column that holds them with --text-column." if takes == "texts" else ""
        hint += " To read them as they are, give --values plain." * (content == "cells" and takes == "numbers")
        raise InputError(f"{dataset.source} holds {content}, but the model takes {takes}.{hint}")
    if content == "numbers":
        return _conform_numbers(dataset, like)
    own = dataset.preprocessing
    form = dataclasses.replace(like, text_columns=own.text_columns, label_column=own.label_column, crop=own.crop)
    return dataclasses.replace(dataset, preprocessing=form)
