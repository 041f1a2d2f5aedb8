"""The commands."""

import gc
import json
import sys
from typing import Annotated, Any

import typer

import jfsl
from jfsl.cli import options as o
from jfsl.cli.startup import prepare
from jfsl.errors import InputError
from jfsl.recipe import EVALUATION_EPISODES
from jfsl.text import table

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _version(asked: bool) -> None:
    if asked:
        print(f"jfsl {jfsl.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Few-shot learning in JAX. To begin: jfsl train glyphs --out model"""


def _source(given: dict[str, Any]) -> "jfsl.Source":
    """Take the data and its reader's options out of a command's arguments."""
    reading = {name: given.pop(name) for name in ("encoding", "label_column", "image_size", "class_depth")}
    return jfsl.Source(given.pop("data"), drop_columns=given.pop("drop_column") or (), **reading)


def _arguments(given: dict[str, Any]) -> dict[str, Any]:
    """A command's arguments as those of its Python call."""
    arguments = {name: value for name, value in given.items() if name != "as_json"}
    arguments |= {"data": _source(arguments), "progress": not arguments.pop("quiet")}
    if "assignments" in arguments:
        arguments["options"] = o.parse_set(arguments.pop("assignments"))
    return arguments


@app.command()
def train(
    data: o.Data,
    out: o.OutFolder,
    method: o.TrainMethod = None,
    encoder: o.TrainEncoder = None,
    assignments: o.Set = None,
    episodes: o.TrainEpisodes = None,
    way: o.Way = None,
    shot: o.Shot = None,
    query: o.Query = None,
    seed: o.Seed = None,
    splits: o.Splits = None,
    init: o.Init = None,
    resume: o.Resume = False,
    overwrite: o.Overwrite = False,
    train_way: o.TrainWay = None,
    train_shot: o.TrainShot = None,
    train_query: o.TrainQuery = None,
    episodes_per_step: o.EpisodesPerStep = None,
    learning_rate: o.LearningRate = None,
    schedule: o.Schedule = None,
    halve_every: o.HalveEvery = None,
    weight_decay: o.WeightDecay = None,
    clip: o.Clip = None,
    augment: o.Augment = None,
    validate_every: o.ValidateEvery = None,
    val_episodes: o.ValEpisodes = None,
    patience: o.Patience = None,
    test_episodes: o.TestEpisodes = EVALUATION_EPISODES,
    encoding: o.Encoding = None,
    label_column: o.LabelColumn = None,
    drop_column: o.DropColumn = None,
    image_size: o.ImageSize = None,
    class_depth: o.ClassDepth = None,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Train a model on some classes, and score it on others."""
    arguments = _arguments(locals())
    run = jfsl.train(**arguments)
    if as_json or run.evaluation:
        print(json.dumps(run.to_dict()) if as_json else run.evaluation)


@app.command()
def evaluate(
    data: o.Data,
    model: o.Models = None,
    method: o.Methods = None,
    encoder: o.FixedEncoder = None,
    assignments: o.Set = None,
    episodes: o.Episodes = EVALUATION_EPISODES,
    way: o.Way = None,
    shot: o.Shot = None,
    query: o.Query = None,
    seed: o.Seed = None,
    splits: o.Splits = None,
    classes: o.ScoredClasses = None,
    encoding: o.Encoding = None,
    label_column: o.LabelColumn = None,
    drop_column: o.DropColumn = None,
    image_size: o.ImageSize = None,
    class_depth: o.ClassDepth = None,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Score models or methods on the same episodes.

    With --model, the way, shot, query and seed default to those of its training run.
    """
    arguments = _arguments(locals())
    evaluation = jfsl.evaluate(**arguments)
    print(json.dumps(evaluation.to_dict()) if as_json else evaluation)


@app.command()
def embed(
    data: o.Data,
    out: o.OutFile,
    model: o.Model = None,
    encoder: o.FixedEncoder = None,
    splits: o.Splits = None,
    classes: o.EmbeddedClasses = None,
    overwrite: o.Overwrite = False,
    encoding: o.Encoding = None,
    label_column: o.LabelColumn = None,
    drop_column: o.DropColumn = None,
    image_size: o.ImageSize = None,
    class_depth: o.ClassDepth = None,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Write each example's features to an .npz file."""
    arguments = _arguments(locals())
    rows, width = jfsl.embed(**arguments).x.shape
    summary = {"out": str(out), "examples": rows, "features": width}
    print(json.dumps(summary) if as_json else f"Wrote {rows:,} examples of {width:,} features to {out}")


def _cell(value: Any, key: str) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"with {value}" if key in ("needs_training", "transductive") else value


@app.command("list")
def list_(as_json: o.Json = False) -> None:
    """Show the methods, encoders and named data sets."""
    catalogue = jfsl.catalogue()
    tables = []
    for title, entries in catalogue.items():
        header = [title if key == "name" else key.replace("_", " ") for key in entries[0]]
        rows = [[_cell(value, key) for key, value in entry.items()] for entry in entries]
        tables.append(table([[name.upper() for name in header], *rows]))
    footer = "Set a method's option with --set NAME=VALUE, and an encoder's with --set encoder.NAME=VALUE."
    print(json.dumps(catalogue) if as_json else "\n\n".join([*tables, footer]))


def run() -> None:
    """A user's mistake, or a failure of the machine, ends in one message and no traceback."""
    try:
        app(prog_name="jfsl")
    except InputError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory. Lower --image-size, or use less data.")


def main() -> None:
    prepare()
    try:
        run()
    finally:
        gc.freeze()  # Spares the exit a search for garbage.
