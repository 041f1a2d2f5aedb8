"""The compiled part of an evaluation: sample a chunk of episodes, score them a group at a time, and measure."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.sharding import Mesh
from jaxtyping import Array, Bool, Int, PRNGKeyArray, PyTree

from jfsl import heads
from jfsl.engine._devices import on_each_device
from jfsl.engine._drawing import in_fetched
from jfsl.engine._learner import Weights, episode_keys, init_keys
from jfsl.episodes import ClassIndex, Context, Episode, Side, Task, answer_metrics, gather


class Job(NamedTuple):
    """What a compiled chunk depends on. Sizes are those of one device."""

    head: Any
    task: Task
    stream: str
    traced: bool
    mesh: Mesh | None
    chunk: int = 1
    group: int = 1

    @property
    def answers_suffice(self) -> bool:
        """Each query's best class is then all that is kept of its scores."""
        return self.task.only_ranks and self.stream != "val" and not self.traced


class Arrays(NamedTuple):
    weights: Weights
    features: PyTree[Array] | None  # None if each chunk brings its own rows
    side: Side | None
    rows: ClassIndex
    seed: Any
    variants: Mapping[str, Any] | None


class Shares(NamedTuple):
    """What each device is to do in one call."""

    first: Int[Any, " devices"]  # episode number
    count: Int[Any, " devices"]  # of the chunk's episodes that are scored, in whole groups
    rows: PyTree[Array] | None  # of the chunk's episodes, if the features are not on the device


def _first_groups(function: Callable[[Any], Any], inputs: PyTree[Array], job: Job, count: Array) -> PyTree[Array]:
    """`function` of the first `count` inputs, and zeros for the others."""
    if job.chunk == job.group > 1:
        return jax.vmap(function)(inputs)

    @jax.jit  # so that it is traced once
    def group(first: Array) -> PyTree[Array]:
        if job.group == 1:
            return jax.tree.map(lambda leaf: leaf[None], function(jax.tree.map(lambda leaf: leaf[first], inputs)))
        return jax.vmap(function)(jax.tree.map(lambda leaf: lax.dynamic_slice_in_dim(leaf, first, job.group), inputs))

    def step(number: Array, done: PyTree[Array]) -> PyTree[Array]:
        first = number * job.group
        return jax.tree.map(
            lambda whole, part: lax.dynamic_update_slice_in_dim(whole, part, first, 0), done, group(first)
        )

    blank = jax.tree.map(lambda leaf: jnp.zeros((job.chunk, *leaf.shape[1:]), leaf.dtype), group.eval_shape(count))
    return lax.fori_loop(jnp.int32(0), count // job.group, step, blank)


def _with_common_parts(task: Task, keys: PRNGKeyArray, index: ClassIndex) -> Callable[[Episode], Episode]:
    """Where all episodes have the same targets and masks, gives an episode the one copy of them."""

    def without_rows(key: PRNGKeyArray) -> Episode:
        support, query, targets = task.sample(key, index)
        support = support._replace(features=None, class_ids=None)  # type: ignore[arg-type]
        return Episode(support, query._replace(features=None), targets)

    try:
        common = jax.vmap(without_rows, out_axes=None)(keys)
    except ValueError:  # They depend on the key.
        return lambda episode: episode
    return lambda episode: jax.tree.map(
        lambda part, own: own if part is None else part, common, episode, is_leaf=lambda part: part is None
    )


def _on_one_device(job: Job, arrays: Arrays, share: Shares) -> tuple[Any, ...]:
    """The metrics, the classes, and perhaps the episodes with their scores."""
    (first,), (count,), own_rows = share
    weights, features, side, index, seed, variants = arrays
    places = jnp.arange(job.chunk)
    sample_keys, head_keys = episode_keys(seed, job.stream, first + places)
    episodes = jax.vmap(job.task.sample, (0, None))(sample_keys, index)
    lean = _with_common_parts(job.task, sample_keys, index)

    def score(inputs: tuple[Episode, PRNGKeyArray, Array]) -> tuple[Array, Bool[Array, "*variants"]]:
        episode, key, place = inputs
        episode = lean(episode) if job.group == 1 else episode  # Shared targets would transpose a group's features.
        support, query, _ = (
            gather(episode, features) if own_rows is None else gather(in_fetched(episode, place), own_rows)
        )
        support = support._replace(side=jax.tree.map(lambda leaf: leaf[support.class_ids], side))

        def run(head: heads.Head) -> tuple[Array, Bool[Array, ""]]:
            variables = head.init(init_keys(0)[1], support) if weights.head is None else weights.head
            head = heads.for_ranking(head) if job.answers_suffice else head
            scores = heads.run(head, variables, support, query, Context(key, weights.shared)).scores
            finite = jnp.isfinite(jnp.where(query.mask, (0 * scores).sum(1), 0).sum())
            return job.task.answer(scores) if job.answers_suffice else scores, finite

        return run(job.head) if variants is None else jax.vmap(lambda options: run(job.head(**options)))(variants)

    def measure(found: Array, finite: Bool[Array, ""], episode: Episode) -> dict[str, Array]:
        _, query, targets = lean(episode)
        metrics = (answer_metrics if job.answers_suffice else job.task.metrics)(found, targets, query.mask)
        if job.stream == "val":
            metrics["loss"] = job.head.loss(found, targets, query.mask)
        return {name: jnp.where(finite, value, jnp.nan) for name, value in metrics.items()}

    found, finite = _first_groups(score, (episodes, head_keys, places), job, count)
    values = jax.vmap(measure if variants is None else jax.vmap(measure, (0, 0, None)))(found, finite, episodes)
    classes = jnp.where(episodes.support.class_mask, episodes.support.class_ids, -1)
    return values, classes, (episodes, found) if job.traced else None


@functools.partial(jax.jit, static_argnums=0)
def run_chunk(job: Job, arrays: Arrays, shares: Shares) -> tuple[Any, ...]:
    return on_each_device(functools.partial(_on_one_device, job), job.mesh)(arrays, shares)
