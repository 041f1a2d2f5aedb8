"""Discriminant analysis of a very large support, which is read twice whatever the number of classes.

With the classes' means m_k of n_k rows each, their pooled covariance C, and a diagonal penalty P:

    A = C + P,   scores_k(x) = s_k x' A^-1 m_k - s_k^2 m_k' A^-1 m_k / 2,   s_k = b / (b + tr(A^-1 C) / n_k)

Noise alone lengthens a mean by tr(A^-1 C) / n_k, which would count against a rare class. b is the means' average
squared length without it, so s_k is the share of a mean that can be believed. Classes are equally likely at first,
but for the tiniest. Axes: `R` rows, `D` columns, `F` folds.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve
from jaxtyping import Array, Bool, Float, Int

from jfsl.heads import _equations as eq
from jfsl.heads._views import Rows, search

# The penalties that are tried, in units of their columns' mean variance. The first leaves the kernel out.
_ON_KERNEL, _ON_FEATURES = (1e4, 0.003), (0.1, 0.01, 1.0)
_TRUSTED = 20  # A class of fewer rows, such as a mistyped label, counts only in proportion.
_FOLDS, _ROWS_AT_ONCE, _ROWS_TO_JUDGE, _PROBES, _STRIP = 4, 1024, 2048, 32, 384


class Linear(NamedTuple):
    weights: Float[Array, "D N"]
    offsets: Float[Array, " N"]

    def __call__(self, columns: Float[Array, "m D"]) -> Float[Array, "m N"]:
        return eq.matmul(columns, self.weights) + self.offsets[None]


class _Sums(NamedTuple):
    """Of rows, each less the mean of its class in the whole support."""

    counts: Float[Array, "*F N"]
    totals: Float[Array, "*F N D"]
    products: Float[Array, "*F D D"]


def labels_of(targets: Float[Array, "R N"]) -> Int[Array, " R"]:
    """`N` for a row that takes no part."""
    return jnp.where(eq.examples_present(targets), targets.argmax(1), targets.shape[1])


def ranks_of(targets: Float[Array, "R N"]) -> Int[Array, " R"]:
    """How many later rows have each row's class, so 0 for a name. Rows that take no part rank last."""
    labels, (size, way) = labels_of(targets), targets.shape
    order, ends = jnp.argsort(labels), jnp.cumsum(jnp.bincount(labels, length=way + 1))
    later = ends[labels] - 1 - jnp.zeros_like(order).at[order].set(jnp.arange(size))
    return jnp.where(labels < way, later, size)


def _solve(sums: _Sums, means: Float[Array, "N D"], penalty: Float[Array, " D"]) -> Linear:
    trust, counts = jnp.minimum(sums.counts / _TRUSTED, 1), jnp.maximum(sums.counts, 1)
    shifts = sums.totals / counts[:, None]
    covariance = (sums.products - eq.matmul(shifts.T, sums.totals)) / jnp.maximum((counts - 1).sum(), 1)
    centre = eq.prototypes(means + shifts, trust[:, None])
    means = means + shifts - centre
    # tr(A^-1 C) = D - tr(A^-1 P), and random signs estimate the last for far less than an inverse.
    signs = np.random.RandomState(0).choice(np.array([-1, 1], np.float32), (len(penalty), _PROBES))
    probes = jnp.sqrt(penalty)[:, None] * signs
    root = jnp.linalg.cholesky(covariance + jnp.diag(penalty), symmetrize_input=False)
    weights, probed = jnp.split(cho_solve((root, True), jnp.hstack([means.T, probes])), [len(means)], 1)
    noise = jnp.maximum(len(penalty) - (probes * probed).sum() / _PROBES, 0) / counts
    lengths = (means.T * weights).sum(0)
    signal = jnp.maximum((trust * (lengths - noise)).sum() / jnp.maximum(trust.sum(), 1e-6), 1e-3)
    shares = jnp.where(trust > 0, signal / (signal + noise), 0)
    weights *= shares[None]
    prior = jnp.log(jnp.minimum(counts / _TRUSTED, 1))
    return Linear(weights, prior - eq.matmul(centre, weights)[0] - jnp.square(shares) * lengths / 2)


def _lower_products(x: Float[Array, "m D"]) -> Float[Array, "D D"]:
    """x'x on and below the diagonal, which is all that Cholesky's method reads, in little over half the time."""
    width = x.shape[1]
    step, xt = max(_STRIP, -(-width // 6)), jax.lax.optimization_barrier(x.T)  # or each strip would transpose it anew
    strips = [eq.matmul(xt[first : first + step], xt[: first + step].T) for first in range(0, width, step)]
    return jnp.vstack([jnp.pad(strip, ((0, 0), (0, width - strip.shape[1]))) for strip in strips])


def discriminant(
    z: Float[Array, "R d"], kernel: Float[Array, "R B"], targets: Float[Array, "R N"], judged: Bool[Array, " R"]
) -> tuple[Linear, Float[Array, "R N"]]:
    """The scores as a function of `[z, kernel]`, and those that each row gets without its quarter of the support."""
    (size, way), labels = targets.shape, labels_of(targets)
    # Dealt out class by class, the folds have equal shares of each. Row `size` is padding.
    calls = -(-size // (_FOLDS * _ROWS_AT_ONCE))
    order = jnp.pad(jnp.argsort(labels), (0, -size % (_FOLDS * calls)), constant_values=size)
    folds = order.reshape(-1, _FOLDS).T.reshape(_FOLDS, calls, -1)

    def columns(rows: Int[Array, " m"]) -> Float[Array, "m D"]:
        return jnp.hstack([z.take(rows, 0, mode="clip"), kernel.take(rows, 0, mode="clip")])

    def by_class(x: Array, classes: Int[Array, " m"]) -> Array:
        return jax.ops.segment_sum(x, classes, way)

    sizes = jnp.maximum(targets.sum(0), 1)[:, None]
    means = jnp.hstack([by_class(z, labels), by_class(kernel, labels)]) / sizes
    width = means.shape[1]

    def add(sums: _Sums, rows: Int[Array, " m"]) -> tuple[_Sums, None]:
        classes = labels.take(rows, fill_value=way)
        x = jnp.where((classes < way)[:, None], columns(rows) - means.take(classes, 0, mode="clip"), 0)
        more = _Sums(by_class(jnp.ones(len(x)), classes), by_class(x, classes), _lower_products(x))
        return jax.tree.map(jnp.add, sums, more), None

    nothing = _Sums(jnp.zeros(way), jnp.zeros((way, width)), jnp.zeros((width, width)))
    parts = jax.lax.map(lambda fold: jax.lax.scan(add, nothing, fold)[0], folds)
    whole = jax.tree.map(lambda leaf: leaf.sum(0), parts)
    variances = jnp.split(jnp.diag(whole.products) / sizes.sum(), [z.shape[1]])

    def without(fold: Array | int, choices: Int[Array, "2"]) -> Linear:
        """There is no fold `_FOLDS`, so without it the support is whole."""
        sums = jax.tree.map(lambda total, part: total - (fold < _FOLDS) * part[fold % _FOLDS], whole, parts)
        factors = jnp.array(_ON_FEATURES)[choices[1]], jnp.array(_ON_KERNEL)[choices[0]]
        penalty = [jnp.full(len(v), factor * (v.mean() + 1e-9)) for v, factor in zip(variances, factors, strict=True)]
        return _solve(sums, means, jnp.concatenate(penalty))

    # The penalties are judged on the first fold, by as many rows of each class as it has.
    first = folds[0].ravel()
    first = first[jnp.argsort(ranks_of(targets.take(first, 0, fill_value=0)))[:_ROWS_TO_JUDGE]]
    jury = Rows((), targets.take(first, 0, fill_value=0), jnp.zeros(way, bool), judged.take(first, fill_value=False))
    asked = columns(first)
    choices = search(lambda choices: without(0, choices)(asked), jury, len(_ON_KERNEL), len(_ON_FEATURES))

    solved = jax.lax.map(lambda fold: without(fold, choices), jnp.arange(_FOLDS + 1))

    def scored(fold: Array) -> Float[Array, "calls m N"]:
        linear = jax.tree.map(lambda leaf: leaf[fold], solved)
        return jax.lax.map(lambda rows: linear(columns(rows)), folds[fold])

    scores = jax.lax.map(scored, jnp.arange(_FOLDS)).reshape(-1, way)
    held_out = jnp.zeros_like(targets).at[folds.ravel()].set(scores, mode="drop")
    return jax.tree.map(lambda leaf: leaf[_FOLDS], solved), held_out
