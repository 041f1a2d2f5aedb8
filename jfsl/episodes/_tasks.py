"""A task owns its sampler, its metrics and the step from scores to answers."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from jfsl.episodes._sampling import ClassIndex, draw
from jfsl.episodes._types import Episode, as_float, query_set, support_set
from jfsl.errors import InputError

_MANY_CLASSES = 12


class Task(NamedTuple):
    """Pure functions of one episode.

    sample(key, index)             -> an episode whose features are row numbers, for `gather`
    answer(scores)                 -> one answer a query
    metrics(scores, targets, mask) -> scalars by name
    """

    sample: Callable[[PRNGKeyArray, ClassIndex], Episode]
    answer: Callable[[Array], Array]
    metrics: Callable[[Array, Array, Array], dict[str, Array]]
    goal: str  # the metric by which validation chooses
    sign: int = 1  # -1 if the lowest is the best

    @property
    def only_ranks(self) -> bool:
        """Whether the metrics are `answer_metrics` of each query's best class."""
        return self.metrics is _metrics and self.answer is _best_class


def _best_class(scores: Float[Array, "Q N"]) -> Int[Array, " Q"]:
    """A CPU's `argmax` is not vectorised, so among many classes it finds the maximum, and then its first place."""
    way = scores.shape[1]

    def first_maximum() -> Int[Array, " Q"]:
        places = jnp.where(scores == scores.max(1, keepdims=True), jnp.arange(way, dtype=jnp.float32)[None], way - 1)
        return places.min(1).astype(int)

    argmax = functools.partial(jnp.argmax, scores, 1)
    return argmax() if way < _MANY_CLASSES else jax.lax.platform_dependent(cpu=first_maximum, default=argmax)


def answer_metrics(
    answers: Int[Array, " Q"], targets: Float[Array, "Q N"], mask: Bool[Array, " Q"]
) -> dict[str, Array]:
    """Accuracy; and precision, recall and F1 as means over the classes. A class never answered has precision 0."""
    asked = mask.astype(targets.dtype)
    hits = jnp.take_along_axis(targets, answers[:, None], 1, mode="promise_in_bounds")[:, 0]
    right, given = (jnp.bincount(answers, each, length=targets.shape[1]) for each in (asked * hits, asked))
    true = asked @ targets
    shares = {"precision": (right, given), "recall": (right, true), "f1": (2 * right, given + true)}
    means = {
        name: (part / jnp.maximum(whole, 1)).mean(where=given + true > 0) for name, (part, whole) in shares.items()
    }
    return {"accuracy": right.sum() / true.sum(), **means}


def _metrics(scores: Float[Array, "Q N"], targets: Float[Array, "Q N"], mask: Bool[Array, " Q"]) -> dict[str, Array]:
    return answer_metrics(_best_class(scores), targets, mask)


@functools.cache  # Equal tasks are one object, so they share one compilation.
def classification(way: int, shot: int, query: int) -> Task:
    """`way` classes, each with `shot` support examples and `query` other examples as queries."""

    def sample(key: PRNGKeyArray, index: ClassIndex) -> Episode:
        if len(index.ids) < way or index.smallest < shot + query:
            raise InputError(
                f"These episodes need {way} classes, and {shot + query} examples in every class. The index has "
                f"{len(index.ids)} classes, and its smallest has {index.smallest}."
            )
        bits = jax.random.bits(key, (1 + shot + query, way), jnp.uint32)
        classes = draw(bits[0, :, None], jnp.array([len(index.ids)]))[:, 0]
        rows = index.rows[index.starts[classes][None] + draw(bits[1:], index.sizes[classes])]
        labels = np.broadcast_to(np.arange(way, dtype=np.int32), rows.shape)
        support = support_set(rows[:shot].ravel(), jnp.asarray(labels[:shot].ravel()), way)
        return Episode(
            support._replace(class_ids=index.ids[classes]),
            query_set(rows[shot:].ravel()),
            jax.nn.one_hot(labels[shot:].ravel(), way),
        )

    return Task(sample, _best_class, _metrics, "accuracy")


@functools.cache
def all_classes(batch: int) -> Task:
    """For pre-training: `batch` queries, drawn with replacement, among all classes at once. The support is empty."""

    def sample(key: PRNGKeyArray, index: ClassIndex) -> Episode:
        places, way = jax.random.randint(key, (batch,), 0, len(index.rows)), len(index.ids)
        labels = (places[:, None] >= index.starts[None]).sum(1) - 1
        support = support_set(places[:0], labels[:0], way)._replace(class_ids=index.ids)
        return Episode(support, query_set(index.rows[places]), jax.nn.one_hot(labels, way))

    return Task(sample, _best_class, _metrics, "accuracy")


def gather(episode: Episode, features: PyTree[Array]) -> Episode:
    """Replace a sampled episode's row numbers by those rows of `features`."""

    def take(rows: Int[Array, " m"]) -> PyTree[Array]:
        return as_float(jax.tree.map(lambda leaf: jnp.take(leaf, rows, axis=0, mode="clip"), features))

    support, query, targets = episode
    return Episode(
        support._replace(features=take(support.features)), query._replace(features=take(query.features)), targets
    )
