"""DRP-SLDA beside its baselines, on the same episodes and word vectors.

python -m experiments.text.comparison [--budget quick|paper] [--classes val|test] [SET ...]
"""

from experiments.report import machine, markdown
from experiments.text import runs
from experiments.text.runs import Entry

SHORT = {"max_words": 100}
METHODS = {
    "finetune": Entry("finetune", "cnn", {"tune_encoder": True}, SHORT | {"options": {}}),
    "protonet": Entry("protonet", "idf+mlp", {"encoder.layers": 1, "encoder.hidden": 300, "encoder.width": 300}),
    "maml": Entry("maml", "idf"),
    "induction": Entry("induction", "bilstm", quick={"max_words": 60, "episodes": 400}),
    "r2d2": Entry("r2d2", "idf"),
    "lrd2": Entry("lrd2", "idf"),
    "signatures": Entry("signatures"),
    "drp-slda": Entry("drp-slda"),
}
# The smallest change to DRP-SLDA that was ahead of signatures on the validation classes. Sogou follows 20 Newsgroups.
VOTE = {"drp-slda-vote": Entry("drp-slda", options={"vote": True})}
RIDGE = {"drp-slda-ridge": Entry("drp-slda", options={"head": "ridge", "ridge_statistic": True, "normalise": False})}
CHANGES = {"20news": VOTE, "fewrel": RIDGE, "sogou": VOTE}


def main() -> None:
    given = runs.arguments(__doc__, list(CHANGES))
    print(f"Budget: {given.budget}; {given.classes} classes. {machine('jax')}.")
    for name in given.sets:
        methods, columns = METHODS | CHANGES[name], []
        for shot in (1, 5):
            models = [runs.trained(name, title, entry, shot, given) for title, entry in methods.items()]
            # Plain prototypes on induction's features come after the models, and are not in this table.
            *results, _, raw = runs.scored(name, shot, given, model=models).results
            plain = runs.scored(name, shot, given, encoder="idf", method="nearest").results[0]
            columns.append(
                {"nearest (n-grams)": raw, "nearest (idf)": plain} | dict(zip(methods, results, strict=True))
            )
        rows = [
            [title, *(cell for c in columns for cell in (runs.accuracy(c[title]), runs.macro(c[title])))]
            for title in columns[0]
        ]
        print("\n" + markdown([name, "1-shot", "P / R / F1", "5-shot", "P / R / F1"], rows) + "\n")
        for title in list(methods)[-2:]:
            print(
                f"{title} less signatures:", *(runs.difference(c[title], c["signatures"]) for c in columns), flush=True
            )


if __name__ == "__main__":
    main()
