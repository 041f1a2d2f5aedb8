"""scikit-learn's logistic regression, by itself and on the vectors of sentence-transformers."""

import csv
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from experiments.speed.uneven_data import judged


def _column(file: str, name: str) -> list[str]:
    with Path(file).open(newline="", encoding="utf-8") as lines:
        return [row[name] for row in csv.DictReader(lines)]


def _fitted(name: str, support: str) -> Any:
    from sentence_transformers import SentenceTransformer

    encode = SentenceTransformer(name, local_files_only=True).encode
    head = LogisticRegression(alpha=0.01).fit(encode(_column(support, "text")), _column(support, "label"))
    return lambda texts: head.predict(encode(texts)).tolist()


def script(name: str, support: str, queries: str) -> list[str]:
    return _fitted(name, support)(_column(queries, "text"))


def one_by_one(name: str, support: str, queries: str) -> dict[str, Any]:
    predict, labels, seconds = _fitted(name, support), [], []
    predict(["Hello"])
    for text in json.loads(Path(queries).read_text()):
        began = time.perf_counter()
        labels += predict([text])
        seconds.append(time.perf_counter() - began)
    return {"labels": labels, "seconds": seconds}


def uneven(case: str, class_weight: str | None, unit: bool) -> dict[str, Any]:
    """With one BLAS thread or with all, whichever is quicker over the first iterations: they can differ tenfold.

    Vectors of `unit` length need far less than the default penalty.
    """
    import warnings

    data, penalty = dict(np.load(case)), {"alpha": 0.01} if unit else {}

    def fit(threads: int | None, iterations: int) -> tuple[float, Any]:
        with threadpool_limits(threads), warnings.catch_warnings(action="ignore"):
            began = time.perf_counter()
            model = LogisticRegression(class_weight=class_weight, max_iter=iterations, **penalty).fit(
                data["x"], data["y"]
            )
            return time.perf_counter() - began, model

    seconds, model = fit(min((1, None), key=lambda threads: fit(threads, 3)[0]), 100)
    return {"seconds": seconds, **judged(model.predict(data["queries"]), data)}
