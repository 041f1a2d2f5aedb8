"""Examples on a page: their pictures, their texts, or else their names."""

import io
import re
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from jaxtyping import UInt8
from PIL import Image

from jfsl.data import Dataset, as_pictures, names_of, picture_size, read_images
from jfsl.results._html import box, data_address, text

_SIDE, _LONGEST_TEXT = 128, 240
_MOST_LOSSLESS = 48  # the side up to which a picture is shown pixel for pixel
_JOINTS = re.compile(r"(?<=[_./])(?=[^\W\d_])(?![^<]*>)")  # outside tags, where a name like "017.Blue_Jay" may wrap


def as_bytes(picture: Any) -> Any:
    """An array of other numbers is stretched to run from 0 to 255. Any other picture stays as it is."""
    if not isinstance(picture, np.ndarray) or picture.dtype == np.uint8:
        return picture
    return (255 * (picture - picture.min()) / (np.ptp(picture) or 1)).astype(np.uint8)


def shrunk(picture: Any, longest: int) -> UInt8[np.ndarray, "h w 3"]:
    """Its pixels, with no side above `longest`."""
    size = picture_size(picture)
    width, height = (max(1, round(side * min(1, longest / max(size)))) for side in size)
    return read_images([picture], (height, width, 3), lambda image: image.resize((width, height), reducing_gap=1.5))[0]


def picture_of(dataset: Dataset, row: int) -> Any:
    """As `read_images` takes it, or None if the example is not one."""
    form = dataset.preprocessing
    if form.content != "images" and not (form.content == "numbers" and dataset.x.ndim == 4 and dataset.x.shape[3] <= 4):
        return None
    picture = as_bytes(as_pictures(dataset.take([row])).x[0])
    return 255 - picture if form.inverted and dataset.x.dtype != object else picture


def _thumbnail(picture: Any) -> tuple[str, bool]:
    """Its address, and whether its pixels are few enough to be shown as squares."""
    pixels, file = shrunk(picture, _SIDE), io.BytesIO()
    kind = "png" if max(pixels.shape[:2]) <= _MOST_LOSSLESS else "jpeg"
    Image.fromarray(pixels).save(file, kind, quality=75)
    return data_address(file.getvalue(), kind), kind == "png"


class Gallery:
    """Each picture is stored once, as a rule of `style`, however often the page shows it."""

    def __init__(self) -> None:
        self._classes: dict[Hashable, str] = {}
        self._rules: list[str] = []

    @property
    def style(self) -> str:
        return "".join(self._rules)

    def picture(self, picture: Any, name: str, identity: Hashable) -> str:
        if identity not in self._classes:
            (address, coarse), own = _thumbnail(picture), f"p{len(self._rules)}"
            self._rules.append(f".{own} {{ background-image: url({address}) }}\n")
            self._classes[identity] = f"picture {own}" + " coarse" * coarse
        return f'<span class="{self._classes[identity]}" role="img" title="{text(name)}"></span>'

    def example(self, dataset: Dataset, row: int) -> str:
        (name,), picture = names_of(dataset.take([row])), picture_of(dataset, row)
        if picture is not None:
            return self.picture(picture, name, (id(dataset), row))
        content = dataset.x[row] if dataset.preprocessing.content == "texts" else name
        place = text(dataset.inputs[row])
        return f'<span class="example" dir="auto" title="{place}">{text(content, _LONGEST_TEXT)}</span>'


def captioned(examples: Iterable[tuple[str, str]]) -> str:
    """A grid of examples from a `Gallery`, each with its caption as HTML."""
    figures = [
        f"<figure>{example}<figcaption>{_JOINTS.sub('<wbr>', caption)}</figcaption></figure>"
        for example, caption in examples
    ]
    return box("gallery" + " pictures" * any('<span class="picture ' in each for each in figures), figures)
