"""Where a run starts from, and how it is kept while it lasts."""

import functools
from collections.abc import Mapping
from typing import Any

import jax

from jfsl import engine, store
from jfsl.api.plan import Plan
from jfsl.errors import InputError
from jfsl.model import Model


def write(plan: Plan, progress: engine.Progress) -> None:
    if plan.blank.folder:
        history = [entry._asdict() for entry in progress.history]
        position = {"step": progress.step, "loss_sum": progress.loss_sum, "ended": progress.ended}
        description = plan.blank.describe() | {"history": history, "position": position}
        store.write_checkpoint(plan.blank.folder, description, {"state": progress.state, "best": progress.best})


def restore(plan: Plan, description: Mapping[str, Any], arrays: store.Arrays) -> engine.Progress:
    state = jax.eval_shape(lambda weights: engine.start(plan.recipe, weights).state, plan.blank.weights)
    trees = store.fill({"state": state, "best": plan.blank.weights}, arrays, plan.blank.folder)
    history = tuple(engine.Validation(**entry) for entry in description["history"])
    return engine.Progress(**jax.device_put(trees), **description["position"], history=history)


def inheritance(plan: Plan, init: Model | None) -> dict[str, Any]:
    """The weights that a run takes over from `init`: the encoder's, and the head's if the method is the same."""
    if init is None:
        return {}
    spec, shapes = plan.blank.spec, functools.partial(jax.tree.map, lambda leaf: leaf.shape)
    parts = ["encoder"]
    if spec.owns_encoder or (spec.method == init.spec.method and init.weights.head):
        parts.append("head")
    taken = {part: getattr(init.weights, part) for part in parts}
    for part, variables in taken.items():
        if shapes(variables) != shapes(getattr(plan.blank.weights, part)):
            raise InputError(
                f"The {part} of {init.folder or 'the initial model'} does not fit this run's. Leave out the "
                "method, encoder or options that differ from that model's."
            )
    return taken
