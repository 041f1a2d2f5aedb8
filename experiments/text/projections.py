"""PCA pictures of one episode: for each ablation on 20 Newsgroups, and each number of routing iterations on FewRel.

    python -m experiments.text.projections [--budget quick|paper] [--classes val|test] [SET ...]

Dots are queries after word attention and the squash. Rings are the prototypes that their own classes route for them.
"""

import argparse
import dataclasses

import jax
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.decomposition import PCA

import jfsl
from experiments.report import markdown
from experiments.text import runs
from experiments.text.ablations import VARIANTS
from experiments.text.runs import Entry
from jfsl.spec import Spec

ITERATIONS = {"plain mean": Entry("drp-slda", options={"cross": "none", "iterations": 1})}
ITERATIONS |= {f"iterations={n}": Entry("drp-slda", options={"iterations": n}) for n in (1, 2, 3, 5, 10)}
PANELS = {"20news": VARIANTS, "fewrel": ITERATIONS}
SHOT, QUERY = 5, 40


def draw(axes: Axes, model: jfsl.Model, name: str, given: argparse.Namespace) -> None:
    data = runs.load(name)
    drawn = data.select(getattr(data.splits, given.classes)[: runs.way(name)]).draw(SHOT + QUERY, 0)
    support = drawn.draw(SHOT, 0)
    queries = drawn.take([row for row, place in enumerate(drawn.inputs) if place not in support.inputs])
    fitted = jfsl.fit((support.x, support.labels), model=model, progress=False).knowing(queries)
    evidence = jax.device_get(fitted.evidence(fitted.pipeline.features(queries)))
    y = np.array([fitted.classes.index(label) for label in queries.labels])
    points = evidence["features"], evidence["prototypes"][np.arange(len(y)), y]
    plane = PCA(2, random_state=0).fit(np.concatenate(points))
    for k, label in enumerate(fitted.classes):
        dots, rings = (plane.transform(each[y == k]).T for each in points)
        axes.scatter(*dots, s=9, color=f"C{k}", label=label, linewidths=0)
        axes.scatter(*rings, s=60, facecolors="none", edgecolors=f"C{k}", linewidths=0.5)
    axes.set(xticks=[], yticks=[])


def model_of(name: str, title: str, given: argparse.Namespace) -> jfsl.Model:
    """The quick budget changes the routing of the one default model, and the paper's trains a model for each."""
    entry = PANELS[name][title]
    if title not in ITERATIONS or given.budget == "paper":
        return runs.trained(name, title, entry, SHOT, given)
    model = runs.trained(name, "drp-slda", VARIANTS["drp-slda"], SHOT, given)
    return dataclasses.replace(model, spec=Spec.of("drp-slda", "identity", entry.options))


def main() -> None:
    given = runs.arguments(__doc__, list(PANELS))
    for name in given.sets:
        models = {title: model_of(name, title, given) for title in PANELS[name]}
        figure = Figure(figsize=(9, 6), layout="constrained")
        for i, (title, model) in enumerate(models.items(), 1):
            draw(figure.add_subplot(2, 3, i, title=title), model, name, given)
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
        figure.savefig(path := given.out / f"{name}-projections.png", dpi=100)
        print(f"Wrote {path}")
        if name == "fewrel":
            results = runs.scored(name, SHOT, given, model=list(models.values())).results
            rows = [
                [title, runs.accuracy(r), runs.difference(r, results[0])]
                for title, r in zip(models, results, strict=False)
            ]
            print(markdown([f"{name}, {SHOT}-shot", "Accuracy", "Less the plain mean"], rows))


if __name__ == "__main__":
    main()
