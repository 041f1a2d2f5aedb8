"""What a training run is asked for, and what it will do."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from jfsl.data import Data, Dataset, SplitsLike
from jfsl.encoders import Encoder
from jfsl.heads import Head
from jfsl.model import Model
from jfsl.recipe import Recipe

# The description of the run that is resumed, or of the model that a run starts from. Empty if there is neither.
Earlier = Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Request:
    """What the caller gave. None, or an absent setting, leaves the choice open."""

    data: Data
    method: str | Head | None
    encoder: str | Encoder | None
    options: Mapping[str, Any] | None
    splits: SplitsLike | None
    settings: Mapping[str, Any]
    tested: bool
    precision: str
    drop_rare: bool = False
    init: Any = None
    expected: str | None = None  # the data's digest, if a recipe file gives one


@dataclasses.dataclass(frozen=True)
class Plan:
    """`blank` is the model to be, with the shapes of its weights in their place."""

    dataset: Dataset
    recipe: Recipe
    blank: Model
    precision: str
    recipe_file: Mapping[str, Any] | None = None

    @property
    def val_way(self) -> int:
        return min(self.recipe.way, len(self.blank.splits.val))
