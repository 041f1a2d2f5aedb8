"""Cropping each image to a box: CUB's bounding boxes, or a table of them."""

import dataclasses
import filecmp
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from jfsl.data._annotations import IMAGE_COLUMNS, cub_root, cub_table, rows_about
from jfsl.data._column_names import first_among
from jfsl.data._conform import as_pictures
from jfsl.data._cub import cub_folder
from jfsl.data._dataset import Dataset, objects
from jfsl.data._numbers import numbers_in
from jfsl.data._pictures import Cropped, picture_size
from jfsl.data._text_frames import text_frame
from jfsl.errors import InputError, some
from jfsl.source import OWN_BOXES, Source

_CUB_FILE = "bounding_boxes.txt"
_SIZED = ("x", "y", "width", "height")
# Corners come first: beside them, a width and a height are the image's.
_LAYOUTS = (
    ("xmin", "ymin", "xmax", "ymax"),
    ("x0", "y0", "x1", "y1"),
    ("x1", "y1", "x2", "y2"),
    ("left", "top", "right", "bottom"),
    ("x", "y", "w", "h"),
    _SIZED,
    ("left", "top", "width", "height"),
    ("xmin", "ymin", "width", "height"),
)
_MARGIN = 0.1  # of a side. A point that is no further outside its box is moved onto the edge.


def in_boxes(points: Float[np.ndarray, "n P 2"], boxes: Float[np.ndarray, "n 4"]) -> Float[np.ndarray, "n P 2"]:
    """Points as shares of their boxes, where both were shares of the images. One that is cut away becomes NaN."""
    start, end = boxes[:, None, :2], boxes[:, None, 2:]
    moved = (points - start) / (end - start)
    return np.where((abs(moved - 0.5) <= 0.5 + _MARGIN).all(2, keepdims=True), moved.clip(0, 1), np.nan).astype("f4")


def _own(dataset: Dataset) -> Path:
    """CUB's folder, or the table that lists the images."""
    path = cub_folder() if dataset.source == "cub" else Path(dataset.source)
    if cub_root(path, _CUB_FILE) or (path.is_file() and dataset.preprocessing.text_columns):
        return path
    raise InputError(f"{dataset.source} has no boxes of its own. Give a table of them as --crop.")


def _table(given: Any, source: Source, place: str) -> pd.DataFrame:
    """The column `image`, and then the four of a layout."""
    if root := cub_root(given, _CUB_FILE):
        return cub_table(root, _CUB_FILE, ("image", *_SIZED), image="images.txt")
    if not (given.is_file() if isinstance(given, Path) else hasattr(given, "columns")):
        raise InputError(f"--crop {str(given)[:200]} is neither a table of boxes, nor boxes or none.")
    frame = text_frame(given, source, IMAGE_COLUMNS)
    image, plain = (
        first_among(IMAGE_COLUMNS, frame),
        {re.sub(r"[ _-]", "", name.lower()): name for name in frame.columns},
    )
    layout = next((names for names in _LAYOUTS if plain.keys() >= set(names)), None)
    if not (image and layout):
        raise InputError(
            f"{place} needs the columns image, x, y, width and height, or image, xmin, ymin, xmax and ymax. Its first "
            f"row, which must be the header, has {some(frame.columns, 8) or 'none'}."
        )
    return pd.DataFrame({"image": frame[image]} | {name: frame[plain[name]] for name in layout})


def _corners(frame: pd.DataFrame, place: str) -> Float[np.ndarray, "rows 4"]:
    """Left, top, right and bottom. NaN where all four cells are blank."""
    cells = frame.iloc[:, 1:].fillna("")
    corners, blank = numbers_in(cells, place), (cells == "").to_numpy().all(1)
    if not blank.all() and (np.abs(corners[~blank]) <= 1).all() and (corners % 1 > 0).any():
        raise InputError(f"{place}: the boxes' numbers are all at most 1. Give pixels, from the top left corner.")
    if cells.columns[2] in ("w", "width"):
        corners[:, 2:] += corners[:, :2]
    if (wrong := ~blank & ~(np.isfinite(corners).all(1) & (corners[:, 2:] > corners[:, :2]).all(1))).any():
        raise InputError(
            f"{place}, row {frame.index[wrong][0]}: {some(cells.iloc[wrong.argmax()])} make no box as "
            f"{', '.join(cells.columns)}. Correct them, or leave all four blank for the whole image."
        )
    return corners


def _is_about_another(given: Any, name: str, picture: Any) -> bool:
    """Whether the table's file name leads, from the table, to other contents. So queries never take a support's box."""
    if not (isinstance(given, Path) and isinstance(picture, Path) and (named := given.parent / name).is_file()):
        return False
    return picture.is_file() and not (named.samefile(picture) or filecmp.cmp(named, picture, shallow=False))


def _pixel_box(corners: Float[np.ndarray, " 4"], size: tuple[int, int]) -> tuple[int, ...] | None:
    """The whole pixels that the box touches, or None if most of it is outside the image."""
    if np.isnan(corners[0]):
        return 0, 0, *size
    start, end = corners.reshape(2, 2).clip(0, size)
    if 2 * np.prod(end - start) < np.prod(corners[2:] - corners[:2]):
        return None
    return tuple(int(edge) for edge in (*np.floor(start), *np.ceil(end)))


def with_boxes(dataset: Dataset, source: Source) -> Dataset:
    """The images cropped to the boxes of `source.crop`, or else to their own. Any points move with them."""
    if dataset.preprocessing.content == "numbers" and dataset.preprocessing.inverted is not None:
        raise InputError(f"{dataset.source} is resized already, so it cannot be cropped. Give its files instead.")
    given = _own(dataset) if source.crop is None or source.crop_is(OWN_BOXES) else source.crop
    given = Path(given).expanduser() if isinstance(given, str | os.PathLike) else given
    place, dataset = str(given) if isinstance(given, Path) else "The table of boxes", as_pictures(dataset)
    frame = _table(given, source, place)
    corners, names, pictures = _corners(frame, place), frame["image"].tolist(), list(dataset.x)
    found = [
        [] if rows and _is_about_another(given, names[rows[0]], picture) else rows
        for picture, rows in zip(pictures, rows_about(frame, pictures, dataset.inputs, place), strict=True)
    ]
    if bare := [str(p) if isinstance(p, Path) else dataset.inputs[i] for i, p in enumerate(pictures) if not found[i]]:
        raise InputError(
            f"{place} has no box for {some(bare, 3)}. It names {some(names, 2) or 'no image'}. Add a row for each "
            "image, with blank numbers to keep it whole."
        )
    crops, shares = [], np.empty((len(dataset), 4), np.float32)
    for i, (picture, (row, *others)) in enumerate(zip(pictures, found, strict=True)):
        if unlike := [other for other in others if not np.array_equal(corners[other], corners[row], equal_nan=True)]:
            raise InputError(
                f"{place}, rows {frame.index[row]} and {frame.index[unlike[0]]}: {names[row]!r} has two boxes. "
                "Keep one."
            )
        size = picture_size(picture)
        if (box := _pixel_box(corners[row], size)) is None:
            raise InputError(
                f"{place}, row {frame.index[row]}: the box of {names[row]!r} lies mostly outside its "
                f"{size[0]}x{size[1]} pixels. Give it in pixels of this file, from the top left corner."
            )
        crops.append(Cropped(picture, box))
        shares[i] = np.divide(box, size * 2)
    points = None if dataset.points is None else in_boxes(dataset.points, shares)
    form = dataclasses.replace(dataset.preprocessing, crop=True)
    return dataclasses.replace(dataset, x=objects(crops), boxes=shares, points=points, preprocessing=form)
