"""Ridge regression in closed form: on features, or on a kernel with each row's leave-one-out prediction."""

import chex
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Bool, Float, Int

from jfsl.heads._equations import matmul


def inverse_root(matrix: Float[Array, "m m"], ridge: float | Array) -> Float[Array, "m m"]:
    """T with T'T = (matrix + ridge I)^-1."""
    identity = jnp.eye(len(matrix), dtype=matrix.dtype)
    return solve_triangular(jnp.linalg.cholesky(matrix + ridge * identity), identity, lower=True)


def penalised_solve(products: Float[Array, "m m"], right: Float[Array, "m N"], ridge: float | Array) -> Array:
    """(products + ridge I)^-1 right. The penalty is at least a millionth of the trace, or float32 would lose it."""
    root = inverse_root(products, jnp.maximum(ridge, 1e-6 * jnp.trace(products)))
    return matmul(root.T, matmul(root, right))


def ridge_solve(x: Float[Array, "S d"], targets: Float[Array, "S N"], ridge: float | Array) -> Float[Array, "d N"]:
    """W = X' (X X' + ridge I)^-1 Y, or (X'X + ridge I)^-1 X'Y where that is smaller. Rows of zeros have no effect."""
    chex.assert_rank([x, targets], 2)
    chex.assert_equal_shape_prefix([x, targets], 1)
    if len(x) <= x.shape[1]:
        return matmul(x.T, penalised_solve(matmul(x, x.T), targets, ridge))
    return penalised_solve(matmul(x.T, x), matmul(x.T, targets), ridge)


def kernel_ridge_solve(
    kernel: Float[Array, "S S"], targets: Float[Array, "S N"], mask: Bool[Array, " S"], ridge: float | Array
) -> tuple[Float[Array, "S N"], Float[Array, "S N"]]:
    """The coefficients, and what each row would be predicted without itself.

    A = (K + ridge I)^-1,   coefficients = A Y,   held_out_i = Y_i - (A Y)_i / A_ii
    """
    chex.assert_shape(kernel, (len(targets), len(targets)))
    targets = jnp.where(mask[:, None], targets, 0)
    root = inverse_root(jnp.where(mask[:, None] & mask[None], kernel, 0), ridge)
    coefficients = matmul(root.T, matmul(root, targets))
    return coefficients, targets - coefficients / jnp.square(root).sum(0)[:, None]


def landmark_ridge_solve(
    kernel: Float[Array, "S B"],
    landmarks: Int[Array, " B"],
    targets: Float[Array, "S N"],
    mask: Bool[Array, " S"],
    ridge: float | Array,
) -> tuple[Float[Array, "B N"], Float[Array, "S N"]]:
    """The same from the kernel's columns for some rows only (Nystrom's method), in memory that is linear in `S`."""
    targets = jnp.where(mask[:, None], targets, 0)
    kernel = jnp.where(mask[:, None] & mask[landmarks][None], kernel, 0)
    whiten = inverse_root(kernel[landmarks], 1e-6 * len(landmarks)).T  # Repeated examples make it singular.
    features = matmul(kernel, whiten)
    root = inverse_root(matmul(features.T, features), ridge)
    scaled = matmul(features, root.T)
    solution = matmul(scaled.T, targets)
    leverage = jnp.square(scaled).sum(1, keepdims=True)
    held_out = (matmul(scaled, solution) - leverage * targets) / (1 - leverage)
    return matmul(whiten, matmul(root.T, solution)), held_out
