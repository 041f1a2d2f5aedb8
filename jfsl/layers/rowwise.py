"""A function of one row, for many rows whose work would not all fit in the cache."""

from collections.abc import Callable
from typing import Any

import jax
from jaxtyping import Array, PyTree

_VALUES_ON_ACCELERATOR = 2**26


def for_each_row(function: Callable[[Any], Any], rows: PyTree[Array], values: int, cache: int) -> PyTree[Array]:
    """`jax.vmap(function)(rows)`, where a row makes so many `values`, which are made again for the gradient.

    A CPU takes as many rows at once as make `cache` values. On an accelerator each turn of a loop is a launch, so it
    takes as many as are safe for its memory.
    """

    def within(budget: int) -> Callable[[Any], Any]:
        size = budget // values
        return lambda rows: jax.lax.map(jax.checkpoint(function), rows, batch_size=size if size > 1 else None)

    return jax.lax.platform_dependent(rows, cpu=within(cache), default=within(_VALUES_ON_ACCELERATOR))
