"""Arrays in an `.npz` file or in `.npy` files. A large `x` stays on the disk."""

import contextlib
import dataclasses
import math
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jfsl.data._arrays import from_arrays
from jfsl.data._damage import parsing
from jfsl.data._dataset import Dataset
from jfsl.data._folder import listing
from jfsl.data._labels import labels_for
from jfsl.data._mapped import is_large
from jfsl.errors import InputError, log, some

_NAMES = "x", "y", "seen_classes", "group", "picture_note"
_BYTES_AT_ONCE = 2**18
_ZIP_HEADER = struct.Struct("<26xHH")  # It ends with the lengths of the two fields that lie between it and a member.


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    with parsing(path):
        try:
            yield
        except ValueError as error:
            if "allow_pickle" not in str(error) and "Python objects" not in str(error):
                raise
            raise InputError(
                f"{path} holds Python objects, which could run code when loaded. Save x as numbers, and y as "
                "numbers or as `y.astype(str)`."
            ) from None


def _mapped_member(path: Path, archive: zipfile.ZipFile, name: str) -> np.memmap | None:
    """A large array of the archive, unless it is compressed."""
    info = next(info for info in archive.infolist() if info.filename.removesuffix(".npy") == name)
    if not is_large(info.file_size):
        return None
    if info.compress_type != zipfile.ZIP_STORED:
        log.warning(f"{path} is compressed, so all of {name} is read into memory. np.savez would let it stay on disk.")
        return None
    with archive.open(info) as member:
        short = np.lib.format.read_magic(member) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if short else np.lib.format.read_array_header_2_0
        (shape, by_columns, dtype), header = read(member), member.tell()
        while member.read(_BYTES_AT_ONCE):  # At its end, zipfile verifies the checksum.
            pass
    if dtype.hasobject or header + math.prod(shape) * dtype.itemsize != info.file_size:
        raise ValueError("Python objects" if dtype.hasobject else f"{name} is not as long as its shape says")
    with path.open("rb") as file:
        file.seek(info.header_offset)
        fields = sum(_ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size)))
        return np.memmap(file, dtype, "r", file.tell() + fields + header, shape, "F" if by_columns else "C")


def arrays_in(path: Path, examples: bool = False) -> dict[str, Any]:
    """The arrays of an `.npz` file by name. With `examples`, those that are no part of a data set are None."""

    def read(name: str) -> Any:
        if examples and name.lower() not in _NAMES:
            return None
        mapped = _mapped_member(path, archive.zip, name) if examples and name.lower() == "x" else None  # type: ignore[arg-type]
        return archive[name] if mapped is None else mapped

    with _reading(path), path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        return {name: read(name) for name in archive.files}


def npy_files(folder: Path) -> dict[str, Path]:
    """A folder's arrays by name, if `x.npy` is among them."""
    files = {path.stem.lower(): path for path in listing(folder) if path.suffix.lower() == ".npy"}
    return files if "x" in files else {}


def _npy(path: Path) -> np.memmap:
    with _reading(path):
        return np.lib.format.open_memmap(path, "r")


def read_arrays(path: Path, labelled: bool, values: bool = False) -> Dataset:
    """From an `.npz` file, a folder with `x.npy`, that file itself, or any other `.npy` file, which is a lone `x`.

    With `values`, the array `y` is left in `targets`, and any `group` has the tasks.
    """
    if path.is_dir() or path.name.lower() == "x.npy":
        files = npy_files(path if path.is_dir() else path.parent)
        arrays = {name: _npy(file) if name in _NAMES else None for name, file in files.items()}
    else:
        arrays = {"x": _npy(path)} if path.suffix.lower() == ".npy" else arrays_in(path, examples=True)
    x, *rest = map({name.lower(): arrays[name] for name in sorted(arrays)}.get, _NAMES)
    y, seen, groups, note = (None if array is None else np.array(array) for array in rest)
    if x is None or (y is None and labelled):
        remedy = "" if path.suffix.lower() == ".npz" else " Put x.npy and y.npy in one folder."
        raise InputError(f"{path} needs arrays named x and y, but has {some(sorted(arrays)) or 'none'}.{remedy}")
    dataset = from_arrays(x, None if values else y, str(path))
    names = () if seen is None else tuple(map(str, seen.flat))
    owners = np.array(labels_for(groups, len(dataset), str(path))) if values and groups is not None else None
    dataset = dataclasses.replace(dataset, picture_note=None if note is None else str(note))
    return dataclasses.replace(dataset, seen=names, targets=y if values else None, owners=owners)
