"""What a picture may be, and opening one: upright, within a limit on its size, and with one message if it fails."""

import contextlib
import dataclasses
import functools
import struct
import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from jfsl.data._mapped import Mapped
from jfsl.errors import InputError

MOST_PIXELS = 500_000_000  # Phones take 200 million.
RAW_SUFFIXES = {".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2"}
_HEIF_SUFFIXES = {".heic", ".heif", ".hif"}
_UNDECODED = {".jxl", ".svg", ".dcm"}  # They are refused by name, not passed over as other files are.
_NOT_PICTURES = {".eps", ".ps", ".h5", ".hdf", ".mpg", ".mpeg", ".pdf", ".bufr", ".grib"}  # Pillow lists these.
_DAMAGE = OSError, ValueError, SyntaxError, LookupError, TypeError, EOFError, RuntimeError, struct.error
_DECODED_ALONE = 2**24  # pixels. Eight threads with a larger picture each would take gigabytes.

_decoding, _limiting = threading.Lock(), threading.Lock()
_earlier_limits: list[int | None] = []


@dataclasses.dataclass(frozen=True, eq=False)
class Cropped:
    """The part of a picture within a `box`: left, top, right and bottom, in pixels of the upright picture."""

    whole: "Picture"
    box: tuple[int, ...]


Picture = Path | Image.Image | np.ndarray | Mapped | Cropped  # A `Mapped` has the picture as its only row.


def picture_suffixes() -> set[str]:
    return (Image.registered_extensions().keys() | RAW_SUFFIXES | _HEIF_SUFFIXES | _UNDECODED) - _NOT_PICTURES


def uncropped(picture: Picture) -> Picture:
    return picture.whole if isinstance(picture, Cropped) else picture


@contextlib.contextmanager
def _own_limit() -> Iterator[None]:
    """Pillow's limit is global, and below a phone's photos. The last thread to leave puts back what the first found."""
    with _limiting:
        _earlier_limits.append(Image.MAX_IMAGE_PIXELS)
        Image.MAX_IMAGE_PIXELS = MOST_PIXELS
    try:
        yield
    finally:
        with _limiting:
            Image.MAX_IMAGE_PIXELS = _earlier_limits.pop()


@functools.cache
def _register_heif() -> None:
    """For a file of any name, since some transfers call a phone's HEIC photo .jpg."""
    import pillow_heif

    pillow_heif.register_heif_opener()


@contextlib.contextmanager
def _file(path: Path) -> Iterator[Image.Image]:
    if path.suffix.lower() in RAW_SUFFIXES:  # Pillow would take it for a TIFF, and read its thumbnail.
        raise ValueError("it is a camera's raw file")
    _register_heif()
    with Image.open(path) as image:
        if image.format == "EPS":  # To decode it, Pillow would run it through Ghostscript.
            raise ValueError("it is a PostScript program")
        if image.width * image.height > MOST_PIXELS:  # Up to twice its limit, Pillow only warns.
            raise Image.DecompressionBombError
        yield image


@contextlib.contextmanager
def opened(picture: Picture) -> Iterator[Image.Image]:
    """The whole picture as it is stored. A file is not decoded yet."""
    picture = uncropped(picture)
    try:
        with _own_limit():
            if isinstance(picture, Path):
                with _file(picture) as image:
                    yield image
            elif isinstance(picture, np.ndarray | Mapped):
                pixels = picture[0] if isinstance(picture, Mapped) else picture
                yield Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
            else:
                assert isinstance(picture, Image.Image)
                yield picture.copy()  # The caller's image stays as it is.
    except (*_DAMAGE, Image.DecompressionBombError) as error:
        cause = str(error).strip()
        if isinstance(error, Image.DecompressionBombError):
            cause = f"its size exceeds the limit of {MOST_PIXELS:,} pixels"
        elif isinstance(error, Image.UnidentifiedImageError):
            cause = "it is damaged, or in a format that Pillow lacks"
        name = picture if isinstance(picture, Path) else getattr(picture, "filename", "") or "in memory"
        raise InputError(f"Cannot read the image {name}: {cause}. Replace it, convert it or remove it.") from None


@contextlib.contextmanager
def upright(picture: Picture, side: int | None = None) -> Iterator[Image.Image]:
    """Decoded, turned and cropped. A large JPEG that is wanted at a small `side` decodes faster at a lower scale."""
    with opened(picture) as image:
        stored = image.width * image.height
        if side and not isinstance(picture, Cropped):
            image.draft(None, (4 * side,) * 2)
        held = stored if image.info.get("progressive") else image.width * image.height
        with _decoding if held > _DECODED_ALONE else contextlib.nullcontext():
            ImageOps.exif_transpose(image, in_place=True)
            yield image.crop(picture.box) if isinstance(picture, Cropped) else image  # type: ignore[arg-type]


def upright_size(image: Image.Image) -> tuple[int, int]:
    return image.size[::-1] if image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8) else image.size


def picture_size(picture: Picture) -> tuple[int, int]:
    """The width and height when it is upright."""
    if isinstance(picture, Cropped):
        return picture.box[2] - picture.box[0], picture.box[3] - picture.box[1]
    if isinstance(picture, np.ndarray | Mapped):
        return picture.shape[-2], picture.shape[-3]
    with opened(picture) as image:
        return upright_size(image)
