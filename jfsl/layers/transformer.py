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


class Block(nn.Module):
    """Self-attention and a two-layer network, each with a residual connection and LayerNorm.

    The tokens of all rows lie on one axis, which makes each layer one large matrix product.
    """

    shape: Shape
    rows: int

    @nn.compact
    def __call__(self, x: Float[Array, "tokens d"], bias: Float[Array, "#rows #heads L L"] | None) -> Array:
        shape, size = self.shape, self.shape.width // self.shape.heads

        def dense(name: str, width: int, x: Array) -> Array:
            return Dense(width, shape.precision, name=name)(x)

        def attend(x: Array) -> Array:
            qkv = dense("qkv", 3 * shape.width, x).reshape(self.rows, -1, 3, shape.heads, size)
            q, k, v = qkv.transpose(2, 0, 3, 1, 4)
            logits = product("rhqd,rhkd->rhqk", q * size**-0.5, k, shape.precision)
            weights = jax.nn.softmax(logits if bias is None else logits + bias)
            mixed = product("rhqk,rhkd->rhqd", weights, v, shape.precision)
            return dense("out", shape.width, mixed.transpose(0, 2, 1, 3).reshape(x.shape))

        def transform(x: Array) -> Array:
            return dense("down", shape.width, jax.nn.gelu(dense("up", shape.hidden, x), shape.approximate_gelu))

        for branch, normalise in ((attend, norm(shape, "norm1")), (transform, norm(shape, "norm2"))):
            x = x + branch(normalise(x)) if shape.norm_first else normalise(x + branch(x))
        return x


def blocks(
    shape: Shape, x: Float[Array, "rows L d"], bias: Float[Array, "#rows #heads L L"] | None = None
) -> Float[Array, "rows L d"]:
    """All layers, inside a compact module. They are unrolled: a scan would copy each layer's weights at every call."""
    tokens = x.reshape(-1, shape.width)
    for i in range(shape.layers):
        tokens = Block(shape, len(x), name=f"block{i}")(tokens, bias)
    return tokens.reshape(x.shape)
