"""A run's train, val and test classes, and whether they can fill its episodes."""

import dataclasses
from typing import Any

from jfsl import registry
from jfsl.api.classes import group_split, seen_groups, without_rare, without_seen
from jfsl.api.plan._types import Earlier, Request
from jfsl.api.tasks import needs
from jfsl.data import Dataset, Splits, draw_splits, resolve_splits, split_by_groups
from jfsl.errors import InputError
from jfsl.recipe import Recipe
from jfsl.source import as_source


def by_groups(dataset: Dataset, request: Request, seed: int, earlier: Earlier) -> tuple[Dataset, dict[str, Any]]:
    """With a column to split by, the data with its class split, and what the model keeps of the groups."""
    source, runs = as_source(request.data), [earlier["training"]] if earlier else []
    groups = group_split(dataset, source, request.splits, runs, drawn=True)
    if dataset.groups is None:
        return dataset, {"seen_groups": sorted(seen)} if (seen := seen_groups(runs, (), dataset.source)) else {}
    form = dataclasses.replace(
        dataset.preprocessing, split_column=source.split_column or dataset.preprocessing.split_column
    )
    dataset, chosen = split_by_groups(dataclasses.replace(dataset, preprocessing=form), groups, seed)
    seen = seen_groups(runs, chosen.test, dataset.source).union(chosen.train, chosen.val)
    return dataset, {"groups": chosen._asdict(), "seen_groups": sorted(seen)}


def class_split(request: Request, dataset: Dataset, recipe: Recipe, earlier: Earlier, seen: set[str]) -> Splits:
    """The split given; else the earlier run's, on the same classes; else a named set's, or one drawn."""
    task, ways = dataset.preprocessing.task, (recipe.way, recipe.train_sizes[0])
    least = [sum(needs(task, *sizes, recipe.conditions)[1:]) for sizes in (recipe.train_sizes, *[recipe.sizes] * 2)]
    if request.splits is not None:
        splits = resolve_splits(request.splits, dataset)
    elif tuple(earlier.get("classes", ())) == dataset.present:
        splits = resolve_splits(earlier["splits"], dataset)
    elif dataset.splits:
        splits = dataset.splits
    elif task == registry.VALUES and len(dataset.present) < 5:
        raise InputError(
            f"Training needs at least 5 tasks, and {dataset.source} has {len(dataset.present)}. Name the column that "
            "tells them apart with --group-column, or use `jfsl fit`, which takes one."
        )
    else:
        common = without_rare(dataset, dataset.present, max(least)) if request.drop_rare else dataset.present
        labels_only = dataclasses.replace(dataset, x=dataset.y).select(common)
        splits = draw_splits(labels_only, recipe.seed, *((2, 1) if task == registry.VALUES else ways), seen)
    if request.drop_rare:
        splits = Splits(*(without_rare(dataset, part, need) for part, need in zip(splits, least, strict=True)))
    remedy = "Name other test classes with --splits. If these only share their names with seen ones, rename them."
    return splits._replace(test=without_seen(splits.test, {*seen, *splits.train, *splits.val}, dataset.source, remedy))


def check_split(dataset: Dataset, recipe: Recipe, splits: Splits, tested: bool) -> None:
    if len(splits.val) < 2:
        raise InputError("Training needs at least 2 val classes, to choose the best weights. Add them to the split.")
    way, *sizes = needs(dataset.preprocessing.task, *recipe.sizes, recipe.conditions)
    least = needs(dataset.preprocessing.task, *recipe.train_sizes, recipe.conditions)
    dataset.check_fills(splits.train, "train classes", *((2, 1, 0) if recipe.batch else least))
    dataset.check_fills(splits.val, "val classes", min(way, len(splits.val)), *sizes)
    if tested:
        dataset.check_fills(splits.test, "test classes", way, *sizes)
