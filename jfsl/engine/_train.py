"""The training loop: chunks of steps, validation, early stopping and the best weights."""

import math
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Int, PyTree

from jfsl.engine import _devices as devices
from jfsl.engine._drawing import BYTES_PER_FETCH, drawn, fetched, sizes
from jfsl.engine._embed import embed, outgrows_memory, with_encoder_in_head
from jfsl.engine._evaluate import evaluate
from jfsl.engine._learner import Learner, Weights, values_per_row
from jfsl.engine._processes import leaders
from jfsl.engine._step import Job, TrainState, init_state, run_steps
from jfsl.episodes import ClassIndex, Task, class_index
from jfsl.recipe import Recipe

_SECONDS_PER_CHUNK = 3.0  # Ctrl-C and the progress bar wait for the end of a chunk.


class Examples(NamedTuple):
    """The rows of some classes, and the task to sample from them."""

    x: PyTree[np.ndarray]
    y: Int[np.ndarray, " n"]
    task: Task
    rows: ClassIndex | None = None  # by default that of `y`


class Validation(NamedTuple):
    episode: int  # training episodes so far
    train_loss: float  # the mean since the previous validation
    score: float  # the task's goal, times its sign: accuracy, for classification
    loss: float


class Progress(NamedTuple):
    """Everything that a run needs to go on."""

    state: TrainState
    best: Weights
    step: int = 0
    loss_sum: float = 0.0
    history: tuple[Validation, ...] = ()
    ended: str | None = None  # "finished", "stopped early" or "diverged"

    @property
    def best_validation(self) -> Validation | None:
        """The highest score; among equal scores, the lowest loss; among equals, the first."""
        return max(self.history, key=lambda entry: (entry.score, -entry.loss), default=None)


def start(recipe: Recipe, weights: Weights) -> Progress:
    """A run that has taken no step."""
    return Progress(init_state(recipe, weights), weights)


def _validate(learner: Learner, recipe: Recipe, val: Examples, progress: Progress) -> Progress:
    weights, episode = progress.state.weights, progress.step * recipe.episodes_per_step
    if outgrows_memory(learner, weights, val.x, len(val.y)):
        method, features = with_encoder_in_head(learner, weights), val.x
    else:
        method, features = (learner.head, weights), embed(learner.encoder, weights, val.x)
    settings: dict[str, Any] = {"episodes": recipe.val_episodes, "seed": recipe.seed, "stream": "val"}
    values = evaluate(*method, val.task, features, val.rows or class_index(val.y), **settings).values
    score, loss = (float(values[name].mean(dtype=float)) for name in (val.task.goal, "loss"))
    score *= val.task.sign
    if not math.isfinite(score + loss):
        return progress._replace(ended="diverged")

    steps = (progress.step - 1) % recipe.steps_between_validations + 1
    history = (*progress.history, Validation(episode, progress.loss_sum / steps, score, loss))
    progress = progress._replace(history=history, loss_sum=0.0)
    since_best = len(history) - 1 - history.index(progress.best_validation)
    if not since_best:
        progress = progress._replace(best=weights)
    if progress.step == recipe.steps:
        return progress._replace(ended="finished")
    return progress._replace(ended="stopped early" if recipe.patience and recipe.patience <= since_best else None)


def train(
    learner: Learner, recipe: Recipe, examples: Examples, val: Examples, progress: Progress
) -> Iterator[Progress]:
    """Go on from `progress` until the run ends, yielding every few seconds. Any yielded value resumes it.

    Each step is shared out among the devices of all processes.
    """
    task, rows, each = examples.task, examples.rows or class_index(examples.y), recipe.episodes_per_step
    job = Job(learner, task, recipe, devices.mesh_of(jax.devices()), bool(leaders(devices.fits(examples.x))))
    x, index, state = devices.replicated((examples.x if job.resident else None, rows, progress.state), job.mesh)
    step_bytes = 4 * each * sum(sizes(task, rows)[:2]) * values_per_row(examples.x)
    every, size, compiled = recipe.steps_between_validations, 1, False
    most = every if job.resident else min(every, max(1, BYTES_PER_FETCH // step_bytes))
    while not progress.ended:
        due = min((progress.step // every + 1) * every, recipe.steps)
        steps, began = range(progress.step, min(progress.step + size, due)), time.perf_counter()
        if not job.resident:
            numbers = range(steps.start * each, (steps.start + most) * each)
            x = devices.replicated(fetched(examples.x, drawn(task, rows, recipe.seed, numbers, "train")), job.mesh)
        state, loss = run_steps(job, state, progress.loss_sum, x, index, steps)
        pace = len(steps) / (time.perf_counter() - began) if compiled else 0  # The first call times the compiler.
        size, compiled = leaders(int(np.clip(pace * _SECONDS_PER_CHUNK, 1, most))), True
        progress = progress._replace(state=state, step=steps.stop, loss_sum=loss)
        if not math.isfinite(loss):
            progress = progress._replace(ended="diverged")
        elif progress.step == due:
            progress = _validate(learner, recipe, val, progress)
        yield progress
