"""Running a head on many episodes of stored features."""

import dataclasses
import functools
import math
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int, PyTree

from jfsl import heads
from jfsl.engine import _devices as devices
from jfsl.engine._chunk import Arrays, Job, Shares, run_chunk
from jfsl.engine._drawing import BYTES_PER_FETCH, drawn, fetched, sizes
from jfsl.engine._learner import Weights, values_per_row, work_per_row
from jfsl.engine._processes import check_alike, gathered, share_of
from jfsl.episodes import ClassIndex, Episode, Side, Task

# Episodes are sampled a chunk at a time, which is fastest in bulk. The head is vmapped over a group of them,
# which on a CPU is fastest while the group's features fit in the cache. On an accelerator, a chunk is one group.
_VALUES_PER_GROUP = 2**17
_VALUES_PER_CHUNK = 2**27
_MOST_PER_CHUNK, _MOST_ON_ACCELERATOR = 1024, 16_384
_VALUES_AT_ONCE = 2**23  # Larger episodes keep all cores busy by themselves, and need the memory.
_PROGRAMS_KEPT = 64  # Each holds hundreds of memory mappings, and XLA aborts at Linux's limit of 65,530.
_SECONDS_PER_CALL = 2.0  # Ctrl-C and the progress bar wait for a call, so a slow head gets a part of a chunk.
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


@dataclasses.dataclass
class _Pace:
    episodes: float = 0  # a second, in the latest call


@functools.lru_cache(maxsize=_PROGRAMS_KEPT)
def _pace_of(job: Job) -> _Pace:
    """Only a job that is new gets here, so this also keeps the count of compiled programs in bounds."""
    if _pace_of.cache_info().misses % _PROGRAMS_KEPT == 0:
        jax.clear_caches()
    return _Pace()


def _layout(values: int, held: int, episodes: int, most: int) -> tuple[int, int]:
    """Episodes in a chunk and in a group, for episodes of so many `values`, of which a chunk has so many `held`.

    All chunks are about equally full.
    """
    room = _VALUES_PER_CHUNK if devices.on_cpu() else devices.memory() // 64
    most = int(np.clip(room // held, 1, min(episodes, most)))
    chunks = math.ceil(episodes / most)
    most = math.ceil(episodes / chunks)
    group = int(np.clip(_VALUES_PER_GROUP // values, 1, most)) if devices.on_cpu() else most
    return group * math.ceil(episodes / (chunks * group)), group


def _within_memory(job: Job, arguments: Callable[[Job], tuple[Any, ...]]) -> Job:
    """On an accelerator, cut the chunk down until the compiler finds that two of them fit beside the features."""
    while job.chunk > 1 and not devices.on_cpu():
        analysis: Any = run_chunk.lower(job, *arguments(job)).compile().memory_analysis()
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
    given = Arrays(weights._replace(encoder={}), features if resident else None, side, index, np.uint32(seed), variants)
    arrays: Arrays = devices.replicated(given, mesh)

    most = _MOST_PER_CHUNK if devices.on_cpu() else _MOST_ON_ACCELERATOR
    if not resident:
        most = int(np.clip(BYTES_PER_FETCH // (4 * (s + q) * values_per_row(features) * count), 1, most))
    job, copies = Job(head, task, stream, trace > 0, mesh), max(map(len, (variants or {}).values()), default=1)
    values = (s + q) * work_per_row(features) + (q * s + 8 * q * n) * copies
    # A CPU works on one group at a time, and of the chunk's other episodes holds their rows and results.
    held = 64 * (s + q) * copies if devices.on_cpu() and job.answers_suffice and resident else values
    chunk, group = _layout(values, held, math.ceil(len(own) / count), most)

    def arguments(job: Job, numbers: range | None = None) -> tuple[Arrays, Shares]:
        numbers = numbers or range(count * job.chunk)
        each, rows = len(numbers) // count, None
        if not resident:
            chunks = (drawn(task, index, seed, range(first, first + job.chunk), stream) for first in numbers[::each])
            rows = fetched(features, jax.tree.map(lambda *leaves: np.concatenate(leaves), *chunks))
        return arrays, Shares(np.array(numbers[::each], np.int32), np.full(count, each, np.int32), rows)

    job = job._replace(chunk=chunk, group=group)
    pace, job = _pace_of(job), _within_memory(job, arguments)
    traced = min(trace, max(1, _TRACED_VALUES // ((s + q) * n)))
    lengths = [min(episodes, length) for length in (episodes, _EPISODES_WITH_CLASSES, traced)]  # of `Scored`'s fields

    def calls() -> Iterator[range]:
        first, share = own.start, len(own) / devices.lanes()
        while first < own.stop:
            wanted = min(pace.episodes * _SECONDS_PER_CALL, min(share, own.stop - first) / count)
            size = count * int(np.clip(math.ceil(wanted / job.group) * job.group, job.group, job.chunk))
            yield range(first, first := first + size)

    def run(numbers: range) -> tuple[int, int, list[Any]]:
        began, each, start = time.perf_counter(), len(numbers) // count, numbers.start - own.start
        parts = zip(run_chunk(job, *arguments(job, numbers)), lengths, strict=True)
        wanted = jax.device_get([part if start < length else None for part, length in parts])
        pace.episodes = each / (time.perf_counter() - began)
        scored = (np.arange(count)[:, None] * job.chunk + np.arange(each)).ravel()
        return start, min(len(numbers), len(own) - start), jax.tree.map(lambda leaf: leaf[scored], wanted)

    results, threads = list[Any]([None] * len(lengths)), max(1, _VALUES_AT_ONCE // values) if devices.on_cpu() else 2
    for start, done, parts in devices.in_threads(run, calls(), threads):
        for i, part in enumerate(parts):
            results[i] = devices.written(results[i], min(lengths[i], len(own)), start, part)
        if advance:
            advance(done * episodes // len(own))
    metrics, classes, kept = (gathered(*pair) for pair in zip(results, lengths, strict=True))
    return Scored(metrics, classes, kept and Trace(*kept))
