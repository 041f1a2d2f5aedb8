"""The best inductive methods, on frozen pretrained encoders, without and with the classes' names.

    python -m experiments.text.best [--budget quick|paper] [--classes val|test] [SET ...]

The quick budget encodes only a seeded sample of the long or many texts of 20 Newsgroups and FewRel.
"""

import argparse
from typing import Any

import numpy as np

import jfsl
from experiments.report import machine, markdown
from experiments.text import runs

TOPICS = {"encoder": "mpnet", "episodes": 200, "learning_rate": 3e-4}
SETS: dict[str, dict[str, Any]] = {"20news": TOPICS, "huffpost": TOPICS, "reuters": TOPICS}
SETS["fewrel"] = {"encoder": "bert", "episodes": 1000, "learning_rate": 1e-3, "train_way": 20}
SAMPLES = {"20news": (25, 25, 150), "fewrel": (60, 150, 300)}  # texts of each train, val and test class
COSINE = {"distance": "cosine"}


def sample(name: str, given: argparse.Namespace) -> jfsl.Dataset:
    data = runs.load(name)
    if given.budget != "quick" or name not in SAMPLES:
        return data
    parts = [data.select(classes).draw(size, 0) for classes, size in zip(data.splits, SAMPLES[name], strict=True)]
    return data.take(np.flatnonzero(np.isin(data.inputs, [place for part in parts for place in part.inputs])))


def main() -> None:
    given = runs.arguments(__doc__, list(SETS))
    print(f"Budget: {given.budget}; {given.classes} classes. {machine('jax')}.\n")
    for name in given.sets:
        data, folder = sample(name, given), given.out / given.budget / name / "adapter"
        settings = {"shot": 1, "train_shot": 3, "train_query": 5, "test_episodes": 0, "progress": False} | SETS[name]
        model = jfsl.train(data, folder, options=COSINE, resume=folder.exists(), **settings).model
        methods = {
            "`kernel-ridge`, with names": {"encoder": settings["encoder"], "method": "kernel-ridge", "names": True},
            "`kernel-ridge`": {"encoder": settings["encoder"], "method": "kernel-ridge"},
            "adapter, cosine `protonet`, with names": {"model": model, "names": True, "options": {"name_weight": 3}},
            "adapter, cosine `protonet`": {"model": model},
            "adapter, `r2d2`": {"model": model, "method": "r2d2"},
            "plain `protonet`": {"encoder": settings["encoder"]},
        }
        rows = [
            [title, *(runs.accuracy(runs.scored(name, shot, given, data, **what).results[0]) for shot in (1, 5))]
            for title, what in methods.items()
        ]
        print(markdown([name, "1-shot", "5-shot"], rows) + "\n", flush=True)


if __name__ == "__main__":
    main()
