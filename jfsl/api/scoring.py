"""Scoring candidates on a field's episodes. Those that follow each other and share an encoder share its features."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int, PyTree

from jfsl import engine
from jfsl.api.candidates import Candidate
from jfsl.api.field import Field
from jfsl.api.progress import bar
from jfsl.api.support import as_side
from jfsl.api.tasks import episodes_of
from jfsl.data import unrotated
from jfsl.episodes import ClassIndex, Side, Task, Words
from jfsl.errors import InputError
from jfsl.heads import Head
from jfsl.pipeline import Pipeline, as_vectors, check_texts, template
from jfsl.recipe import Conditions
from jfsl.results import Result

Sizes = tuple[int, int, int]  # way, shot and query
_TRACED_EPISODES, _MOST_REPORTED_VALUES = 2000, 2**26


class _Ready(NamedTuple):
    pipeline: Pipeline
    head: Head
    weights: engine.Weights
    features: PyTree
    side: Side | None


@dataclasses.dataclass
class Scorer:
    field: Field
    conditions: Conditions
    episodes: int
    seed: int
    precision: str
    progress: bool

    def __post_init__(self) -> None:
        self._encoded: tuple[Any, PyTree] = None, None
        self._samplers: dict[Sizes, tuple[Task, ClassIndex]] = {}

    def sampler(self, sizes: Sizes) -> tuple[Task, ClassIndex]:
        if sizes not in self._samplers:
            self._samplers[sizes] = episodes_of(self.field.first, *sizes, self.conditions)
        return self._samplers[sizes]

    def on(self, field: Field) -> "Scorer":
        """For the same rows in another form, and so the same episodes."""
        other, self._encoded = dataclasses.replace(self, field=field), (None, None)
        other._samplers = self._samplers
        return other

    def _ready(self, candidate: Candidate) -> _Ready:
        spec, dataset = candidate.spec, self.field.dataset(candidate)
        form = candidate.form(dataset.preprocessing)
        pipeline = Pipeline(spec, candidate.weights(form, self.field.lexicon), form, self.precision).knowing(dataset)
        head, weights, key = spec.learner.head, pipeline.weights, (spec.learner.encoder, candidate.model, form)
        if form.concepts and engine.outgrows_memory(spec.learner, weights, template(form), len(dataset)):
            inputs, weights = pipeline.inputs(dataset)
            self._encoded, (head, weights) = (None, inputs), engine.with_encoder_in_head(spec.learner, weights)
        elif self._encoded[0] != key:
            self._encoded = None, None
            if not candidate.baseline:
                check_texts(dataset, pipeline.lexicon)
            with bar(self.progress, "encoding", len(dataset), "examples") as advance:
                self._encoded = key, engine.to_device(pipeline.encode(dataset, advance))
        side = as_side(pipeline, self.field.texts) if self.field.texts and spec.takes_names else None
        return _Ready(pipeline, head, weights, pipeline.for_head(dataset, self._encoded[1]), side)

    def _run(self, ready: _Ready, name: str, sizes: Sizes, **more: Any) -> engine.Scored:
        task, index = self.sampler(sizes)
        with bar(self.progress, name, self.episodes, "episodes") as advance:
            settings: dict[str, Any] = {
                "episodes": self.episodes,
                "seed": self.seed,
                "side": ready.side,
                "advance": advance,
            }
            return engine.evaluate(ready.head, ready.weights, task, ready.features, index, **settings, **more)

    def result(self, candidate: Candidate, name: str, sizes: Sizes, reported: bool) -> Result:
        ready, spec, model = self._ready(candidate), candidate.spec, candidate.model
        values, classes, trace = self._run(ready, name, sizes, trace=_TRACED_EPISODES * reported)
        if np.isnan(values[self.sampler(sizes)[0].goal]).any():
            raise InputError(
                f"{name} gave scores that are not finite on {self.field.first.source}. Scale very large features down, "
                "or check your own functions for NaN."
            )
        facts: dict[str, Any] = spec.to_json() | {
            "encoder": ready.pipeline.encoder_name,
            "baseline": candidate.baseline,
        }
        facts |= {"model": str(model.folder) if model and model.folder else None, "transductive": spec.transductive}
        vectors = _vectors(self._encoded[1]) if reported else None
        classes = _originals(self.field.first.classes)[classes]
        return Result(name=name, values=values, classes=classes, trace=trace, vectors=vectors, **facts)

    def goals(self, variants: Sequence[Candidate], name: str, sizes: Sizes) -> Float[np.ndarray, " variants"]:
        """The task's goal for candidates that differ only in real-valued options, in one program if it can."""
        ready, goal = self._ready(variants[0]), self.sampler(sizes)[0].goal
        spec, options = variants[0].spec, [dict(each.spec.options) for each in variants]
        differing = [key for key, value in spec.options if any(each[key] != value for each in options)]
        if differing and ready.head is spec.learner.head:
            values = {key: np.array([each[key] for each in options], np.float32) for key in differing}
            # Options may be the first values of an untrained head's variables.
            weights = ready.weights if variants[0].own_head else ready.weights._replace(head=None)  # type: ignore[arg-type]
            try:
                scored = self._run(ready._replace(head=_factory(spec), weights=weights), name, sizes, variants=values)
                return scored.values[goal].mean(0, dtype=float)
            except jax.errors.JAXTypeError, InputError:
                pass  # The head needs one of these values while it is traced. Any real fault comes again below.
        return np.array([self._run(self._ready(each), name, sizes).values[goal].mean(dtype=float) for each in variants])


def _originals(names: Sequence[str]) -> Int[np.ndarray, " places"]:
    """Each class's number, which its rotated copies share, as they are no independent classes. The last is for -1."""
    firsts: dict[str, int] = {}
    return np.array([*(firsts.setdefault(unrotated(name), k) for k, name in enumerate(names)), -1], np.int32)


@functools.lru_cache(maxsize=64)
def _factory(spec: Any) -> Any:
    """One object for equal specs, which then share their compiled programs."""
    return spec.head_with


def _vectors(features: PyTree) -> Float[np.ndarray, "n d"] | None:
    """For a report's projection."""
    if (
        isinstance(features, Words)
        or sum(np.prod(leaf.shape) for leaf in jax.tree.leaves(features)) > _MOST_REPORTED_VALUES
    ):
        return None
    return as_vectors(jax.tree.map(np.asarray, features))
