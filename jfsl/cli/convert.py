"""The command that brings in weights from PyTorch."""

import json
from pathlib import Path
from typing import Annotated

import typer

from jfsl import registry
from jfsl.cli import options as o

Weights = Annotated[Path, typer.Argument(metavar="WEIGHTS", help="A state dict, saved as a .safetensors file.")]
Origin = Annotated[
    str | None,
    typer.Option(help=f"The code that trained them, which sets the next three: {', '.join(registry.ORIGINS)}."),
]
Mean = Annotated[str | None, typer.Option(help="Taken from pixels that run from 0 to 1.", metavar="R,G,B")]
Std = Annotated[str | None, typer.Option(help="By which pixels are then divided.", metavar="R,G,B")]
Side = Annotated[int | None, typer.Option(help="The side to resize images to. Default: the origin's, or 84.")]
Prefix = Annotated[str | None, typer.Option(help="Which network to take, if the file has several.")]
Seen = Annotated[
    str | None,
    typer.Option(
        help="Required: the classes that trained them, one a line, which are never tested.", metavar="FILE|none"
    ),
]


def convert(
    weights: Weights,
    out: o.OutFolder,
    origin: Origin = None,
    mean: Mean = None,
    std: Std = None,
    image_size: Side = None,
    prefix: Prefix = None,
    seen: Seen = None,
    assignments: o.Set = None,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Make a model from the weights of a PyTorch ResNet-12."""
    arguments = {name: value for name, value in locals().items() if name not in ("assignments", "as_json")}
    from jfsl.api import convert as api  # JAX would slow `jfsl --help`.

    model = api.convert(**arguments, options=o.parse_set(assignments))
    side = model.preprocessing.shape[0]
    summary = {"out": str(out), **model.spec.to_json(), "image_size": side}
    print(json.dumps(summary) if as_json else f"Wrote a resnet12 for images of {side}x{side} pixels to {out}")
