"""Convolution blocks, rearranged for XLA's CPU backend. They equal those of `block` within rounding.

- Maps are laid out `[height, width, batch, channels]`, and convolutions are matrix products.
- Masked examples are held at zero, so they add nothing to the sums behind the moments.
- The first block takes its moments from the products of its patches. Normalisation then folds into the
  kernel, and the large output is pooled one row at a time, while it is in the cache.
- Later blocks pool before normalisation and ReLU, which then touch a quarter of the values. That is exact
  when the normalisation's scale is positive, so the scale's sign is moved into the kernel.
"""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jfsl.layers import block, winograd
from jfsl.layers.block import Block, Layout
from jfsl.layers.norm import Moments, gain, normalise
from jfsl.layers.pool import max_pool

_FEW_CHANNELS = 4
_WINDOWS = 1400  # A row is cut into parts of at least so many.
_LARGEST_WINOGRAD_SIDE = 128  # Its transforms are dense, so their cost per pixel grows with the side.

Maps = Float[Array, "h w batch c"]


def _by_phase(x: Maps, phases: int) -> Maps:
    """The order of rows and columns that `winograd.convolve` gives."""
    x = jnp.pad(x, ((0, -x.shape[0] % phases), (0, -x.shape[1] % phases), (0, 0), (0, 0)))
    windows = x.reshape(len(x) // phases, phases, -1, phases, *x.shape[2:])
    return windows.transpose(1, 0, 3, 2, 4, 5).reshape(x.shape)


def convolve(x: Maps, kernel: Float[Array, "3 3 c k"], padding: int, phases: int = 1) -> Maps:
    """`winograd.convolve`, or for large maps its equal."""
    if max(x.shape[:2]) <= _LARGEST_WINOGRAD_SIDE:
        return winograd.convolve(x, kernel, padding, phases)
    return _by_phase(block.convolve(x.transpose(2, 0, 1, 3), kernel, padding).transpose(1, 2, 0, 3), phases)


def _patch_block(padding: int, arrays: Block, x: Maps, mask: Bool[Array, " batch"]) -> tuple[Maps, Moments]:
    """A pooled block on few channels. A 4x4 patch holds the inputs of all four corners of a window."""
    kernel, norm = arrays
    assert kernel is not None
    x = jnp.pad(x, ((padding, padding), (padding, padding), (0, 0), (0, 0)))
    h, w, width = x.shape[0] - 2, x.shape[1] - 2, kernel.shape[-1]
    ones = jnp.broadcast_to(mask[:, None].astype(x.dtype), (h // 2, w // 2, len(mask), 1))
    patches = jnp.concatenate([*(x[i : i + h : 2, j : j + w : 2] for i in range(4) for j in range(4)), ones], -1)
    cuts = max(n for n in range(1, w // 2 + 1) if w // 2 % n == 0 and (n == 1 or w // 2 // n * len(mask) >= _WINDOWS))
    patches = patches.reshape(h // 2 * cuts, -1, patches.shape[-1])
    shifted = [jnp.pad(kernel, ((i, 1 - i), (j, 1 - j), (0, 0), (0, 0))) for i in (0, 1) for j in (0, 1)]
    kernels = jnp.stack(shifted).reshape(4, -1, width)

    moments = norm.running
    if moments is None:
        products = jnp.einsum("hmp,hmq->hpq", patches, patches).sum(0)
        products = products[:, :-1] / jnp.maximum(products[-1, -1], 1)
        mean = (products[-1] @ kernels).mean(0)
        square = jnp.einsum("ipk,pq,iqk->k", kernels, products[:-1], kernels) / 4
        moments = Moments(mean, jnp.maximum(square - mean**2, 0))
    factor = gain(norm, moments)
    offset = jnp.broadcast_to(norm.bias - factor * moments.mean, (4, 1, width))
    kernels = jnp.concatenate([kernels * factor[None, None], offset], 1)

    @functools.partial(
        jax.checkpoint, prevent_cse=False, policy=jax.checkpoint_policies.save_only_these_names("corner")
    )
    def pooled_row(row: Float[Array, "windows p"]) -> Float[Array, "1 windows*k"]:
        return max_pool((jnp.broadcast_to(row, (4, *row.shape)) @ kernels).reshape(2, 1, 2, -1))

    x = jax.nn.relu(jax.lax.map(pooled_row, patches).reshape(h // 2, -1))
    return x.reshape(h // 2, w // 2, len(mask), width), moments


def _block(layout: Layout, arrays: Block, x: Maps, mask: Bool[Array, " batch"]) -> tuple[Maps, Moments]:
    kernel, norm = arrays
    h, w = (side + (0 if kernel is None else 2 * layout.padding - 2) for side in x.shape[:2])
    if kernel is not None and layout.pool and x.shape[-1] <= _FEW_CHANNELS and h % 2 == w % 2 == 0:
        return _patch_block(layout.padding, arrays, x, mask)

    sign, phases = jnp.where(norm.scale < 0, -1.0, 1.0), 2 if layout.pool else 1
    if kernel is None:
        x = _by_phase(x * sign[None, None, None], phases)
    else:
        x = convolve(x, kernel * sign[None, None, None], layout.padding, phases)
    moments = norm.running
    if moments is None:
        count = h * w * jnp.maximum(mask.sum(dtype=x.dtype), 1)
        mean = x.sum((0, 1, 2)) / count
        moments = Moments(sign * mean, jnp.maximum(jnp.square(x).sum((0, 1, 2)) / count - mean**2, 0))
    if layout.pool:
        pooled = max_pool(x.reshape(2, len(x) // 2, 2, -1))
        x = pooled.reshape(len(pooled), -1, *x.shape[2:])[: h // 2, : w // 2]
    x = normalise(x, norm._replace(scale=sign * norm.scale), moments._replace(mean=sign * moments.mean))
    return jnp.where(mask[None, None, :, None] & ~(x <= 0), x, 0), moments


def stack(
    layouts: Sequence[Layout], blocks: Sequence[Block], x: Float[Array, "batch h w c"], mask: Bool[Array, " batch"]
) -> tuple[Float[Array, "batch h_out w_out k"], list[Moments]]:
    """Run the blocks. Returns the maps, zero where masked, and the moments that each block used."""
    x, used = jnp.where(mask[:, None, None, None], x, 0).transpose(1, 2, 0, 3), []
    for layout, arrays in zip(layouts, blocks, strict=True):
        x, moments = _block(layout, arrays, x, mask)
        used.append(moments)
    return x.transpose(2, 0, 1, 3), used
