"""`recipe.json`: everything that was chosen for a training run, as a file that `train --recipe` runs again."""

import dataclasses
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jfsl import store
from jfsl.api.command import as_command, reading_options
from jfsl.api.plan import Plan, Request
from jfsl.consent import again, check_given, is_foreign, parts_of
from jfsl.errors import InputError, check_choice, log
from jfsl.files import without_home
from jfsl.model import kept_options, own_part
from jfsl.pipeline import Pipeline
from jfsl.plugins import CUSTOM, is_plugin
from jfsl.registry import VALUES
from jfsl.source import Source, as_source
from jfsl.spec import FUNCTION

_KINDS: dict[str, Any] = {"method": str, "encoder": str, "options": dict, "settings": dict, "reading": dict}
_KINDS |= {"splits": str | dict, "drop_rare": bool, "init": str, "precision": str, "data": str, "data_sha256": str}
_NOT_IN_MODELS = ("encoding", "image_folder", "crop", "gene_column", "gene_map")  # They belong to one run's files.


def _plain(value: Any) -> Any:
    """What JSON cannot hold becomes a mark, which asks for it again."""
    value = getattr(value, "folder", None) or value
    return (
        os.fspath(value) if isinstance(value, os.PathLike) else value.tolist() if hasattr(value, "tolist") else CUSTOM
    )


def recipe_of(request: Request, plan: Plan) -> dict[str, Any]:
    """With all defaults filled in, so that it does not follow later changes of them."""
    model, splits = plan.blank, request.splits
    unused = ("way", "train_way") if model.preprocessing.task == VALUES else ()
    named = isinstance(request.encoder, str | os.PathLike)
    recipe = model.spec.to_json() | {
        "encoder": request.encoder if named else Pipeline(model.spec, model.weights, model.preprocessing).encoder_name,
        "settings": {name: value for name, value in model.training["recipe"].items() if name not in unused},
        "reading": reading_options(as_source(request.data)),
        "drop_rare": request.drop_rare,
        "init": getattr(request.init, "model", request.init),
        "precision": request.precision,
        **{key: model.training[key] for key in ("data", "data_sha256")},
        "splits": splits and (model.training.get("groups") or model.splits._asdict()),
    }
    return without_home(json.loads(json.dumps(recipe, default=_plain)))


def read_recipe(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Give the {store.RECIPE} of one trained model, or of one seed's.")
    try:
        recipe = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}). Give the {store.RECIPE} of a trained model.") from None
    if not isinstance(recipe, dict) or "format_version" in recipe:
        raise InputError(f"{path} is no recipe. Give the {store.RECIPE} of a trained model.")
    for key, value in recipe.items():
        check_choice(f"key in {path}:", key, _KINDS)
        if value is not None and not isinstance(value, _KINDS[key]):
            raise InputError(f"{path}: {key} is {value!r}, which is not the kind of value that `jfsl train` writes.")
    return {key: value for key, value in recipe.items() if value is not None}


def _code(recipe: Mapping[str, Any], request: Request, path: Path) -> tuple[Any, Any, dict[str, Any]]:
    """The method, the encoder and the options that still apply. Code from outside jfsl must be named again."""
    saved = {"method": recipe.get("method"), "encoder": own_part(recipe.get("encoder"))}
    given = {"method": request.method, "encoder": request.encoder}
    foreign = {part: name if is_foreign(name) else None for part, name in saved.items()}
    check_given(foreign, {part: given[part] or not foreign[part] for part in given}, path)
    encoder = request.encoder or recipe.get("encoder")
    if is_plugin(encoder) and again(saved["encoder"], encoder):  # Allowing it keeps the stages before it.
        encoder = "+".join([*parts_of(recipe["encoder"])[:-1], str(encoder)])
    return request.method or recipe.get("method"), encoder, kept_options(recipe, given)


def with_recipe(request: Request, file: str | os.PathLike[str]) -> Request:
    """What the request leaves open comes from the file, or from a model's folder that holds it."""
    path = Path(file).expanduser()
    recipe, source = read_recipe(path := path / store.RECIPE if path.is_dir() else path), as_source(request.data)
    method, encoder, options = _code(recipe, request, path)
    for name in recipe.get("reading", {}):
        check_choice(f"reading option in {path}:", name, [field.name for field in dataclasses.fields(Source)[1:]])
    options, reading = options | dict(request.options or {}), recipe.get("reading", {}) | reading_options(source)
    settings, init = recipe.get("settings", {}) | dict(request.settings), request.init or recipe.get("init")
    for name, value in (options | reading | settings | {"init": init}).items():
        if isinstance(value, str) and value == (FUNCTION if name in options else CUSTOM):
            raise InputError(f"{path} is of a run with your own {name}, which no file can hold. Pass it again.")
    return dataclasses.replace(
        request,
        data=Source(source.location, **reading),
        method=method,
        encoder=encoder,
        options=options,
        settings=settings,
        init=init,
        splits=recipe.get("splits") if request.splits is None else request.splits,
        drop_rare=request.drop_rare or recipe.get("drop_rare", False),
        precision=recipe.get("precision", "auto") if request.precision == "auto" else request.precision,
        expected=recipe.get("data_sha256"),
    )


def read_as_before(request: Request, recipe: Mapping[str, Any]) -> Request:
    """To resume a run: with those of its reading options that are left out, and that its model does not keep."""
    source, before = as_source(request.data), recipe.get("reading", {})
    kept: dict[str, Any] = {
        name: value for name in _NOT_IN_MODELS if isinstance(value := before.get(name), str) and value != CUSTOM
    }
    return dataclasses.replace(request, data=Source(source.location, **kept | reading_options(source)))


def command_of(recipe: Mapping[str, Any], request: Request, more: Mapping[str, Any]) -> str:
    """The command that trains a recipe anew, with every setting spelt out."""
    named = {key: recipe.get(key) for key in ("method", "encoder", "options", "drop_rare", "init", "precision")}
    splits = request.splits if isinstance(request.splits, str | os.PathLike) else recipe.get("splits")
    source = Source(as_source(request.data).location, **recipe.get("reading", {}))
    return as_command("train", source, {"out": "OUT"} | named | {"splits": splits} | recipe["settings"] | dict(more))


def note_other_data(request: Request, plan: Plan) -> None:
    if request.expected not in (None, plan.blank.training["data_sha256"]):
        log.warning(f"The recipe was made for other data than {plan.dataset.source}, or read it in another way.")
