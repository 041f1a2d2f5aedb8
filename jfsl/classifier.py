"""`FewShotClassifier`: `fit`, `predict` and `explain` as a scikit-learn estimator."""

import dataclasses
import itertools
import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from jaxtyping import Float
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from jfsl.api.answers import answers, read_queries, with_precision
from jfsl.api.candidates import Method
from jfsl.api.explain import explain
from jfsl.api.fit import Request, fitted_to
from jfsl.calibration import check_rate
from jfsl.data import SEPARATOR, Descriptions, label_text, objects
from jfsl.encoders import Encoder
from jfsl.errors import InputError
from jfsl.fitted import Fitted
from jfsl.model import ModelLike, load
from jfsl.registry import LABELS, VALUES
from jfsl.results import Explanations
from jfsl.source import Source, as_source
from jfsl.text import NONE_OF_THESE

_LISTS = list | tuple | set | np.ndarray


def _cells(y: Any) -> list[Any]:
    return list(y) if isinstance(y, list | tuple) else np.asarray(y, object).ravel().tolist()


def _are_columns(y: Any) -> bool:
    table = np.asarray(y, object)
    return table.ndim == 2 and table.shape[1] > 1 and bool(np.isin(table, (0, 1)).all())


class FewShotClassifier(ClassifierMixin, BaseEstimator):
    """Classify texts, images or vectors from a few examples of each class.

    `X` is a list of texts, paths or Pillow images, an array, a data frame, or a file or folder. Without `y`, the
    labels come from a column or from the sub-folders, and a bare list of texts is taken for the names of the classes.
    For several labels, `y` has a list for each example, or a column of 0 and 1 for each label. `predict` answers alike.

    Args:
        method, encoder, model, options, descriptions, attributes, concepts, precision, progress: as for `jfsl.fit`.
        reject: `predict` answers "none of these" to examples unlike every class, and to about this share of others.
        text_column: the column of a data frame or table that holds the text, or several to join.

    Attributes:
        classes_: the labels, sorted, in the order of `predict_proba`'s columns.
        fitted_: the `jfsl.Fitted` that answers. Its `review` has the leave-one-out accuracy.
    """

    def __init__(
        self,
        method: Method | None = None,
        encoder: str | Encoder | None = None,
        *,
        model: ModelLike | None = None,
        options: Mapping[str, Any] | None = None,
        descriptions: Descriptions | None = None,
        attributes: Any = None,
        concepts: Any = None,
        reject: float | None = None,
        text_column: str | Sequence[str] | None = None,
        precision: str = "auto",
        progress: bool = False,
    ) -> None:
        self.method, self.encoder, self.model, self.options = method, encoder, model, options
        self.descriptions, self.reject, self.text_column = descriptions, reject, text_column
        self.attributes, self.concepts, self.precision, self.progress = attributes, concepts, precision, progress

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.input_tags.sparse = True
        return tags

    def _data(self, X: Any, y: Any = None) -> Any:
        if X is None or (isinstance(X, Source) and y is None):
            return as_source(X, self.concepts if as_source(X).concepts is None else None)
        if y is not None and isinstance(X, str | os.PathLike | Source):
            raise InputError("A file or folder brings its own labels. Leave out y, or give a list of examples.")
        paired = y is not None or isinstance(X, tuple)
        return Source((X, y) if paired else X, text_columns=self.text_column or (), concepts=self.concepts)

    def _adopt(self, fitted: Fitted) -> Self:
        """Labels that came as numbers are numbers again, and sort as such."""
        if fitted.task == VALUES:
            raise InputError("This model is a regression. Use FewShotRegressor.")
        names = list(dict.fromkeys((*fitted.label_columns, *fitted.classes)))
        values = [fitted.label_types.get(name, name) for name in names]
        alike = len({isinstance(value, str) for value in values}) == 1
        order = np.argsort(values, kind="stable") if alike and not fitted.label_columns else np.arange(len(values))
        places = {name: place for place, name in enumerate(fitted.classes)}
        self.fitted_, self._order = fitted, np.array([places.get(names[i], -1) for i in order])
        self.classes_ = np.array(values, None if alike and not isinstance(values[0], str) else object)[order]
        if fitted.preprocessing.content == "numbers" and len(fitted.preprocessing.shape) == 1:
            self.n_features_in_ = fitted.preprocessing.shape[0]
        return self

    def _fit(self, X: Any, y: Any, earlier: Fitted | None) -> Self:
        check_rate(self.reject)
        y, columns = y.toarray() if hasattr(y, "toarray") else y, []
        if _are_columns(y) and (earlier or (np.sum(y, 1) != 1).any()):
            columns = list(getattr(y, "columns", range(np.shape(y)[1])))
            y = objects([list(itertools.compress(columns, row)) for row in np.asarray(y)])
        cells = [] if y is None else _cells(y)
        labels = columns + [label for cell in cells for label in (cell if isinstance(cell, _LISTS) else [cell])]
        labels += [
            label for each in (X, self.descriptions, self.attributes) if isinstance(each, Mapping) for label in each
        ]
        given = (label.item() if isinstance(label, np.generic) else label for label in labels)
        distinct = {(type(label), label): label for label in given if isinstance(label, int | float)}
        types = {label_text(label): label for label in distinct.values() if label_text(label)}
        if any(isinstance(label, float) and not label.is_integer() for label in types.values()):
            raise InputError("Unknown label type: y is continuous, but must hold classes. Give such labels as strings.")
        settings = {
            name: getattr(self, name)
            for name in ("method", "encoder", "model", "options", "descriptions", "attributes")
        }
        request = Request(self._data(X, y), **settings, precision=self.precision, progress=self.progress)
        fitted = fitted_to(request, earlier)
        named = fitted.label_columns or tuple(map(label_text, columns))
        return self._adopt(
            dataclasses.replace(fitted, label_types={**types, **fitted.label_types}, label_columns=named)
        )

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Encode the examples, adapt the head to them, and calibrate it."""
        return self._fit(X, y, None)

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None) -> Self:
        """Take in more examples or new classes. The earlier ones are not encoded again.

        An example that is known already takes its new label. `classes` is not needed, and is ignored.
        """
        return self._fit(X, y, getattr(self, "fitted_", None))

    def _answers(self, X: Any, likeness: bool = False) -> Any:
        check_is_fitted(self)
        fitted = with_precision(self.fitted_, self.precision)
        return answers(fitted, read_queries(fitted, self._data(X)), self.progress, likeness)

    def _probabilities(self, scores: Float[np.ndarray, "Q N"]) -> Float[np.ndarray, "Q classes"]:
        """In the order of `classes_`. A column of `y` that no example had stays zero."""
        return np.pad(self.fitted_.probabilities(scores), ((0, 0), (0, 1)))[:, self._order]

    def predict_proba(self, X: Any) -> Float[np.ndarray, "Q N"]:
        """Calibrated probabilities, given that each example is of one of the classes."""
        return np.concatenate([self._probabilities(part.scores) for part in self._answers(X)])

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each example; with `reject`, an array of objects that may hold "none of these"."""
        parts, labels = self._answers(X, likeness=self.reject is not None), []
        threshold = self.fitted_.threshold(self.reject)
        if self.fitted_.task == LABELS:
            marks = np.concatenate([self._probabilities(part.scores) > 0.5 for part in parts])
            return (
                marks.astype(int)
                if self.fitted_.label_columns
                else objects([self.classes_[row].tolist() for row in marks])
            )
        for part in parts:
            labels.append(self.classes_[self._probabilities(part.scores).argmax(1)])
            if threshold is not None:
                labels[-1] = np.where(part.familiarity() < threshold, NONE_OF_THESE, labels[-1].astype(object))
        return np.concatenate(labels)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of right answers. A rejected example is wrong, unless its label is "none of these".

        With several labels, an answer is right if it has them all and no other.
        """
        answers = self.predict(X)
        if answers.ndim == 2:
            return float(
                np.average(
                    (answers == (y.toarray() if hasattr(y, "toarray") else np.asarray(y))).all(1), weights=sample_weight
                )
            )

        def names(cell: Any) -> set[str]:
            listed = cell if isinstance(cell, _LISTS) else label_text(cell).split(SEPARATOR)
            return {*map(label_text, listed)} - {""}

        pairs = zip(answers, _cells(y), strict=True)
        return float(np.average([names(a) == names(b) for a, b in pairs], weights=sample_weight))

    def explain(self, X: Any, count: int = 3) -> Explanations:
        """The nearest examples and the words, or else the concepts, behind each answer."""
        check_is_fitted(self)
        settings: dict[str, Any] = {"reject": self.reject, "precision": self.precision, "progress": self.progress}
        return explain(self.fitted_, self._data(X), count=count, **settings)

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a folder that `load` and the command line open. It holds the support's texts."""
        check_is_fitted(self)
        dataclasses.replace(self.fitted_, reject=self.reject).save(folder, overwrite=overwrite)

    @classmethod
    def load(cls, folder: str | os.PathLike[str], **functions: Any) -> Self:
        """Open a folder from `save` or `jfsl fit`. Any `functions` of your own are passed as to `jfsl.load`."""
        fitted = load(folder, **functions)
        if not isinstance(fitted, Fitted):
            raise InputError(f"{folder} is from `jfsl train`. Use it as FewShotClassifier(model=folder).fit(X, y).")
        # A clone of the result has the same method, encoder and weights.
        columns = list(fitted.preprocessing.text_columns or ())
        text_column = columns if len(columns) > 1 else None
        own = cls(
            model=fitted, descriptions=dict(fitted.descriptions) or None, reject=fitted.reject, text_column=text_column
        )
        if fitted.vectors is not None:
            own.set_params(attributes=dict(zip(fitted.classes, fitted.vectors, strict=True)), descriptions=None)
        return own._adopt(dataclasses.replace(fitted, reject=None))
