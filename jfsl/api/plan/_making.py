"""The order in which a run is settled. The data's form follows the method, and the encoder follows the data."""

import dataclasses
from pathlib import Path
from typing import Any

from jfsl import engine, registry, store
from jfsl.api.plan._data import read, shared_arrays
from jfsl.api.plan._method import check_trains, given_method, spec_of
from jfsl.api.plan._settings import check_recipe, check_same, recipe_from, recipe_json, usual_settings
from jfsl.api.plan._splits import by_groups, check_split, class_split
from jfsl.api.plan._types import Plan, Request
from jfsl.api.reading import with_usual_concepts
from jfsl.api.settling import check_readers, is_unsettled, settled
from jfsl.api.tasks import check_groups
from jfsl.data import labels_apart
from jfsl.errors import InputError
from jfsl.model import Model
from jfsl.options import check_options
from jfsl.pipeline import template
from jfsl.source import as_source


def make_plan(request: Request, folder: Path | None, run: store.Saved | None, init: Model | None) -> Plan:
    """What the request leaves open comes from the saved `run` that it resumes, from `init`, or by default."""
    check_options(request.options)
    saved = run[0] if run else {}
    earlier = saved or (init.describe() if init else {})
    method = given_method(request, earlier)
    entry = registry.built_in(method or earlier["method"])
    source = as_source(request.data) if earlier else with_usual_concepts(request.data, [method])
    recipe = recipe_from(request.settings, saved["training"]["recipe"] if saved else entry.settings)

    dataset, groups = by_groups(read(source, request, entry.reads_words, earlier), request, recipe.seed, earlier)
    check_groups(dataset, source)
    inherited = set(saved["inherited"] if saved else init.seen if init else ()) | set(dataset.seen)
    if "groups" in groups:  # The data has its class split now.
        request = dataclasses.replace(request, splits=None if request.splits is None else dataset.splits)
    splits = class_split(request, dataset, recipe, earlier, inherited)
    dataset = labels_apart(dataset, splits)
    if not earlier and is_unsettled(dataset, source):
        check_split(dataset, recipe, splits, request.tested)
        dataset = settled(dataset, source, dataset.select(splits.train), splits.val, request.precision, recipe.seed)

    spec, form = spec_of(request, method, dataset, earlier, init, folder), dataset.preprocessing
    recipe = recipe if saved else recipe_from(request.settings, usual_settings(spec))
    check_readers([spec], source, form.concepts is not None)
    if form.concepts and not spec.reads_concepts:
        raise InputError(f"The earlier run has concepts, which {spec.method_name} would not use. Keep its method.")

    facts: dict[str, Any] = {
        "data": Path(dataset.source).name,
        "data_sha256": dataset.fingerprint(),
        "recipe": recipe_json(recipe),
        "init_sha256": saved["training"].get("init_sha256") if saved else init and store.digest(init.weights),
    }
    shapes = engine.weight_shapes(spec.learner, template(form), way=form.outputs(recipe.train_sizes[0]))
    blank = Model(spec, shapes, form, dataset.present, splits, tuple(sorted(inherited)), facts | groups, (), folder)
    if saved:
        check_same(saved, blank.describe(), folder)
    check_trains(spec, shapes)
    check_recipe(recipe, spec, form)
    check_split(dataset, recipe, splits, request.tested)
    shared = store.shared_of(run[1]) if run else shared_arrays(spec, dataset, splits, init, request.precision)
    return Plan(dataset, recipe, dataclasses.replace(blank, weights=shapes._replace(shared=shared)), request.precision)
