"""A trained model, and its way to and from a folder."""

import dataclasses
import importlib.metadata
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jfsl import store
from jfsl.data import Preprocessing, Splits
from jfsl.encoders import Encoder
from jfsl.engine import Validation, Weights, weight_shapes
from jfsl.errors import InputError
from jfsl.files import claimed
from jfsl.heads import Head
from jfsl.spec import CUSTOM, Spec


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """A method with its trained weights.

    Attributes:
        spec: the method, the encoder and their options. `spec.learner` has the pure functions.
        classes: every class of its data, whether or not the split lists it.
        splits: the class split of its training.
        inherited: the classes seen by the models that its first weights or its data came from.
        training: the recipe, the data's name and digest, and how the run ended.
        history: one entry for each validation.
        folder: where it was trained or loaded from, if anywhere.
    """

    spec: Spec
    weights: Weights = dataclasses.field(repr=False)
    preprocessing: Preprocessing = dataclasses.field(repr=False)
    classes: tuple[str, ...] = dataclasses.field(repr=False)
    splits: Splits = dataclasses.field(repr=False)
    inherited: tuple[str, ...] = dataclasses.field(repr=False)
    training: Mapping[str, Any] = dataclasses.field(repr=False)
    history: tuple[Validation, ...] = dataclasses.field(repr=False)
    folder: Path | None = None

    @property
    def seen(self) -> set[str]:
        """The classes that shaped the weights, by training or by the choice of checkpoint."""
        return {*self.splits.train, *self.splits.val, *self.inherited}

    def describe(self) -> dict[str, Any]:
        """The contents of `model.json`."""
        return {
            **self.spec.to_json(),
            "seed": self.training["recipe"]["seed"],
            "versions": {name: importlib.metadata.version(name) for name in ("jfsl", "jax", "flax", "optax", "numpy")},
            "preprocessing": dataclasses.asdict(self.preprocessing),
            "training": dict(self.training),
            "history": [entry._asdict() for entry in self.history],
            "classes": self.classes,
            "splits": self.splits._asdict(),
            "inherited": self.inherited,
        }

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model to a new or empty folder. `overwrite` replaces a model, but never other files."""
        path = Path(folder).expanduser()
        store.check_writable(path, overwrite)
        with claimed(path, store.FILES):
            store.check_writable(path, overwrite)
            store.write_model(path, self.describe(), self.weights)
            (path / store.CHECKPOINT).unlink(missing_ok=True)


def saved_spec(
    description: Mapping[str, Any],
    folder: Path | None,
    method: str | Head | None,
    encoder: str | Encoder | None,
    options: Mapping[str, Any] | None,
) -> Spec:
    """The spec of a description. What is given replaces what was saved, and must supply the user's functions."""
    parts: dict[str, Any] = {"method": method or description["method"], "encoder": encoder or description["encoder"]}
    kept = {
        name: value
        for name, value in description["options"].items()
        if (part := "encoder" if name.startswith("encoder.") else "method") and parts[part] == description[part]
    }
    merged = kept | dict(options or {})
    for name, value in (parts | merged).items():
        if isinstance(value, str) and value == CUSTOM:
            argument = f"{name}=..." if name in parts else f"options={{{name!r}: ...}}"
            raise InputError(
                f"{folder} was trained with your own {name}, and code is never saved. Pass it again in Python, "
                f"as in jfsl.load(folder, {argument})."
            )
    return Spec.of(parts["method"], parts["encoder"], merged)


def from_description(description: Mapping[str, Any], spec: Spec, weights: Weights, folder: Path | None) -> Model:
    """The inverse of `Model.describe`."""
    return Model(
        spec,
        weights,
        Preprocessing(**description["preprocessing"]),
        tuple(description["classes"]),
        Splits(*(tuple(description["splits"][part]) for part in Splits._fields)),
        tuple(description["inherited"]),
        description["training"],
        tuple(Validation(**entry) for entry in description["history"]),
        folder,
    )


def load(
    folder: str | os.PathLike[str],
    *,
    method: Head | None = None,
    encoder: Encoder | None = None,
    options: Mapping[str, Any] | None = None,
) -> Model:
    """Open a saved model. Nothing in the folder is run as code.

    A model that was trained with your own head, encoder or distance needs it again, as `method`, `encoder`
    or `options={"distance": ...}`.
    """
    path = Path(folder).expanduser()
    path = path.parent if path.name in store.FILES and path.is_file() else path
    try:
        description, arrays = store.read_model(path)
        spec = saved_spec(description, path, method, encoder, options)
        recipe, x = description["training"]["recipe"], np.empty((0, *description["preprocessing"]["shape"]), np.float32)
        shared = {name.removeprefix("shared/"): array for name, array in arrays.items() if name.startswith("shared/")}
        shapes = weight_shapes(spec.learner, x, way=recipe["train_way"] or recipe["way"], shared=shared or None)
        return from_description(description, spec, store.fill(shapes, arrays, path), path)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path / store.DESCRIPTION} is damaged, or not jfsl's ({error!r}).") from error


ModelLike = Model | str | os.PathLike[str]


def as_model(model: ModelLike) -> Model:
    """A model from itself, its folder, or the `Run` that made it."""
    model = getattr(model, "model", model)
    if not isinstance(model, Model | str | os.PathLike):
        raise InputError(f"The model is a {type(model).__name__}. Give a jfsl.Model or its folder.")
    return model if isinstance(model, Model) else load(model)
