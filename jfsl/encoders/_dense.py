"""Encoders for vectors."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jfsl.encoders._base import Encoder, from_module
from jfsl.errors import check_range
from jfsl.layers.conv import kernel_init
from jfsl.layers.norm import BatchNorm


def _spread(x: Float[Array, "batch d"]) -> Float[Array, " d"]:
    return jnp.where(jnp.ptp(x, axis=0) > 0, x.std(0), 1.0)


class _Dense(nn.Module):
    hidden: tuple[int, ...]
    width: int

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch *shape"], mask: Bool[Array, " batch"], train: bool
    ) -> Float[Array, "batch width"]:
        if x.ndim == 2:  # The columns of a table each have their own unit; pixels share one.
            centre = self.variable("constants", "centre", x.mean, 0)
            spread = self.variable("constants", "spread", _spread, x)
            x = (x - centre.value[None]) / spread.value[None]
        x = x.reshape(len(x), -1)
        for i, width in enumerate(self.hidden):
            x = nn.Dense(width, use_bias=False, kernel_init=kernel_init, name=f"hidden{i}")(x)
            x = nn.relu(BatchNorm(width, name=f"norm{i}")(x, mask, train))
        return nn.Dense(self.width, kernel_init=kernel_init, name="out")(x)


def linear(*, width: int = 64) -> Encoder:
    """One affine map to `width` features. Vectors are first standardised by the training examples."""
    return mlp(width=width, layers=0)


def mlp(*, width: int = 64, hidden: int = 256, layers: int = 2) -> Encoder:
    """`layers` times (dense `hidden`, BatchNorm, ReLU), then an affine map to `width` features.

    Vectors are first standardised by the training examples. Images are flattened.
    """
    check_range("width", width, 1, 16_384)
    check_range("hidden", hidden, 1, 16_384)
    check_range("layers", layers, 0, 64)
    return from_module(_Dense((hidden,) * layers, width))


class _Adapter(nn.Module):
    rank: int

    @nn.compact
    def __call__(self, x: Float[Array, "batch *shape"], mask: Bool[Array, " batch"], train: bool) -> Array:
        x = x.reshape(len(x), -1)
        centre = self.variable("constants", "centre", x.mean, 0)
        spread = self.variable("constants", "spread", lambda: jnp.sqrt(x.var(0).sum()) + 1e-12)
        x = (x - centre.value[None]) / spread.value
        hidden = nn.Dense(self.rank, use_bias=False, name="down")(x)
        change = nn.Dense(x.shape[1], use_bias=False, kernel_init=nn.initializers.zeros, name="up")(hidden)
        return (x + 0.1 * change) * self.param("gain", nn.initializers.constant(3.0), ())


def adapter(*, rank: int = 128) -> Encoder:
    """x + x A B, with A and B of this rank. It starts as the identity, so it suits features that are good already."""
    check_range("rank", rank, 1, 4096)
    return from_module(_Adapter(rank))
