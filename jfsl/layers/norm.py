"""Batch normalisation in which padding has no weight."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

EPSILON = 1e-5
DECAY = 0.9


class Moments(NamedTuple):
    mean: Float[Array, " c"]
    var: Float[Array, " c"]


class Norm(NamedTuple):
    """One normalisation's arrays. With `running` None, the batch's own moments are used."""

    scale: Float[Array, " c"]
    bias: Float[Array, " c"]
    running: Moments | None


def batch_weights(mask: Bool[Array, " batch"]) -> Float[Array, " batch"]:
    """Each example's share of a mean over the batch."""
    return jnp.where(mask, 1.0 / jnp.maximum(mask.sum(dtype=jnp.float32), 1), 0.0)


def batch_moments(x: Float[Array, "batch positions c"], mask: Bool[Array, " batch"]) -> Moments:
    """Mean and variance over all positions of the unmasked examples."""

    def average(values: Float[Array, "batch positions c"]) -> Float[Array, " c"]:
        return jnp.where(mask[:, None, None], values, 0).sum((0, 1)) * (batch_weights(mask).max() / x.shape[1])

    mean = average(x)
    return Moments(mean, average(jnp.square(x - mean[None, None])))


def gain(norm: Norm, moments: Moments) -> Float[Array, " c"]:
    """scale / sqrt(var + epsilon)."""
    return norm.scale * jax.lax.rsqrt(moments.var + EPSILON)


def normalise(x: Float[Array, "*axes c"], norm: Norm, moments: Moments) -> Float[Array, "*axes c"]:
    """scale * (x - mean) / sqrt(var + epsilon) + bias."""
    vectors = moments.mean, gain(norm, moments), norm.bias
    mean, factor, bias = (jax.lax.broadcast_to_rank(vector, x.ndim) for vector in vectors)
    return (x - mean) * factor + bias


class BatchNorm(nn.Module):
    """Holds a normalisation's parameters and running moments. Calling it normalises vectors.

    Attributes:
        counts_batches: the first batches are plainly averaged. Otherwise the variance starts at one, which takes
            hundreds of steps to forget if the true one is tiny.
    """

    channels: int
    counts_batches: bool = False

    def setup(self) -> None:
        self.scale = self.param("scale", nn.initializers.ones, (self.channels,))
        self.bias = self.param("bias", nn.initializers.zeros, (self.channels,))
        self.mean = self.variable("batch_stats", "mean", jnp.zeros, (self.channels,))
        self.var = self.variable("batch_stats", "var", jnp.ones, (self.channels,))
        self.batches = self.variable("batch_stats", "batches", jnp.zeros, ()) if self.counts_batches else None

    def arrays(self, use_batch: bool) -> Norm:
        return Norm(self.scale, self.bias, None if use_batch else Moments(self.mean.value, self.var.value))

    def track(self, moments: Moments) -> None:
        """Move the running moments towards a batch's, if this call may change them."""
        if self.is_mutable_collection("batch_stats") and not self.is_initializing():
            decay: Any = DECAY
            if self.batches is not None:
                self.batches.value += 1
                decay = jnp.minimum(DECAY, 1 - 1 / self.batches.value)
            self.mean.value = decay * self.mean.value + (1 - decay) * moments.mean
            self.var.value = decay * self.var.value + (1 - decay) * moments.var

    def __call__(
        self, x: Float[Array, "batch c"], mask: Bool[Array, " batch"], use_batch: bool
    ) -> Float[Array, "batch c"]:
        norm = self.arrays(use_batch)
        moments = norm.running or batch_moments(x[:, None], mask)
        self.track(moments)
        return normalise(x, norm, moments)
