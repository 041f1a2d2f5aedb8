"""What one method answered in its traced episodes. Axes: `E` episodes, `Q` queries, `N` classes or targets."""

import functools

import numpy as np
from jaxtyping import Bool, Float, Int

from jfsl.data import Dataset
from jfsl.registry import CLASSES, LABELS, VALUES
from jfsl.results._html import named
from jfsl.results._result import Result
from jfsl.text import NONE_OF_THESE


def at(values: Float[np.ndarray, "E Q N"], places: Int[np.ndarray, "E Q"]) -> Float[np.ndarray, "E Q"]:
    return np.take_along_axis(values, places[..., None], 2)[..., 0]


class Answered:
    """A result's trace, beside the examples that it refers to.

    Attributes:
        rows: each query's row in the `dataset`.
        ids, used: each episode's classes, as numbers in the `dataset`, and which of its places are not padding.
        present: the queries that are not padding.
    """

    def __init__(self, result: Result, task: str, dataset: Dataset) -> None:
        assert result.trace is not None
        (self.support, query, targets), self.scores = result.trace
        self.targets: Float[np.ndarray, "E Q N"] = np.asarray(targets)
        self.result, self.task, self.dataset = result, task, dataset
        self.rows, self.present = np.asarray(query.features), np.asarray(query.mask)
        self.ids, self.used = np.asarray(self.support.class_ids), np.asarray(self.support.class_mask)

    def __len__(self) -> int:
        return len(self.rows)

    @functools.cached_property
    def truths(self) -> Int[np.ndarray, "E Q"]:
        return self.targets.argmax(2)

    @functools.cached_property
    def answers(self) -> Int[np.ndarray, "E Q"]:
        return self.scores.argmax(2)

    @functools.cached_property
    def counted(self) -> Bool[np.ndarray, "E Q"]:
        """The queries that have a right answer: all but padding, and those of unknown classes."""
        return self.present & (at(self.targets, self.truths) > 0) if self.task == CLASSES else self.present

    @functools.cached_property
    def errors(self) -> Float[np.ndarray, "E Q"]:
        """1 for a query with any wrong answer, or in regression its squared error. 0 where it is not `counted`."""
        if self.task == VALUES:
            errors = np.square(self.scores - self.targets, dtype=float).mean(2)
        else:
            errors = self._wrong_labels.any(2) if self.task == LABELS else self.answers != self.truths
        return np.where(self.counted, errors, 0.0)

    @functools.cached_property
    def _wrong_labels(self) -> Bool[np.ndarray, "E Q N"]:
        return np.not_equal(*self.marks)

    @functools.cached_property
    def figures(self) -> Float[np.ndarray, " E"]:
        """Each episode's first metric. Of several seeds the result has the mean, but the trace is of the first."""
        if not self.result.seeds:
            return self.result.values[self.result.metrics[0]][: len(self)]
        if self.task == LABELS:
            given, true = self.marks
            return 2 * (given & true).sum((1, 2)) / np.maximum(given.sum((1, 2)) + true.sum((1, 2)), 1)
        means = self.errors.sum(1) / np.maximum(self.counted.sum(1), 1)
        return means if self.task == VALUES else 1 - means

    @property
    def marks(self) -> tuple[Bool[np.ndarray, "E Q N"], Bool[np.ndarray, "E Q N"]]:
        """With several labels: those that were given, and the true ones."""
        return (self.scores > 0) & self.present[..., None], (self.targets > 0) & self.present[..., None]

    @functools.cached_property
    def gravity(self) -> Float[np.ndarray, "E Q"]:
        """How sure the wrong answers were, in the method's own units."""
        if self.task == CLASSES:
            gravity = at(self.scores, self.answers) - at(self.scores, self.truths)
        else:
            gravity = (abs(self.scores) * self._wrong_labels).sum(2) if self.task == LABELS else self.errors
        return np.where(self.counted, gravity, 0.0)

    def class_name(self, episode: int, place: int | np.integer) -> str:
        return self.dataset.classes[self.ids[episode, place]]

    def written(self, episode: int, targets: Float[np.ndarray, " N"]) -> str:
        """One example's targets, as HTML."""
        if self.task == VALUES:
            return ", ".join(f"{value:.4g}" for value in targets[:6]) + ", ..." * (len(targets) > 6)
        return ", ".join(named(self.class_name(episode, k)) for k in np.flatnonzero(targets > 0)) or NONE_OF_THESE

    def mistake(self, episode: int, query: int) -> str:
        """The truth and what is wrong with the answer, as HTML."""
        scores, truth = self.scores[episode, query], self.targets[episode, query]
        if self.task == LABELS:
            faults = {"missed": truth * (scores <= 0), "wrongly given": (scores > 0) * (1 - truth)}
        elif self.task == CLASSES:
            faults = {"taken for": np.arange(len(scores)) == scores.argmax()}
        else:
            faults = {"predicted": scores}
        told = (f"{verb} {self.written(episode, x)}" for verb, x in faults.items() if self.task == VALUES or x.any())
        return f'<b>{self.written(episode, truth)}</b><br><span class="bad">{"<br>".join(told)}</span>'
