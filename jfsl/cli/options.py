"""The options of the commands. One that is left out is None, which leaves the choice to the Python API."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from jfsl import registry
from jfsl.errors import InputError
from jfsl.recipe import AUGMENTATIONS, SCHEDULES, Recipe


def _option(text: str, *names: str, default: object = None, metavar: str | None = None) -> Any:
    suffix = "" if default is None else f" Default: {default}."
    return typer.Option(*names, help=text + suffix, metavar=metavar, show_default=False)


Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help=f"A named set ({', '.join(registry.DATASETS)}), a folder of images with one sub-folder for each "
        "class, a table of numbers with a column of labels, or an .npz file with arrays x and y.",
    ),
]
Json = Annotated[bool, _option("Print one JSON object.", "--json")]
Quiet = Annotated[bool, _option("Show no progress.", "--quiet")]
Overwrite = Annotated[bool, _option("Replace what jfsl wrote there before.", "--overwrite")]
Set = Annotated[
    list[str] | None, _option("Set an option that `jfsl list` shows. Repeatable.", "--set", metavar="NAME=VALUE")
]
Splits = Annotated[Path | None, _option('Class names, as {"train": [], "val": [], "test": []}.', metavar="FILE")]
Way = Annotated[int | None, _option("Classes in an episode.", default=Recipe.way)]
Shot = Annotated[int | None, _option("Labelled examples of each class.", default=Recipe.shot)]
Query = Annotated[int | None, _option("Queries of each class.", default=Recipe.query)]
Seed = Annotated[int | None, _option("Decides everything random.", default=Recipe.seed)]

# Reading data
Encoding = Annotated[str | None, _option("A table's text encoding.", default="utf-8")]
LabelColumn = Annotated[str | None, _option("A table's column of labels.", default="label")]
DropColumn = Annotated[list[str] | None, _option("A column that is no feature. Repeatable.")]
ImageSize = Annotated[int | None, _option("The side to resize images to.", default="their own, up to 84")]
ClassDepth = Annotated[int | None, _option("Levels of folders that name a class.", default=1)]

# train
OutFolder = Annotated[Path, _option("A new or empty folder for the model.", metavar="DIR")]
TrainMethod = Annotated[str | None, _option(f"One of {', '.join(registry.METHODS)}.", default="protonet")]
TrainEncoder = Annotated[
    str | None, _option(f"One of {', '.join(registry.ENCODERS)}.", default="conv4 for images, mlp for vectors")
]
TrainEpisodes = Annotated[int | None, _option("Training episodes.", default=Recipe.episodes)]
Init = Annotated[Path | None, _option("A model to start from.", metavar="DIR")]
Resume = Annotated[bool, _option("Go on with the run in --out, with its settings.", "--resume")]
TrainWay = Annotated[int | None, _option("The way in training.", default="--way")]
TrainShot = Annotated[int | None, _option("The shot in training.", default="--shot")]
TrainQuery = Annotated[int | None, _option("Queries of each class in training.", default="--query")]
EpisodesPerStep = Annotated[int | None, _option("Episodes in one update.", default=Recipe.episodes_per_step)]
LearningRate = Annotated[float | None, _option("AdamW's peak rate.", default=Recipe.learning_rate)]
Schedule = Annotated[str | None, _option(f"One of {', '.join(SCHEDULES)}.", default=Recipe.schedule)]
HalveEvery = Annotated[int | None, _option("Episodes between halvings.", default=Recipe.halve_every)]
WeightDecay = Annotated[float | None, _option("AdamW's weight decay.", default=Recipe.weight_decay)]
Clip = Annotated[float | None, _option("The largest gradient norm.", default="none")]
Augment = Annotated[str | None, _option(f"Any of {','.join(AUGMENTATIONS)}.", default="none")]
ValidateEvery = Annotated[int | None, _option("Episodes between checks.", default="5% of all, or 100 steps")]
ValEpisodes = Annotated[int | None, _option("Episodes in a validation.", default=Recipe.val_episodes)]
Patience = Annotated[
    int | None, _option("Validations without gain that stop the run; 0 never.", default=Recipe.patience)
]
TestEpisodes = Annotated[int, typer.Option(help="Episodes in the final test; 0 skips it.")]

# evaluate and embed
Models = Annotated[list[Path] | None, _option("A trained model. Repeatable.", "--model", metavar="DIR")]
Model = Annotated[Path | None, _option("A trained model.", metavar="DIR")]
Methods = Annotated[str | None, _option("Methods, joined by commas.", default="the model's own, or protonet")]
FixedEncoder = Annotated[str | None, _option("An encoder that needs no training.", default="identity")]
Episodes = Annotated[int, typer.Option(help="Episodes to score.")]
ScoredClasses = Annotated[str | None, _option("test, val, train or all.", default="the unseen test classes")]
EmbeddedClasses = Annotated[str | None, _option("test, val, train or all.", default="all")]
OutFile = Annotated[Path, _option("The file to write.", metavar="FILE.npz")]


def _value(text: str) -> Any:
    try:
        return json.loads("null" if text.lower() == "none" else text.lower())
    except ValueError:
        try:
            return float(text)  # JSON has no ".5" or "5.".
        except ValueError:
            return text


def parse_set(assignments: list[str] | None) -> dict[str, Any]:
    """`--set` as options. Numbers, true, false and none become Python's values."""
    options = {}
    for assignment in assignments or ():
        name, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment} needs a value, as in --set {assignment}=true.")
        options[name.strip().replace("-", "_")] = _value(text.strip())
    return options
