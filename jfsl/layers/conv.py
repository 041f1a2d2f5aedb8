"""Stacks of convolution blocks, by the fastest route for the platform."""

import functools

import flax.linen as nn
import jax
from jaxtyping import Array, Bool, Float

from jfsl.layers import block, block_cpu
from jfsl.layers.block import Block, Layout
from jfsl.layers.norm import BatchNorm

# The distribution that PyTorch gives a layer's weights, with which the papers' results were obtained.
kernel_init = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")


def convolve(
    x: Float[Array, "batch h w c"], kernel: Float[Array, "3 3 c k"], padding: int
) -> Float[Array, "batch h_out w_out k"]:
    """Correlate `x`, zero-padded by `padding`, with a 3x3 kernel."""
    return jax.lax.platform_dependent(
        cpu=lambda: block_cpu.convolve(x.transpose(1, 2, 0, 3), kernel, padding).transpose(2, 0, 1, 3),
        default=lambda: block.convolve(x, kernel, padding),
    )


class ConvStack(nn.Module):
    """One block for each layout. The convolutions have no bias, which normalisation would remove.

    With `convolved`, the input has been through the first block's convolution already.
    """

    width: int
    layouts: tuple[Layout, ...]
    convolved: bool = False

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch h w c"], mask: Bool[Array, " batch"], use_batch: bool
    ) -> Float[Array, "batch h_out w_out width"]:
        norms = [BatchNorm(self.width, name=f"norm{i}") for i in range(len(self.layouts))]
        blocks = []
        for i, norm in enumerate(norms):
            shape = (3, 3, self.width if i else x.shape[-1], self.width)
            kernel = None if self.convolved and i == 0 else self.param(f"kernel{i}", kernel_init, shape)
            blocks.append(Block(kernel, norm.arrays(use_batch)))
        x, used = jax.lax.platform_dependent(
            blocks,
            x,
            mask,
            cpu=functools.partial(block_cpu.stack, self.layouts),
            default=functools.partial(block.stack, self.layouts),
        )
        for norm, moments in zip(norms, used, strict=True):
            norm.track(moments)
        return x
