"""The default temperatures, fitted on data that no reported calibration error is measured on.

python -m experiments.calibration [--budget quick|full]

`$JFSL_DATA` must hold `huffpost/data.jsonl` and `reuters/data.jsonl`, with `text` and `label`. For each method, way and
shot, the table has the factor by which the default sharpness is off on held-out examples. It should be near 1.
"""

import itertools
import math
import statistics

import numpy as np

import jfsl
from experiments.report import arguments, markdown
from jfsl.calibration import TYPICAL_LEAD, fit_sharpness, lead
from jfsl.data import data_folder

METHODS, WAYS, SHOTS = ("kernel-ridge", "simpleshot", "protonet"), (2, 6, 30), (1, 4)


def best_factor(dataset: jfsl.Dataset, method: str, way: int, shot: int, repeats: int) -> float:
    scores, targets = [], []
    for seed in range(repeats):
        rows = dataset.select(np.random.RandomState(seed).permutation(dataset.present)[:way].tolist())
        fitted = jfsl.fit(rows, shot=shot, seed=seed, method=method, progress=False)
        rest = rows.take(np.flatnonzero(~np.isin(rows.digests(), fitted.examples.digests)))
        default = TYPICAL_LEAD / lead(fitted.scores(fitted.examples.features), fitted.y) if method == "protonet" else 1
        scores.append(default * fitted.scores(fitted.pipeline.features(rest)))
        targets.append(np.searchsorted(fitted.classes, rest.labels))
    return fit_sharpness(np.concatenate(scores), np.concatenate(targets), 1.0, 2.0)


def main() -> None:
    full = arguments(__doc__, split=False).budget == "full"
    datasets = [jfsl.load_data(data_folder(name) / "data.jsonl").draw(20, 0) for name in ("huffpost", "reuters")]
    if full:
        birds = jfsl.load_data("cub", decode=False)
        datasets.append(birds.select(birds.splits.train[:30]).draw(20, 0))
    rows = []
    for method in METHODS:
        factors = [
            statistics.geometric_mean(
                best_factor(dataset, method, way, shot, math.ceil((60 if full else 20) / way)) for dataset in datasets
            )
            for way, shot in itertools.product(WAYS, SHOTS)
        ]
        rows.append([method, *(f"{factor:.2f}" for factor in (*factors, statistics.geometric_mean(factors)))])
    print(markdown(["Method", *(f"{way}-way {shot}-shot" for way in WAYS for shot in SHOTS), "All"], rows))


if __name__ == "__main__":
    main()
