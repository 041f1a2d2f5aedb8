"""`jfsl.embed`: features for every example."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from jfsl import engine
from jfsl.api.candidates import Candidate, model_or_encoder
from jfsl.api.classes import choose_classes
from jfsl.api.progress import bar
from jfsl.data import Data, Dataset, Preprocessing, SplitsLike, load_data
from jfsl.encoders import Encoder
from jfsl.episodes import as_float
from jfsl.errors import InputError
from jfsl.files import write_whole
from jfsl.model import ModelLike, as_model
from jfsl.spec import Spec


def encode(encoder: Encoder, weights: engine.Weights, dataset: Dataset, progress: bool) -> PyTree[np.ndarray]:
    """The features of a data set, which are refused unless finite."""
    with bar(progress, "encoding", len(dataset), "examples") as advance:
        features = engine.embed(encoder, weights, dataset.x, advance)
    for leaf in jax.tree.leaves(features):
        if leaf is not dataset.x and not (finite := np.isfinite(leaf.reshape(len(leaf), -1)).all(1)).all():
            raise InputError(
                f"{dataset.source}, {dataset.inputs[finite.argmin()]}: the encoder gave features that are not "
                "finite. Check the size of that example's values, and the encoder."
            )
    return features


def _check_target(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() != ".npz" or path.is_dir():
        raise InputError(f"{path} must be the name of a file that ends in .npz.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Name another file, or replace it with --overwrite.")


def embed(
    data: Data,
    out: str | os.PathLike[str] | None = None,
    *,
    model: ModelLike | None = None,
    encoder: str | Encoder | None = None,
    splits: SplitsLike | None = None,
    classes: str | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Dataset:
    """Encode each example as one vector. The result is a data set in input order, ready for `evaluate`.

    Args:
        data: a named set, a path, a `Source`, a `Dataset` or arrays `(x, y)`. Labels may be missing.
        out: an `.npz` file to write, with arrays `x`, `y` (the labels), `input` (each file or row) and, from a
            model, `seen_classes`, which `evaluate` then leaves out.
        model: a trained model, or its folder.
        encoder: instead, an encoder that needs no training. With neither, the input is flattened.
        splits: a class split or its JSON file, for `classes`.
        classes: only the "test", "val" or "train" classes.
        overwrite: replace `out` if it exists.
        progress: show progress on standard error.
    """
    target = None if out is None else Path(out).expanduser()
    if target:
        _check_target(target, overwrite)
    model, encoder = model_or_encoder(model, encoder)
    if splits is not None and classes is None:
        raise InputError("Say which part of the split to embed: --classes test, val or train.")
    trained = None if model is None else as_model(model)
    if trained and trained.spec.owns_encoder:
        raise InputError("This model's encoder is part of its head, so an example has no features of its own.")
    spec = trained.spec if trained else Spec.of("nearest", encoder or "identity")
    candidate = Candidate(spec, trained, own_head=trained is not None)

    dataset = load_data(data, like=trained.preprocessing if trained else None, labelled=False)
    if classes is not None and (classes != "all" or splits is not None):
        dataset = dataset.select(choose_classes(dataset, classes, splits, [trained] if trained else [])[1])
    candidate.check_trained(dataset)
    features = as_float(encode(spec.learner.encoder, candidate.weights(dataset, way=2, shot=1), dataset, progress))
    x = np.concatenate([leaf.reshape(len(leaf), -1) for leaf in jax.tree.leaves(features)], 1, dtype=np.float32)

    # The features of classes that the model has learnt would flatter any method, so they stay marked as such.
    seen = tuple(sorted({*dataset.seen, *(trained.seen if trained else ())}))
    if target:
        arrays: dict[str, Any] = {"x": x, "y": dataset.labels, "input": np.array(dataset.inputs)}
        arrays |= {"seen_classes": np.array(seen)} if seen else {}
        target.parent.mkdir(parents=True, exist_ok=True)
        write_whole({target: lambda file: np.savez(file, **arrays)})
    split = dataset.splits if dataset.present == dataset.classes else None
    return dataclasses.replace(dataset, x=x, preprocessing=Preprocessing(x.shape[1:]), splits=split, seen=seen)
