"""`jfsl.evaluate`: methods side by side on the same episodes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jfsl import engine
from jfsl.api.candidates import Method, candidates, model_or_encoder, names
from jfsl.api.classes import choose_classes
from jfsl.api.embed import encode
from jfsl.api.progress import bar
from jfsl.data import Data, Dataset, Preprocessing, SplitsLike, load_data
from jfsl.encoders import Encoder
from jfsl.episodes import class_index, classification
from jfsl.errors import InputError
from jfsl.heads import Head
from jfsl.model import ModelLike, as_model
from jfsl.recipe import EVALUATION_EPISODES, Recipe, check_episodes
from jfsl.results import Evaluation, Result


def _listed(value: Any) -> list[Any]:
    several = isinstance(value, list | tuple) and not isinstance(value, Head)
    return list(value) if several else [] if value is None else [value]


def evaluate(
    data: Data,
    *,
    model: ModelLike | Sequence[ModelLike] | None = None,
    method: Method | Sequence[Method] | None = None,
    encoder: str | Encoder | None = None,
    options: Mapping[str, Any] | None = None,
    way: int | None = None,
    shot: int | None = None,
    query: int | None = None,
    episodes: int = EVALUATION_EPISODES,
    seed: int | None = None,
    splits: SplitsLike | None = None,
    classes: str | None = None,
    progress: bool = True,
) -> Evaluation:
    """Score methods on episodes of classes that they have not seen. Each example is encoded once.

    Args:
        data: a named set, a path, a `Source`, a `Dataset` or arrays `(x, y)`.
        model: trained models, or their folders.
        method: names (also as "a,b") or heads. By default each model's own, or else "protonet". With
            `model`, each method runs on each model's encoder.
        encoder: an encoder that needs no training; by default the input is used as it is.
        options: by name, for each method that has the option; as "method.name", for one.
        way, shot, query, seed: by default the first model's, or else 5, 5, 15 and 0.
        splits: a class split or its JSON file.
        classes: "test", "val", "train" or "all". By default the test classes, or every class where there
            is no split, less those that a model was trained or validated on.
        progress: show progress on standard error.
    """
    model, encoder = model_or_encoder(model, encoder)
    models = [as_model(each) for each in _listed(model)]
    methods = [name.strip() for name in method.split(",")] if isinstance(method, str) else _listed(method)
    chosen = candidates(models, methods, encoder, options or {})
    usual = models[0].training["recipe"] if models else vars(Recipe())
    given = {"way": way, "shot": shot, "query": query, "seed": seed}
    sizes: dict[str, Any] = {name: usual[name] if value is None else value for name, value in given.items()}
    check_episodes(**sizes, episodes=episodes)
    sizes = {name: int(value) for name, value in sizes.items()}
    seed = sizes.pop("seed")

    # Each model reads the data in its own way. The rows and labels, and so the episodes, are the same.
    forms: list[Preprocessing | None] = [model.preprocessing for model in models] or [None]
    datasets: dict[Preprocessing | None, Dataset] = {form: load_data(data, like=form) for form in dict.fromkeys(forms)}
    part, scored = choose_classes(datasets[forms[0]], classes, splits, models)
    datasets = {form: dataset.select(scored) for form, dataset in datasets.items()}
    first = datasets[forms[0]]
    if any(not np.array_equal(dataset.labels, first.labels) for dataset in list(datasets.values())[1:]):
        raise InputError("The models take their labels from different columns. Name one with --label-column.")
    first.check_fills(scored, "classes" if part == "all" else f"{part} classes", **sizes)
    inputs = [datasets[each.model.preprocessing] if each.model else first for each in chosen]
    for candidate, dataset in zip(chosen, inputs, strict=True):
        candidate.check_trained(dataset)

    task, index, results = classification(**sizes), class_index(first.y), []
    features, encoded_by = None, None
    for candidate, dataset, name in zip(chosen, inputs, names(chosen), strict=True):
        spec, weights = candidate.spec, candidate.weights(dataset, sizes["way"], sizes["shot"])
        if encoded_by != (spec.learner.encoder, candidate.model):
            encoded_by = spec.learner.encoder, candidate.model
            features = engine.to_device(encode(spec.learner.encoder, weights, dataset, progress))
        with bar(progress, name, episodes, "episodes") as advance:
            values = engine.evaluate(
                spec.learner.head, weights, task, features, index, episodes=episodes, seed=seed, advance=advance
            )
        if np.isnan(values[task.goal]).any():
            raise InputError(
                f"{name} gave scores that are not finite on {dataset.source}. Scale very large features down, "
                "or check your own functions for NaN."
            )
        folder = str(candidate.model.folder) if candidate.model and candidate.model.folder else None
        flags: dict[str, Any] = {"transductive": spec.transductive, "baseline": candidate.baseline}
        results.append(Result(name=name, model=folder, values=values, **spec.to_json(), **flags))
    return Evaluation(tuple(results), first.source, part, scored, seed=seed, **sizes)
