"""The options of the commands. One that is left out is None, which leaves the choice to the Python API."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from jfsl import registry
from jfsl.errors import InputError
from jfsl.recipe import AUGMENTATIONS, OPTIMIZERS, PATIENCE, SCHEDULES, VAL_EPISODES_WITHOUT_CACHE, Recipe
from jfsl.source import FEW_GENES, USUAL_GENES, USUAL_WORDS, VALUES


def _option(text: str, *names: str, default: object = None, metavar: str | None = None) -> Any:
    suffix = "" if default is None else f" Default: {default}."
    return typer.Option(*names, help=text + suffix, metavar=metavar, show_default=False)


Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help=f"A named set ({', '.join(registry.DATASETS)}), a folder of images or texts with one sub-folder "
        "for each class, a table of texts or numbers with a column of labels, an .h5ad file, or an .npz file with "
        "arrays x and y.",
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
LeastWay = Annotated[int | None, _option("Episodes have from so many classes up to --way.")]
LeastShot = Annotated[int | None, _option("Classes have from so many examples up to --shot.")]
Dirichlet = Annotated[
    float | None, _option("Draw the classes' shares of the queries with this concentration, such as 2.")
]
LabelNoise = Annotated[float | None, _option("The share of the support that gets a wrong label.", default=0)]
Unknown = Annotated[int, typer.Option(help="Further classes that give queries but no examples; scored by AUROC.")]

# Reading data
Encoding = Annotated[str | None, _option("The encoding of text files.", default="utf-8")]
LabelColumn = Annotated[str | None, _option("A table's column of labels.", default="label")]
TextColumn = Annotated[list[str] | None, _option("A table's column of text. Repeat it to join several.")]
Precision = Annotated[str, typer.Option(help=f"Of a pretrained encoder: {', '.join(registry.PRECISIONS)}.")]
DropColumn = Annotated[list[str] | None, _option("A column that is no feature. Repeatable.")]
ImageSize = Annotated[int | None, _option("The side to resize images to.", default="their own, up to 84")]
ClassDepth = Annotated[int | None, _option("Levels of folders that name a class.", default=1)]
Dictionary = Annotated[Path | None, _option("Words to keep whole, in jieba's format.", metavar="FILE")]
MaxWords = Annotated[int | None, _option("The words of a text that a word encoder reads.", default=USUAL_WORDS)]
Concepts = Annotated[
    str | None,
    _option(
        "For comet: a GMT file or a table of members; keypoints; masks; or parts, wordnet or discover.", metavar="FILE"
    ),
]
_LAYERS = "the first of X, counts and raw that suits the model, or has counts, or is not scaled"
Layer = Annotated[str | None, _option("Of an .h5ad file: raw, a layer or an embedding in obsm.", default=_LAYERS)]
GeneColumn = Annotated[str | None, _option("The column of var with the genes' names.", default="its index")]
GeneMap = Annotated[Path | None, _option("A table of identifiers or orthologs.", metavar="FILE")]
Genes = Annotated[
    int | None, _option("Dispersed genes to keep; 0 for all.", default=f"all up to {FEW_GENES}, else {USUAL_GENES}")
]
Values = Annotated[str | None, _option(f"What the cells' values are: {', '.join(VALUES)}.", default="told from them")]
BatchColumn = Annotated[str | None, _option("A column whose batches are centred apart.")]
SplitColumn = Annotated[str | None, _option("A column, such as tissue, whose values --splits lists.")]
GroupColumn = Annotated[
    str | None, _option("A column whose groups stay on one side of an episode; in regression, the tasks.")
]
TargetColumn = Annotated[list[str] | None, _option("A column of numbers to predict; repeat it for several.")]
SingleLabel = Annotated[bool, _option("| in a label is part of its name, and does not join several.", "--single-label")]
DropRare = Annotated[bool, _option("Leave out classes that are too small for an episode.", "--drop-rare")]

# train
OutFolder = Annotated[Path, _option("A new or empty folder for the model.", metavar="DIR")]
TrainMethod = Annotated[
    str | None,
    _option(f"One of {', '.join(registry.METHODS)}; or MODULE:NAME.", default="protonet, or comet with --concepts"),
]
TrainEncoder = Annotated[
    str | None,
    _option(
        f"One of {', '.join(registry.ENCODERS)}, or a pretrained encoder, on which an adapter is trained. Before a "
        "word encoder, name its vectors: mpnet+cnn, or glove.txt+idf+mlp. "
        "minilm+tuned trains all of minilm. Your own is MODULE:NAME.",
        default="conv4 for images, mlp for vectors",
    ),
]
TrainEpisodes = Annotated[int | None, _option("Training episodes.", default=Recipe.episodes)]
Init = Annotated[Path | None, _option("A model to start from.", metavar="DIR")]
Resume = Annotated[bool, _option("Go on with the run in --out, with its settings.", "--resume")]
TrainWay = Annotated[int | None, _option("The way in training.", default="--way")]
TrainShot = Annotated[int | None, _option("The shot in training.", default="--shot")]
TrainQuery = Annotated[int | None, _option("Queries of each class in training.", default="--query")]
EpisodesPerStep = Annotated[int | None, _option("Episodes in one update.", default=Recipe.episodes_per_step)]
Batch = Annotated[int | None, _option("Pre-train on batches of all classes, each of which counts as an episode.")]
Optimizer = Annotated[str | None, _option(f"One of {', '.join(OPTIMIZERS)}.", default=Recipe.optimizer)]
RecipeFile = Annotated[Path | None, _option("An earlier run's recipe, for what is left out.", metavar="FILE.json")]
Seeds = Annotated[int | None, _option("Train so many models, from --seed on, and test their mean.")]
LearningRate = Annotated[float | None, _option("The peak rate.", default=Recipe.learning_rate)]
Schedule = Annotated[str | None, _option(f"One of {', '.join(SCHEDULES)}.", default=Recipe.schedule)]
HalveEvery = Annotated[int | None, _option("Episodes between halvings.", default=Recipe.halve_every)]
WeightDecay = Annotated[float | None, _option("The weight decay.", default=Recipe.weight_decay)]
Clip = Annotated[float | None, _option("The largest gradient norm.", default="none")]
Augment = Annotated[str | None, _option(f"Any of {','.join(AUGMENTATIONS)}.", default="none")]
ValidateEvery = Annotated[int | None, _option("Episodes between checks.", default="5% of all, or 100 steps")]
_FEWER = (
    f"{VAL_EPISODES_WITHOUT_CACHE} for a head that owns its encoder, as maml does; 100 for a method that reads words"
)
ValEpisodes = Annotated[int | None, _option("Episodes in a validation.", default=f"{Recipe.val_episodes}; {_FEWER}")]
Patience = Annotated[
    int | None,
    _option("Validations without gain that stop the run; 0 never.", default=f"0 with one-cycle, else {PATIENCE}"),
]
TestEpisodes = Annotated[int, typer.Option(help="Episodes in the final test; 0 skips it.")]

# evaluate and embed
Models = Annotated[
    list[Path] | None, _option("A trained model, repeatable; or a fitted one.", "--model", metavar="DIR")
]
Model = Annotated[Path | None, _option("A model from `train` or `fit`.", metavar="DIR")]
Methods = Annotated[
    str | None, _option("Methods, joined by commas. Your own is MODULE:NAME.", default="the model's own, or protonet")
]
FixedEncoder = Annotated[
    str | None,
    _option(
        f"One of {', '.join(registry.PRETRAINED)}, identity, a Hugging Face name or a folder; A+B joins two. Or one of "
        f"{', '.join(registry.POOLINGS)}, after any word vectors: glove.txt+idf. Your own is MODULE:NAME."
    ),
]
Episodes = Annotated[int, typer.Option(help="Episodes to score.")]
Ways = Annotated[str | None, _option("Classes in an episode; 5,20 scores both.", default=Recipe.way, metavar="N")]
Shots = Annotated[str | None, _option("Examples of each class; 1,5 scores both.", default=Recipe.shot, metavar="N")]
Sweep = Annotated[
    list[str] | None, _option("Choose among an option's values on the val classes. Repeatable.", metavar="NAME=A,B")
]
Export = Annotated[Path | None, _option("A folder for tables, and each episode's figures and rows.", metavar="DIR")]
ScoredClasses = Annotated[str | None, _option("test, val, train or all.", default="the unseen test classes")]
Names = Annotated[bool, _option("Give each episode its classes' names, for the methods that read them.", "--names")]
EmbeddedClasses = Annotated[str | None, _option("test, val, train or all.", default="all")]
OutFile = Annotated[Path, _option("The file to write.", metavar="FILE.npz")]

# fit, predict, explain and suggest
_EXAMPLES = "a table with a column of labels, a folder with one sub-folder for each class, or a list of class names"
Support = Annotated[str, typer.Argument(metavar="SUPPORT", help=f"Labelled examples: {_EXAMPLES}.")]
SupportOrFitted = Annotated[str, typer.Argument(metavar="SUPPORT", help=f"A folder from `fit`, or {_EXAMPLES}.")]
_QUERIES = "A table, an .h5ad file, a folder of images or texts, one image, or a .txt file with a text on each line."
Queries = Annotated[
    str | None, typer.Argument(metavar="[QUERIES]", help=f"{_QUERIES} Default: the support's rows without a label.")
]
Unlabelled = Annotated[str, typer.Argument(metavar="UNLABELLED", help=_QUERIES)]
Head = Annotated[
    str | None,
    _option("A method from `jfsl list`, or MODULE:NAME.", default=f"{registry.DEFAULT_HEAD}, or the model's"),
]
Attributes = Annotated[
    str | None, _option("A table of numbers for each class, which then needs no example.", metavar="FILE")
]
Coverage = Annotated[
    float | None, _option("In regression, the share of true values within the intervals.", default=0.9)
]
Descriptions = Annotated[
    Path | None, _option("What each class means: JSON, or a table of label and description.", metavar="FILE")
]
Draw = Annotated[int | None, _option("Use only so many examples of each class.", default="all")]
DrawSeed = Annotated[int, typer.Option(help="Decides everything random.")]
Add = Annotated[bool, _option("Add the examples to the classifier in --out.", "--add")]
OutSheet = Annotated[Path | None, _option("A .csv or .xlsx file.", default="standard output", metavar="FILE")]
OutAnswers = Annotated[
    Path | None,
    _option("A .csv or .xlsx file, or a copy of the .h5ad queries.", default="standard output", metavar="FILE"),
]
OutCells = Annotated[Path | None, _option("A copy of the queries, with the answers in obs.", metavar="FILE.h5ad")]
Report = Annotated[Path | None, _option("A page with pictures.", metavar="FILE.html")]
By = Annotated[
    str, typer.Option(help="What ranks concepts: margin, or the inverse distance.", metavar="margin|distance")
]
ForClass = Annotated[str | None, _option("The class to explain.", default="each query's answer", metavar="CLASS")]
Rank = Annotated[str | None, _option("Rank each class's queries by their distance in this concept.", metavar="CONCEPT")]
TopK = Annotated[int, typer.Option(help="Classes to give for each query.")]
Reject = Annotated[
    float | None,
    _option('Answer "none of these" to what is unlike every class, and to this share of the rest.', metavar="0.05"),
]
QueryEncoding = Annotated[str | None, _option("The queries' text encoding.", default="--encoding")]
QueryTextColumn = Annotated[list[str] | None, _option("The queries' column of text.", default="--text-column")]
EvidenceCount = Annotated[int, typer.Option(help="Examples, words or concepts to show for each answer.")]
PickCount = Annotated[int, typer.Option(help="Examples to pick.")]


def _value(text: str) -> Any:
    try:
        return json.loads("null" if text.lower() == "none" else text.lower())
    except ValueError:
        try:
            return float(text)  # JSON has no ".5" or "5.".
        except ValueError:
            return text


def parse_sizes(text: str | None) -> Any:
    """One number, or a list of those that commas join."""
    values = [_value(part.strip()) for part in (text or "").split(",")]
    return None if text is None else values if len(values) > 1 else values[0]


def parse_set(assignments: list[str] | None, flag: str = "--set") -> dict[str, Any]:
    """`--set` as options, or `--sweep` as lists of them. Numbers, true, false and none become Python's values."""
    options = {}
    for assignment in assignments or ():
        name, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"{flag} {assignment} needs a value, as in {flag} {assignment}=true.")
        owner, dot, option = name.strip().rpartition(".")
        value = _value(text.strip()) if flag == "--set" else [_value(part.strip()) for part in text.split(",")]
        options[owner + dot + option.replace("-", "_")] = value
    return options
