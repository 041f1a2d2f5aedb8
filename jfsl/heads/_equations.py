"""Equations that several methods share. Each is for one episode: `jax.vmap` it for many.

Axes: `S` support examples, `Q` queries, `N` classes, `d` features.
"""

import functools

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PyTree

from jfsl.episodes import Support, feature_leaves

MASKED = -1e30  # The score of a class that is absent: below any real score, yet finite.

# Accelerators multiply in fewer bits by default, which would reorder near neighbours.
matmul = functools.partial(jnp.matmul, precision=jax.lax.Precision.HIGHEST)


def flatten(features: PyTree[Array]) -> Float[Array, "examples d"]:
    """One vector for each example, from maps or any other pytree of features."""
    return jnp.concatenate([leaf.reshape(len(leaf), -1) for leaf in feature_leaves(features)], 1)


def membership(support: Support) -> Float[Array, "S N"]:
    """The support's targets, with zeros for masked examples and classes."""
    return jnp.where(support.mask[:, None] & support.class_mask[None], support.targets, 0)


def classes_present(targets: Float[Array, "S N"]) -> Bool[Array, " N"]:
    """The classes that have an example."""
    return (targets > 0).any(0)


def examples_present(targets: Float[Array, "S N"]) -> Bool[Array, " S"]:
    """The examples that belong to a class."""
    return (targets > 0).any(1)


def mask_classes(scores: Float[Array, "Q N"], targets: Float[Array, "S N"]) -> Float[Array, "Q N"]:
    """Give `MASKED` to the classes that have no example in `targets`."""
    return jnp.where(classes_present(targets)[None], scores, MASKED)


def examples(support: Support) -> tuple[Float[Array, "S d"], Float[Array, "S N"]]:
    """The support's flat features and its targets, both zero for masked examples."""
    targets = membership(support)
    return jnp.where(examples_present(targets)[:, None], flatten(support.features), 0), targets


def prototypes(support_features: Float[Array, "S d"], targets: Float[Array, "S N"]) -> Float[Array, "N d"]:
    """c_k = sum_i Y_ik z_i / sum_i Y_ik: the mean of each class, and zero for a class without examples."""
    chex.assert_rank([support_features, targets], 2)
    chex.assert_equal_shape_prefix([support_features, targets], 1)
    counts = targets.sum(0, keepdims=True)
    return matmul((targets / jnp.where(counts > 0, counts, 1)).T, support_features)


def _squares(x: Float[Array, "m d"]) -> Float[Array, " m"]:
    return jnp.einsum("md,md->m", x, x, precision=jax.lax.Precision.HIGHEST)


def distance_terms(
    a: Float[Array, "m d"], b: Float[Array, "n d"], mask: Bool[Array, " n"] | None = None
) -> tuple[Float[Array, "m 1"], Float[Array, "m n"]]:
    """Two terms whose sum is |a_i - b_j|^2. The first does not depend on j, and the second is one matrix product.

    The product is taken around `b`'s first unmasked row, so a large common offset costs no accuracy.
    """
    chex.assert_rank([a, b], 2)
    chex.assert_equal_shape_suffix([a, b], 1)
    centre = jax.lax.stop_gradient(b[0 if mask is None else mask.argmax()])[None]
    a, b = a - centre, b - centre
    return _squares(a)[:, None], _squares(b)[None] - 2 * matmul(a, b.T)


def squared_distances(
    a: Float[Array, "m d"], b: Float[Array, "n d"], mask: Bool[Array, " n"] | None = None
) -> Float[Array, "m n"]:
    """|a_i - b_j|^2, which stays exact under a large common offset. Rows of `b` outside `mask` may hold anything."""
    return jnp.maximum(jnp.add(*distance_terms(a, b, mask)), 0)


def centred_distances(a: Float[Array, "m d"], b: Float[Array, "n d"]) -> Float[Array, "m n"]:
    """|a_i - b_j|^2 for rows that are centred already. With no offset to take away, `b` is not copied in each call."""
    return jnp.maximum(_squares(a)[:, None] - 2 * matmul(a, b.T) + _squares(b)[None], 0)


def held_out_distances(z: Float[Array, "S d"], targets: Float[Array, "S N"]) -> Float[Array, "S N"]:
    """From each row to the class means of the others. Without one of its n rows, a mean is n / (n - 1) times as far."""
    counts = targets.sum(0, keepdims=True)
    return squared_distances(z, prototypes(z, targets)) * jnp.square(counts / jnp.maximum(counts - targets, 1))


def inverse_lengths(x: Float[Array, "m d"]) -> Float[Array, " m"]:
    squares = _squares(x)
    vanishing = squares < 1e-24  # The gradient of the root would overflow.
    return jnp.where(vanishing, 0, jax.lax.rsqrt(jnp.where(vanishing, 1, squares)))


def unit(x: Float[Array, "m d"]) -> Float[Array, "m d"]:
    """Each row at length one, or zero."""
    return x * inverse_lengths(x)[:, None]


def cosine_similarities(a: Float[Array, "m d"], b: Float[Array, "n d"]) -> Float[Array, "m n"]:
    """a_i . b_j / (|a_i| |b_j|), and zero where either vector is zero."""
    chex.assert_rank([a, b], 2)
    chex.assert_equal_shape_suffix([a, b], 1)
    return matmul(a, b.T) * inverse_lengths(a)[:, None] * inverse_lengths(b)[None]


def class_max(values: Float[Array, "Q S"], targets: Float[Array, "S N"]) -> Float[Array, "Q N"]:
    """The largest value among each class's examples, or `MASKED`. Rows of `targets` are one-hot or zero."""
    chex.assert_rank([values, targets], 2)
    chex.assert_axis_dimension(values, 1, len(targets))
    way = targets.shape[1]
    labels = jnp.where(examples_present(targets), targets.argmax(1), way)
    return jnp.full((way, len(values)), MASKED, values.dtype).at[labels].max(values.T, mode="drop").T


def _masked_mean(values: Array, mask: Array) -> Float[Array, ""]:
    return jnp.where(mask, values, 0).sum() / jnp.maximum(mask.sum(dtype=values.dtype), 1)


def cross_entropy(
    scores: Float[Array, "Q N"], targets: Float[Array, "Q N"], mask: Bool[Array, " Q"] | None = None
) -> Float[Array, ""]:
    """The mean over unmasked queries of -sum_k Y_k log softmax(scores)_k. One whose class is masked does not count."""
    chex.assert_rank(scores, 2)
    chex.assert_equal_shape([scores, targets])
    losses = -(targets * jax.nn.log_softmax(scores)).sum(1)
    possible = ~((targets > 0) & (scores == MASKED)).any(1)
    return _masked_mean(losses, possible if mask is None else possible & mask)


def sigmoid_mse(
    scores: Float[Array, "Q N"], targets: Float[Array, "Q N"], mask: Bool[Array, " Q"] | None = None
) -> Float[Array, ""]:
    """The mean over unmasked queries and classes of (sigmoid(scores) - Y)^2."""
    chex.assert_rank(scores, 2)
    chex.assert_equal_shape([scores, targets])
    counted = scores != MASKED if mask is None else (scores != MASKED) & mask[:, None]
    return _masked_mean(jnp.square(jax.nn.sigmoid(scores) - targets), counted)


def softmax_mse(
    scores: Float[Array, "Q N"], targets: Float[Array, "Q N"], mask: Bool[Array, " Q"] | None = None
) -> Float[Array, ""]:
    """The mean over unmasked queries of sum_k (softmax(scores)_k - Y_k)^2."""
    chex.assert_rank(scores, 2)
    chex.assert_equal_shape([scores, targets])
    losses = jnp.square(jax.nn.softmax(scores) - targets).sum(1)
    return _masked_mean(losses, jnp.ones(len(scores), bool) if mask is None else mask)


def mse(scores: Float[Array, "Q T"], targets: Float[Array, "Q T"], mask: Bool[Array, " Q"]) -> Float[Array, ""]:
    """The mean over unmasked queries and all targets of the squared error."""
    return _masked_mean(jnp.square(jnp.where(mask[:, None], scores - targets, 0)).mean(1), mask)


def binary_cross_entropy(
    scores: Float[Array, "Q N"], targets: Float[Array, "Q N"], mask: Bool[Array, " Q"]
) -> Float[Array, ""]:
    """The mean over unmasked queries and undecided labels of -log sigmoid(+-scores)."""
    counted = mask[:, None] & (abs(scores) < -MASKED / 2)
    return _masked_mean(jax.nn.softplus(jnp.where(counted, scores, 0) * (1 - 2 * targets)), counted)
