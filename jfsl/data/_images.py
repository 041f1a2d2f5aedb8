"""Decoding image files into one array of pixels."""

import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from PIL import ExifTags, Image, ImageOps

from jfsl.errors import InputError

DEFAULT_SIDE = 84
Shape = tuple[int, ...]  # height, width, channels


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = "it is damaged, or in a format that Pillow lacks" if "identify" in str(error) else error
        raise InputError(f"Cannot read the image {path}: {cause}. Replace it, convert it or remove it.") from None


def natural_shape(paths: Sequence[Path], side: int | None) -> Shape:
    """Grey if all images are. Unless `side` is given, images of one small size keep it."""
    sizes, grey = set(), True
    for path in paths:
        with _opened(path) as image:
            # Finding a PNG's orientation would decode it, and it matters only to images that keep their size.
            small = side is None and max(image.size) <= DEFAULT_SIDE
            turned = small and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            sizes.add(image.size if turned else image.size[::-1])
            grey &= image.mode != "P" and Image.getmodebase(image.mode) == "L"
    keep = side is None and len(sizes) == 1 and max(max(sizes)) <= DEFAULT_SIDE
    return (*(sizes.pop() if keep else (side or DEFAULT_SIDE,) * 2), 1 if grey else 3)


def fit(image: Image.Image, shape: Shape) -> UInt8[np.ndarray, "h w c"]:
    """Convert to 8-bit grey or RGB, with white behind what is transparent, and resize without cropping."""
    if image.mode == "F" or image.mode.startswith("I"):
        values = np.asarray(image)
        if image.mode == "F" or values.min() < 0 or values.max() > 65535:
            raise ValueError("its pixels have 32 bits, and so no agreed range")
        image = Image.fromarray((values / 257).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("L" if shape[2] == 1 else "RGB")
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.LANCZOS)).reshape(shape)


def read_images(paths: Sequence[Path], shape: Shape) -> UInt8[np.ndarray, "n h w c"]:
    """Decode the files, upright and fitted to `shape`."""
    pixels = np.empty((len(paths), *shape), np.uint8)

    def read(first: int) -> None:
        for row, path in enumerate(paths[first : first + 16], first):
            with _opened(path) as image:
                image.draft(None, (4 * max(shape),) * 2)  # A large JPEG decodes faster at a lower scale.
                ImageOps.exif_transpose(image, in_place=True)
                pixels[row] = fit(image, shape)

    # Threads help where decoding, which releases the interpreter's lock, outweighs the Python around it.
    large = paths[0].exists() and paths[0].stat().st_size > 10_000
    with ThreadPoolExecutor(None if large else 1) as pool:
        list(pool.map(read, range(0, len(paths), 16)))
    return pixels
