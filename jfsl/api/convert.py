"""`jfsl.convert`: from the weights of a PyTorch ResNet-12 to a saved model."""

import dataclasses
import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from jfsl import engine, registry, store
from jfsl.data import Preprocessing, Splits, label_text
from jfsl.errors import InputError, check_choice, check_count
from jfsl.model import Model
from jfsl.options import check_options
from jfsl.pipeline import template
from jfsl.pretrained import read_resnet12
from jfsl.recipe import Recipe
from jfsl.source import LARGEST_IMAGE_SIZE
from jfsl.spec import Spec

Colours = float | Sequence[float] | str


def _colours(name: str, given: Colours | None, channels: int) -> Float[np.ndarray, " channels"]:
    if given is None:
        raise InputError(
            "Weights do not say how their images were standardised. Name the code that trained them with --origin "
            f"({', '.join(registry.ORIGINS)}), or give --mean and --std."
        )
    try:
        numbers = given.strip(" []()").replace(",", " ").split() if isinstance(given, str) else given
        values = np.broadcast_to(np.array(numbers, np.float32), channels).copy()
    except ValueError, TypeError:
        raise InputError(
            f"{name} is {given!r}, but must be one number, or one for each of the weights' {channels} colours."
        ) from None
    if not ((values > 0 if name == "std" else values >= 0) & (values <= 1)).all():
        raise InputError(f"{name} is {given!r}, but must be for pixels from 0 to 1: divide it by 255. std cannot be 0.")
    return values


def _class_names(seen: Iterable[str] | str | os.PathLike[str] | None) -> tuple[str, ...]:
    if seen is None:
        raise InputError(
            "Weights do not say which classes trained them, and a test on those would flatter them. List them with "
            "--seen FILE, one a line, or give --seen none if your data has none of them."
        )
    if isinstance(seen, str) and seen.strip().lower() == "none":
        return ()
    if isinstance(seen, str | os.PathLike):
        try:
            seen = Path(seen).expanduser().read_text("utf-8-sig").splitlines()
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(f"Cannot read {seen} ({error}). Give class names in UTF-8, one a line.") from None
    return tuple(sorted({*map(label_text, seen)} - {""}))


def convert(
    weights: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    origin: str | None = None,
    mean: Colours | None = None,
    std: Colours | None = None,
    image_size: int | None = None,
    prefix: str | None = None,
    seen: Iterable[str] | str | os.PathLike[str] | None = None,
    options: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> Model:
    """Make a model of the encoder "resnet12" and the method "protonet", which serves as any from `train` does.

    Args:
        weights: a safetensors file of a PyTorch state dict. Tensors outside the four blocks are left out.
        out: a new or empty folder for the model. Without one, nothing is written.
        origin: the code that trained the weights, whose settings for miniImageNet become the defaults:
            "metaoptnet", "rfs", "feat" or "meta-baseline".
        mean, std: by which the weights expect each colour to be standardised, for pixels from 0 to 1.
        image_size: the side to which images are resized. By default the origin's, or 84.
        prefix: which network to take from a file that has several, such as "teacher".
        seen: the classes that trained or validated the weights, or a file with one a line. They are never tested.
            It must be given, as "none" if your data has none of them.
        options: the method's options by name, and the encoder's as "encoder.name".
        overwrite: replace a model in `out`.
    """
    path, folder = Path(weights).expanduser(), None if out is None else Path(out).expanduser()
    check_options(options)
    if origin is not None:
        check_choice("origin", origin := str(origin).strip().lower(), registry.ORIGINS)
    if folder:
        store.check_writable(folder, overwrite)
    usual = registry.ORIGINS[origin] if origin else registry.Origin()
    side = usual.image_size if image_size is None else image_size
    check_count("image_size", side, 1, LARGEST_IMAGE_SIZE)

    variables, sizes = read_resnet12(path, prefix)
    channels = variables["params"]["first0"].shape[2]
    variables["constants"] = {
        "mean": _colours("mean", usual.mean if mean is None else mean, channels),
        "std": _colours("std", usual.std if std is None else std, channels),
    }
    spec = Spec.of(
        registry.DEFAULT_METHOD, "resnet12", sizes | {"encoder.average": usual.average} | dict(options or {})
    )
    shorter = usual.shorter_side and round(side * usual.shorter_side / usual.image_size)
    form = Preprocessing((int(side), int(side), channels), pixels=True, inverted=False, shorter_side=shorter)
    arrays = store.by_name(engine.Weights(variables, {}))
    filled = store.fill_weights(spec.learner, template(form), Recipe.way, arrays, path)
    source = {"file": path.name, "sha256": hashlib.sha256(path.read_bytes()).hexdigest(), "origin": origin}
    training = {"recipe": dataclasses.asdict(Recipe()), "converted": source}
    model = Model(spec, filled, form, (), Splits(), _class_names(seen), training, history=(), folder=folder)
    if folder:
        model.save(folder, overwrite=overwrite)
    return model
