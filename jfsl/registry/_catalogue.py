"""The tables as a user sees them."""

from typing import Any

from jfsl.registry._datasets import DATASETS
from jfsl.registry._encoders import ENCODERS
from jfsl.registry._methods import METHODS
from jfsl.registry._published import PRETRAINED


def catalogue() -> dict[str, list[dict[str, Any]]]:
    """What `jfsl list` shows: the methods, encoders, pretrained encoders and named data sets."""
    return {
        "methods": [
            {
                "name": name,
                "summary": method.summary,
                "takes": method.takes,
                "tasks": list(method.tasks),
                "needs_training": method.trained_with,
                "transductive": method.transductive_with,
                "assumes_balance": method.balanced_with,
                "options": list(method.options),
            }
            for name, method in METHODS.items()
        ],
        "encoders": [
            {
                "name": name,
                "summary": encoder.summary,
                "takes": encoder.takes,
                "needs_training": encoder.trained,
                "options": list(encoder.options),
            }
            for name, encoder in ENCODERS.items()
        ],
        "pretrained": [
            {"name": name, "summary": entry.summary, "takes": entry.takes, "model": entry.name}
            for name, entry in PRETRAINED.items()
        ],
        "datasets": [
            {"name": name, "summary": entry.summary, "download": entry.download} for name, entry in DATASETS.items()
        ],
    }
