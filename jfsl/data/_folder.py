"""A folder of images or text files, with one sub-folder for each class."""

import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path

from jfsl.data._dataset import Dataset, Reading, objects
from jfsl.data._labels import label_text
from jfsl.data._pictures import RAW_SUFFIXES, picture_suffixes
from jfsl.data._preprocessing import PICTURES, TEXTS
from jfsl.data._texts import read_text
from jfsl.errors import InputError, log, some
from jfsl.source import Source

_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "icon\r", "$recycle.bin", "system volume information"}
_EDITS = (".aae", ".xmp")  # what photo programs keep beside a picture
_TWINS = {".mov", ".mp4", ".json", *RAW_SUFFIXES}  # a live photo's film, an export's notes, and a camera's raw copy
TEXT_SUFFIXES = {".txt", ".text", ".md", ".eml", ""}

Parts = tuple[str, ...]


def is_visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and name.lower() not in _CLUTTER and not name.lower().endswith(_EDITS)


def listing(folder: Path) -> list[Path]:
    """What a folder holds, without hidden files and clutter."""
    return [folder / name for name in sorted(filter(is_visible, os.listdir(folder)))]  # noqa: PTH208


def _walk(folder: str, parts: Parts = (), above: frozenset[str] = frozenset()) -> Iterator[tuple[Parts, bool]]:
    """Every visible entry, with whether it is a folder. Links are followed unless they lead in a circle."""
    real = os.path.realpath(folder)
    if real in above:
        return
    with os.scandir(folder) as found:
        entries = [entry for entry in found if is_visible(entry.name)]
    for entry in entries:
        yield (*parts, entry.name), entry.is_dir()
        if entry.is_dir():
            yield from _walk(entry.path, (*parts, entry.name), above | {real})


def _name(parts: Parts) -> str:
    return "/".join(map(label_text, parts))


def _suffix(parts: Parts) -> str:
    """Of a name such as 49960 or 2024.01, there is none."""
    suffix = Path(parts[-1]).suffix.lower()
    return "" if suffix[1:].isdigit() else suffix


def _without_twins(files: dict[Parts, str]) -> dict[Parts, str]:
    """Leave out what a phone or a camera saves under the name of a photo. `files` has each one's suffix."""

    def key(parts: Parts) -> Parts:
        return *parts[:-1], parts[-1].partition(".")[0].casefold()

    if _TWINS.isdisjoint(files.values()):
        return files
    suffixes = picture_suffixes() - _TWINS
    photos = {key(parts) for parts, suffix in files.items() if suffix in suffixes}
    return {parts: suffix for parts, suffix in files.items() if suffix not in _TWINS or key(parts) not in photos}


def list_files(
    root: Path,
    class_depth: int | None,
    reading: Reading = Reading(),  # noqa: B008
) -> tuple[list[Parts], list[str], list[str]]:
    """The images below `root`, or else its texts, in a fixed order; their labels; and the classes that have none.

    A file outside any class gets the label "". A model's depth applies only where it would otherwise be unclear.
    """
    entries = sorted(_walk(str(root)), key=lambda entry: _name(entry[0]).split("/"))
    everything = _without_twins({parts: _suffix(parts) for parts, is_folder in entries if not is_folder})
    kinds = {"images": picture_suffixes(), "texts": TEXT_SUFFIXES}
    found = {kind: [parts for parts, suffix in everything.items() if suffix in kinds[kind]] for kind in kinds}
    # A few notes among photos, or a few pictures among documents, decide nothing. Captions come one to a photo.
    kind = "images" if 2 * len(found["images"]) >= len(found["texts"]) else "texts"
    if reading.like and found[wanted := "texts" if reading.like.content == "texts" else "images"]:
        kind = wanted
    if not (files := found[kind]):
        raise InputError(f"{root} holds no images and no text files. It needs one sub-folder of them for each class.")

    usual = reading.like.class_depth if reading.like else None
    deep = next((parts for parts in files if len(parts) > 2), None)
    depth = 0 if reading.queries else class_depth or (usual if deep else None) or 1
    if deep and depth and not (class_depth or usual):
        raise InputError(
            f"{root}: {'/'.join(deep)} lies {len(deep) - 1} folders deep, so its class is unclear. Name the "
            f"folder whose sub-folders are the classes, or give --class-depth 1 for {deep[0]!r} or "
            f"--class-depth 2 for {'/'.join(deep[:2])!r}."
        )
    filled = {parts[:depth] for parts in files}
    empty = [_name(parts) for parts, is_folder in entries if is_folder and len(parts) == depth and parts not in filled]
    if empty and (kind == "images" or reading.labelled):
        raise InputError(f"{root}: no {kind} in {some(empty)}. Add some, or remove the folder.")
    if others := [parts for parts, suffix in everything.items() if suffix not in kinds[kind] and len(parts) > depth]:
        log.warning(f"{root}: passed over {some(map(_name, others), 3)}: not named as {kind}.")
    return files, [_name(parts[:depth]) if len(parts) > depth else "" for parts in files], empty


def read_folder(source: Source, reading: Reading) -> Dataset:
    """Images stay files. An empty folder among folders of texts is a class that has only its name."""
    root = Path(source.location)
    files, labels, empty = list_files(root, source.class_depth, reading)
    paths, inputs = [root.joinpath(*parts) for parts in files], ["/".join(parts) for parts in files]
    if _suffix(files[0]) in TEXT_SUFFIXES:
        x = objects([*(read_text(source, path) for path in paths), *[""] * len(empty)])
        form = dataclasses.replace(TEXTS, class_depth=source.class_depth)
    else:
        x, form = objects(paths), dataclasses.replace(PICTURES, class_depth=source.class_depth)
    return Dataset.from_labels(x, labels + empty, inputs + empty, str(root), form)
