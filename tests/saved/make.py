"""Save a model of each kind, with its answers: `python -m tests.saved.make [KIND]...`.

Run it for a new format version or a new kind. It replaces nothing: a test that fails on an old model has found a fault.
"""

import contextlib
import json
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from huggingface_hub import constants

import jfsl
from jfsl import lexicon, registry, store
from tests import concept_samples, tiny

BRIEF = {"shot": 2, "query": 2, "episodes": 4, "val_episodes": 2, "test_episodes": 0, "progress": False}
MLP = {"encoder.hidden": 4, "encoder.layers": 1, "encoder.width": 3}
COMMIT = "a" * 40
TEXT_MODEL, IMAGE_MODEL = f"tiny/bert@{COMMIT}", f"tiny/dinov2@{COMMIT}"
EXACT = {"precision": "float32", "progress": False}
SMALL = {"hidden": 3, "width": 3, "slices": 2, "layers": 1, "sweeps": 2}
CLASSES, SIZE = 10, 6
Y = np.repeat(np.arange(CLASSES), SIZE)
LABELS = np.array([*"abcdefgh", "猫", "狗"])[Y]
SUPPORT = (Y >= CLASSES - 3) & (np.arange(len(Y)) % SIZE < 4)
QUERIES = (Y >= CLASSES - 3) & ~SUPPORT


@contextlib.contextmanager
def tiny_hub(folder):
    """A cache of the Hugging Face hub that has two tiny models, so that saved ones can name them on any machine."""
    for name in ("bert", "dinov2"):
        repository = folder / f"models--tiny--{name}"
        tiny.MODELS[name](repository / "snapshots" / COMMIT)
    with mock.patch.multiple(constants, HF_HUB_CACHE=str(folder), HF_HUB_OFFLINE=True):
        yield


def centres(*shape):
    return np.random.default_rng(0).normal(size=(CLASSES, *shape))


def numbers(*shape):
    return (centres(*shape)[Y] + 0.3 * np.random.default_rng(1).normal(size=(len(Y), *shape))).round(2)


def columns():
    return pd.DataFrame(numbers(4), columns=[*"wxyz"])


def tables(features, support=SUPPORT, queries=QUERIES, **answers):
    features.assign(**answers).to_csv("data.csv", index=False)
    features.assign(**answers)[support].to_csv("support.csv", index=False)
    features[queries].to_csv("queries.csv", index=False)


def vectors():
    tables(columns(), label=LABELS)
    jfsl.train("data.csv", "trained", way=2, options=MLP, **BRIEF)
    jfsl.fit("support.csv", "fitted")


def pictures(side, colours):
    x = np.clip(128 + 40 * numbers(side, side, colours), 0, 255).astype(np.uint8)
    np.savez("support.npz", x=x[SUPPORT], y=LABELS[SUPPORT])
    np.savez("queries.npz", x=x[QUERIES])
    return x


def images():
    x = pictures(4, 1)
    jfsl.train((x, LABELS), "trained", way=2, options={"encoder.width": 4, "encoder.pools": 1}, **BRIEF)
    jfsl.fit("support.npz", "fitted", model="trained")


def sentences():
    """Texts, and a file with the vectors of their words."""
    vocabulary = np.array([[f"{first}{second}n" for second in "aeio"] for first in "bcdfghjklm"])
    values = np.repeat(centres(4), 4, 0) + 0.3 * np.random.default_rng(1).normal(size=(vocabulary.size, 4))
    pd.DataFrame(values.round(2), vocabulary.ravel()).to_csv("words.vec", sep=" ", header=False)
    rng = np.random.default_rng(2)
    tables(pd.DataFrame({"text": [" ".join(rng.choice(vocabulary[k], 4)) for k in Y]}), label=LABELS)


def words():
    sentences()
    jfsl.train("data.csv", "trained", encoder="words.vec+cnn", way=2, options={"encoder.filters": 2}, **BRIEF)
    jfsl.fit("support.csv", "fitted", encoder="words.vec+idf", options={"ngrams": False})


def concepts():
    tables(columns(), label=LABELS)
    lists = {"first": ["w", "x"], "last": ["x", "y", "z"]}
    jfsl.train("data.csv", "trained", concepts=lists, way=2, options={"encoder.width": 3}, **BRIEF)
    jfsl.fit("support.csv", "fitted", concepts=lists)


def prices():
    price = (numbers(4) @ [3, -2, 1, 0] + Y).round(2)
    tables(columns(), Y == 0, Y == 1, price=price, town=LABELS)
    reading = {"target_columns": ("price",), "group_column": "town"}
    return jfsl.Source("support.csv", **reading), jfsl.Source("data.csv", **reading)


def regression():
    support, data = prices()
    jfsl.train(data, "trained", options=MLP, episodes_per_step=1, **BRIEF)
    jfsl.fit(support, "fitted")


def labels():
    tables(columns(), labels=[f"{name}|{name}{name}" for name in LABELS])
    parts = {"train": "abcde", "val": "fgh", "test": "猫狗"}
    splits = {part: [name * count for name in names for count in (1, 2)] for part, names in parts.items()}
    jfsl.train("data.csv", "trained", way=2, splits=splits, options=MLP, **BRIEF)
    jfsl.fit("support.csv", "fitted")


def attributes():
    tables(columns(), (Y < CLASSES - 2) & (np.arange(len(Y)) % SIZE < 3), label=LABELS)
    return pd.DataFrame(centres(4).round(2), LABELS[::SIZE], [*"pqrs"])


def zero_shot():
    """Such a head learns while it is fitted, so there is no trained model of this kind."""
    jfsl.fit("support.csv", "fitted", attributes=attributes())


def texts():
    """What `jfsl fit` makes of texts by default, and an adapter on a pretrained encoder."""
    sentences()
    jfsl.train("data.csv", "trained", encoder=TEXT_MODEL, way=2, options={"encoder.rank": 2}, **BRIEF | EXACT)
    jfsl.fit("support.csv", "fitted", encoder=TEXT_MODEL, descriptions={"猫": "my cat"}, **EXACT)
    jfsl.train("data.csv", "tuned", encoder=f"{TEXT_MODEL}+tuned", way=2, **BRIEF | EXACT)
    jfsl.fit("support.csv", "bag", encoder="tfidf", method="protonet", shot=1)


def photos():
    pictures(8, 3)
    jfsl.fit("support.npz", "fitted", encoder=IMAGE_MODEL, **EXACT)
    jfsl.fit("support.npz", "landmarks", encoder=IMAGE_MODEL, concepts="discover:2", **EXACT)
    weights = tiny.resnet12(Path("data.safetensors"), widths=(1, 2, 4, 8))
    jfsl.convert(
        weights, "converted", mean=0.5, std=0.25, image_size=16, seen="none", options={"encoder.precision": "float32"}
    )


def cells():
    data, sets = (
        concept_samples.cells(CLASSES, SIZE),
        {name: concept_samples.SETS[name] for name in ("set0", "planted")},
    )
    for name, rows in (("data", Y >= 0), ("support", SUPPORT), ("queries", QUERIES)):
        concept_samples.saved(data[rows], f"{name}.h5ad")
    jfsl.train("data.h5ad", "trained", concepts=sets, way=2, options={"encoder.width": 3}, **BRIEF)
    jfsl.fit("support.h5ad", "fitted", model="trained")


def _each_method(task, skipped, support="support.csv", data="data.csv", encoder=None, training=(), **fitting):
    """A fitted model holds its method's weights and adapted state, so it stands for a trained one too."""
    for name, method in registry.METHODS.items():
        if method.task != task or name in skipped or method.reads_words != bool(encoder):
            continue
        options = {option: size for option, size in SMALL.items() if option in method.options}
        if method.trained_with:
            options |= {method.trained_with: True} if isinstance(method.trained_with, str) else {}
            options |= MLP if task == registry.CLASSES and not encoder else {}
            run = jfsl.train(data, method=name, encoder=encoder, options=options, **BRIEF, **dict(training))
            jfsl.fit(support, name, model=run.model, **fitting)
        else:
            jfsl.fit(support, name, method=name, options=options, **fitting)


def methods():
    tables(columns(), label=LABELS)
    _each_method(registry.CLASSES, ("protonet", "kernel-ridge", "comet"), training={"way": 2})
    jfsl.train("data.csv", "linear", encoder="linear", way=2, options={"encoder.width": 3}, **BRIEF)


def word_methods():
    sentences()
    _each_method(registry.CLASSES, (), encoder="words.vec", training={"way": 2})
    options = {"encoder.hidden": 2, "encoder.attention": 2}
    jfsl.train("data.csv", "bilstm", encoder="words.vec+bilstm", way=2, options=options, **BRIEF)


def regression_methods():
    support, data = prices()
    _each_method(registry.VALUES, ("kernel-regression",), support, data, training={"episodes_per_step": 1})


def zero_shot_methods():
    _each_method(registry.ZERO_SHOT, ("zero-ridge",), attributes=attributes())


# The first have a part of the format each. The others add the arrays of the remaining methods.
FORMS = vectors, images, words, concepts, regression, labels, zero_shot, texts, photos, cells
KINDS = {make.__name__: make for make in (*FORMS, methods, word_methods, regression_methods, zero_shot_methods)}


def answers(model, copy=None):
    """Those of a model's folder, or of its `copy`, to the queries beside the folder."""
    support, queries = (next(model.parent.glob(f"{name}.*")) for name in ("support", "queries"))
    if queries.suffix == ".h5ad":
        pytest.importorskip("anndata")
    if json.loads((model / "model.json").read_bytes())["kind"] == "fitted":
        return jfsl.predict(copy or model, queries, **EXACT).records()
    return jfsl.predict(support, queries, model=copy or model, **EXACT).records()


def main(names):
    for name in names:
        target = Path(__file__).resolve().with_name(f"format{store.FORMAT_VERSION}") / name
        if target.exists():
            continue
        with (
            tempfile.TemporaryDirectory() as scratch,
            contextlib.chdir(scratch),
            tiny_hub(Path(scratch, ".hub")),
            mock.patch.object(lexicon, "_ROWS_AT_ONCE", 16),  # The usual room for new words would be most of a file.
        ):
            KINDS[name]()
            expected = {path.parent.name: answers(path.parent) for path in sorted(Path().glob("*/model.json"))}
            Path("expected.json").write_text(json.dumps(expected, indent=1) + "\n")
            shutil.copytree(scratch, target, ignore=shutil.ignore_patterns(".*", "data.*", "words.vec"))


if __name__ == "__main__":
    main(sys.argv[1:] or KINDS)
