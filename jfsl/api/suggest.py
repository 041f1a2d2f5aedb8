"""`jfsl.suggest`: the examples that are most worth labelling next."""

import os
import warnings

import numpy as np
from jaxtyping import Float, Int

from jfsl.api.answers import answers, with_precision
from jfsl.api.candidates import Method, lone_model
from jfsl.api.embed import embed
from jfsl.api.reading import check_new_file, model_or_encoder, read_for
from jfsl.api.settling import settled
from jfsl.api.subsample import at_most
from jfsl.data import Data, Dataset, columns_of, load_data, names_of, unit_rows
from jfsl.encoders import Encoder
from jfsl.errors import InputError, check_count, log
from jfsl.fitted import Fitted
from jfsl.model import ModelLike
from jfsl.pipeline import as_vectors
from jfsl.recipe import check_seed
from jfsl.results import Sheet
from jfsl.source import as_source

_MOST_CANDIDATES = 20_000
_DOUBTFUL_PER_PICK = 10


def representatives(
    x: Float[np.ndarray, "n d"], count: int, seed: int, weights: Float[np.ndarray, " n"] | None = None
) -> Int[np.ndarray, " count"]:
    """The example nearest the centre of each of `count` k-means clusters, from the heaviest cluster down."""
    from sklearn.cluster import KMeans

    with warnings.catch_warnings(action="ignore"):  # There may be fewer distinct points than clusters.
        clusters = KMeans(count, n_init=1, max_iter=30, random_state=seed).fit(x, sample_weight=weights)
    distances, picks = clusters.transform(x), []
    for cluster in np.argsort(-np.bincount(clusters.labels_, weights, count), kind="stable"):
        picks.append(distances[:, cluster].argmin())
        distances[picks[-1]] = np.inf
    return np.array(picks)


def _candidates(dataset: Dataset, known: tuple[str, ...], seed: int) -> Dataset:
    """The examples that hold something, each once, without those that are labelled already."""
    dataset = dataset.part("train")
    if len(dataset) > _MOST_CANDIDATES:
        log.warning(f"{dataset.source}: the picks come from {_MOST_CANDIDATES:,} examples, drawn at random.")
        dataset = dataset.take(at_most(_MOST_CANDIDATES, len(dataset), seed))
    firsts, old = {digest: row for row, digest in reversed(list(enumerate(dataset.digests())))}, set(known)
    rows = [
        row
        for digest, row in firsts.items()
        if digest not in old and not (isinstance(dataset.x[row], str) and not dataset.x[row])
    ]
    if not rows:
        raise InputError(f"{dataset.source} has no example that is not empty or in the classifier's support already.")
    return dataset.take(sorted(rows))


def _vectors(x: Float[np.ndarray, "n d"], dataset: Dataset) -> Float[np.ndarray, "n d"]:
    """Pretrained vectors of length one, and the few columns of a table in equal units."""
    if dataset.preprocessing.pretrained:
        return unit_rows(x)
    return (
        x / np.maximum(x.std(0, keepdims=True), 1e-12) if x.shape[1:] == dataset.x.shape[1:] and x.shape[1] < 100 else x
    )


def _in_doubt(fitted: Fitted, pool: Dataset, count: int, seed: int, progress: bool) -> Int[np.ndarray, " count"]:
    """Representatives of the examples that the classifier is least sure of."""
    features, doubts = [], []
    for part in answers(fitted, pool, progress):
        encoded = part.fitted.comparable(getattr(part.features, "encoded", part.features))
        features.append(as_vectors(encoded))
        likeliest = np.partition(fitted.probabilities(part.scores), -2, 1)[:, -2:]
        doubts.append(1 - (likeliest[:, 1] - likeliest[:, 0]))
    doubt = np.concatenate(doubts) + 1e-6
    rows = np.argsort(-doubt, kind="stable")[: _DOUBTFUL_PER_PICK * count]
    return rows[representatives(_vectors(np.concatenate(features)[rows], pool), count, seed, doubt[rows])]


def suggest(
    unlabelled: Data,
    out: str | os.PathLike[str] | None = None,
    *,
    model: ModelLike | Fitted | None = None,
    method: Method | None = None,
    encoder: str | Encoder | None = None,
    count: int = 20,
    seed: int = 0,
    overwrite: bool = False,
    precision: str = "auto",
    progress: bool = True,
) -> Sheet:
    """Rows to label, the most useful first: `input`, an empty `label`, and their other columns.

    With the labels filled in, they are a support for `fit`, or for `fit(..., add=True)`.

    Args:
        unlabelled: examples as `load_data` takes them. Any labels that they have play no part.
        out: a `.csv` or `.xlsx` file to write, which is safe for spreadsheets.
        model: a fitted classifier, whose doubts guide the picks. Without one, the picks are the most typical
            examples of as many clusters, under the encoder of a trained model or under `encoder`.
        method: the model's method again, if it is your own. An `encoder` of your own is given again too.
        count: how many to pick.
    """
    check_count("count", count, 1, 5000)
    check_seed(seed)
    target = check_new_file(out, (".csv", ".xlsx"), overwrite)
    model, encoder = model_or_encoder(model, encoder)
    saved = lone_model(model, method, encoder)
    if saved:
        dataset = load_data(unlabelled, like=saved.preprocessing, queries=True, decode=False)
    elif as_source(unlabelled).concepts is not None:
        raise InputError("--concepts is for a --model that needs keypoints. Leave it out.")
    else:
        dataset = read_for(unlabelled, encoder, precision, photos=True, queries=True)
        dataset = settled(dataset, as_source(unlabelled), dataset)
    if isinstance(saved, Fitted):
        saved.check_plain("suggest")
    pool = _candidates(dataset, saved.examples.digests if isinstance(saved, Fitted) else (), seed)
    if len(pool) < count:
        log.warning(f"{dataset.source} has only {len(pool):,} examples to pick from.")
    if isinstance(saved, Fitted):
        rows = _in_doubt(with_precision(saved, precision), pool, min(count, len(pool)), seed, progress)
    else:
        encoder = None if pool.preprocessing.words else encoder  # The pool is marked with it, and with its dictionary.
        x = embed(pool, model=saved, encoder=encoder, precision=precision, progress=progress).x
        rows = representatives(_vectors(x, pool), min(count, len(pool)), seed)
    picks = pool.take(rows)
    carried = columns_of(unlabelled, picks, features=True)
    carried = {name: cells for name, cells in carried.items() if any(cells) or name != picks.preprocessing.label_column}
    if picks.preprocessing.content == "texts" and picks.x.tolist() != names_of(picks):
        carried["text"] = picks.x.tolist()
    sheet = Sheet.of({"input": names_of(picks), "label": [""] * len(picks)}, carried)
    if target:
        sheet.save(target, overwrite=overwrite)
    return sheet
