"""Few-shot learning in JAX.

`train`, `evaluate`, `embed` and `catalogue` do what the commands do. The pure functions are in `jfsl.heads`,
`jfsl.encoders` and `jfsl.episodes`. Each name is imported on first use, so importing jfsl loads no JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jfsl import data, encoders, engine, episodes, heads, results
    from jfsl.api.embed import embed
    from jfsl.api.evaluate import evaluate
    from jfsl.api.train import Run, train
    from jfsl.data import Dataset, load_data
    from jfsl.errors import InputError
    from jfsl.model import Model, load
    from jfsl.recipe import Recipe
    from jfsl.registry import catalogue
    from jfsl.source import Source

__version__ = "0.1.0"

__all__ = [
    "Dataset",
    "InputError",
    "Model",
    "Recipe",
    "Run",
    "Source",
    "catalogue",
    "data",
    "embed",
    "encoders",
    "engine",
    "episodes",
    "evaluate",
    "heads",
    "load",
    "load_data",
    "results",
    "train",
]

_HOMES = {
    "Dataset": "data",
    "InputError": "errors",
    "Model": "model",
    "Recipe": "recipe",
    "Run": "api.train",
    "Source": "source",
    "catalogue": "registry",
    "embed": "api.embed",
    "evaluate": "api.evaluate",
    "load": "model",
    "load_data": "data",
    "train": "api.train",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'jfsl' has no attribute {name!r}")
    module = importlib.import_module(f"jfsl.{_HOMES.get(name, name)}")
    return getattr(module, name) if name in _HOMES else module


def __dir__() -> list[str]:
    return __all__
