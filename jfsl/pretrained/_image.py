"""What pretrained image models do alike: crop the centre of each picture, and encode it in batches."""

import os
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, UInt8
from PIL import Image

from jfsl import engine
from jfsl.data import centre_box, picture_bytes, read_images
from jfsl.pretrained._base import Examples, Pretrained
from jfsl.pretrained._weights import Params

_IMAGES_PER_BATCH = {"cpu": 2}


class ImageModel(Pretrained):
    """Its module has the side of a `patch`, and with `all_tokens` gives the patches' vectors after the image's."""

    takes, chunk = "images", 64
    shortest: int
    crop: tuple[int, int]
    filter: Image.Resampling

    def _sample(self) -> UInt8[np.ndarray, "1 h w 3"]:
        return np.zeros((1, *self.crop, 3), np.uint8)

    def _content(self, example: Any) -> bytes:
        return picture_bytes(_picture(example))

    def _margin(self, spare: int) -> int:
        """How many of the spare pixels lie before the crop."""
        return spare // 2

    def box(self, size: tuple[int, int]) -> tuple[float, float, float, float]:
        """What the model sees of an image of this size: the centre, once the shorter side is scaled to the model's."""
        return centre_box(size, self.crop, self.shortest, self._margin)

    def _resize(self, image: Image.Image) -> Image.Image:
        return image.resize(self.crop[::-1], self.filter, self.box(image.size))

    def inputs(self, examples: Examples) -> UInt8[np.ndarray, "n h w 3"]:
        return read_images([_picture(example) for example in examples], (*self.crop, 3), self._resize)

    def apply(self, params: Params, inputs: Array) -> Float[Array, "n d"]:
        return self.module.apply({"params": params}, inputs)

    def _encode(self, examples: Examples) -> Float[np.ndarray, "n d"]:
        return self._run(self.module, examples)

    def tokens(self, examples: Examples) -> Float[np.ndarray, "n tokens d"]:
        """The vector of each image, and then its patches, row by row. They are not cached."""
        return self._run(self.module.clone(all_tokens=True), examples)

    def _run(self, module: Any, examples: Examples) -> np.ndarray:
        pixels, size = self.inputs(examples), _IMAGES_PER_BATCH.get(jax.default_backend(), self.chunk)
        batches = (pixels.take(range(first, first + size), 0, mode="clip") for first in range(0, len(pixels), size))
        return np.concatenate(list(engine.embed_batches(module, self._frozen, batches)))[: len(pixels)]


def _picture(example: Any) -> Any:
    return Path(example) if isinstance(example, str | os.PathLike) else example
