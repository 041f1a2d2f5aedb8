"""Matching the rows of a table of keypoints or boxes to the pictures that they are about."""

import re
from collections import defaultdict
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from jfsl.data._column_names import FILE_NAMES
from jfsl.data._labels import label_text
from jfsl.errors import InputError

IMAGE_COLUMNS = (*FILE_NAMES, "input", "row")
Key = tuple[str, ...]


def key_of(name: object) -> Key:
    return tuple(part for part in re.split(r"[/\\]", label_text(name).casefold()) if part not in ("", ".", ".."))


def known_end(name: Path | str, known: Container[Key]) -> Key | None:
    """The longest end of a picture's path that the table has, or else its number."""
    path = key_of(name.absolute() if isinstance(name, Path) else name.removeprefix("row "))
    return next((path[i:] for i in range(len(path)) if path[i:] in known), None)


def rows_about(frame: pd.DataFrame, pictures: Sequence[Any], inputs: Sequence[str], place: str) -> list[list[int]]:
    """Each picture's rows of the table."""
    by_image, owners, result = defaultdict[Key, list[int]](list), dict[Key, Any](), []
    for name, rows in frame.groupby("image", sort=False).indices.items():
        by_image[key_of(name)] += map(int, rows)
    for picture, name in zip(pictures, inputs, strict=True):
        end = known_end(picture if isinstance(picture, Path) else name, by_image)
        if end and owners.setdefault(end, name) != name:
            raise InputError(f"{place}: {'/'.join(end)!r} may be {owners[end]} or {name}. Give it with its folder.")
        result.append(by_image[end] if end else [])
    return result


def cub_root(given: Any, file: str) -> Path | None:
    """The folder that has this `file` of CUB's annotations, if `given` is that file or a folder of the data set."""
    if not (isinstance(given, Path) and (given.is_dir() or given.name == Path(file).name)):
        return None
    folders = [given, *given.absolute().parents[:2]]
    return next((folder for folder in folders if (folder / file).is_file()), None)


def cub_table(root: Path, file: str, columns: Sequence[str], **names: str) -> pd.DataFrame:
    """One of CUB's annotation files, as text. `names` has, for each column of numbers, the file that names them."""
    try:
        frame = pd.read_csv(root / file, sep=r"\s+", names=list(columns), dtype=str)
        for column, listing in names.items():
            lines = (root / listing).read_text("utf-8").splitlines()
            named = dict(line.strip().split(" ", 1) for line in lines if line.strip())
            frame[column] = [named[number] for number in frame[column]]
    except (ValueError, KeyError, FileNotFoundError) as error:
        raise InputError(f"The annotations in {root} are damaged ({error!r}). Unpack them again.") from None
    return frame.set_axis(frame.index + 1)
