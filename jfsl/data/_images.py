"""From pictures to arrays of pixels."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from PIL import Image

from jfsl.data._mapped import room_for_pixels
from jfsl.data._pictures import Cropped, Picture, opened, picture_size, upright, upright_size

DEFAULT_SIDE = 84
Shape = tuple[int, ...]  # height, width, channels


def natural_shape(pictures: Sequence[Picture] | np.ndarray, side: int | None) -> Shape:
    """Grey if all images are. Unless `side` is given, images of one small size keep it."""
    sizes, grey = set(), True
    for picture in pictures:
        with opened(picture) as image:
            # Finding a PNG's orientation would decode it, and it matters only to images that keep their size.
            small = side is None and max(image.size) <= DEFAULT_SIDE
            size = upright_size(image) if small else image.size
            sizes.add((picture_size(picture) if isinstance(picture, Cropped) else size)[::-1])
            grey &= image.mode != "P" and Image.getmodebase(image.mode) == "L"
    keep = side is None and len(sizes) == 1 and max(max(sizes)) <= DEFAULT_SIDE
    return (*(sizes.pop() if keep else (side or DEFAULT_SIDE,) * 2), 1 if grey else 3)


def _plain(image: Image.Image, channels: int) -> Image.Image:
    """Convert to 8-bit grey or RGB, with white behind what is transparent."""
    if image.mode == "F" or image.mode.startswith("I"):
        values = np.asarray(image)
        if image.mode == "F" or values.min() < 0 or values.max() > 65535:
            raise ValueError("its pixels have 32 bits, and so no agreed range")
        image = Image.fromarray((values / 257).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    mode = "L" if channels == 1 else "RGB"
    return image if image.mode == mode else image.convert(mode)  # To its own mode, Pillow would copy it.


def painted(picture: Picture) -> UInt8[np.ndarray, "h w"]:
    """How opaque each pixel is, or if all are alike in that, how bright."""
    with upright(picture) as image:
        if image.has_transparency_data and np.ptp(alpha := np.asarray(image.convert("RGBA"))[..., 3]):
            return alpha
        return np.asarray(_plain(image, 1))


def centre_box(
    size: tuple[int, int], shape: Shape, shorter_side: int, margin: Callable[[int], int]
) -> tuple[float, float, float, float]:
    """The part that fills `shape` once the shorter side is scaled. Of any spare pixels, `margin` lie before it."""
    width, height = (int(side * shorter_side / min(size)) for side in size)
    left, top = margin(width - shape[1]), margin(height - shape[0])
    x, y = size[0] / width, size[1] / height
    return left * x, top * y, (left + shape[1]) * x, (top + shape[0]) * y


def centre_of(image: Image.Image, shape: Shape, shorter_side: int) -> Image.Image:
    """As torchvision's Resize and then CenterCrop."""
    box = centre_box(image.size, shape, shorter_side, lambda spare: round(spare / 2))
    return image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR, box)


def read_images(
    pictures: Sequence[Picture] | np.ndarray, shape: Shape, resize: Callable[[Image.Image], Image.Image] | None = None
) -> UInt8[np.ndarray, "n h w c"]:
    """Decode the pictures, upright and in `shape`. Unless `resize` says otherwise, they are stretched to fit.

    A large result is the map of a temporary file.
    """
    pixels = room_for_pixels((len(pictures), *shape))

    def read(first: int) -> None:
        for row, picture in enumerate(pictures[first : first + step], first):
            with upright(picture, max(shape)) as image:
                plain = _plain(image, shape[2])
                fitted = resize(plain) if resize else plain.resize((shape[1], shape[0]), Image.Resampling.LANCZOS)
                pixels[row] = np.asarray(fitted).reshape(shape)

    # Threads help where decoding, which releases the interpreter's lock, outweighs the Python around it.
    sample = pictures[0]
    large = isinstance(sample, Path) and sample.exists() and sample.stat().st_size > 10_000
    step = 1 + len(pictures) // 4096 if large else 64  # Every waiting task takes memory.
    with ThreadPoolExecutor(8 if large else 1) as pool:
        list(pool.map(read, range(0, len(pictures), step)))
    return pixels


def picture_bytes(picture: Picture) -> bytes:
    """Bytes that differ whenever the decoded pictures do."""
    if isinstance(picture, Cropped):
        return f"cropped to {picture.box}".encode() + picture_bytes(picture.whole)
    if isinstance(picture, Path) and picture.is_file():
        return picture.read_bytes()
    with upright(picture) as image:
        return repr(image.size).encode() + _plain(image, 3).tobytes()
