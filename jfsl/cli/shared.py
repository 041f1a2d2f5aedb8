"""The options of every command that reads data, and the step from a command's arguments to its Python call's."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from jfsl.arguments import check_typed
from jfsl.cli import options as o
from jfsl.source import Source

Command = Callable[..., None]
Crop = Annotated[
    str | None,
    o._option("Crop images to a table's boxes; or boxes, for CUB's own; or none.", default="as the model, or none"),
]
ImageFolder = Annotated[
    Path | None, o._option("Where the images are that a table names.", default="beside it", metavar="DIR")
]
_OPTIONS = {
    "encoding": (o.Encoding, None),
    "text_column": (o.TextColumn, None),
    "label_column": (o.LabelColumn, None),
    "drop_column": (o.DropColumn, None),
    "image_size": (o.ImageSize, None),
    "image_folder": (ImageFolder, None),
    "crop": (Crop, None),
    "class_depth": (o.ClassDepth, None),
    "dictionary": (o.Dictionary, None),
    "max_words": (o.MaxWords, None),
    "concepts": (o.Concepts, None),
    "layer": (o.Layer, None),
    "gene_column": (o.GeneColumn, None),
    "gene_map": (o.GeneMap, None),
    "genes": (o.Genes, None),
    "values": (o.Values, None),
    "batch_column": (o.BatchColumn, None),
    "split_column": (o.SplitColumn, None),
    "group_column": (o.GroupColumn, None),
    "target_column": (o.TargetColumn, None),
    "single_label": (o.SingleLabel, False),
    "precision": (o.Precision, "auto"),
    "quiet": (o.Quiet, False),
}
_LISTS = ("way", "shot")  # `evaluate` takes several of each, as text.
_FIELDS = {field.name for field in dataclasses.fields(Source)}


def reads(*inputs: str) -> Callable[[Command], Command]:
    """Give a command the shared options. Its `inputs` reach it as `Source`s, and the rest as `**shared`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            reading = {name: given.pop(name) for name in _OPTIONS.keys() & _FIELDS}
            reading |= {f"{name}s": given.pop(name) or () for name in ("text_column", "drop_column", "target_column")}
            command(**given | {name: Source(given[name], **reading) for name in inputs})

        own = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        shared = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
            for name, (annotation, default) in _OPTIONS.items()
        ]
        run.__signature__ = inspect.Signature(own + shared)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in own + shared}
        return run

    return decorate


def python_arguments(given: dict[str, Any]) -> dict[str, Any]:
    """A command's arguments as those of its Python call, with all checks made that need no JAX."""
    arguments = {name: value for name, value in given.items() if name not in ("as_json", "shared")} | given["shared"]
    arguments["progress"] = not arguments.pop("quiet")
    if "assignments" in arguments:
        arguments["options"] = o.parse_set(arguments.pop("assignments"))
    for name in filter(arguments.get, ("descriptions", "attributes")):
        labelled = arguments.get("support") or arguments["data"]
        arguments[name] = Source(arguments[name], encoding=labelled.encoding)
    for option, field in (("query_encoding", "encoding"), ("query_text_column", "text_columns")):
        if value := arguments.pop(option, None):
            arguments["queries"] = dataclasses.replace(arguments["queries"], **{field: value})
    check_typed(arguments | {n: o.parse_sizes(arguments[n]) for n in _LISTS if isinstance(arguments.get(n), str)})
    return arguments
