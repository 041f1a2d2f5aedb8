"""The compiled part of training: sample, augment, encode, score, update."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PyTree

from jfsl import heads
from jfsl.encoders import Variables
from jfsl.engine._augment import Augmentation, augmentation
from jfsl.engine._learner import Learner, Weights, episode_keys
from jfsl.episodes import ClassIndex, Context, Episode, Task, gather
from jfsl.recipe import Recipe


class TrainState(NamedTuple):
    weights: Weights
    optimizer: optax.OptState


def _schedule(recipe: Recipe) -> optax.ScalarOrSchedule:
    peak = recipe.learning_rate
    if recipe.schedule == "one-cycle":
        rise = int(0.15 * recipe.steps)
        return optax.warmup_cosine_decay_schedule(peak / 25, peak, rise, recipe.steps)
    if recipe.schedule == "halving":
        return lambda step: peak * 0.5 ** (step * recipe.episodes_per_step // recipe.halve_every).astype(float)
    return peak


def _optimizer(recipe: Recipe) -> optax.GradientTransformation:
    if recipe.optimizer is not None:
        return recipe.optimizer
    matrices = functools.partial(jax.tree.map, lambda param: param.ndim > 1)
    return optax.chain(
        optax.clip_by_global_norm(recipe.clip) if recipe.clip else optax.identity(),
        optax.adamw(_schedule(recipe), weight_decay=recipe.weight_decay, mask=matrices),
    )


def _params(weights: Weights) -> dict[str, Any]:
    return {"encoder": weights.encoder.get("params"), "head": weights.head.get("params")}


def _replace(weights: Weights, collection: str, new: dict[str, Any]) -> Weights:
    def replaced(variables: Variables, tree: Any) -> Variables:
        return variables if tree is None else {**variables, collection: tree}

    return Weights(replaced(weights.encoder, new["encoder"]), replaced(weights.head, new["head"]), weights.shared)


def _static(recipe: Recipe) -> Recipe:
    """The recipe without what no program depends on, so that such settings compile nothing anew."""
    return dataclasses.replace(recipe, seed=0, patience=0, validate_every=None, val_episodes=1)


@functools.partial(jax.jit, static_argnums=0)
def _init_state(recipe: Recipe, weights: Weights) -> TrainState:
    return TrainState(weights, _optimizer(recipe).init(_params(weights)))


def init_state(recipe: Recipe, weights: Weights) -> TrainState:
    return _init_state(_static(recipe), weights)


def _encode(
    learner: Learner, augment: Augmentation, weights: Weights, episodes: Episode, keys: Array
) -> tuple[Episode, Any]:
    """All examples of a step's episodes pass the encoder as one batch."""
    support, query, _ = episodes
    x = jax.tree.map(lambda *parts: jnp.concatenate(parts, 1), support.features, query.features)
    mask = jnp.concatenate([support.mask, query.mask], 1)
    x = jax.vmap(lambda key, rows: jax.vmap(augment)(jax.random.split(key, mask.shape[1]), rows))(keys[:, 0], x)
    context = Context(keys[0, 1], weights.shared, train=True)
    x = jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), x)
    z, stats = learner.encoder.apply(weights.encoder, x, mask.ravel(), context)

    def part(columns: slice) -> PyTree[Array]:
        return jax.tree.map(lambda leaf: leaf.reshape(*mask.shape, *leaf.shape[1:])[:, columns], z)

    cut = support.mask.shape[1]
    support, query = (support._replace(features=part(slice(cut))), query._replace(features=part(slice(cut, None))))
    return episodes._replace(support=support, query=query), stats


def _loss(
    learner: Learner, augment: Augmentation, params: Any, weights: Weights, episodes: Episode, keys: Array
) -> tuple[Float[Array, ""], dict[str, Any]]:
    weights = _replace(weights, "params", params)
    keys = jax.vmap(functools.partial(jax.random.split, num=3))(keys)
    episodes, encoder_stats = _encode(learner, augment, weights, episodes, keys)

    def one(episode: Episode, key: Array) -> tuple[Array, Any]:
        support, query, targets = episode
        output = heads.run(learner.head, weights.head, support, query, Context(key, weights.shared, train=True))
        return learner.head.loss(output.scores, targets, query.mask), output.batch_stats

    if len(keys) == 1:  # An axis of one would only slow the head's loops.
        loss, head_stats = one(*jax.tree.map(lambda leaf: leaf[0], (episodes, keys[:, 2])))
    else:
        loss, head_stats = jax.tree.map(lambda values: values.mean(0), jax.vmap(one)(episodes, keys[:, 2]))
    return loss, {"encoder": encoder_stats, "head": head_stats}


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _run_steps(
    learner: Learner,
    task: Task,
    recipe: Recipe,
    carry: tuple[TrainState, Float[Array, ""]],
    x: PyTree[Array],
    index: ClassIndex,
    seed: Array,
    steps: Int[Array, "2"],
) -> tuple[TrainState, Float[Array, ""]]:
    optimizer, count = _optimizer(recipe), recipe.episodes_per_step
    augment = augmentation(recipe.augment)
    gradient = jax.value_and_grad(functools.partial(_loss, learner, augment), has_aux=True)

    def step(number: Array, carry: tuple[TrainState, Array]) -> tuple[TrainState, Array]:
        (weights, optimizer_state), total = carry
        sample_keys, keys = episode_keys(seed, "train", number * count + jnp.arange(count))
        episodes = jax.vmap(lambda key: gather(task.sample(key, index), x))(sample_keys)
        params = _params(weights)
        (loss, stats), grads = gradient(params, weights, episodes, keys)
        updates, optimizer_state = optimizer.update(grads, optimizer_state, params)
        weights = _replace(_replace(weights, "params", optax.apply_updates(params, updates)), "batch_stats", stats)
        return TrainState(weights, optimizer_state), total + loss

    return jax.lax.fori_loop(steps[0], steps[1], step, carry)


def run_steps(
    learner: Learner,
    task: Task,
    recipe: Recipe,
    state: TrainState,
    loss: float,
    x: PyTree[Array],
    index: ClassIndex,
    steps: range,
) -> tuple[TrainState, float]:
    """Take the given steps in one call, and add their losses to `loss`.

    The bounds and the seed are traced. So one program serves every chunk, and the weights are the same to the
    last bit however a run is cut.
    """
    bounds = jnp.array([steps.start, steps.stop], jnp.int32)
    carry = state, jnp.float32(loss)
    state, total = _run_steps(learner, task, _static(recipe), carry, x, index, jnp.uint32(recipe.seed), bounds)
    return state, float(total)
