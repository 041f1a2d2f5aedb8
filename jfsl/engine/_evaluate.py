"""Running a head on many episodes of stored features."""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jfsl import heads
from jfsl.engine._devices import in_threads, to_device
from jfsl.engine._learner import Weights, episode_keys, values_per_row
from jfsl.episodes import ClassIndex, Context, Episode, Side, Task, Words, gather

# Episodes are sampled a chunk at a time, which is fastest in bulk. The head is vmapped over a group of them,
# which on a CPU is fastest while the group's features fit in the cache.
_VALUES_PER_GROUP = {"cpu": 2**18}
_VALUES_PER_CHUNK = 2**27
_MOST_PER_CHUNK = 1024
_VALUES_AT_ONCE = 2**23  # Larger episodes keep all cores busy by themselves, and need the memory.


@functools.partial(jax.jit, static_argnums=(0, 1, 2, 3, 4))
def _chunk(
    head: heads.Head,
    task: Task,
    stream: str,
    chunk: int,
    group: int,
    weights: Weights,
    features: PyTree[Array],
    side: Side | None,
    index: ClassIndex,
    seed: Array,
    first: Array,
) -> dict[str, Float[Array, " chunk"]]:
    def score(drawn: tuple[Episode, PRNGKeyArray]) -> Float[Array, "Q N"]:
        support, query, _ = gather(drawn[0], features)
        support = support._replace(side=jax.tree.map(lambda leaf: leaf[support.class_ids], side))
        return heads.run(head, weights.head, support, query, Context(drawn[1], weights.shared)).scores

    def measure(scores: Float[Array, "Q N"], episode: Episode) -> dict[str, Array]:
        _, query, targets = episode
        metrics = task.metrics(scores, targets, query.mask)
        if stream == "val":
            metrics["loss"] = head.loss(scores, targets, query.mask)
        sound = jnp.isfinite(jnp.where(query.mask[:, None], scores, 0)).all()
        return {name: jnp.where(sound, value, jnp.nan) for name, value in metrics.items()}

    sample_keys, head_keys = episode_keys(seed, stream, first + jnp.arange(chunk))
    episodes = jax.vmap(task.sample, (0, None))(sample_keys, index)
    scores = jax.lax.map(score, (episodes, head_keys), batch_size=group if group > 1 else None)
    return jax.vmap(measure)(scores, episodes)


def _layout(task: Task, features: PyTree[Array], index: ClassIndex, episodes: int) -> tuple[int, int, int]:
    """Episodes in a chunk, episodes in a group, and chunks at once."""
    support, query, targets = jax.eval_shape(task.sample, jax.eval_shape(jax.random.key, 0), index)
    (s,), (q,) = support.mask.shape, query.mask.shape
    values, most = (s + q) * values_per_row(features), _MOST_PER_CHUNK
    if isinstance(features, Words):  # Each stands for much work, so on a CPU a few episodes fill a call.
        values, most = 32 * values, 8 if jax.default_backend() == "cpu" else most
    values += q * s + 8 * targets.size
    most = int(np.clip(_VALUES_PER_CHUNK // values, 1, min(episodes, most)))
    group = int(np.clip(_VALUES_PER_GROUP.get(jax.default_backend(), 2**25) // values, 1, most))
    chunks = math.ceil(episodes / most)
    return group * math.ceil(episodes / (chunks * group)), group, max(1, _VALUES_AT_ONCE // values)


def evaluate(
    head: heads.Head,
    weights: Weights,
    task: Task,
    features: PyTree[Array],
    index: ClassIndex,
    *,
    episodes: int,
    seed: int,
    stream: str = "test",
    side: Side | None = None,
    advance: Callable[[int], None] | None = None,
) -> dict[str, Float[np.ndarray, " episodes"]]:
    """Each of the task's metrics on each episode; NaN where a score was not finite.

    The stream "val" also gives the head's loss. `advance` is told how many more episodes are done. `side` has a
    row for each class of the data, of which an episode's support gets its own.
    """
    features, weights = to_device(features), jax.device_put(weights._replace(encoder={}))
    chunk, group, threads = _layout(task, features, index, episodes)
    run = functools.partial(_chunk, head, task, stream, chunk, group, weights, features, side, index, np.uint32(seed))
    results: dict[str, np.ndarray] = {}
    firsts = range(0, episodes, chunk)
    for first, metrics in zip(firsts, in_threads(run, map(np.int32, firsts), threads), strict=True):
        count = min(chunk, episodes - first)
        for name, values in metrics.items():
            if not first:
                results[name] = np.empty(episodes, np.float32)
            results[name][first : first + count] = values[:count]
        if advance:
            advance(count)
    return results
