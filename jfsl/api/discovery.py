"""Concepts without annotations: landmarks for images, and subsets of the features for vectors."""

import jax.numpy as jnp
import numpy as np

from jfsl import engine, heads, pretrained
from jfsl.api.subsample import at_most
from jfsl.concepts import image_model
from jfsl.data import ConceptSet, Dataset, as_pictures
from jfsl.episodes import Subsets, support_set
from jfsl.errors import InputError, check_count, log, some
from jfsl.results import concept_margins

_LANDMARKS, _MOST_LANDMARKS, _PICTURES = 30, 256, 300
_SUBSETS, _TRIED_FOR_EACH, _LARGEST_SUBSET = 64, 10, 128
_ROWS, _CLASSES = 600, 30
_HEAD = heads.comet()


def landmarks(train: Dataset, count: int | None, precision: str, seed: int) -> ConceptSet:
    """From the patches of up to 300 training pictures, under their own pretrained encoder or else DINOv2."""
    check_count("The number of landmarks", count or _LANDMARKS, 1, _MOST_LANDMARKS)
    sample = as_pictures(train.take(at_most(_PICTURES, len(train), seed)))
    (finder,) = train.preprocessing.pretrained or (pretrained.stage_for("dinov2", sample, precision),)
    centres = pretrained.cluster_landmarks(image_model(finder, precision), sample.x, count or _LANDMARKS, seed)
    log.warning(f"{len(centres)} landmarks are clustered from {len(sample)} pictures, with {finder.name}.")
    names = tuple(f"landmark {number + 1}" for number in range(len(centres)))
    return ConceptSet(
        "landmarks", names, finder=finder, centres=tuple(map(tuple, centres.astype(float).round(4).tolist()))
    )


def subsets(val: Dataset | None, count: int | None, seed: int) -> ConceptSet:
    """Of ten times as many random subsets, those with the highest mean margin on the validation classes.

    Half of each class's examples make its prototypes, and the others are the queries. Nothing is trained.
    """
    if val is None:
        raise InputError("Subsets are discovered on val classes, and there are none. Name some with --splits.")
    rng, count, width = np.random.RandomState(seed), count or _SUBSETS, val.x.shape[1]
    paired = [val.classes[k] for k in rng.permutation(np.flatnonzero(np.bincount(val.y) > 1))[:_CLASSES]]
    if len(paired) < 2 or width < 2:
        raise InputError(f"To discover subsets, {val.source} needs two features, and two examples of two classes.")
    val = val.select(paired).draw(_ROWS // len(paired), seed)
    val = val.take(np.argsort(val.y, kind="stable"))
    y, size = np.unique(val.y, return_inverse=True)[1], int(np.clip(width // 4, 1, _LARGEST_SUBSET))
    draws = (tuple(sorted(rng.permutation(width)[:size].tolist())) for _ in range(_TRIED_FOR_EACH * count))
    tried, weights = tuple(dict.fromkeys(draws)), engine.Weights({}, {})
    support = support_set(Subsets(val.x[::2], tried), jnp.asarray(y[::2]), len(paired))
    state, _ = engine.adapt(_HEAD, weights, support)
    distances = engine.evidence(_HEAD, weights, state, Subsets(val.x[1::2], tried), len(paired))["distances"]
    margins = concept_margins(distances, y[1::2])[0].mean(0)[1:]
    members = tuple(tried[i] for i in np.argsort(-margins, kind="stable")[: min(count, -(-len(tried) // 2))])
    columns = val.preprocessing.columns or range(width)
    names = (
        f"subset {i + 1}: {some((columns[c] for c in each), 3)}".replace("'", "") for i, each in enumerate(members)
    )
    return ConceptSet("columns", tuple(names), members)
