"""The Omniglot table: each method is trained once, then scored 5- and 20-way, with 1 and 5 shots.

    python -m experiments.omniglot [--budget smoke|quick|paper] [--classes val|test] [METHOD ...]

Runs are kept under --out, and an interrupted one goes on. Choose settings with `--classes val`.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import jfsl
from experiments.report import machine, markdown

# Validation is 20-way 1-shot, because 5-way accuracy is too near its ceiling to tell checkpoints apart.
COMMON = {"way": 20, "shot": 1, "train_query": 5, "val_episodes": 200, "patience": 0}
FAST = COMMON | {"learning_rate": 5e-3}
QUICK: dict[str, dict[str, Any]] = {
    "protonet": FAST | {"train_way": 60, "episodes": 8000, "augment": "affine"},
    "matching": FAST | {"train_way": 60, "episodes": 3000},
    "relation": FAST | {"train_way": 20, "episodes": 6000, "clip": 0.5, "validate_every": 600},
}
# The papers' optimisers for their 1-shot models. Matching's paper gives none, so it takes ProtoNet's.
HALVING = COMMON | {"learning_rate": 1e-3, "schedule": "halving", "patience": 10}
PAPER: dict[str, dict[str, Any]] = {
    "protonet": HALVING | {"train_way": 60, "episodes": 20_000},
    "matching": HALVING | {"train_way": 60, "episodes": 20_000},
    "relation": HALVING | {"train_way": 5, "train_query": 19, "episodes": 10**6, "halve_every": 10**5, "clip": 0.5},
}
BUDGETS = {"smoke": {name: QUICK[name] | {"episodes": 100} for name in QUICK}, "quick": QUICK, "paper": PAPER}
EPISODES = {(5, 1): 5000, (5, 5): 5000, (20, 1): 1000, (20, 5): 1000}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("methods", nargs="*", metavar="METHOD", default=list(QUICK), help=", ".join(QUICK))
    parser.add_argument("--budget", choices=BUDGETS, default="quick")
    parser.add_argument("--classes", choices=("val", "test"), default="test")
    parser.add_argument("--out", type=Path, default=Path("runs/omniglot"))
    arguments = parser.parse_args()
    if unknown := set(arguments.methods) - set(QUICK):
        parser.error(f"unknown method {unknown.pop()!r}")

    data, models = jfsl.load_data("omniglot"), []
    for method in arguments.methods:
        folder, began = arguments.out / arguments.budget / method, time.monotonic()
        settings = BUDGETS[arguments.budget][method]
        models.append(
            jfsl.train(data, folder, method=method, resume=folder.exists(), test_episodes=0, **settings).model
        )
        print(f"{method}: {(time.monotonic() - began) / 60:.1f} minutes of training in this call.", flush=True)

    columns = [
        jfsl.evaluate(data, model=models, way=way, shot=shot, episodes=count, classes=arguments.classes).results
        for (way, shot), count in EPISODES.items()
    ]
    rows = [
        [row[0].name, *(f"{100 * result.accuracy:.2f} ± {100 * result.ci95:.2f}" for result in row)]
        for row in zip(*columns, strict=True)
    ]
    print(f"\nBudget: {arguments.budget}; {arguments.classes} classes. {machine('jax')}.\n")
    print(markdown(["Method", *(f"{way}-way {shot}-shot" for way, shot in EPISODES)], rows))


if __name__ == "__main__":
    main()
