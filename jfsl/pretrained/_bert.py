"""BERT, RoBERTa, XLM-RoBERTa and MPNet, with the pooling of a sentence model."""

import dataclasses
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jfsl.layers.transformer import Dense, Shape, blocks, norm, product
from jfsl.pretrained._weights import BlockNames, Params, Tensors

_BERT = BlockNames(
    ("attention.self.query", "attention.self.key", "attention.self.value"),
    "attention.output.dense",
    "attention.output.LayerNorm",
    "intermediate.dense",
    "output.dense",
    "output.LayerNorm",
)
_MPNET = _BERT._replace(
    qkv=("attention.attn.q", "attention.attn.k", "attention.attn.v"),
    out="attention.attn.o",
    norm1="attention.LayerNorm",
)
_BUCKETS, _FARTHEST = 32, 128
_UNSEEN = -1e9


class Tokens(NamedTuple):
    """Rows of token ids. A row may hold several texts, which cannot see each other."""

    ids: Int[Array | np.ndarray, "*rows L"]
    slots: Int[Array | np.ndarray, "*rows L"]  # which of its row's texts a token belongs to; -1 for padding


@dataclasses.dataclass(frozen=True)
class Pooling:
    mode: str = "mean"  # "mean", "cls" or "max"; or "tokens", for each token's state as it is
    skip: int = 0  # leading tokens that take no part: a prompt's, where the model says so
    projections: tuple[tuple[int, bool], ...] = ()  # dense layers that follow: the width, and whether tanh is applied
    normalise: bool = False


def _buckets(length: int) -> Int[np.ndarray, "L L"]:
    """MPNet's classes of relative position: half look ahead; in each half, exact when near and logarithmic beyond."""
    offsets = np.arange(length)[None] - np.arange(length)[:, None]
    half, near, apart = _BUCKETS // 2, _BUCKETS // 4, abs(offsets)
    steps = np.log(np.maximum(apart, near) / near) / np.log(_FARTHEST / near) * (half - near)
    far = np.minimum(near + (steps + 1e-6).astype(int), half - 1)
    return half * (offsets > 0) + np.where(apart < near, apart, far)


def _places(tokens: Tokens) -> tuple[Bool[Array, "rows L L"], Int[Array, "rows L"]]:
    """Which tokens are of one text, and each token's position in its own."""
    slots = jnp.asarray(tokens.slots)
    together = slots[:, :, None] == slots[:, None]
    return together, jnp.where(slots < 0, 0, jnp.tril(together, -1).sum(2))


class Bert(nn.Module):
    """One vector for each of the first `texts` slots of each row."""

    shape: Shape
    vocabulary: int
    positions: int
    relative: bool = False
    pooling: Pooling = Pooling()
    texts: int = 1

    @nn.compact
    def __call__(self, tokens: Tokens) -> Float[Array, "rows texts d"]:
        return self.pool(blocks(self.shape, *self.begin(tokens)), tokens)

    @nn.compact
    def begin(self, tokens: Tokens) -> tuple[Float[Array, "rows L d"], Float[Array, "rows #heads L L"]]:
        """What the first block takes: the tokens' states, and what is added to the attention's logits."""
        shape, start = self.shape, nn.initializers.normal(0.02)
        together, position = _places(tokens)
        words = self.param("words", start, (self.vocabulary, shape.width))
        positions = self.param("positions", start, (self.positions, shape.width))
        x = norm(shape, "norm")(jnp.take(words, tokens.ids, 0, mode="clip") + jnp.take(positions, position, 0))
        bias = jnp.where(together, 0, _UNSEEN)[:, None]
        if self.relative:
            table = self.param("relative", start, (_BUCKETS, shape.heads))
            bias += jnp.take(table.T, _buckets(x.shape[1]), 1)[None]
        return x, bias

    @nn.compact
    def layer(self, x: Float[Array, "rows L d"], bias: Float[Array, "rows #heads L L"]) -> Float[Array, "rows L d"]:
        """Any one block, whose parameters are given as `block0`."""
        return blocks(dataclasses.replace(self.shape, layers=1), x, bias)

    @nn.compact
    def pool(self, x: Float[Array, "rows L d"], tokens: Tokens) -> Float[Array, "rows texts d"]:
        slots, (_, position) = jnp.asarray(tokens.slots), _places(tokens)
        pooling = self.pooling
        if pooling.mode == "tokens":
            return x
        counted = position == 0 if pooling.mode == "cls" else position >= pooling.skip
        members = (slots[:, None] == jnp.arange(self.texts)[None, :, None]) & counted[:, None]
        if pooling.mode == "max":
            z = jnp.where(members.any(2)[..., None], jnp.where(members[..., None], x[:, None], _UNSEEN).max(2), 0)
        else:
            z = product("rtl,rld->rtd", members / jnp.maximum(members.sum(2, keepdims=True), 1), x, "float32")
        z = z.reshape(-1, z.shape[2])
        for i, (width, squash) in enumerate(pooling.projections):
            z = Dense(width, "float32", name=f"projection{i}")(z)
            z = jnp.tanh(z) if squash else z
        if pooling.normalise:
            z *= jax.lax.rsqrt(jnp.square(z).sum(1, keepdims=True) + 1e-24)
        return z.reshape(len(x), self.texts, -1)

    def convert(self, tensors: Tensors) -> Params:
        """Every text is of the first token type, so that type's vector is added to the positions."""
        positions = tensors["embeddings.position_embeddings.weight"][-self.positions :]
        params = {"words": tensors["embeddings.word_embeddings.weight"], "norm": tensors.norm("embeddings.LayerNorm")}
        if self.relative:
            params["relative"] = tensors["encoder.relative_attention_bias.weight"]
        else:
            positions = positions + tensors["embeddings.token_type_embeddings.weight"][:1]
        return params | {"positions": positions} | tensors.blocks(self.shape.layers, _MPNET if self.relative else _BERT)
