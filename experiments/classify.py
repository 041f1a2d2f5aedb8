"""Texts from a few examples: all classes at once, and every row of the chosen split.

python -m experiments.classify [--budget quick|full] [--split val|test]

The quick budget has one support and the small English encoder. The full one has five supports and every row.
"""

from collections import defaultdict

import numpy as np

import jfsl
from experiments.report import arguments, machine, markdown, spread
from experiments.texts import out_of_scope, parts
from jfsl.results import auroc, calibration_error

# The data, the encoder (None for the default) and the shots.
WORK = [
    ("banking77", None, (1, 5, 10)),
    ("clinc150", None, (5, 10)),
    ("banking77", "mpnet", (5, 10)),
    ("tnews", None, (5, 16)),
    ("eprstmt", None, (16,)),
]
VARIANTS = {
    "`kernel-ridge`": ("kernel-ridge", {}),
    "without names": ("kernel-ridge", {"names": False}),
    "without n-grams": ("kernel-ridge", {"ngrams": False}),
    "`simpleshot`": ("simpleshot", {}),
    "`protonet`": ("protonet", {}),
    "`nearest`": ("nearest", {}),
}
RATE = 0.05


def familiarity(fitted: jfsl.Fitted, texts: list[str]) -> np.ndarray:
    features = fitted.pipeline.features(jfsl.load_data(texts, queries=True))
    return fitted.rejection.familiarity(fitted.scores(features).max(1), fitted.likeness(features).max(1))


def main() -> None:
    given = arguments(__doc__)
    full, accuracies, answers, alone = given.budget == "full", [], [], []
    for name, encoder, shots in WORK if full else WORK[:2]:
        pool, scored = parts(name, given.split)
        texts, labels = scored.x.tolist(), scored.labels
        names = jfsl.predict(list(pool.classes), texts, encoder=encoder, progress=False)
        alone.append([name, encoder or "default", spread([np.mean(names["label"] == labels)])])
        for shot in shots:
            figures = defaultdict(list)
            for seed in range(5 if full else 1):
                for variant, (method, options) in reversed(VARIANTS.items()):
                    settings = {"method": method, "options": options, "encoder": encoder, "progress": False}
                    fitted = jfsl.fit(pool, shot=shot, seed=seed, **settings)
                    sheet = jfsl.predict(fitted, texts, progress=False)
                    figures[variant].append(np.mean(right := sheet["label"] == labels))
                # The default came last.
                figures["error"].append(calibration_error(np.array(sheet["probability"]), right))
                if shot > 1:
                    known, threshold = familiarity(fitted, texts), fitted.rejection.threshold(RATE)
                    figures["false"].append(np.mean(known < threshold))
                    if name == "clinc150":
                        other = familiarity(fitted, out_of_scope(given.split))
                        figures["caught"].append(np.mean(other < threshold))
                        figures["auroc"].append(auroc(known, other))
            row = [name, encoder or "default", str(shot)]
            accuracies.append([*row, *(spread(figures[variant], digits=2) for variant in VARIANTS)])
            scales = {"error": (1, 3), "false": (100, 1), "caught": (100, 1), "auroc": (1, 3)}
            answers.append([*row, *(spread(figures[key], *scales[key]) if figures[key] else "" for key in scales)])

    print(f"Budget: {given.budget}. Split: {given.split}. {machine('jax')}.")
    first = ["Data", "Encoder", "Shot"]
    rejection = [f"Rejected at {RATE:.0%}", "Out of scope caught", "AUROC"]
    print(f"\n{markdown([*first, *VARIANTS], accuracies)}")
    print(f"\n{markdown([*first, 'Calibration error', *rejection], answers)}")
    print(f"\n{markdown([*first[:2], 'Names alone'], alone)}")


if __name__ == "__main__":
    main()
