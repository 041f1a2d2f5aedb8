"""Choosing the classes to score, so that a model is not tested on what it has learnt."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from jfsl.data import Dataset, Descriptions, Splits, SplitsLike, read_descriptions, resolve_splits, unrotated
from jfsl.errors import InputError, check_choice, log, some
from jfsl.model import Model
from jfsl.source import Source

PARTS = ("test", "val", "train", "all")
_OVERRIDE = "Give other classes, or score these anyway with `jfsl evaluate --classes all`."


def without_seen(
    classes: Sequence[str], seen: Collection[str], source: str, remedy: str = _OVERRIDE
) -> tuple[str, ...]:
    """The classes that are not among those seen, nor rotations of them."""
    originals = set(map(unrotated, seen))
    unseen = tuple(name for name in classes if unrotated(name) not in originals)
    if classes and not unseen:
        raise InputError(f"{source}: training has seen every class to be scored ({some(classes, 3)}). {remedy}")
    if len(unseen) < len(classes):
        dropped = (name for name in classes if unrotated(name) in originals)
        log.warning(f"{some(dropped, 3)} left out: a model was trained or validated on classes of these names.")
    return unseen


def without_rare(dataset: Dataset, classes: Sequence[str], needed: int) -> tuple[str, ...]:
    """The classes that have so many examples. All others are listed."""
    sizes = dataset.sizes
    if rare := [f"{name!r} ({sizes[name]})" for name in classes if sizes[name] < needed]:
        log.warning(f"{dataset.source}: left out, with fewer than {needed} examples: {', '.join(rare)}.")
    return tuple(name for name in classes if sizes[name] >= needed)


def group_split(
    dataset: Dataset, source: Source, splits: SplitsLike | None, runs: Sequence[Mapping[str, Any]], drawn: bool = False
) -> SplitsLike | None:
    """The split of a column's values: the one given, or else the first run's, on data that has those values.

    `runs` are what models keep of their training. With `drawn`, the caller draws one if there is none.
    """
    own, values = runs[0].get("groups") if runs else None, set(() if dataset.groups is None else dataset.groups)
    if splits is None and own and values.issuperset(name for part in own.values() for name in part):
        splits = own
    if source.split_column and dataset.groups is None and not dataset.preprocessing.split_column:
        raise InputError(f"--split-column is for tables and cells, and {dataset.source} has no such column.")
    if source.split_column and splits is None and not drawn:
        raise InputError("--split-column needs --splits, which lists that column's values.")
    return None if dataset.groups is None else splits


def seen_groups(runs: Sequence[Mapping[str, Any]], tested: Collection[str], place: str) -> set[str]:
    """The values of the column that shaped these runs' weights. None of them may be `tested`."""
    seen = {name for run in runs for name in run.get("seen_groups", ())}
    if both := sorted(seen.intersection(tested)):
        raise InputError(
            f"{place}: a model was trained or validated on {some(both)}, which cannot test it. Give every run the same "
            "--splits. If these only share their names with seen ones, rename them."
        )
    return seen


def descriptions_of(dataset: Dataset, descriptions: Descriptions | None) -> dict[str, str]:
    """What is said of its classes, by their names."""
    given = read_descriptions(descriptions)
    if unknown := given.keys() - set(dataset.classes):
        raise InputError(f"The descriptions name {some(sorted(unknown))}, which {dataset.source} lacks.")
    return given


def _usual_split(dataset: Dataset, part: str, model: Model | None) -> Splits | None:
    """A model's own split on its own data, with any classes added since as test classes; else a named set's."""
    if model is None or (dataset.splits and model.classes != dataset.classes):
        return dataset.splits
    if not set(getattr(model.splits, part)) <= set(dataset.present):
        return dataset.splits
    added = set(dataset.present) - set(model.classes)
    return model.splits._replace(test=tuple(sorted({*model.splits.test, *added})))


def choose_classes(
    dataset: Dataset, part: str | None, splits: SplitsLike | None, models: Sequence[Model]
) -> tuple[str, tuple[str, ...]]:
    """The name of the chosen part, and its classes.

    With no `part` named, those are the test classes, or all where there is no split, less any that were seen in
    training, by one of the models or by the model that made the data's features.
    """
    if part is not None:
        check_choice("--classes", part, PARTS)
    split = None if splits is None else resolve_splits(splits, dataset)
    if part == "all":
        return part, tuple(sorted(sum(split, ()))) if split else dataset.present
    split = split or _usual_split(dataset, part or "test", models[0] if models else None)
    if split is None and part is not None:
        raise InputError(f"{dataset.source} has no class split, so no {part} classes. Give one with --splits.")
    name, classes = (part or "test", getattr(split, part or "test")) if split else ("all", dataset.present)
    if not classes:
        raise InputError(f"The split lists no {name} classes. Add some, or choose another part with --classes.")
    seen = set(dataset.seen).union(*(model.seen for model in models))
    if part is not None or not seen:
        return name, classes
    unlike = len({model.splits for model in models}) > 1
    remedy = "To compare models, train them with the same --splits or --seed." if unlike else _OVERRIDE
    return name if split else "unseen", without_seen(classes, seen, dataset.source, remedy)
