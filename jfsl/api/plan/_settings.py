"""A run's recipe: from settings, to JSON, and against that of the run that it resumes."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax

from jfsl import engine, registry
from jfsl.data import Preprocessing, Splits
from jfsl.errors import InputError, check_choice
from jfsl.plugins import CUSTOM
from jfsl.recipe import VAL_EPISODES_WITHOUT_CACHE, Recipe
from jfsl.spec import Spec


def recipe_from(settings: Mapping[str, Any], defaults: Mapping[str, Any]) -> Recipe:
    for name in settings:
        check_choice("training setting", name, [field.name for field in dataclasses.fields(Recipe)])
    merged = {**defaults, **settings}
    for name, value in merged.items():
        if isinstance(value, str) and value == CUSTOM:
            raise InputError(f"This run has your own {name}, and code is never saved. Pass it again to resume.")
    return Recipe(**merged)


def usual_settings(spec: Spec) -> dict[str, Any]:
    """The method's own defaults, and over them its encoder's."""
    shorter = {"val_episodes": VAL_EPISODES_WITHOUT_CACHE} if spec.wraps_encoder else {}
    return {**spec.entry.settings, **spec.encoder_entry.settings, **shorter}


def check_recipe(recipe: Recipe, spec: Spec, form: Preprocessing) -> None:
    """Refuse settings that this method or these examples cannot follow."""
    if recipe.batch and not spec.entry.class_rows:
        able = " and ".join(name for name, entry in reversed(registry.METHODS.items()) if entry.class_rows)
        raise InputError(f"{spec.method_name} learns from episodes. --batch is for {able}.")
    if recipe.batch and any((recipe.train_way, recipe.train_shot, recipe.train_query)):
        raise InputError("A batch has all training classes. Leave out --train-way, --train-shot and --train-query.")
    if recipe.augment and form.as_words:
        raise InputError("Augmentations are for images and vectors, and not for words. Leave out --augment.")
    if recipe.augment and form.tuned:
        raise InputError("Augmentations do not reach a pretrained encoder's inputs. Leave out --augment.")
    augment = engine.augmentation(recipe.augment)
    jax.eval_shape(lambda: augment(jax.random.key(0), jax.numpy.zeros(form.shape)))


def recipe_json(recipe: Recipe) -> dict[str, Any]:
    own = {"optimizer": not isinstance(recipe.optimizer, str), "augment": callable(recipe.augment)}
    values = {name: CUSTOM if own.get(name) else value for name, value in vars(recipe).items()}
    return json.loads(json.dumps(values, default=lambda number: number.item()))


def check_same(saved: Mapping[str, Any], new: Mapping[str, Any], folder: Path | None) -> None:
    """A resumed run must end as the unbroken one would, so nothing about it may change."""

    def settings(run: Mapping[str, Any]) -> dict[str, Any]:
        return {"method": run["method"], "encoder": run["encoder"], **run["options"], **run["training"]["recipe"]}

    before, now = settings(saved), settings(new)
    changes = [
        f"{name} was {before[name]!r}, not {now[name]!r}" for name in now if before.get(name, now[name]) != now[name]
    ]
    if saved["training"]["data_sha256"] != new["training"]["data_sha256"]:
        changes.append("the data, or the way it is read, has changed")
    elif any(list(saved["splits"][part]) != list(new["splits"][part]) for part in Splits._fields):
        changes.append("the class split has changed")
    if changes:
        raise InputError(
            f"Cannot resume {folder}: {'; '.join(changes)}. Give the same settings, start anew with --overwrite, "
            "or train a finished model further with --init."
        )
