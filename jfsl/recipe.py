"""The settings of a training run. Plain data, so the command line reads its defaults without JAX."""

import dataclasses
import numbers
from collections.abc import Callable
from typing import Any

from jfsl.errors import InputError, check_choice, check_count, check_positive, check_range

SCHEDULES = ("one-cycle", "halving", "constant")
OPTIMIZERS = ("adamw", "sgd")
AUGMENTATIONS = ("shift", "affine", "crop", "flip", "colour", "noise")
EVALUATION_EPISODES = 1000
PATIENCE = 10
# A head that owns its encoder encodes every episode anew, so its validation is kept shorter.
VAL_EPISODES_WITHOUT_CACHE = 40
MOST_EPISODES = 100_000_000
MOST_PAIRS = 2**28
RUN_CONDITIONS = ("least_way", "least_shot", "dirichlet", "label_noise")


def check_seed(seed: object, count: int = 1) -> None:
    """Refuse the first of `count` seeds in a row, unless all have 32 bits."""
    check_count("seed", seed, 0, 2**32 - count)


def check_episodes(way: int, shot: int, query: int, episodes: int, seed: int, prefix: str = "") -> None:
    """Refuse sizes that make no episode, or one too large for memory."""
    check_count(f"{prefix}way", way, 2)
    check_count(f"{prefix}shot", shot, 1)
    check_count(f"{prefix}query", query, 1)
    check_count("episodes", episodes, 1, MOST_EPISODES)
    check_seed(seed)
    if way * shot * way * query > MOST_PAIRS:
        raise InputError(
            f"An episode of {way * shot:,} support examples and {way * query:,} queries is too large: their "
            f"product may be at most {MOST_PAIRS:,}. Lower the way, shot or query."
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Conditions:
    """How episodes depart from the balanced and clean ones of most papers.

    Attributes:
        least_way, least_shot: the way varies by episode, and the shot by class, from these up.
        dirichlet: the concentration with which the classes' shares of the queries are drawn; 0 for equal shares.
        label_noise: the chance that an example of the support has another of the episode's labels.
        unknown: further classes that give queries, but are not in the support.
    """

    least_way: int | None = None
    least_shot: int | None = None
    dirichlet: float = 0.0
    label_noise: float = 0.0
    unknown: int = 0

    def __post_init__(self) -> None:
        for name, low in (("least_way", 2), ("least_shot", 1), ("unknown", 0)):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), low)
        check_range("dirichlet", self.dirichlet, 0, 1e6)
        check_range("label_noise", self.label_noise, 0, 1)

    def least(self, way: int, shot: int) -> tuple[int, int]:
        """The smallest way and shot, given the largest."""
        return min(self.least_way or way, way), min(shot if self.least_shot is None else self.least_shot, shot)


def check_least(conditions: Conditions, way: int, shot: int) -> None:
    for name, least, most in (("way", conditions.least_way, way), ("shot", conditions.least_shot, shot)):
        if least is not None and least > most:
            raise InputError(f"--least-{name} is {least}, but --{name}, which is the most, is {most}. Raise that.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe:
    """How to train. Counts are in episodes, not steps.

    Attributes:
        way, shot, query: the episodes of validation and of the final test; `query` is for each class.
        train_way, train_shot, train_query: the episodes of training, where they differ.
        least_way, least_shot, dirichlet, label_noise: the `Conditions` of all episodes.
        episodes: the training budget, rounded up to whole steps.
        episodes_per_step: episodes whose losses are averaged in one update.
        batch: pre-train. A training "episode" is then so many examples, to be told from all training classes.
        learning_rate: the peak rate.
        schedule: "one-cycle" (a linear rise over the first 15%, then a cosine fall), "halving" (after each
            `halve_every` episodes) or "constant".
        weight_decay: for matrices and kernels.
        clip: the largest global gradient norm; 0 for no clipping.
        optimizer: "adamw"; "sgd", with Nesterov momentum 0.9; or one from Optax, which replaces the four above.
        augment: names from `AUGMENTATIONS`, or a function `(key, example) -> example`.
        validate_every: episodes between validations; by default a twentieth of the budget, and at least
            100 steps. The last step is always validated.
        val_episodes: the episodes of one validation, which are the same each time. `train` gives fewer to the
            methods that read words, and to those whose head adapts its encoder.
        patience: validations without improvement before training stops; 0 never stops. By default 10, but 0 under
            "one-cycle", which gains most as its rate falls.
        seed: decides the class split, the initial weights and all episodes.
    """

    way: int = 5
    shot: int = 5
    query: int = 15
    train_way: int | None = None
    train_shot: int | None = None
    train_query: int | None = None
    least_way: int | None = None
    least_shot: int | None = None
    dirichlet: float = 0.0
    label_noise: float = 0.0
    episodes: int = 1000
    episodes_per_step: int = 1
    batch: int | None = None
    learning_rate: float = 3e-3
    schedule: str = "one-cycle"
    halve_every: int = 2000
    weight_decay: float = 0.0
    clip: float = 0.0
    optimizer: Any = "adamw"
    augment: tuple[str, ...] | Callable[..., Any] = ()
    validate_every: int | None = None
    val_episodes: int = 500
    patience: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_episodes(self.way, self.shot, self.query, self.episodes, self.seed)
        check_episodes(*self.train_sizes, self.episodes, self.seed, "train_")
        check_least(self.conditions, max(self.way, self.train_sizes[0]), max(self.shot, self.train_sizes[1]))
        for name in ("episodes_per_step", "halve_every", "val_episodes"):
            check_count(name, getattr(self, name), 1, MOST_EPISODES)
        for name, most in (("validate_every", float("inf")), ("batch", 2**20)):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), 1, most)
        if self.patience is None:
            cycles = self.schedule == "one-cycle" and isinstance(self.optimizer, str)
            object.__setattr__(self, "patience", 0 if cycles else PATIENCE)
        check_count("patience", self.patience, 0)
        for name in ("learning_rate", "weight_decay", "clip"):
            if not isinstance(getattr(self, name), numbers.Real):
                raise InputError(
                    f"{name} is {getattr(self, name)!r}, but must be a number. For a schedule of your own, give "
                    "optimizer=optax.adam(schedule)."
                )
        if isinstance(self.optimizer, str):
            check_choice("optimizer", self.optimizer, OPTIMIZERS)
        elif not hasattr(self.optimizer, "update"):
            raise InputError(f"optimizer is {self.optimizer!r}, but must be an optimiser, such as optax.adam(1e-3).")
        check_positive("learning_rate", self.learning_rate)
        check_range("weight_decay", self.weight_decay, 0)
        check_range("clip", self.clip, 0)
        check_choice("schedule", self.schedule, SCHEDULES)
        if not callable(self.augment):
            names: Any = self.augment if isinstance(self.augment, list | tuple) else str(self.augment or "").split(",")
            names = tuple(name for name in (str(name).strip() for name in names) if name not in ("", "none"))
            object.__setattr__(self, "augment", names)
            for name in names:
                check_choice("augmentation", name, AUGMENTATIONS)

    @property
    def sizes(self) -> tuple[int, int, int]:
        return self.way, self.shot, self.query

    @property
    def train_sizes(self) -> tuple[int, int, int]:
        """The way, shot and query of a training episode."""
        return (
            self.way if self.train_way is None else self.train_way,
            self.shot if self.train_shot is None else self.train_shot,
            self.query if self.train_query is None else self.train_query,
        )

    @property
    def conditions(self) -> Conditions:
        return Conditions(**{name: getattr(self, name) for name in RUN_CONDITIONS})

    @property
    def steps(self) -> int:
        return -(-self.episodes // self.episodes_per_step)

    @property
    def steps_between_validations(self) -> int:
        if self.validate_every is None:
            return max(-(-self.steps // 20), 100)
        return -(-self.validate_every // self.episodes_per_step)
