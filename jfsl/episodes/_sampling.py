"""Drawing without replacement, on the device, from classes of any sizes."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, UInt32


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class ClassIndex:
    """Where each class's examples are: class `c` has `rows[starts[c] : starts[c] + sizes[c]]`."""

    rows: Int[Array, " n"]
    starts: Int[Array, " C"]
    sizes: Int[Array, " C"]
    ids: Int[Array, " C"]
    smallest: int = dataclasses.field(metadata={"static": True})  # lets a sampler refuse while it is traced


def class_index(labels: Int[np.ndarray, " n"]) -> ClassIndex:
    """Index the rows of a data set by their integer labels."""
    ids, sizes = np.unique(labels, return_counts=True)
    arrays = np.argsort(labels, kind="stable"), np.cumsum(sizes) - sizes, sizes, ids
    rows, starts, counts, numbers = (jax.device_put(array.astype(np.int32)) for array in arrays)
    return ClassIndex(rows, starts, counts, numbers, smallest=int(sizes.min()))


def draw(bits: UInt32[Array, "count k"], sizes: Int[Array, " k"]) -> Int[Array, "count k"]:
    """From `jax.random.bits`, `count` distinct numbers below each size, in random order. No size may be smaller.

    Draw `i` is a rank among the numbers not yet taken. Turning ranks into numbers (decoding a Lehmer code)
    costs `count` squared, whatever the size, where `jax.random.choice` sorts the whole range.
    """
    turn = jnp.arange(len(bits))[:, None]
    ranks = jax.lax.rem(bits, (sizes[None] - turn).astype(jnp.uint32)).astype(jnp.int32)

    def skip_taken(numbers: Array, step: tuple[Array, Array]) -> tuple[Array, None]:
        i, rank = step
        return jnp.where((turn > i) & (numbers >= rank[None]), numbers + 1, numbers), None

    return jax.lax.scan(skip_taken, ranks, (turn[:, 0], ranks), reverse=True)[0]
