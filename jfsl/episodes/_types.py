"""What an episode holds. Axes: `S` support examples, `Q` queries, `N` classes.

Every array has a fixed shape. Uneven shots, variable ways and padding are all masks.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree


class TextFeatures(NamedTuple):
    """An encoder's features of some texts, with their character n-grams, for a head that has the option `ngrams`."""

    encoded: PyTree[Array]
    ngrams: Float[Array | np.ndarray, "texts buckets"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Words:
    """Texts as rows of `context.shared["vectors"]`, which are `width` wide. Row 0 pads the end of a text.

    `entities` has the first word of a text's head entity, the word after it, and the same for its tail entity. They
    are -1 in a text without entities.
    """

    ids: Int[Any, "texts L"]
    entities: Int[Any, "texts 4"] | None
    width: int = dataclasses.field(metadata={"static": True})

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def mask(self) -> Bool[Array, "texts L"]:
        return self.ids > 0

    @property
    def work(self) -> int:
        """By which the engine sizes its batches. Each word stands for a vector, of which few are held at once."""
        return 16 * self.ids.shape[1]


class Side(NamedTuple):
    """What is known of each class beside its examples, such as its name, encoded as an example is."""

    features: PyTree[Array]  # each leaf [N, ...]
    mask: Bool[Array, " N"]


class Support(NamedTuple):
    """The labelled examples. `targets` are one-hot, multi-hot or real."""

    features: PyTree[Array]  # each leaf [S, ...]
    targets: Float[Array, "S N"]
    mask: Bool[Array, " S"]
    class_mask: Bool[Array, " N"]
    class_ids: Int[Array, " N"]  # each class's number in the data set
    side: Side | None = None
    vectors: Float[Array, "N a"] | None = None  # such as attributes, for a zero-shot head


class Query(NamedTuple):
    """The examples to score. Their targets are kept apart, so that no head can see them."""

    features: PyTree[Array]  # each leaf [Q, ...]
    mask: Bool[Array, " Q"]


class Episode(NamedTuple):
    support: Support
    query: Query
    query_targets: Float[Array, "Q N"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Context:
    """What a head or an encoder may use beside its inputs. `shared` arrays serve all episodes."""

    key: PRNGKeyArray
    shared: Any = None
    train: bool = dataclasses.field(default=False, metadata={"static": True})


def support_set(
    features: PyTree[Array], labels: Int[Array, " S"], way: int, *, mask: Bool[Array, " S"] | None = None
) -> Support:
    """A support from labels in `0..way-1`."""
    mask = jnp.ones(len(labels), bool) if mask is None else mask
    return Support(features, jax.nn.one_hot(labels, way), mask, jnp.ones(way, bool), jnp.arange(way))


def query_set(features: PyTree[Array]) -> Query:
    """Queries without padding."""
    return Query(features, jnp.ones(len(jax.tree.leaves(features)[0]), bool))


def as_float(x: PyTree[Array]) -> PyTree[Array]:
    """Pixels are stored as bytes and used as values from 0 to 1. Other arrays pass unchanged."""
    return jax.tree.map(lambda a: a.astype("float32") / 255 if a.dtype == jnp.uint8 else a, x)
