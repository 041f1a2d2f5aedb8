"""The transformer block that every pretrained model shares."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


@dataclasses.dataclass(frozen=True)
class Shape:
    """The sizes of a transformer. `precision` is the type of a product's inputs; sums are always float32."""

    width: int
    hidden: int
    heads: int
    layers: int
    epsilon: float
    norm_first: bool = False  # LayerNorm comes before each branch, as in ViT, and not after it, as in BERT
    approximate_gelu: bool = False
    precision: str = "float32"


def product(subscripts: str, a: Array, b: Array, precision: str) -> Array:
    exact = jax.lax.Precision.HIGHEST if precision == "float32" else None
    return jnp.einsum(
        subscripts, a.astype(precision), b.astype(precision), precision=exact, preferred_element_type=jnp.float32
    )


class Dense(nn.Module):
    """The kernel is `[out, in]`, as published weights have it."""

    width: int
    precision: str

    @nn.compact
    def __call__(self, x: Float[Array, "tokens d"]) -> Float[Array, "tokens width"]:
        kernel = self.param("kernel", nn.initializers.lecun_normal(1, 0), (self.width, x.shape[1]))
        bias = self.param("bias", nn.initializers.zeros, (self.width,))
        return product("td,wd->tw", x, kernel, self.precision) + bias[None]


def norm(shape: Shape, name: str) -> nn.LayerNorm:
    return nn.LayerNorm(shape.epsilon, use_fast_variance=False, name=name)


def _gelu(x: Array, approximate: bool) -> Array:
    """JAX's exact form uses erfc, which is slower than erf, for digits that the next sum loses."""
    return jax.nn.gelu(x) if approximate else x * (0.5 + 0.5 * jax.lax.erf(x * 0.5**0.5))


class Block(nn.Module):
    """Self-attention and a two-layer network, each with a residual connection and LayerNorm.

    The tokens of all rows lie on one axis, which makes each layer one large matrix product. With
    `first_only`, just the first token of each row is carried on, though it still attends to all.
    """

    shape: Shape
    rows: int
    first_only: bool = False

    @nn.compact
    def __call__(self, x: Float[Array, "tokens d"], bias: Float[Array, "#rows #heads L L"] | None) -> Array:
        shape, size = self.shape, self.shape.width // self.shape.heads

        def dense(name: str, width: int, x: Array) -> Array:
            return Dense(width, shape.precision, name=name)(x)

        def kept(x: Array) -> Array:
            return x[:: len(x) // self.rows] if self.first_only else x

        def attend(x: Array) -> Array:
            qkv = dense("qkv", 3 * shape.width, x).reshape(self.rows, -1, 3, shape.heads, size)
            q, k, v = qkv.transpose(2, 0, 3, 1, 4)
            asking = 1 if self.first_only else None
            logits = product("rhqd,rhkd->rhqk", q[:, :, :asking] * size**-0.5, k, shape.precision)
            logits = logits if bias is None else logits + bias[:, :, :asking]
            # The softmax is divided by its sum after the product, where there is less to divide.
            weights = jnp.exp(logits - jax.lax.stop_gradient(logits.max(3, keepdims=True)))
            mixed = product("rhqk,rhkd->rhqd", weights, v, shape.precision) / weights.sum(3, keepdims=True)
            return dense("out", shape.width, mixed.transpose(0, 2, 1, 3).reshape(-1, shape.width))

        def transform(x: Array) -> Array:
            return dense("down", shape.width, _gelu(dense("up", shape.hidden, x), shape.approximate_gelu))

        first, second = norm(shape, "norm1"), norm(shape, "norm2")
        x = kept(x) + attend(first(x)) if shape.norm_first else first(kept(x) + attend(x))
        return x + transform(second(x)) if shape.norm_first else second(x + transform(x))


def blocks(
    shape: Shape,
    x: Float[Array, "rows L d"],
    bias: Float[Array, "#rows #heads L L"] | None = None,
    first_only: bool = False,
) -> Float[Array, "rows _ d"]:
    """All layers, inside a compact module. They are unrolled: a scan would copy each layer's weights at every call.

    With `first_only` the result has one token for each row, which saves most of the last layer's work.
    """
    tokens = x.reshape(-1, shape.width)
    for i in range(shape.layers):
        tokens = Block(shape, len(x), first_only and i == shape.layers - 1, name=f"block{i}")(tokens, bias)
    return tokens.reshape(len(x), -1, shape.width)
