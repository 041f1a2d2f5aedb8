"""The compiled part of an evaluation: sample a chunk of episodes, score them a group at a time, and measure."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.sharding import Mesh
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from jfsl import heads
from jfsl.engine._devices import on_each_device
from jfsl.engine._drawing import in_fetched
from jfsl.engine._learner import Weights, episode_keys, init_keys
from jfsl.episodes import ClassIndex, Context, Episode, Side, Task, gather


class Job(NamedTuple):
    """What a compiled chunk depends on. Sizes are those of one device."""

    head: Any
    task: Task
    stream: str
    traced: bool
    mesh: Mesh | None
    chunk: int = 1
    group: int = 1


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


def _first_groups(function: Callable[[Any], Array], inputs: PyTree[Array], job: Job, count: Array) -> Array:
    """`function` of the first `count` inputs, and zeros for the others."""
    if job.chunk == job.group > 1:
        return jax.vmap(function)(inputs)
    axes = (job.chunk // job.group, job.group) if job.group > 1 else (job.chunk,)
    grouped = jax.tree.map(lambda leaf: leaf.reshape(*axes, *leaf.shape[1:]), inputs)

    @jax.jit  # so that it is traced once
    def group(number: Array) -> Array:
        return (jax.vmap(function) if job.group > 1 else function)(jax.tree.map(lambda leaf: leaf[number], grouped))

    one = group.eval_shape(count)
    results = jnp.zeros((axes[0], *one.shape), one.dtype)
    results = jax.lax.fori_loop(jnp.int32(0), count // job.group, lambda i, done: done.at[i].set(group(i)), results)
    return results.reshape(job.chunk, *results.shape[len(axes) :])


def _on_one_device(job: Job, arrays: Arrays, share: Shares) -> tuple[Any, ...]:
    """The metrics, the classes, and perhaps the episodes with their scores."""
    (first,), (count,), own_rows = share
    weights, features, side, index, seed, variants = arrays

    def score(inputs: tuple[Episode, PRNGKeyArray, Array]) -> Float[Array, "*variants Q N"]:
        episode, key, place = inputs
        support, query, _ = (
            gather(episode, features) if own_rows is None else gather(in_fetched(episode, place), own_rows)
        )
        support = support._replace(side=jax.tree.map(lambda leaf: leaf[support.class_ids], side))

        def run(head: heads.Head) -> Float[Array, "Q N"]:
            variables = head.init(init_keys(0)[1], support) if weights.head is None else weights.head
            head = heads.for_ranking(head) if job.task.only_ranks and job.stream != "val" and not job.traced else head
            return heads.run(head, variables, support, query, Context(key, weights.shared)).scores

        return run(job.head) if variants is None else jax.vmap(lambda options: run(job.head(**options)))(variants)

    def measure(scores: Float[Array, "Q N"], key: PRNGKeyArray) -> dict[str, Array]:
        _, query, targets = job.task.sample(key, index)  # Targets that all episodes share are then made once.
        metrics = job.task.metrics(scores, targets, query.mask)
        if job.stream == "val":
            metrics["loss"] = job.head.loss(scores, targets, query.mask)
        sound = jnp.isfinite(jnp.where(query.mask, (0 * scores).sum(1), 0).sum())
        return {name: jnp.where(sound, value, jnp.nan) for name, value in metrics.items()}

    places = jnp.arange(job.chunk)
    sample_keys, head_keys = episode_keys(seed, job.stream, first + places)
    episodes = jax.vmap(job.task.sample, (0, None))(sample_keys, index)
    scores = _first_groups(score, (episodes, head_keys, places), job, count)
    values = jax.vmap(measure if variants is None else jax.vmap(measure, (0, None)))(scores, sample_keys)
    classes = jnp.where(episodes.support.class_mask, episodes.support.class_ids, -1)
    return values, classes, (episodes, scores) if job.traced else None


@functools.partial(jax.jit, static_argnums=0)
def run_chunk(job: Job, arrays: Arrays, shares: Shares) -> tuple[Any, ...]:
    return on_each_device(functools.partial(_on_one_device, job), job.mesh)(arrays, shares)
