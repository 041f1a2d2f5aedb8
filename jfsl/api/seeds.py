"""One recipe trained from several seeds: a folder with a model in each of `seed-0`, `seed-1` and so on."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jfsl import store
from jfsl.errors import InputError
from jfsl.model import Model, all_saved, as_model, as_saved


def same_but_seed(*models: Model) -> bool:
    def made(each: Model) -> Any:
        sources = (each.training.get(key) for key in ("data_sha256", "init_sha256"))
        read = each.preprocessing.picture_note, each.preprocessing.pretrained
        return each.spec.to_json(), each.splits, each.training["recipe"] | {"seed": 0}, read, *sources

    return all(made(each) == made(models[0]) for each in models)


def _each_seed(model: Any, method: Any, encoder: Any) -> list[Any]:
    if isinstance(model, str | os.PathLike) and not (Path(model).expanduser() / store.DESCRIPTION).exists():
        models = [as_model(folder, method, encoder) for folder in store.seed_folders(Path(model).expanduser()).values()]
    else:
        models = list(getattr(model, "models", ()))
    if len(models) < 2:
        return models or [as_saved(model, method, encoder)]

    if odd := next((each for each in models if not same_but_seed(each, models[0])), None):
        raise InputError(f"{odd.folder} differs from {models[0].folder} in more than its seed. Give each as a --model.")
    return [dataclasses.replace(each, folder=each.folder and each.folder.parent) for each in models]


def with_seeds(models: Sequence[Any], method: Any, encoder: Any) -> list[list[Any]]:
    """As `all_saved`, with each model in a list of its seeds. Several of them all go by the outer folder's name."""
    runs = [_each_seed(model, method, encoder) for model in models]
    all_saved([seeds[0] for seeds in runs], method, encoder)
    return runs
