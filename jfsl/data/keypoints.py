"""Where each image's parts are: CUB's annotations, or a table of keypoints."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jfsl.data._annotations import IMAGE_COLUMNS, Key, cub_root, cub_table, key_of, known_end, rows_about
from jfsl.data._boxes import in_boxes
from jfsl.data._column_names import first_among
from jfsl.data._concept_files import check_names, concept_path, keyword, where
from jfsl.data._conform import as_pictures
from jfsl.data._cub import cub_folder
from jfsl.data._dataset import Dataset
from jfsl.data._labels import note_lookalikes
from jfsl.data._numbers import numbers_in
from jfsl.data._pictures import picture_size, uncropped
from jfsl.data._preprocessing import ConceptSet
from jfsl.data._text_frames import text_frame
from jfsl.errors import InputError, log, some
from jfsl.source import Source

_COLUMNS = {
    "image": IMAGE_COLUMNS,
    "part": ("part", "keypoint", "concept", "name", "point"),
    "x": ("x",),
    "y": ("y",),
}
_CUB_FILE = "parts/part_locs.txt"
_CUB_NAMES = {"image": "images.txt", "part": "parts/parts.txt"}
_VISIBLE = ("visible", "visibility", "is_visible", "vis", "v")
_MARGIN = 0.1  # of a side. A point that is no further outside is moved onto the edge.


def _from_table(table: Any, source: Source) -> pd.DataFrame:
    if not (isinstance(table, Path) or hasattr(table, "columns")):
        raise InputError("The concepts of images are a table of keypoints, masks, parts or discover.")
    frame = text_frame(table, source, (*IMAGE_COLUMNS, *_COLUMNS["part"]))
    found = {name: first_among(names, frame) for name, names in (_COLUMNS | {"visible": _VISIBLE}).items()}
    if not all(found[name] for name in _COLUMNS):
        raise InputError(
            f"{where(table)} needs the columns image, part, x and y, but has {some(frame.columns) or 'none'}."
        )
    if len(blank := frame.index[(frame[[found["image"], found["part"]]] == "").any(axis=1)]):
        raise InputError(
            f"{where(table)}, row {blank[0]}: the image or the part is blank. Fill it in, or remove the row."
        )
    return pd.DataFrame({name: frame[column] if column else "1" for name, column in found.items()})


def _coordinates(frame: pd.DataFrame, place: str) -> np.ndarray:
    """NaN for a part that is not visible, or whose x and y are both blank or both -1."""
    hidden = frame["visible"].str.lower().isin(["0", "0.0", "false", "no"]).to_numpy()
    cells = frame[["x", "y"]].fillna("")
    points = numbers_in(cells, place)
    hidden = hidden | cells.isin(["", "NA", "nan", "NaN"]).to_numpy().all(1) | (points == -1).all(1)
    if (wrong := ~hidden & ~np.isfinite(points).all(1)).any():
        x, y = cells.to_numpy()[wrong.argmax()]
        raise InputError(
            f"{place}, row {frame.index[wrong.argmax()]}: x and y are {x!r} and {y!r}, but must be numbers."
        )
    return np.where(hidden[:, None], np.nan, points)


def _pictures(dataset: Dataset) -> list[Any]:
    """The whole files, even where they are cropped or decoded already, since keypoints count their pixels."""
    folder = cub_folder() / "images" if dataset.source == "cub" else Path(dataset.source)
    if dataset.x.dtype == object:
        return list(map(uncropped, dataset.x))
    pictures = list(as_pictures(dataset).x)
    if dataset.preprocessing.inverted is not None:
        pictures = [
            next((path for path in (folder / name, Path(name)) if path.is_file()), pixels)
            for name, pixels in zip(dataset.inputs, pictures, strict=True)
        ]
    if dataset.boxes is not None and not all(isinstance(picture, Path) for picture in pictures):
        raise InputError(f"{dataset.source} is cropped and resized already. Give the keypoints along with the boxes.")
    return pictures


def check_apart(source: Source, earlier: Iterable[tuple[str, str]], later: Iterable[tuple[str, str]]) -> None:
    """Refuse a table whose rows for an `earlier` picture would serve another too. Each is a name and a digest."""
    given = concept_path(source.concepts) or source.concepts
    if cub_root(given, _CUB_FILE) or keyword(given)[0]:
        return
    known = set(map(key_of, _from_table(given, source)["image"].unique()))

    def end(name: str) -> Key | None:
        return known_end(name if name.startswith("row ") else Path(name), known)

    owners = {end(name): (name, digest) for name, digest in earlier}
    for name, digest in later:
        if (key := end(name)) and key in owners and owners[key][1] != digest:
            raise InputError(
                f"{where(given)}: {'/'.join(key)!r} may be the support's {owners[key][0]} or the new {name}. Give "
                "files with their folders, or the new images their own table, as Source(images, concepts=table)."
            )


def with_keypoints(dataset: Dataset, source: Source, like: ConceptSet | None) -> Dataset:
    """The images with their points, for the parts of `like` or else those of the annotations."""
    given = concept_path(source.concepts) or source.concepts
    if given is None or keyword(given)[0]:
        if dataset.source != "cub":
            raise InputError(
                f"{dataset.source} needs the places of its parts. Give a table of keypoints as --concepts."
            )
        given = cub_folder()
    root, place = cub_root(given, _CUB_FILE), where(given)
    frame = cub_table(root, _CUB_FILE, (*_COLUMNS, "visible"), **_CUB_NAMES) if root else _from_table(given, source)
    names = like.names if like else check_names(dict.fromkeys(frame["part"]), place)
    note_lookalikes(frame["part"].unique(), place)
    parts = frame["part"].map({name: i for i, name in enumerate(names)}).fillna(-1).to_numpy(int)
    if (parts < 0).all():
        raise InputError(f"{place} has the parts {some(frame['part'].unique())}, but the model {some(names)}.")
    if (parts < 0).any():
        log.warning(f"{place}: the model lacks the parts {some(frame['part'][parts < 0].unique())}.")

    coordinates, pictures = _coordinates(frame, place), _pictures(dataset)
    points, bare = np.full((len(dataset), len(names), 2), np.nan, np.float32), []
    if np.isfinite(coordinates).any() and np.nanmax(coordinates) <= 1 and (coordinates % 1 > 0).any():
        raise InputError(f"{place}: x and y are all at most 1. Give them in pixels, from the top left corner.")
    for i, listed in enumerate(rows_about(frame, pictures, dataset.inputs, place)):
        rows = [row for row in listed if parts[row] >= 0]
        if not rows:
            bare.append(dataset.inputs[i])
            continue
        size = picture_size(pictures[i])
        shares, seen = coordinates[rows] / size, parts[rows].tolist()
        faults = {f"lies far outside its {size[0]}x{size[1]} pixels": (abs(shares - 0.5) > 0.5 + _MARGIN).any(1)}
        faults["is given more than once"] = np.array([seen.count(part) > 1 for part in seen])
        for fault, wrong in faults.items():
            if wrong.any():
                row = rows[wrong.argmax()]
                raise InputError(
                    f"{place}, row {frame.index[row]}: {names[parts[row]]!r} of {dataset.inputs[i]}, at "
                    f"({coordinates[row, 0]:g}, {coordinates[row, 1]:g}), {fault}. Each part needs one x and y, in "
                    "pixels from the top left corner, or blanks."
                )
        points[i, seen] = shares.clip(0, 1)
    if len(bare) == len(dataset):
        raise InputError(f"{place} names {some(frame['image'].unique(), 3)}, but {dataset.source} has {some(bare, 3)}.")
    if bare:
        log.warning(f"{place} has no keypoints for {some(bare, 3)}. There, only the whole image counts.")
    points = points if dataset.boxes is None else in_boxes(points, dataset.boxes)
    form = dataclasses.replace(dataset.preprocessing, concepts=like or ConceptSet("parts", names))
    return dataclasses.replace(dataset, points=points, preprocessing=form)
