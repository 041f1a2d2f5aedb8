"""Where a run starts from, and how it is kept while it lasts."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jfsl import engine, store
from jfsl.api.plan import Plan
from jfsl.errors import InputError
from jfsl.model import Model


def _arrays(state: engine.TrainState, best: engine.Weights) -> dict[str, Any]:
    """The shared arrays never change, and are kept once."""
    state = state._replace(weights=state.weights._replace(shared=None))
    return {"state": state, "best": best._replace(shared=None), "shared": best.shared}


def write(plan: Plan, progress: engine.Progress) -> None:
    if plan.blank.folder and engine.leads():
        history = [entry._asdict() for entry in progress.history]
        position = {"step": progress.step, "loss_sum": progress.loss_sum, "ended": progress.ended}
        description = plan.blank.describe() | {
            "history": history,
            "position": position,
            "recipe_file": plan.recipe_file,
        }
        store.write_checkpoint(plan.blank.folder, description, _arrays(progress.state, progress.best))


def restore(plan: Plan, description: Mapping[str, Any], arrays: store.Arrays) -> engine.Progress:
    state = jax.eval_shape(lambda weights: engine.start(plan.recipe, weights).state, plan.blank.weights)
    trees = jax.device_put(store.fill(_arrays(state, plan.blank.weights), arrays, plan.blank.folder))
    current, best = (weights._replace(shared=trees["shared"]) for weights in (trees["state"].weights, trees["best"]))
    history = tuple(engine.Validation(**entry) for entry in description["history"])
    return engine.Progress(trees["state"]._replace(weights=current), best, **description["position"], history=history)


def inheritance(plan: Plan, init: Model | None) -> dict[str, Any]:
    """The weights that a run takes over from `init`: the encoder's, and the head's if the method is the same."""
    if init is None:
        return {}
    spec, shapes = plan.blank.spec, functools.partial(jax.tree.map, lambda leaf: leaf.shape)
    parts = ["encoder"]
    if spec.owns_encoder or (spec.method == init.spec.method and init.weights.head):
        parts.append("head")
    taken = {part: getattr(init.weights, part) for part in parts}
    if "head" in taken and (name := spec.entry.class_rows) and init.classes != plan.blank.classes:
        # The rows of the old classes mean nothing for the new ones, which start from zero.
        rows = np.zeros(plan.blank.weights.head["params"][name].shape, np.float32)
        taken["head"] = taken["head"] | {"params": taken["head"].get("params", {}) | {name: rows}}
    for part, variables in taken.items():
        if shapes(variables) != shapes(getattr(plan.blank.weights, part)):
            raise InputError(
                f"The {part} of {init.folder or 'the initial model'} does not fit this run's. Leave out the "
                "method, encoder or options that differ from that model's."
            )
    return taken
