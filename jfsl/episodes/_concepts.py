"""Examples that come with concepts, before and after their encoder. Axes: `J` concepts, and `P` of them are parts.

The whole input is always concept 0.
"""

import dataclasses
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PyTree

Members = tuple[tuple[int, ...], ...]


class Concepts(NamedTuple):
    """One vector for each concept. A concept that an example lacks has a stand-in, and is not `present`."""

    vectors: Float[Any, "n J d"]
    present: Bool[Any, "n J"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Subsets:
    """Examples whose concepts are masks. `members` has, for each but the whole input, its places in the flat values.

    The `content` is "numbers", "cells" or "words". A cell or a text lacks a concept whose values are all zero: the
    genes were not measured, or the words do not come.
    """

    values: Float[Any, "n *shape"]
    members: Members = dataclasses.field(metadata={"static": True})
    content: str = dataclasses.field(default="numbers", metadata={"static": True})

    def __len__(self) -> int:
        return len(self.values)

    @property
    def work(self) -> int:
        """By which the engine sizes its batches. Each concept has its own copy of an image, but not of a vector."""
        size, concepts = math.prod(self.values.shape[1:]), len(self.members)
        return size * (1 + concepts) if self.values.ndim > 2 else size + 4 * concepts

    @property
    def masks(self) -> Float[Array, "J values"]:
        sizes = [len(each) for each in self.members]
        rows, columns = np.repeat(np.arange(1, len(sizes) + 1), sizes), np.concatenate([[], *self.members]).astype(int)
        blank = jnp.zeros((len(sizes) + 1, math.prod(self.values.shape[1:])))
        return blank.at[0].set(1).at[rows, columns].set(1)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Located:
    """Images whose concepts are parts. A point is (x, y) as shares of the width and height, or NaN for an unseen part.

    `mirrored` has the part that each becomes in a mirror image, such as the left wing for the right.
    """

    images: Float[Any, "n h w c"]
    points: Float[Any, "n P 2"]
    mirrored: tuple[int, ...] | None = dataclasses.field(default=None, metadata={"static": True})

    def __len__(self) -> int:
        return len(self.images)


def present_in(x: Subsets) -> Bool[Array, "n J"]:
    if x.content == "numbers":
        return jnp.ones((len(x), len(x.members) + 1), bool)
    return (x.values.reshape(len(x), -1) != 0).astype(jnp.float32) @ x.masks.T > 0


def feature_leaves(features: PyTree) -> list[Any]:
    """The arrays of some features, without the masks that say which concepts are present."""
    return [features.vectors] if isinstance(features, Concepts) else jax.tree.leaves(features)
