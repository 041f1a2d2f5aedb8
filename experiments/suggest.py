"""Labelling what `suggest` picks, beside labelling at random, on BANKING77 from no labels at all.

python -m experiments.suggest [--budget quick|full] [--split val|test]

Each round labels 77 training rows with their published labels. A class counts only once it has been met.
"""

import numpy as np

import jfsl
from experiments.report import arguments, machine, markdown, spread
from experiments.texts import parts

STEP = 77


def curve(pool: jfsl.Dataset, scored: jfsl.Dataset, rounds: int, seed: int, guided: bool) -> list[float]:
    truth, classifier, accuracies = dict(zip(pool.x, pool.labels, strict=True)), jfsl.FewShotClassifier(), []
    shuffled = np.random.RandomState(seed).permutation(list(truth)).tolist()
    for number in range(rounds):
        if guided:
            picks = jfsl.suggest(
                list(truth), model=classifier if number else None, count=STEP, seed=seed, progress=False
            )
        texts = picks["input"] if guided else shuffled[number * STEP : (number + 1) * STEP]
        classifier.partial_fit(texts, [truth[text] for text in texts])
        accuracies.append(classifier.score(scored.x, scored.labels))
    return accuracies


def main() -> None:
    given = arguments(__doc__)
    rounds, seeds = (5, 5) if given.budget == "full" else (2, 1)
    pool, scored = parts("banking77", given.split)
    rows = []
    for name, guided in (("`suggest`", True), ("at random", False)):
        curves = [curve(pool, scored, rounds, seed, guided) for seed in range(seeds)]
        rows.append([name, *map(spread, zip(*curves, strict=True))])
    print(f"Budget: {given.budget}. Split: {given.split}. {machine('jax')}.\n")
    print(markdown(["Labels", *(str(STEP * (number + 1)) for number in range(rounds))], rows))


if __name__ == "__main__":
    main()
