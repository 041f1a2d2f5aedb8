"""Choosing the classes to score, so that a model is not tested on what it has learnt."""

from collections.abc import Sequence

from jfsl.data import Dataset, SplitsLike, resolve_splits
from jfsl.errors import InputError, check_choice, log, some
from jfsl.model import Model

PARTS = ("test", "val", "train", "all")


def without_seen(classes: Sequence[str], seen: set[str], source: str) -> tuple[str, ...]:
    unseen = tuple(name for name in classes if name not in seen)
    if not unseen:
        raise InputError(
            f"{source}: the model has seen every class to be scored ({some(classes, 3)}). Give it other classes, "
            "or score these anyway with `jfsl evaluate --classes all`."
        )
    if len(unseen) < len(classes):
        dropped = (name for name in classes if name in seen)
        log.warning(f"{some(dropped, 3)} left out: the model was trained or validated on classes of these names.")
    return unseen


def choose_classes(
    dataset: Dataset, part: str | None, splits: SplitsLike | None, models: Sequence[Model]
) -> tuple[str, tuple[str, ...]]:
    """The name of the chosen part, and its classes.

    The split is the one given, else a named set's, else the first model's if the data has its classes. With no
    `part` named, the test classes are chosen, or all where there is no split, less any that a model has seen.
    """
    if part is not None:
        check_choice("--classes", part, PARTS)
    split = dataset.splits if splits is None else resolve_splits(splits, dataset)
    own = models[0].splits if models and splits is None else None
    if own and set(getattr(own, part or "test", ())) <= set(dataset.classes):
        split = own
    if part == "all":
        return part, dataset.classes
    if split is None and part is not None:
        raise InputError(f"{dataset.source} has no class split, so no {part} classes. Give one with --splits.")
    name, classes = (part or "test", getattr(split, part or "test")) if split else ("all", dataset.classes)
    if not classes:
        raise InputError(f"The split lists no {name} classes. Add some, or choose another part with --classes.")
    if part is not None or not models:
        return name, classes
    unseen = without_seen(classes, set().union(*(model.seen for model in models)), dataset.source)
    return name if split else "unseen", unseen
