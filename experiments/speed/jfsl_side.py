"""The programs on jfsl's side that are not one of its commands."""

import json
import time
import timeit
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jfsl
from experiments.report import gpus
from jfsl import engine, store
from jfsl.api.reading import read_for
from jfsl.episodes import class_index, classification
from jfsl.lexicon import Lexicon
from jfsl.spec import Spec


def episode_rows(y: np.ndarray, sizes: tuple[int, int, int], stream: str, episodes: int) -> np.ndarray:
    """The first episodes of seed 0, as row numbers `[episodes, way, shot + query]`."""
    keys, _ = engine.episode_keys(0, stream, jax.numpy.arange(episodes))
    support, query, _ = jax.jit(jax.vmap(classification(*sizes).sample, (0, None)))(keys, class_index(y))
    return np.hstack([support.features, query.features]).reshape(episodes, -1, sizes[0]).transpose(0, 2, 1)


def export_episodes(features: str, way: int, shot: int, query: int, episodes: int, out: str) -> float:
    """Write the episodes for a peer, and return jfsl's accuracy on them."""
    dataset = jfsl.load_data(features)
    np.save(out, episode_rows(dataset.y, (way, shot, query), "test", episodes))
    return jfsl.evaluate(dataset, way=way, shot=shot, query=query, episodes=episodes).results[0].accuracy


def write_birds(out: str) -> None:
    """Non-negative, as easyfsl's PT-MAP needs them, and of length one."""
    birds = jfsl.embed("cub", encoder="dinov2", classes="test", progress=False)
    np.savez(out, x=jfsl.data.unit_rows(np.maximum(birds.x, 0)), y=np.unique(birds.y, return_inverse=True)[1])


def iterative(features: str, work: list[tuple[str, dict[str, Any], int]], episodes: int) -> list[dict[str, float]]:
    """For each method, its options and a shot: the accuracy on episodes that are written for a peer, and the rate."""
    dataset, results, count = jfsl.load_data(features), [], 200_000 if gpus() else 5000
    for method, options, shot in work:
        np.save(f"{features}.5.{shot}.npy", episode_rows(dataset.y, (5, shot, 15), "test", episodes))
        for _ in range(2):  # The first call compiles.
            began = time.perf_counter()
            found = jfsl.evaluate(dataset, episodes=count, method=method, options=options, shot=shot, progress=False)
        accuracy = float(found.results[0].values["accuracy"][:episodes].mean())
        results.append({"rate": count / (time.perf_counter() - began), "accuracy": accuracy})
    return results


def rate(features: str, way: int, shot: int, episodes: int) -> float:
    """ProtoNet's episodes a second through `jfsl.evaluate`, in the best of three calls. The first compiles."""
    engine.join()
    dataset, settings = jfsl.load_data(features), {"way": way, "shot": shot, "episodes": episodes, "progress": False}
    return episodes / min(timeit.repeat(lambda: jfsl.evaluate(dataset, **settings), repeat=3, number=1))


def rates(work: list[tuple[str, int, int, int]]) -> list[dict[str, float]]:
    """For each case, the rate, and the accuracy on a few episodes, which are written beside the features."""
    return [
        {
            "accuracy": export_episodes(features, way, shot, 15, -(-500 // way), f"{features}.{way}.{shot}.npy"),
            "rate": rate(features, way, shot, episodes),
        }
        for features, way, shot, episodes in work
    ]


def train(method: str, encoder: str, shape: list[int], sizes: list[int], steps: int, out: str) -> dict[str, Any]:
    """Time the engine's own loop, sampling included. Write its first weights and episodes for a peer."""
    (way, shot, query), rng = sizes, np.random.default_rng(0)
    y = np.repeat(np.arange(2 * way), 2 * (shot + query))
    x = rng.random((len(y), *shape), "f4") + 0.3 * rng.random((2 * way, *shape), "f4")[y]
    x = (196 * x).astype(np.uint8) if shape[1:] else x - 0.65
    learner = Spec.of(method, encoder).learner
    weights = engine.init_weights(learner, x, way=way, shot=shot, seed=0)
    np.savez(
        out, x=x, rows=episode_rows(y, (way, shot, query), "train", 2 + steps), shot=shot, **store.by_name(weights)
    )
    return timed_training(learner, weights, engine.Examples(x, y, classification(way, shot, query)), steps)


def word_attention(method: str, length: int, steps: int, out: str) -> dict[str, Any]:
    """Time 5-way 5-shot episodes with 15 queries a class. Write the words, first weights and episodes for a peer."""
    data, sizes = read_for(jfsl.Source("20news", max_words=length), None, "auto", words=True), (5, 5, 15)
    data = data.select(data.splits.train)
    lexicon, learner = Lexicon.of(data), Spec.of(method, "identity", {"dropout": 0.0}).learner
    x, task = lexicon.words(data.x), classification(*sizes)
    shared = {**lexicon.arrays, **learner.head.prepare(x, data.y)}
    weights = jax.device_put(engine.init_weights(learner, x, way=5, shot=5, seed=0, shared=shared))
    params, episodes = (
        weights.head["params"]["attention"],
        {name: episode_rows(data.y, sizes, name, 2 + steps) for name in ("train", "test")},
    )
    first = {"kernel": params["lstm"]["kernel"], "out": params["out"]}
    np.savez(out, ids=x.ids, y=data.y, shot=5, **episodes, **first, **shared)

    for _ in range(2):  # The first call compiles.
        began = time.perf_counter()
        values = engine.evaluate(learner.head, weights, task, x, class_index(data.y), episodes=8 * steps, seed=0).values
    tested = {
        "seconds": (time.perf_counter() - began) / (8 * steps),
        "values": values["accuracy"][: 2 + steps].tolist(),
    }
    trained = timed_training(learner, weights, engine.Examples(x, data.y, task), steps)
    return {"test": tested, "train": {"seconds": trained["seconds"], "values": trained["losses"]}}


def timed_training(
    learner: engine.Learner, weights: engine.Weights, examples: engine.Examples, steps: int
) -> dict[str, Any]:
    recipe = jfsl.Recipe(episodes=10**7, schedule="constant", learning_rate=1e-3)
    loop = engine.train(learner, recipe, examples, examples, engine.start(recipe, weights))
    first, second = next(loop), next(loop)
    assert second.step == 2, "the second chunk has one step too"
    began = time.perf_counter()
    last = next(progress for progress in loop if progress.step >= 2 + steps and time.perf_counter() > began + 2)
    seconds = (time.perf_counter() - began) / (last.step - 2)
    return {"seconds": seconds, "losses": [first.loss_sum, second.loss_sum - first.loss_sum]}


def embed(name: str, examples: str, precision: str, out: str) -> float:
    """The seconds for all examples, after half have warmed the model up. The cache must be off."""
    model, items = jfsl.pretrained.load(name, precision=precision), json.loads(Path(examples).read_text())
    model.embed(items[::2])
    began = time.perf_counter()
    np.save(out, model.embed(items))
    return time.perf_counter() - began
