"""A convolution block (3x3 convolution, batch normalisation, ReLU, max-pooling), as it is usually written."""

from collections.abc import Sequence
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jfsl.layers.norm import Moments, Norm, batch_moments, normalise


class Layout(NamedTuple):
    """The static part of a block."""

    padding: int
    pool: bool

    def side(self, side: int) -> int:
        """The height or width of the block's output, given its input's."""
        return max(side + 2 * self.padding - 2, 0) // (2 if self.pool else 1)


class Block(NamedTuple):
    """The arrays of a block. With `kernel` None, its input is already convolved."""

    kernel: Float[Array, "3 3 c k"] | None
    norm: Norm


def convolve(x: Float[Array, "batch h w c"], kernel: Float[Array, "3 3 c k"], padding: int) -> Array:
    """Correlate `x`, zero-padded by `padding`, with a 3x3 kernel. Gives `[batch, h_out, w_out, k]`."""
    return jax.lax.conv_general_dilated(
        x, kernel, (1, 1), [(padding, padding)] * 2, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def stack(
    layouts: Sequence[Layout], blocks: Sequence[Block], x: Float[Array, "batch h w c"], mask: Bool[Array, " batch"]
) -> tuple[Float[Array, "batch h_out w_out k"], list[Moments]]:
    """Run the blocks. Returns the maps, zero where masked, and the moments that each block used."""
    used = []
    for layout, (kernel, norm) in zip(layouts, blocks, strict=True):
        if kernel is not None:
            x = convolve(x, kernel, layout.padding)
        used.append(norm.running or batch_moments(x.reshape(len(x), -1, x.shape[-1]), mask))
        x = nn.relu(normalise(x, norm, used[-1]))
        if layout.pool:
            x = nn.max_pool(x, (2, 2), (2, 2))
    return jnp.where(mask[:, None, None, None], x, 0), used
