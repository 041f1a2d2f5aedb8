"""The files that the manual's examples name, made up and tiny, and stand-ins for the named sets."""

import dataclasses
import functools
import importlib.util
import json
from pathlib import Path

import numpy as np
import pandas as pd

import jfsl
from jfsl.data import Splits, _glyphs
from tests import concept_samples, tiny
from tests.samples import tickets, write_csv

HAS_CELLS = importlib.util.find_spec("anndata") is not None
NAMED_SETS = {"glyphs": "glyphs", "omniglot": "omniglot", "cub": "cub", "20news": "newsgroups"}
SIZE = 20  # the examples of a class in a default episode
BIRDS = [f"bird{number}" for number in range(20)]
TOPICS = {f"topic{i}": [f"{i}{letter}" for letter in "abcd"] for i in range(20)}

glyphs = functools.cache(_glyphs.glyphs)


def split(classes, held):
    return Splits(tuple(classes[: -2 * held]), tuple(classes[-2 * held : -held]), tuple(classes[-held:]))


def named(name, x, y, held):
    return dataclasses.replace(jfsl.load_data((x, y)), source=name, splits=split(sorted(set(y)), held))


def pictures(classes, shape):
    rng, y = np.random.default_rng(0), np.repeat(np.arange(len(classes)), SIZE)
    x = rng.integers(0, 200, (len(classes), *shape))[y] + rng.integers(0, 56, (len(y), *shape))
    return x.astype(np.uint8), [classes[k] for k in y]


def omniglot(side):
    return named("omniglot", *pictures([f"character{k}" for k in range(100)], (28, 28, 1)), held=20)


def cub(side):
    return named("cub", *pictures(BIRDS, (16, 16, 3)), held=5)


def newsgroups(side):
    return named("20news", *tickets(SIZE, topics=TOPICS), held=5)


def write_tables(folder):
    def table(name, texts, labels):
        write_csv(folder / name, text=texts, label=labels)

    table("examples.csv", *tickets())
    table("labelled.csv", *tickets(seed=2))
    table("intents.csv", *tickets(5, topics=TOPICS))
    texts, labels = tickets(12, topics=dict(list(TOPICS.items())[:6]))
    table("tagged.csv", texts, [f"{label}|urgent" if row % 3 == 0 else label for row, label in enumerate(labels)])
    write_csv(folder / "tickets.csv", text=tickets(10, seed=1)[0])
    reviews = {"物流": ["快递太慢了", "发货很慢", "快递等了一周"], "质量": ["质量很差", "用两天就坏了", "做工粗糙"]}
    write_csv(folder / "已标注.csv", 文本=[*reviews["物流"], *reviews["质量"]], 标签=np.repeat(list(reviews), 3))
    write_csv(folder / "新评论.csv", 文本=["快递很慢", "刚到就坏了"])
    areas = np.random.default_rng(0).uniform(30, 200, 12).round(1)
    write_csv(folder / "sold.csv", area=areas, price=3000 * areas)
    write_csv(folder / "offered.csv", area=[50.5, 120.5])


def write_birds(folder):
    support = concept_samples.birds(folder / "photos", classes=5, size=SIZE)
    queries = concept_samples.birds(folder / "new_photos", classes=2, size=2, seed=1)
    pd.concat([support, queries]).to_csv(folder / "keypoints.csv", index=False)
    traits = np.random.default_rng(0).normal(size=(3, len(BIRDS)))
    write_csv(folder / "species.csv", name=BIRDS, size=traits[0], beak=traits[1], tail=traits[2])
    (folder / "splits.json").write_text(json.dumps(split(BIRDS, 5)._asdict()))
    (folder / "seen.txt").write_text("sparrow\nwren\n")
    tiny.resnet12(folder / "weights.safetensors")


def write_cells(folder):
    concept_samples.write_gmt(folder / "go.gmt")
    concept_samples.saved(concept_samples.cells(3, 8), folder / "known.h5ad")
    concept_samples.saved(concept_samples.cells(3, 2, seed=1), folder / "new.h5ad")
    atlas, tissues = concept_samples.cells(15, SIZE), ["lung", "liver", "skin"]
    atlas.obs = atlas.obs.rename(columns={"cell_type": "cell_ontology_class"})
    atlas.obs["tissue"] = np.repeat(tissues, 5 * SIZE)
    concept_samples.saved(atlas, folder / "tabula-muris.h5ad")
    (folder / "tissues.json").write_text(json.dumps(split(tissues, 1)._asdict()))


def write_all(folder):
    write_tables(folder)
    write_birds(folder)
    if HAS_CELLS:
        write_cells(folder)


def fill_in_labels(path):
    """As the reader is told to after `suggest`."""
    sheet = pd.read_csv(path, dtype=str)
    sheet["label"] = sheet["input"].map(dict(zip(*tickets(10, seed=1), strict=True)))
    sheet.to_csv(Path(path), index=False)
