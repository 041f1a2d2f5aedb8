"""`jfsl.evaluate`: methods side by side on the same episodes."""

import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from jfsl import engine, registry
from jfsl.api.answers import with_precision
from jfsl.api.assess import assess
from jfsl.api.candidates import Method
from jfsl.api.command import as_command
from jfsl.api.contest import contest, entries_of
from jfsl.api.export import export_folder, write_export
from jfsl.api.field import Wanted, fields
from jfsl.api.fit import Request
from jfsl.api.reading import check_new_file, model_or_encoder, usual_method, with_usual_concepts
from jfsl.api.scoring import Scorer, Sizes
from jfsl.api.seeds import with_seeds
from jfsl.api.settling import check_readers
from jfsl.api.sweep import Grid, grids
from jfsl.api.tasks import check_no_way, stated_task
from jfsl.api.unseen import evaluate_unseen
from jfsl.consent import repeats_methods
from jfsl.data import Data, Descriptions, SplitsLike
from jfsl.encoders import Encoder
from jfsl.errors import InputError
from jfsl.fitted import Fitted
from jfsl.heads import Head
from jfsl.model import ModelLike
from jfsl.pretrained import split_encoder
from jfsl.recipe import EVALUATION_EPISODES, RUN_CONDITIONS, Conditions, Recipe, check_episodes, check_least
from jfsl.registry import ZERO_SHOT
from jfsl.results import Card, Evaluation, Scorecard, Sweep
from jfsl.source import as_source

Callback = Callable[[int, dict[str, float]], object]
_NOT_REPEATED = ("data", "concepts", "report", "command", "export", "overwrite", "callback", "progress")


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range | np.ndarray) and not isinstance(value, Head)


def _listed(value: Any) -> list[Any]:
    return list(value) if _is_list(value) else [] if value is None else [value]


def _any(*values: Any) -> bool:
    return any(np.size(value) if isinstance(value, np.ndarray) else value for value in values)


def _sizes(usual: Mapping[str, Any], episodes: int, seed: int, **given: Any) -> list[Sizes]:
    """Every way with every shot."""
    lists = [_listed(value) or [usual[name]] for name, value in given.items()]
    if len(lists[2]) > 1:
        raise InputError("query must be one number. Ways and shots can be lists.")
    for way, shot, query in itertools.product(*lists):
        check_episodes(way, shot, query, episodes, seed)
    return list(dict.fromkeys((int(way), int(shot), int(query)) for way, shot, query in itertools.product(*lists)))


def logged(evaluations: Sequence[Evaluation]) -> dict[str, float]:
    """The figures under names such as "test/5-way 1-shot/protonet/accuracy"."""
    return {
        f"{each.split}/{each.sizes}/{result.name}/{metric}": result.mean(metric)
        for each in evaluations
        for result in each.results
        for metric in result.metrics
    }


def evaluate(
    data: Data,
    *,
    model: ModelLike | Sequence[ModelLike] | None = None,
    method: Method | Sequence[Method] | None = None,
    encoder: str | Encoder | None = None,
    options: Mapping[str, Any] | None = None,
    sweep: Grid | None = None,
    way: int | Sequence[int] | None = None,
    shot: int | Sequence[int] | None = None,
    query: int | None = None,
    episodes: int = EVALUATION_EPISODES,
    seed: int | None = None,
    concepts: Any = None,
    splits: SplitsLike | None = None,
    classes: str | None = None,
    drop_rare: bool = False,
    least_way: int | None = None,
    least_shot: int | None = None,
    dirichlet: float | None = None,
    label_noise: float | None = None,
    unknown: int = 0,
    names: bool = False,
    descriptions: Descriptions | None = None,
    attributes: Any = None,
    reject: float | None = None,
    report: str | os.PathLike[str] | None = None,
    command: str | None = None,
    export: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    callback: Callback | None = None,
    precision: str = "auto",
    progress: bool = True,
) -> Evaluation | Sweep | Scorecard | Card:
    """Score methods on episodes of classes that they have not seen. Each example is encoded once.

    A `model` from `fit` is instead scored on every example, and the result is a `Scorecard`, or in other tasks than
    classification a `Card`. Zero-shot methods give a `Card` too: they are fitted once, on the train and val classes.

    Args:
        data: labelled examples, as `load_data` takes them.
        model: trained models, or their folders. One that was trained from several seeds is scored by their mean.
        method: names (also as "a,b") or heads. By default each model's own, or else "protonet", or "comet" with
            concepts. With `model`, each method runs on each model's encoder.
        encoder: one that needs no training. By default texts and your own image files get the pretrained encoder that
            suits them. Other input is used as it is, as are images with an `image_size`.
        options: by name, for each method that has the option; as "method.name", for one.
        sweep: lists of values for such options. Each method is scored with those that are best on the val classes.
        way, shot, query, seed: by default the first model's, or else 5, 5, 15 and 0. With a list of ways or shots, the
            result is a `Sweep`.
        concepts: as for `Source`. Other methods get the whole input, or from a model, its concepts' vectors joined.
        splits: a class split or its JSON file.
        classes: "test", "val", "train" or "all". By default the test classes, or every class where there
            is no split, less those that a model was trained or validated on.
        drop_rare: leave out the classes that are too small for an episode.
        least_way, least_shot, dirichlet, label_noise, unknown: the episodes' `Conditions`, or else the first model's.
        names: give each episode its classes' names, for the methods that read them.
        descriptions: what each class means, as for `fit`. They join the names, and imply them.
        attributes: as for `fit`. They make the task zero-shot, in which `shot` is 0 by default.
        reject: for a fitted classifier, the false-rejection rate to try.
        report: an HTML file to write.
        command: what the report says reproduces it. By default, the command for this call.
        export: a folder for the tables as Markdown, LaTeX and CSV, each episode's figures, and the episodes' rows.
        overwrite: replace such files.
        callback: for a logger. It is called with the number of episodes and the figures by name.
        precision: of a pretrained encoder: "auto", "float32" or "bfloat16".
        progress: show progress on standard error.
    """
    call = {name: value for name, value in locals().items() if name not in _NOT_REPEATED}
    model, encoder = model_or_encoder(model, encoder)
    source, page = as_source(data, concepts), check_new_file(report, ".html", overwrite)
    asked = {name: call[name] for name in RUN_CONDITIONS if call[name] is not None}
    asked |= {"unknown": unknown} if unknown else {}
    runs = with_seeds(_listed(model), method, encoder)
    models = [each for seeds in runs for each in seeds]
    method = None if repeats_methods(models, method) else method
    of_episodes = way, query, asked, names, sweep, report, export, callback
    if fitted := next((seeds[0] for seeds in runs if isinstance(seeds[0], Fitted)), None):
        if len(runs) > 1 or _any(
            *of_episodes, method, options, shot, splits, classes, descriptions, attributes is not None
        ):
            raise InputError(
                "A fitted classifier is scored alone, on every example, and not on episodes. Leave out the other "
                "models, methods, sizes and files."
            )
        return assess(with_precision(fitted, precision), source, reject, progress)
    if reject is not None:
        raise InputError("--reject is for a classifier from `jfsl fit`, given as --model.")
    methods = [name.strip() for name in method.split(",")] if isinstance(method, str) else _listed(method)
    if attributes is not None or any(registry.built_in(name).task == ZERO_SHOT for name in methods):
        if len(models) > 1 or len(_listed(shot)) > 1 or _any(*of_episodes, drop_rare, episodes != EVALUATION_EPISODES):
            raise InputError(
                "Zero-shot methods are scored on all examples, under one encoder. Leave out the episodes' options."
            )
        choices = encoder, models[0] if models else None, options, descriptions, None, seed or 0, precision, progress
        methods = [registry.method_for(ZERO_SHOT, name) for name in methods or [None]]
        request = Request(source, None, *choices, attributes)
        return evaluate_unseen(request, methods, splits, classes or "test", (*_listed(shot), 0)[0])

    kind = stated_task(source, models[0].preprocessing if models else None)
    check_no_way(kind, way)
    methods = [registry.method_for(kind, name) for name in methods]
    if not models:
        methods = methods or [registry.method_for(kind, None, usual_method(source, registry.DEFAULT_METHOD))]
        source = with_usual_concepts(source, methods)
    entries = entries_of(runs, methods, split_encoder(encoder)[1], options)
    names = names or descriptions is not None
    swept = grids(entries, sweep, names)
    check_readers([entry[0].spec for entry in entries], source, any(each.preprocessing.concepts for each in models))
    usual = models[0].training["recipe"] if models else vars(Recipe())
    seed = usual["seed"] if seed is None else seed
    sizes = _sizes(usual, episodes, seed, way=way, shot=shot, query=query)
    (least_way, least_shot, _), largest = np.min(sizes, 0).tolist(), tuple(np.max(sizes, 0).tolist())
    check_least(Conditions(**asked), least_way, least_shot)
    conditions = Conditions(**{name: usual[name] for name in RUN_CONDITIONS} | asked)
    folder = export_folder(export, episodes * sum(w * (s + q) for w, s, q in sizes), overwrite)

    reading = splits, classes, drop_rare, largest, conditions, names, descriptions, int(seed), precision
    field, *val = fields(Wanted(source, models, encoder, *reading), any(swept))
    scorer = Scorer(field, conditions, episodes, int(seed), precision, progress and engine.leads())
    evaluations = contest(entries, swept, sizes, scorer, val[0] if val else None, page is not None)
    outcome = Sweep(evaluations) if _is_list(way) or _is_list(shot) else evaluations[0]
    if engine.leads():
        if folder:
            write_export(folder, outcome, scorer, overwrite)
        if page:
            from jfsl.results.report import write_report

            again = command or as_command("evaluate", source, call | {"seed": seed, "unknown": unknown or None})
            write_report(page, outcome, field.first, models, again, overwrite=overwrite)
        if callback:
            callback(episodes, logged(evaluations))
    engine.wait()
    return outcome
