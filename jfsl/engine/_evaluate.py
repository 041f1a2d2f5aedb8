"""Running a head on many episodes of stored features."""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jfsl import heads
from jfsl.engine._learner import Weights, episode_keys
from jfsl.episodes import ClassIndex, Context, Episode, Task, gather

# Episodes are sampled a chunk at a time, which is fastest in bulk. The head is vmapped over a group of them,
# which on a CPU is fastest while the group's features fit in the cache.
_VALUES_PER_GROUP = {"cpu": 2**19}
_VALUES_PER_CHUNK = 2**27
_MOST_PER_CHUNK = 1024


@functools.partial(jax.jit, static_argnums=(0, 1, 2, 3, 4))
def _chunk(
    head: heads.Head,
    task: Task,
    stream: str,
    chunk: int,
    group: int,
    weights: Weights,
    features: PyTree[Array],
    index: ClassIndex,
    seed: Array,
    first: Array,
) -> dict[str, Float[Array, " chunk"]]:
    def measure(drawn: tuple[Episode, PRNGKeyArray]) -> dict[str, Array]:
        support, query, targets = gather(drawn[0], features)
        scores = heads.run(head, weights.head, support, query, Context(drawn[1], weights.shared)).scores
        metrics = task.metrics(scores, targets, query.mask)
        if stream == "val":
            metrics["loss"] = head.loss(scores, targets, query.mask)
        sound = jnp.isfinite(jnp.where(query.mask[:, None], scores, 0)).all()
        return {name: jnp.where(sound, value, jnp.nan) for name, value in metrics.items()}

    sample_keys, head_keys = episode_keys(seed, stream, first + jnp.arange(chunk))
    episodes = jax.vmap(task.sample, (0, None))(sample_keys, index)
    return jax.lax.map(measure, (episodes, head_keys), batch_size=group)


def _chunk_and_group(task: Task, features: PyTree[Array], index: ClassIndex, episodes: int) -> tuple[int, int]:
    support, query, targets = jax.eval_shape(task.sample, jax.eval_shape(jax.random.key, 0), index)
    width = sum(math.prod(leaf.shape[1:]) for leaf in jax.tree.leaves(features))
    (s,), (q,) = support.mask.shape, query.mask.shape
    values = (s + q) * width + q * s + 8 * targets.size
    most = int(np.clip(_VALUES_PER_CHUNK // values, 1, min(episodes, _MOST_PER_CHUNK)))
    group = int(np.clip(_VALUES_PER_GROUP.get(jax.default_backend(), 2**25) // values, 1, most))
    chunks = math.ceil(episodes / most)
    return group * math.ceil(episodes / (chunks * group)), group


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
    advance: Callable[[int], None] | None = None,
) -> dict[str, Float[np.ndarray, " episodes"]]:
    """Each of the task's metrics on each episode; NaN where a score was not finite.

    The stream "val" also gives the head's loss. `advance` is told how many more episodes are done.
    """
    features, weights = jax.device_put((features, weights._replace(encoder={})))
    chunk, group = _chunk_and_group(task, features, index, episodes)
    run = functools.partial(_chunk, head, task, stream, chunk, group, weights, features, index, np.uint32(seed))
    results: dict[str, np.ndarray] = {}
    for first in range(0, episodes, chunk):
        count = min(chunk, episodes - first)
        for name, values in jax.device_get(run(np.int32(first))).items():
            if not first:
                results[name] = np.empty(episodes, np.float32)
            results[name][first : first + count] = values[:count]
        if advance:
            advance(count)
    return results
