"""Running a head on many episodes of stored features."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from jfsl import heads
from jfsl.engine import _devices as devices
from jfsl.engine._drawing import BYTES_PER_FETCH, drawn, fetched, in_fetched, sizes
from jfsl.engine._learner import Weights, episode_keys, init_keys, values_per_row
from jfsl.engine._processes import check_alike, gathered, share_of
from jfsl.episodes import ClassIndex, Context, Episode, Side, Task, Words, gather

# Episodes are sampled a chunk at a time, which is fastest in bulk. The head is vmapped over a group of them,
# which on a CPU is fastest while the group's features fit in the cache. On an accelerator, a chunk is one group.
_VALUES_PER_GROUP = 2**18
_VALUES_PER_CHUNK = 2**27
_MOST_PER_CHUNK, _MOST_ON_ACCELERATOR = 1024, 16_384
_VALUES_AT_ONCE = 2**23  # Larger episodes keep all cores busy by themselves, and need the memory.
_EPISODES_WITH_CLASSES, _TRACED_VALUES = 100_000, 2**23


class Trace(NamedTuple):
    """The first episodes along an axis `E`, with row numbers as their features, and the scores that they got."""

    episodes: Episode
    scores: Float[np.ndarray, "E Q N"]


class Scored(NamedTuple):
    """`values` has the task's metrics on each episode, and NaN where a score was not finite."""

    values: dict[str, Float[np.ndarray, "episodes *variants"]]
    classes: Int[np.ndarray, "first N"]  # of up to 100,000 episodes, with -1 for a place that is not used
    trace: Trace | None = None


class _Job(NamedTuple):
    """What a compiled chunk depends on. Sizes are those of one device."""

    head: Any
    task: Task
    stream: str
    traced: bool
    mesh: Mesh | None
    chunk: int = 1
    group: int = 1


class _Arrays(NamedTuple):
    weights: Weights
    features: PyTree[Array] | None  # None if each chunk brings its own rows
    side: Side | None
    rows: ClassIndex
    seed: Any
    variants: Mapping[str, Any] | None


def _on_one_device(job: _Job, arrays: _Arrays, share: tuple[Int[Array, " 1"], PyTree[Array] | None]) -> tuple[Any, ...]:
    """The fields of `Scored`, for a chunk from the share's first episode on."""
    (first,), own_rows = share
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
    scores = jax.lax.map(score, (episodes, head_keys, places), batch_size=job.group if job.group > 1 else None)
    values = jax.vmap(measure if variants is None else jax.vmap(measure, (0, None)))(scores, sample_keys)
    classes = jnp.where(episodes.support.class_mask, episodes.support.class_ids, -1)
    return values, classes, (episodes, scores) if job.traced else None


@functools.partial(jax.jit, static_argnums=0)
def _chunk(job: _Job, arrays: _Arrays, shares: tuple[Int[Array, " devices"], PyTree[Array] | None]) -> tuple[Any, ...]:
    return devices.on_each_device(functools.partial(_on_one_device, job), job.mesh)(arrays, shares)


def _layout(values: int, episodes: int, most: int) -> tuple[int, int]:
    """Episodes in a chunk and in a group, for episodes of so many values. All cores get equally many."""
    room = _VALUES_PER_CHUNK if devices.on_cpu() else devices.memory() // 64
    most = int(np.clip(room // values, 1, min(episodes, most)))
    lanes = min(devices.lanes(), episodes) if devices.on_cpu() else 1
    chunks = lanes * math.ceil(episodes / (lanes * most))
    most = math.ceil(episodes / chunks)
    group = int(np.clip(_VALUES_PER_GROUP // values, 1, most)) if devices.on_cpu() else most
    return group * math.ceil(episodes / (chunks * group)), group


def _within_memory(job: _Job, arguments: Callable[[_Job], tuple[Any, ...]]) -> _Job:
    """On an accelerator, cut the chunk down until the compiler finds that two of them fit beside the features."""
    while job.chunk > 1 and not devices.on_cpu():
        analysis: Any = _chunk.lower(job, *arguments(job)).compile().memory_analysis()
        if (excess := 4 * analysis.temp_size_in_bytes / devices.memory()) <= 1:
            break
        size = max(1, int(job.chunk / max(excess, 2)))
        job = job._replace(chunk=size, group=size)
    return job


def evaluate(
    head: heads.Head | Callable[..., heads.Head],
    weights: Weights,
    task: Task,
    features: PyTree[Array],
    index: ClassIndex,
    *,
    episodes: int,
    seed: int,
    stream: str = "test",
    side: Side | None = None,
    variants: Mapping[str, Float[np.ndarray, " variants"]] | None = None,
    trace: int = 0,
    advance: Callable[[int], None] | None = None,
) -> Scored:
    """Score episodes, which are shared out among all processes and their devices.

    Args:
        stream: "val" also gives the head's loss.
        side: a row for each class of the data, of which an episode's support gets its own.
        variants: values of some options. `head` is then a factory that takes them, and is vmapped over them. With
            `weights.head` None, each gets the variables of its own `init`.
        trace: how many of the first episodes to keep whole, if memory allows.
        advance: is told how many more episodes are done.
    """
    mesh, count, own = devices.mesh_of(jax.local_devices()), jax.local_device_count(), share_of(episodes)
    check_alike((features, weights.head, index.rows), "their data or models")
    resident, (s, q, n) = devices.fits(features), sizes(task, index)
    given = _Arrays(
        weights._replace(encoder={}), features if resident else None, side, index, np.uint32(seed), variants
    )
    arrays: _Arrays = devices.replicated(given, mesh)

    values, most = (s + q) * values_per_row(features), _MOST_PER_CHUNK if devices.on_cpu() else _MOST_ON_ACCELERATOR
    if not resident:
        most = int(np.clip(BYTES_PER_FETCH // (4 * values * count), 1, most))
    if isinstance(features, Words):  # Each stands for much work, so on a CPU a few episodes fill a call.
        values, most = 32 * values, min(most, 8 if devices.on_cpu() else 256)
    values += (q * s + 8 * q * n) * max(map(len, (variants or {}).values()), default=1)

    def arguments(job: _Job, first: int = 0) -> tuple[Any, ...]:
        numbers = range(first, first + count * job.chunk)
        rows = None if resident else fetched(features, drawn(task, index, seed, numbers, stream))
        return arrays, (np.array(numbers[:: job.chunk], np.int32), rows)

    job = _Job(head, task, stream, trace > 0, mesh, *_layout(values, math.ceil(len(own) / count), most))
    job = _within_memory(job, arguments)
    traced = min(trace, max(1, _TRACED_VALUES // ((s + q) * n)))
    lengths = [min(episodes, length) for length in (episodes, _EPISODES_WITH_CLASSES, traced)]  # of `Scored`'s fields

    def run(first: int) -> list[Any]:
        parts = _chunk(job, *arguments(job, first))
        return [part if first - own.start < length else None for part, length in zip(parts, lengths, strict=True)]

    firsts, results = own[:: count * job.chunk], list[Any]([None] * len(lengths))
    threads = max(1, _VALUES_AT_ONCE // values) if devices.on_cpu() else 2
    for first, parts in zip(firsts, devices.in_threads(run, firsts, threads), strict=True):
        for i, part in enumerate(parts):
            results[i] = devices.written(results[i], min(lengths[i], len(own)), first - own.start, part)
        if advance:
            advance(min(firsts.step, own.stop - first) * episodes // len(own))
    metrics, classes, kept = (gathered(*pair) for pair in zip(results, lengths, strict=True))
    return Scored(metrics, classes, kept and Trace(*kept))
