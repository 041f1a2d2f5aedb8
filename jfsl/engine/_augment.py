"""Random changes to one training example, made on the device. Images are `[h, w, c]`, from 0 to 1."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jfsl.errors import InputError

Image = Float[Array, "h w c"]
Augmentation = Callable[[PRNGKeyArray, Array], Array]


def _around_zero(key: PRNGKeyArray, *limits: float) -> Float[Array, " limits"]:
    return jax.random.uniform(key, (len(limits),), minval=-1) * jnp.array(limits)


def _shift(key: PRNGKeyArray, image: Image) -> Image:
    """Move by whole pixels, up to a tenth of each side, repeating the edge."""
    for axis, move in enumerate(_around_zero(key, len(image) / 10, image.shape[1] / 10).round().astype(int)):
        image = jnp.take(image, jnp.clip(jnp.arange(image.shape[axis]) + move, 0, image.shape[axis] - 1), axis)
    return image


def _affine(key: PRNGKeyArray, image: Image) -> Image:
    """Turn by up to 12 degrees; shear and stretch by up to 15%; move by up to 7%. The edge repeats."""
    h, w = image.shape[:2]
    angle, shear, tall, wide, down, right = _around_zero(key, 0.21, 0.15, 0.15, 0.15, 0.07 * h, 0.07 * w)
    y, x = jnp.meshgrid(
        jnp.arange(h, dtype=float) - (h - 1) / 2, jnp.arange(w, dtype=float) - (w - 1) / 2, indexing="ij"
    )
    y, x = y * jnp.exp(tall), x * jnp.exp(wide) + shear * y
    rows = jnp.cos(angle) * y - jnp.sin(angle) * x + (h - 1) / 2 + down
    columns = jnp.sin(angle) * y + jnp.cos(angle) * x + (w - 1) / 2 + right
    sample = functools.partial(jax.scipy.ndimage.map_coordinates, order=1, mode="nearest")
    return jax.vmap(lambda channel: sample(channel, [rows, columns]), 2, 2)(image)


def _flip(key: PRNGKeyArray, image: Image) -> Image:
    """Mirror left and right, half of the time."""
    return jnp.where(jax.random.bernoulli(key), image[:, ::-1], image)


def _colour(key: PRNGKeyArray, image: Image) -> Image:
    """Change saturation, contrast and brightness by up to 40% each."""
    saturation, contrast, brightness = 1 + _around_zero(key, 0.4, 0.4, 0.4)
    grey = image.mean(2, keepdims=True)
    image = grey + saturation * (image - grey)
    return brightness * (grey.mean() + contrast * (image - grey.mean()))


def _noise(key: PRNGKeyArray, example: Array) -> Array:
    """Multiply each value by 1 plus Gaussian noise of deviation 0.1. It suits vectors too."""
    return example * (1 + 0.1 * jax.random.normal(key, example.shape))


_BY_NAME = {"shift": _shift, "affine": _affine, "flip": _flip, "colour": _colour, "noise": _noise}


def augmentation(names: tuple[str, ...] | Augmentation) -> Augmentation:
    """A recipe's `augment` as one function `(key, example) -> example`: the named ones in turn, or the user's."""
    if callable(names):
        return names

    def augment(key: PRNGKeyArray, example: Array) -> Array:
        for i, name in enumerate(names):
            if name != "noise" and example.ndim != 3:
                raise InputError(f"The augmentation {name!r} is for images. Only 'noise' suits this data.")
            example = _BY_NAME[name](jax.random.fold_in(key, i), example)
        return example

    return augment
