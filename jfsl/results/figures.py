"""Pictures of concept explanations, as Matplotlib figures. Users' names and texts are never read as markup."""

from typing import Any

import matplotlib as mpl
import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure

from jfsl.errors import InputError
from jfsl.results._concepts import ConceptImportance
from jfsl.results.gallery import as_bytes, shrunk
from jfsl.text import shown

_SIDE = 256  # of a picture's longer side, in pixels
_MOST_CLASSES, _MOST_CONCEPTS = 60, 40
_COLOURS = ("#f0e442", "#56b4e9", "#e69f00", "#cc79a7", "#2fd3a0", "#ffffff")
_as_typed = mpl.rc_context({"text.parse_math": False, "text.usetex": False, "font.size": 9})


def _photo(axes: Any, found: ConceptImportance, row: int) -> None:
    """Drawn from 0 to 1 on both axes, as points and masks are."""
    if found.points is None and found.masks is None:
        raise InputError("This picture is for images.")
    pixels = shrunk(as_bytes(found.examples[row]), _SIDE)
    axes.imshow(pixels, extent=(0, 1, 1, 0), aspect=len(pixels) / pixels.shape[1])
    axes.set(xticks=[], yticks=[], xlim=(0, 1), ylim=(1, 0))


def _mark(axes: Any, found: ConceptImportance, row: int, concept: str, colour: str, label: str | None = None) -> None:
    """A ring at a point, or the outline of a mask. The whole input has only its label."""
    j = found.names.index(concept)
    x, y = found.points[row, j - 1] if j and found.points is not None and found.present[row, j] else (np.nan, np.nan)
    axes.plot(x, y, "o", markersize=13, markerfacecolor="none", markeredgecolor="black", markeredgewidth=3.5)
    axes.plot(x, y, "o", markersize=13, markerfacecolor="none", markeredgecolor=colour, markeredgewidth=2, label=label)
    if j and found.masks is not None:
        mask = np.pad(found.masks[j - 1], 1)
        down, across = ((np.arange(side) - 0.5) / (side - 2) for side in mask.shape)
        axes.contour(across, down, mask, [0.5], colors=[colour], linewidths=2)


@_as_typed
def parts(found: ConceptImportance, row: int, count: int = 3) -> Figure:
    """One query's photo, with its `count` top concepts marked."""
    figure = Figure((2.6, 2.6 + 0.24 * count), layout="constrained")
    _photo(axes := figure.subplots(), found, row)
    top = [each for each in found.of_query(row, count=count) if each.telling]
    for i, each in enumerate(top):
        label = f" {shown(each.name, 28)}  {found.weight(each):.3g}"
        _mark(axes, found, row, each.name, _COLOURS[i % len(_COLOURS)], label)
    if top:
        figure.legend(
            loc="outside lower center", markerscale=0.7, facecolor="#555555", labelcolor="white", framealpha=1
        )
    return figure


@_as_typed
def strip(found: ConceptImportance, concept: str, label: str, count: int = 8) -> Figure:
    """A class's images in the order of their distance to one concept's prototype: the nearest, then the farthest."""
    ranked = list(enumerate(found.ranking(concept, label), 1))
    ranked = ranked if len(ranked) <= count else ranked[: count - count // 2] + ranked[len(ranked) - count // 2 :]
    figure = Figure((1.3 * max(len(ranked), 3), 1.85), layout="constrained")
    figure.suptitle(f"{shown(label, 40)}: {shown(concept, 40)}")
    for axes, (place, (row, distance)) in zip(figure.subplots(1, len(ranked), squeeze=False)[0], ranked, strict=True):
        _photo(axes, found, row)
        _mark(axes, found, row, concept, _COLOURS[0])
        axes.set_xlabel(
            f"{place}. " + (f"{distance:.3g}" if found.present[row, found.names.index(concept)] else "absent")
        )
    return figure


def _grid(found: ConceptImportance, labels: list[str], count: int) -> tuple[list[str], Float[np.ndarray, "N J"]]:
    """The concepts that are among some class's top ones, and each class's importances over its largest."""
    ranked = [[each for each in found.of_class(label) if each.telling] for label in labels]
    turns = sorted((turn, i, each.name) for i, top in enumerate(ranked) for turn, each in enumerate(top[:count]))
    chosen = set(list(dict.fromkeys(name for *_, name in turns))[:_MOST_CONCEPTS])
    names = list(dict.fromkeys(name for *_, name in sorted(turns, key=lambda t: t[1]) if name in chosen))
    values = np.full((len(labels), len(names)), np.nan)
    for i, top in enumerate(ranked):
        weights = {each.name: found.weight(each) for each in top}
        values[i] = np.array([weights.get(name, np.nan) for name in names]) / (
            max(map(abs, weights.values()), default=0) or 1
        )
    return names, values


@_as_typed
def heat_map(found: ConceptImportance, count: int = 3) -> Figure:
    """Global importance of up to 60 classes and 40 concepts. Grey marks a concept that is absent or constant."""
    labels = found.labels[:_MOST_CLASSES]
    names, values = _grid(found, labels, count)
    names, labels = [shown(name, 50) for name in names], [shown(label, 30) for label in labels]
    margins = 0.08 * max(map(len, names), default=0), 0.06 * max(map(len, labels))
    figure = Figure((2.2 + margins[0] + 0.32 * len(labels), 1.6 + margins[1] + 0.22 * len(names)), layout="constrained")
    axes, signed = figure.subplots(), found.by == "margin"
    colours = mpl.colormaps["RdBu_r" if signed else "Reds"].with_extremes(bad="#bbbbbb")
    image = axes.imshow(values.T if names else [[np.nan]], colours, vmin=-1 if signed else 0, vmax=1, aspect="auto")
    axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names)
    figure.colorbar(image, label=f"{'margin' if signed else '1 / distance'}, over the class's largest")
    return figure
