"""DRP-SLDA's five ablations, on Sogou 3-way 1-shot and 20 Newsgroups 5-way 5-shot.

python -m experiments.text.ablations [--budget quick|paper] [--classes val|test] [SET ...]
"""

from experiments.report import machine, markdown
from experiments.text import runs
from experiments.text.runs import Entry

SHOTS = {"sogou": 1, "20news": 5}
VARIANTS = {"drp-slda": Entry("drp-slda")}
VARIANTS |= {name: Entry("drp-slda", options={"ablation": name}) for name in ("nr", "ns", "nd", "ndr", "nds")}


def main() -> None:
    given = runs.arguments(__doc__, list(SHOTS))
    print(f"Budget: {given.budget}; {given.classes} classes. {machine('jax')}.")
    for name in given.sets:
        models = [runs.trained(name, title, entry, SHOTS[name], given) for title, entry in VARIANTS.items()]
        results = runs.scored(name, SHOTS[name], given, model=models).results
        rows = [
            [title, runs.accuracy(result), runs.macro(result), runs.difference(result, results[0])]
            for title, result in zip([*VARIANTS, "nearest (n-grams)"], results, strict=True)
        ]
        print(
            "\n" + markdown([f"{name}, {SHOTS[name]}-shot", "Accuracy", "P / R / F1", "Less the full model"], rows),
            flush=True,
        )


if __name__ == "__main__":
    main()
