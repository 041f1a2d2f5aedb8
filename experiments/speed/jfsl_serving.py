"""jfsl's side of fitting and predicting from Python."""

import json
import logging
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jfsl
from experiments.speed.uneven_data import judged
from jfsl.pretrained import choose_precision

logging.getLogger("jfsl").setLevel(logging.ERROR)


def operations(name: str, examples: str) -> dict[str, Any]:
    """The operations in the products that these examples need, with no padding; and the default precision."""
    model, items = jfsl.pretrained.load(name), json.loads(Path(examples).read_text())
    shape = model.module.shape
    if model.takes == "texts":
        lengths = np.concatenate([(model.inputs([text]).slots[0] >= 0).sum(1) for text in items])
    else:
        lengths = np.full(len(items), 1 + np.prod(model.crop) // model.module.patch**2)
    tokens, pairs = float(lengths.sum()), float(np.square(lengths).sum())
    layer = 2 * shape.width * (tokens * (4 * shape.width + 2 * shape.hidden) + 2 * pairs)
    # Of an image's last layer, only the first token's result is needed.
    last = layer if model.takes == "texts" else 6 * shape.width**2 * tokens
    return {"operations": (shape.layers - 1) * layer + last, "precision": choose_precision("auto")}


def one_by_one(support: str, queries: str) -> dict[str, Any]:
    """Each query's answer and seconds, and how many programs were compiled after a first query."""
    classifier, compiled, labels, seconds = jfsl.FewShotClassifier().fit(support), [], [], []
    classifier.predict(["Hello"])
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, duration, **_: compiled.append("backend_compile" in event)
    )
    for text in json.loads(Path(queries).read_text()):
        began = time.perf_counter()
        labels.append(classifier.predict([text])[0])
        seconds.append(time.perf_counter() - began)
    return {"labels": labels, "seconds": seconds, "compiled": sum(compiled)}


def uneven(case: str) -> dict[str, Any]:
    """The first fit compiles, and the second does not."""
    data, seconds = dict(np.load(case)), []
    for _ in range(2):
        classifier, began = jfsl.FewShotClassifier(), time.perf_counter()
        classifier.fit(data["x"], data["y"])
        seconds.append(time.perf_counter() - began)
    return {"seconds": seconds, **judged(classifier.predict(data["queries"]), data)}


def commands(support: str, queries: str, few: str) -> dict[str, list[float]]:
    """The seconds of each command's first call in this process, and of its second."""
    seconds: dict[str, list[float]] = {}

    def timed(name: str, *arguments: Any, **options: Any) -> Any:
        for _ in range(2):
            began = time.perf_counter()
            result = getattr(jfsl, name)(*arguments, **options, progress=False)
            seconds.setdefault(name, []).append(time.perf_counter() - began)
        return result

    fitted = timed("fit", support)
    timed("predict", fitted, queries)
    timed("explain", fitted, few)
    timed("suggest", queries, model=fitted)
    return seconds
