"""A trained model, and its way to and from a folder."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jfsl import registry, store
from jfsl.consent import again, check_given, is_foreign, parts_of, repeats_encoder
from jfsl.data import Preprocessing, Splits
from jfsl.encoders import Encoder
from jfsl.engine import Validation, Weights
from jfsl.errors import InputError
from jfsl.fitted import KIND, Fitted
from jfsl.heads import Head
from jfsl.options import part_of
from jfsl.pipeline import template
from jfsl.spec import FUNCTION, Spec
from jfsl.versions import versions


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
            "kind": "trained",
            **self.spec.to_json(),
            "seed": self.training["recipe"]["seed"],
            "versions": versions(),
            "preprocessing": dataclasses.asdict(self.preprocessing),
            "training": dict(self.training),
            "history": [entry._asdict() for entry in self.history],
            "classes": self.classes,
            "splits": self.splits._asdict(),
            "inherited": self.inherited,
        }

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model to a new or empty folder. `overwrite` replaces a model, but never other files."""
        store.save(Path(folder).expanduser(), self.describe(), self.weights, overwrite)


def kept_options(saved: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A description's or a recipe's options, less those of a "method" or an "encoder" that is `given` anew."""

    def same(part: str) -> bool:
        name, value = saved.get(part), given[part]
        return not value or value == name or bool(again(own_part(name), value))

    return {name: value for name, value in saved.get("options", {}).items() if same(part_of(name))}


def own_part(name: str | None) -> str | None:
    """A saved name without the fixed stages before it."""
    return parts_of(name)[-1] if name else None


def saved_spec(
    description: Mapping[str, Any],
    folder: Path | None,
    method: str | Head | None,
    encoder: str | Encoder | None,
    options: Mapping[str, Any] | None,
) -> Spec:
    """The spec of a description. What is given replaces what was saved, and must supply the user's code.

    Only here do a file's names become functions, and none but those of jfsl's tables do.
    """
    given: dict[str, Any] = {"method": method, "encoder": encoder}
    check_given(description, given, folder)
    parts = {part: again(description[part], value) or value or description[part] for part, value in given.items()}
    merged = kept_options(description, given) | dict(options or {})
    for name, value in merged.items():
        if isinstance(value, str) and value == FUNCTION:
            raise InputError(
                f"{folder} was trained with your own {name}, and code is never saved. Pass it again in Python, "
                f"as in jfsl.load(folder, options={{{name!r}: ...}})."
            )
    spec = Spec.of(parts["method"], parts["encoder"], merged)
    return spec.for_task(registry.LABELS) if description["preprocessing"]["task"] == registry.LABELS else spec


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


@contextlib.contextmanager
def _reading(folder: str | os.PathLike[str]) -> Iterator[tuple[dict[str, Any], store.Arrays, Path]]:
    path = Path(folder).expanduser()
    path = path.parent if path.name in store.FILES and path.is_file() else path
    with store.blaming(path / store.DESCRIPTION):
        yield *store.read_model(path), path


def _restored(description: Mapping[str, Any], arrays: store.Arrays, spec: Spec, path: Path) -> Model | Fitted:
    if description["kind"] == KIND:
        return Fitted.restore(description, arrays, spec, path)
    recipe, form = description["training"]["recipe"], Preprocessing(**description["preprocessing"])
    way = form.outputs(recipe["train_way"] or recipe["way"])
    weights = store.fill_weights(spec.learner, template(form), way, arrays, path)
    return from_description(description, spec, weights, path)


def load(
    folder: str | os.PathLike[str],
    *,
    method: str | Head | None = None,
    encoder: str | Encoder | None = None,
    options: Mapping[str, Any] | None = None,
) -> Model | Fitted:
    """Open a model from `train` or `fit`. Nothing in the folder is run as code, and nothing that it names is imported.

    A model that was made with your own head, encoder or distance needs it again, as `method="my_module:my_head"`,
    `encoder` or `options={"distance": ...}`.
    """
    with _reading(folder) as (description, arrays, path):
        return _restored(description, arrays, saved_spec(description, path, method, encoder, options), path)


def _opened(folder: str | os.PathLike[str], methods: Any, encoders: Any) -> Model | Fitted:
    with _reading(folder) as (description, arrays, path):
        method, encoder = again(description["method"], methods), again(description["encoder"], encoders)
        apart = description["encoder"] == "identity" or any(name.startswith("encoder/") for name in arrays)
        if methods and not method and is_foreign(description["method"]) and "training" in description and apart:
            # Other methods need only its encoder, so a head without weights takes the place of the user's.
            method = registry.BASELINES[registry.CLASSES]
            arrays = {name: array for name, array in arrays.items() if not name.startswith("head/")}
        return _restored(description, arrays, saved_spec(description, path, method, encoder, None), path)


ModelLike = Model | Fitted | str | os.PathLike[str]


def as_saved(model: ModelLike, method: Any = None, encoder: Any = None) -> Model | Fitted:
    """A trained or fitted model from itself, its folder, or the `Run` or `FewShotClassifier` that made it.

    `method` and `encoder` are as the user gave them to the command. The model finds its own code among them.
    """
    model = getattr(model, "fitted_", None) or getattr(model, "model", model)
    if not isinstance(model, Model | Fitted | str | os.PathLike):
        raise InputError(f"The model is a {type(model).__name__}. Give a jfsl.Model, a jfsl.Fitted or its folder.")
    return model if isinstance(model, Model | Fitted) else _opened(model, method, encoder)


def all_saved(models: Sequence[ModelLike], method: Any, encoder: Any) -> list[Model | Fitted]:
    """The same for a command's `--model`, beside which `--encoder` can only repeat the user's own."""
    saved = [as_saved(model, method, encoder) for model in models]
    if saved and not repeats_encoder(saved, encoder):
        raise InputError("A model brings its own encoder. Give --model or --encoder, not both.")
    return saved


def as_model(model: ModelLike, method: Any = None, encoder: Any = None) -> Model:
    """As `as_saved`, where only a trained model will do."""
    saved = as_saved(model, method, encoder)
    if isinstance(saved, Fitted):
        raise InputError(f"{saved.folder or 'The model'} is from `jfsl fit`, but this needs one from `jfsl train`.")
    return saved
