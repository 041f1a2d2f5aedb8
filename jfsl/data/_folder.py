"""A folder of images, with one sub-folder for each class."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from jfsl.data._dataset import Dataset, Preprocessing
from jfsl.data._images import natural_shape, read_images
from jfsl.errors import InputError, log, some
from jfsl.source import Source

_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "icon\r"}
# Pictures that Pillow may lack a decoder for. They are refused by name, not passed over as other files are.
_OTHER_PICTURES = {".heic", ".heif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".svg", ".dcm"}
_NOT_PICTURES = {".eps", ".ps", ".h5", ".hdf", ".mpg", ".mpeg", ".pdf", ".bufr", ".grib"}  # Pillow lists these.

Parts = tuple[str, ...]


def _walk(folder: str, parts: Parts = (), above: frozenset[str] = frozenset()) -> Iterator[tuple[Parts, bool]]:
    """Every visible entry, with whether it is a folder. Links are followed unless they lead in a circle."""
    real = os.path.realpath(folder)
    if real in above:
        return
    with os.scandir(folder) as listing:
        entries = [e for e in listing if not e.name.startswith(".") and e.name.lower() not in _CLUTTER]
    for entry in entries:
        yield (*parts, entry.name), entry.is_dir()
        if entry.is_dir():
            yield from _walk(entry.path, (*parts, entry.name), above | {real})


def _name(parts: Parts) -> str:
    """One spelling on every file system: macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", "/".join(part.strip() for part in parts))


def list_images(root: Path, class_depth: int | None, usual: int | None = None) -> tuple[list[Parts], list[str]]:
    """The images below `root` in a fixed order, and their labels. An image outside any class gets "".

    A model's `usual` depth applies only where the depth would otherwise be unclear.
    """
    suffixes = (Image.registered_extensions().keys() | _OTHER_PICTURES) - _NOT_PICTURES
    entries = sorted(_walk(str(root)), key=lambda entry: _name(entry[0]).split("/"))
    files = {parts: "." + parts[-1].rpartition(".")[2].lower() for parts, is_folder in entries if not is_folder}
    images = [parts for parts, suffix in files.items() if suffix in suffixes]
    if not images:
        raise InputError(f"{root} holds no images. It needs one sub-folder of images for each class.")

    deep = next((parts for parts in images if len(parts) > 2), None)
    depth = class_depth or (usual if deep else None) or 1
    if deep and not (class_depth or usual):
        raise InputError(
            f"{root}: {'/'.join(deep)} lies {len(deep) - 1} folders deep, so its class is unclear. Name the "
            f"folder whose sub-folders are the classes, or give --class-depth 1 for {deep[0]!r} or "
            f"--class-depth 2 for {'/'.join(deep[:2])!r}."
        )
    filled = {parts[:depth] for parts in images}
    if empty := [parts for parts, is_folder in entries if is_folder and len(parts) == depth and parts not in filled]:
        raise InputError(f"{root}: no images in {some(map(_name, empty))}. Add some, or remove the folder.")
    if others := [parts for parts, suffix in files.items() if suffix not in suffixes and len(parts) > depth]:
        log.warning(f"{root}: passed over {some(map(_name, others), 3)}: not named as images.")
    return images, [_name(parts[:depth]) if len(parts) > depth else "" for parts in images]


def read_folder(source: Source, like: Preprocessing | None) -> Dataset:
    root, depth = Path(source.location), source.class_depth
    images, labels = list_images(root, depth, like.class_depth if like else None)
    paths = [root.joinpath(*parts) for parts in images]
    takes_pixels = like and len(like.shape) == 3 and like.shape[2] in (1, 3)
    shape = like.shape if like and takes_pixels else natural_shape(paths, source.image_size)
    preprocessing = Preprocessing(shape, pixels=True, inverted=False, class_depth=depth)
    inputs = ["/".join(parts) for parts in images]
    return Dataset.from_labels(read_images(paths, shape), labels, inputs, str(root), preprocessing)
