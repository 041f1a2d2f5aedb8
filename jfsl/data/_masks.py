"""Concepts that are the same pixels of every image."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from jfsl.data._array_files import arrays_in
from jfsl.data._concept_files import check_names, concept_path, where
from jfsl.data._folder import listing
from jfsl.data._images import Shape, painted
from jfsl.data._labels import label_text
from jfsl.data._pictures import picture_suffixes
from jfsl.errors import InputError


def are_masks(concepts: Any) -> bool:
    """An `.npz` file, a picture, a folder of pictures, or a mapping to arrays of two axes."""
    if path := concept_path(concepts):
        files = listing(path) if path.is_dir() else [path]
        return path.suffix.lower() == ".npz" or any(file.suffix.lower() in picture_suffixes() for file in files)
    return isinstance(concepts, Mapping) and any(
        getattr(mask, "ndim", 0) >= 2 or (isinstance(mask, list) and any(isinstance(row, list) for row in mask))
        for mask in concepts.values()
    )


def _arrays(concepts: Any) -> Mapping[Any, Any]:
    if (path := concept_path(concepts)) is None:
        return concepts
    if path.suffix.lower() == ".npz":
        return arrays_in(path)
    files = listing(path) if path.is_dir() else [path]
    pictures = [file for file in files if file.suffix.lower() in picture_suffixes()]
    return {file.stem: painted(file) for file in pictures}


def read_masks(concepts: Any, shape: Shape) -> dict[str, list[int]]:
    """Each mask's places among the flat values of an image. It is stretched to `shape`, and its bright part counts."""
    masks, place = {}, where(concepts)
    for name, given in _arrays(concepts).items():
        ragged = isinstance(given, list) and len({np.size(row) for row in given}) > 1
        mask = np.asarray(None if ragged else given)
        if mask.ndim != 2 or mask.dtype.kind not in "biuf" or not mask.size:
            raise InputError(f"{place}: the mask {name!r} must be numbers in the shape [height, width].")
        inside = Image.fromarray((mask > max(mask.max() / 2, 0)).astype(np.float32))
        kept = np.asarray(inside.resize((shape[1], shape[0]), Image.Resampling.BOX)) >= 0.5
        if kept.all() or not kept.any():
            raise InputError(
                f"{place}: the mask {name!r} {'covers everything' if kept.any() else 'is empty'} at "
                f"{shape[1]}x{shape[0]} pixels. Make its area white, or 1, and the rest black, or 0."
            )
        masks[label_text(name)] = np.flatnonzero(np.broadcast_to(kept[..., None], shape)).tolist()
    check_names(masks, place)
    return masks
