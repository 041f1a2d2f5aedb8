"""Distributional signatures."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jfsl.episodes import Context, Words
from jfsl.heads import _equations as eq
from jfsl.heads._base import Head
from jfsl.heads._r2d2 import r2d2
from jfsl.heads._ridge import ridge_solve
from jfsl.heads._word_attention import Statistic, with_word_attention
from jfsl.layers.words import for_each_text, mean_vectors


def _fit(words: Words, targets: Float[Array, "S N"], rarity: Array, context: Context) -> Float[Array, "d N"]:
    means = jnp.where(eq.examples_present(targets)[:, None], mean_vectors(words, context.shared), 0)
    return ridge_solve(means, targets, 1.0)


def _apply(weights: Float[Array, "d N"], words: Words, context: Context) -> Float[Array, "n L"]:
    return for_each_text(lambda vectors: jnp.abs(vectors @ weights).max(1), words, context.shared)


RIDGE_STATISTIC = Statistic(_fit, _apply)
"""t(w) = max_k |e(w) . W_k|, where W is the ridge regression of the targets on the support's mean word vectors."""


def signatures(
    *,
    pool: bool = True,
    specificity: bool = True,
    epsilon: float = 1e-3,
    hidden: int = 25,
    dropout: float = 0.1,
    normalise: bool = False,
) -> Head:
    """Word attention from rarity and a ridge statistic, in front of `r2d2`. It takes `Words`, and needs training.

    Args:
        pool, specificity: use s(w), and t(w).
        epsilon, hidden, dropout, normalise: as for `with_word_attention`.

    Bao, Wu, Chang and Barzilay, Few-shot Text Classification with Distributional Signatures, ICLR 2020. t(w) is that
    of the paper's code.
    """
    statistics = (RIDGE_STATISTIC,) if specificity else ()
    return with_word_attention(
        r2d2(), statistics, pool=pool, epsilon=epsilon, hidden=hidden, dropout=dropout, normalise=normalise
    )
