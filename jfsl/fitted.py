"""A classifier for the user's own classes: the encoded support, the head's state and its calibration."""

import dataclasses
import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Float, Int, PyTree

from jfsl import engine, heads, store
from jfsl.calibration import Rejection, check_rate, label_probabilities, log_probabilities
from jfsl.data import SEPARATOR, Dataset, Preprocessing, names_of, origin
from jfsl.encoders import idf
from jfsl.episodes import Side, Support, Words
from jfsl.errors import InputError
from jfsl.files import without_home
from jfsl.pipeline import Pipeline, stacked, template
from jfsl.registry import CLASSES, LABELS, VALUES, ZERO_SHOT
from jfsl.results import Card, Review
from jfsl.source import Source
from jfsl.spec import Spec
from jfsl.versions import versions

KIND = "fitted"
_LISTS = ("tables", "label_columns", "groups")
_OPTIONAL = ("extent", "vectors", "offsets")


class Labelled(NamedTuple):
    """Encoded examples. `inputs` has each one's text, path or row, and `digests` tells it from all others."""

    features: PyTree[np.ndarray]
    labels: tuple[str, ...]
    inputs: tuple[str, ...]
    digests: tuple[str, ...]

    def take(self, rows: Any) -> "Labelled":
        rows = np.asarray(rows, int)
        lists = (tuple(values[row] for row in rows.tolist()) for values in self[1:])
        return Labelled(jax.tree.map(lambda leaf: leaf[rows], self.features), *lists)  # type: ignore[arg-type]

    def in_fixed_order(self) -> "Labelled":
        """Which examples are held out together follows their order, which must not be that of the user's rows."""
        return self.take(np.lexsort((np.array(self.labels, str), np.array(self.digests, str))))

    def extended(self, more: "Labelled") -> "Labelled":
        features = stacked(self.features, more.features)
        return Labelled(features, *(a + b for a, b in zip(self[1:], more[1:], strict=True)))  # type: ignore[arg-type]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """Make one with `jfsl.fit`, or open one with `jfsl.load`.

    Attributes:
        classes: the labels as typed, sorted, or a regression's targets. Scores come in this order.
        descriptions: what the user said about each class.
        names: each class's name and description, encoded as an example is.
        units: the centre and spread by which numeric columns are standardised, where they are.
        extent: for concepts that are columns or pixels, each input's least and greatest value in the support.
        tables: digests of the tables that gave the support its keypoints.
        vectors, offsets: for a zero-shot head, each class's vector, and what is added to its scores.
        sharpness: the inverse temperature that turns scores into probabilities.
        review: what leave-one-out says about the support.
        label_types, reject: from `FewShotClassifier`: each label that was a number or a truth value, and its rate.
        label_columns: from it too, the labels in the order of `y`'s columns, if that had one for each.
        groups: in regression, the task that the examples are of.
    """

    pipeline: Pipeline
    classes: tuple[str, ...]
    descriptions: Mapping[str, str]
    examples: Labelled
    names: Side | None = None
    units: Float[np.ndarray, "2 d"] | None = None
    extent: Float[np.ndarray, "2 d"] | None = None
    tables: tuple[str, ...] = ()
    vectors: Float[np.ndarray, "N a"] | None = None
    offsets: Float[np.ndarray, "1 N"] | None = None
    state: Any = None
    around: heads.Neighbourhood | None = None  # never saved, and made again when it is needed
    sharpness: float = 1.0
    rejection: Rejection = Rejection((1.0, 1.0), ())  # noqa: RUF009
    review: Review | Card = Review()  # noqa: RUF009
    label_types: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    label_columns: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    reject: float | None = None
    folder: Path | None = None

    def __repr__(self) -> str:
        what = {LABELS: "labels", VALUES: "targets"}.get(self.task, "classes")
        counts = f"{len(self.examples.labels):,} examples, {len(self.classes):,} {what}"
        return f"Fitted({self.spec.method_name} on {self.pipeline.encoder_name}: {counts})"

    @property
    def spec(self) -> Spec:
        return self.pipeline.spec

    @property
    def weights(self) -> engine.Weights:
        return self.pipeline.weights

    @property
    def preprocessing(self) -> Preprocessing:
        return self.pipeline.preprocessing

    @functools.cached_property
    def y(self) -> Int[np.ndarray, " S"]:
        """Each example's position in `classes`."""
        numbers = {name: number for number, name in enumerate(self.classes)}
        return np.array([numbers[label] for label in self.examples.labels], np.int32)

    @property
    def task(self) -> str:
        return ZERO_SHOT if self.spec.is_zero_shot else self.preprocessing.task

    @functools.cached_property
    def targets(self) -> Float[np.ndarray, "S N"]:
        """One-hot, multi-hot or real."""
        if self.task in (CLASSES, ZERO_SHOT):
            return (self.y[:, None] == np.arange(len(self.classes))).astype(np.float32)
        cells = [label.split(SEPARATOR) for label in self.examples.labels]
        return np.array(cells if self.task == VALUES else [np.isin(self.classes, row) for row in cells], np.float32)

    def _standardised(self, features: PyTree[np.ndarray]) -> PyTree[np.ndarray]:
        return features if self.units is None else (features - self.units[:1]) / self.units[1:]

    @property
    def support(self) -> Support:
        """As a head takes it. Where there are only names, one masked row keeps its arrays from being empty."""
        size, way = len(self.examples.labels), np.arange(len(self.classes), dtype=np.int32)
        features = self._standardised(self.examples.features if size else self.pipeline.blank(1))
        targets = self.targets if size else np.zeros((1, len(way)), np.float32)
        return Support(features, targets, np.arange(len(targets)) < size, way >= 0, way, self.names, self.vectors)  # type: ignore[arg-type]

    @functools.cached_property
    def runner(self) -> tuple[heads.Head, engine.Weights]:
        """The head and its weights, as the engine takes them."""
        return self.spec.learner.head, jax.device_put(self.weights._replace(encoder={}))

    @functools.cached_property
    def _state(self) -> Any:
        return jax.device_put(self.state)

    @functools.cached_property
    def _around(self) -> heads.Neighbourhood:
        return self.around or engine.neighbourhood(self.support, self.weights.shared)

    def __getstate__(self) -> dict[str, Any]:
        """Without the cached functions, so that scikit-learn can pickle it."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def scores(self, features: PyTree[np.ndarray]) -> Float[np.ndarray, "Q N"]:
        """The head's scores, from `pipeline.features`."""
        scores = engine.score(*self.runner, self._state, self._standardised(features), len(self.classes))
        if not np.isfinite(scores).all():
            raise InputError("Some scores are not finite. Scale very large features down, or check your own functions.")
        return scores if self.offsets is None else scores + self.offsets

    def evidence(self, features: PyTree[np.ndarray]) -> dict[str, np.ndarray]:
        """The arrays by which the head explains its scores, each with a row for each query."""
        return engine.evidence(*self.runner, self._state, self._standardised(features), len(self.classes))

    def comparable(self, features: PyTree[np.ndarray]) -> PyTree[np.ndarray]:
        """The features themselves, or if they are words, one vector for each text."""
        return engine.embed(idf(), self.runner[1], features) if isinstance(features, Words) else features

    def knowing(self, queries: Dataset) -> Self:
        """The classifier for these queries, whose new words it may need. Its answers are the same."""
        pipeline = self.pipeline.extended(queries)
        return self if pipeline is self.pipeline else dataclasses.replace(self, pipeline=pipeline, around=self._around)

    def check_keypoints(self, dataset: Dataset, source: Source) -> None:
        """Refuse other images that would take the support's rows of a table."""
        if self.tables and source.concepts is not None and origin(source.concepts) in self.tables:
            from jfsl.data.keypoints import check_apart

            own = zip(self.examples.inputs, self.examples.digests, strict=True)
            check_apart(source, own, zip(names_of(dataset), dataset.digests(), strict=True))

    def probabilities(self, scores: Float[np.ndarray, "Q N"]) -> Float[np.ndarray, "Q N"]:
        """Of each class; or with several labels, of each label by itself."""
        if self.task == LABELS:
            return label_probabilities(scores)
        return np.exp(logarithms := log_probabilities(scores, self.sharpness), out=logarithms)

    def check_plain(self, purpose: str, tasks: tuple[str, ...] = (CLASSES, ZERO_SHOT)) -> None:
        """Refuse what needs one class for each query, whatever the other queries are."""
        if self.task not in tasks:
            raise InputError(f"{purpose} is for {' and '.join(tasks)}, but this model is for {self.task}.")
        if engine.takes_all_queries(*self.runner):
            raise InputError(
                f"{purpose} needs answers that depend on one query alone, but {self.spec.method_name} is transductive. "
                "Use another method."
            )

    def threshold(self, rate: float | None) -> float | None:
        """The familiarity below which a query is rejected, at this rate or else at the saved one."""
        rate = self.reject if rate is None else rate
        check_rate(rate, self.classes)
        if rate is not None:
            self.check_plain("--reject", (CLASSES,))
        return None if rate is None else self.rejection.threshold(rate)

    def likeness(self, features: PyTree[np.ndarray]) -> Float[np.ndarray, "Q R"]:
        """How alike each query is to each example, and then to each class's name."""
        return engine.likeness(self._around, self.comparable(self._standardised(features)))[:, not len(self.y) :]

    def _arrays(self) -> dict[str, Any]:
        parts = {"examples": self.examples.features, "names": self.names, "units": self.units, "state": self.state}
        return self.weights._asdict() | {KIND: parts | {name: getattr(self, name) for name in _OPTIONAL}}

    def describe(self) -> dict[str, Any]:
        """The contents of `model.json`."""
        return {
            "kind": KIND,
            **self.spec.to_json(),
            "versions": versions(),
            "preprocessing": dataclasses.asdict(self.preprocessing),
            "classes": self.classes,
            "descriptions": dict(self.descriptions),
            "label_types": dict(self.label_types),
            "reject": self.reject,
            **{name: getattr(self, name) for name in _LISTS},
            "sharpness": self.sharpness,
            "review": without_home(self.review.to_dict()),
            "rejection": self.rejection._asdict(),
            "examples": {name: getattr(self.examples, name) for name in Labelled._fields[1:]}
            | {"inputs": without_home(list(self.examples.inputs))},
        }

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write to a new or empty folder, the support's texts included. `overwrite` replaces a model, and no more."""
        store.save(Path(folder).expanduser(), self.describe(), self._arrays(), overwrite)

    def write(self, folder: Path) -> None:
        """Write to a folder that the caller has claimed."""
        store.write_model(folder, self.describe(), self._arrays())

    @classmethod
    def restore(cls, description: Mapping[str, Any], arrays: store.Arrays, spec: Spec, folder: Path) -> Self:
        """The inverse of `save`."""
        form, classes = Preprocessing(**description["preprocessing"]), tuple(description["classes"])
        own = {name: array for name, array in arrays.items() if not name.startswith(f"{KIND}/")}
        pipeline = Pipeline(spec, store.fill_weights(spec.learner, template(form), form.outputs(2), own, folder), form)
        lists = [tuple(description["examples"][name]) for name in Labelled._fields[1:]]
        if form.pixels:  # Reports show these files.
            lists[1] = tuple(map(os.path.expanduser, lists[1]))
        side = Side(pipeline.blank(len(classes)), np.ones(len(classes), bool))  # type: ignore[arg-type]
        features = pipeline.blank(len(lists[0]))
        if isinstance(features, Words):
            features = dataclasses.replace(features, ids=arrays[f"{KIND}/examples/ids"])
        blank = cls(
            pipeline,
            classes,
            description["descriptions"],
            Labelled(features, *lists),
            side if f"{KIND}/names/mask" in arrays else None,
            np.ones((2, *form.shape), np.float32) if f"{KIND}/units" in arrays else None,
            **{name: arrays.get(f"{KIND}/{name}") for name in _OPTIONAL},  # type: ignore[arg-type]
            **{name: tuple(description[name]) for name in _LISTS},  # type: ignore[arg-type]
            sharpness=float(description["sharpness"]),
            rejection=Rejection(*(tuple(description["rejection"][name]) for name in Rejection._fields)),
            review=(Card if "task" in description["review"] else Review)(**description["review"]),
            label_types=description["label_types"],
            reject=description["reject"],
            folder=folder,
        )
        state = engine.state_shapes(*blank.runner, blank.support)
        parts = store.fill(dataclasses.replace(blank, state=state)._arrays(), arrays, folder)[KIND]
        return dataclasses.replace(blank, **parts | {"examples": blank.examples._replace(features=parts["examples"])})
