"""A 3x3 convolution as three rounds of matrix products (Lavin and Gray, CVPR 2016).

On a CPU, XLA multiplies matrices several times as fast as it convolves or takes a convolution's filter
gradient. Written this way the convolution needs a fifth of the channel products, and automatic
differentiation gives a backward pass that is matrix products too.

Maps are laid out `[height, width, batch, channels]`, so that no round needs a transpose.
"""

import functools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

# Interpolation points. Eight allow tiles of seven outputs, with a relative float32 error near 1e-5.
_POINTS = (0.0, 1.0, -1.0, 0.5, -2.0, 2.0, -0.5, -0.25)


class _Axis(NamedTuple):
    """The transforms along one image axis. Transformed rows are ordered by point, then by tile."""

    inputs: Float[np.ndarray, "points*tiles size"]
    kernel: Float[np.ndarray, "points 3"]
    outputs: Float[np.ndarray, "out points*tiles"]


@functools.cache
def _axis(size: int, padding: int, phases: int) -> _Axis:
    out = size + 2 * padding - 2
    tile = min(range(1, len(_POINTS)), key=lambda tile: -(-out // tile) * (tile + 2))
    tiles, points = -(-out // tile), tile + 2

    def evaluate(terms: int) -> Float[np.ndarray, "points terms"]:
        """A polynomial's coefficients -> its values at the points, the last of which is infinity."""
        return np.vstack([np.vander(_POINTS[: points - 1], terms, increasing=True), np.eye(terms)[-1]])

    inputs = np.zeros((points, tiles, tiles * tile + 2), np.float32)
    outputs = np.zeros((tiles, tile, points, tiles), np.float32)
    for i in range(tiles):
        inputs[:, i, i * tile : i * tile + points] = np.linalg.inv(evaluate(points)).T
        outputs[i, :, :, i] = evaluate(tile).T
    by_position = np.pad(outputs.reshape(tiles * tile, -1)[:out], ((0, -out % phases), (0, 0)))
    return _Axis(
        inputs.reshape(points * tiles, -1)[:, padding : padding + size],
        evaluate(3).astype(np.float32),
        np.vstack([by_position[phase::phases] for phase in range(phases)]),
    )


def _transform(
    rows: Float[np.ndarray, "p h"], columns: Float[np.ndarray, "q w"], x: Float[Array, "h w n"]
) -> Float[Array, "p q n"]:
    x = (rows @ x.reshape(len(x), -1)).reshape(len(rows), *x.shape[1:])
    return jnp.broadcast_to(columns, (len(rows), *columns.shape)) @ x


def convolve(
    x: Float[Array, "h w batch c"], kernel: Float[Array, "3 3 c k"], padding: int, phases: int = 1
) -> Float[Array, "h_out w_out batch k"]:
    """Correlate `x`, zero-padded by `padding`, with a 3x3 kernel.

    With two `phases`, each axis of the result lists its even positions and then its odd ones, the latter
    filled up with zeros. The corners of the 2x2 pooling windows are then contiguous slices.
    """
    height, width, batch, channels = x.shape
    rows, columns = _axis(height, padding, phases), _axis(width, padding, phases)
    p, q = len(rows.kernel), len(columns.kernel)
    tiles = len(rows.inputs) // p

    kernels = _transform(rows.kernel, columns.kernel, kernel.reshape(3, 3, -1)).reshape(p, 1, q, channels, -1)
    x = _transform(rows.inputs, columns.inputs, x.reshape(height, width, -1))
    kernels = jnp.broadcast_to(kernels, (p, tiles, *kernels.shape[2:])).reshape(p * tiles * q, channels, -1)
    x = x.reshape(len(kernels), -1, channels) @ kernels
    x = _transform(rows.outputs, columns.outputs, x.reshape(len(rows.inputs), len(columns.inputs), -1))
    return x.reshape(*x.shape[:2], batch, -1)
