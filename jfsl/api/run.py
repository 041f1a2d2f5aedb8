"""One training run, from a request to a model: starting or resuming it, its checkpoints, and its end."""

import contextlib
import dataclasses
import time
from pathlib import Path
from typing import Any, NamedTuple

import jax

from jfsl import engine, store
from jfsl.api import checkpoint
from jfsl.api.evaluate import Callback
from jfsl.api.plan import Plan, Request, make_plan
from jfsl.api.progress import bar, say
from jfsl.api.recipe_file import note_other_data, read_as_before, read_recipe, recipe_of
from jfsl.api.tasks import episodes_of
from jfsl.episodes import all_classes, class_index
from jfsl.errors import InputError, log
from jfsl.model import Model, as_model, from_description
from jfsl.pipeline import Pipeline, frozen
from jfsl.registry import UNITS

_SECONDS_BETWEEN_CHECKPOINTS = 5
_TRAINING_PER_WRITING = 50  # Large checkpoints, as with word vectors, take no more than a fiftieth of the time.


class Watching(NamedTuple):
    shown: bool
    callback: Callback | None
    prefix: str = ""  # of the figures' names


def _examples(plan: Plan, classes: tuple[str, ...], sizes: tuple[int, int, int] | int, shown: bool) -> engine.Examples:
    """`sizes` are those of an episode, or that of a batch of all classes."""
    rows, conditions = plan.dataset.select(classes), plan.recipe.conditions
    episodes = (
        (all_classes(sizes), class_index(rows.y)) if isinstance(sizes, int) else episodes_of(rows, *sizes, conditions)
    )
    lexicon = Pipeline(plan.blank.spec, plan.blank.weights, rows.preprocessing).lexicon
    with bar(shown and bool(rows.preprocessing.pretrained), "encoding", len(rows), "examples") as advance:
        return engine.Examples(frozen(rows, plan.precision, advance, lexicon=lexicon), rows.y, *episodes)


def _advance(plan: Plan, progress: engine.Progress, examples: engine.Examples, watching: Watching) -> engine.Progress:
    """Train to the end, with a checkpoint every few seconds and at any interruption or error."""
    recipe, model, each = plan.recipe, plan.blank, plan.recipe.episodes_per_step
    shown, callback, prefix = watching
    val = _examples(plan, model.splits.val, (plan.val_way, recipe.shot, recipe.query), shown)
    due = time.monotonic() + _SECONDS_BETWEEN_CHECKPOINTS
    try:
        with bar(shown, "training", recipe.steps * each, "episodes", progress.step * each) as advance:
            for later in engine.train(model.spec.learner, recipe, examples, val, progress):
                earlier, progress = progress, later
                advance((progress.step - earlier.step) * each)
                if (began := time.monotonic()) > due:
                    checkpoint.write(plan, progress)
                    spent = time.monotonic() - began
                    due = time.monotonic() + max(_SECONDS_BETWEEN_CHECKPOINTS, _TRAINING_PER_WRITING * spent)
                if len(progress.history) == len(earlier.history):
                    continue
                last = progress.history[-1]
                if callback:
                    figures = {
                        "train/loss": last.train_loss,
                        "val/loss": last.loss,
                        f"val/{val.task.goal}": val.task.sign * last.score,
                    }
                    callback(last.episode, {prefix + name: value for name, value in figures.items()})
                if shown:
                    mark = " (best)" if last == progress.best_validation else ""
                    value = f"{last.score:.2%}" if val.task.sign > 0 else f"{-last.score:.4g}"
                    score = f"val {val.task.goal.replace('_', ' ')} {value}{mark}"
                    say(f"episode {last.episode:,}: train loss {last.train_loss:.4f}, {score}")
    except BaseException:
        with contextlib.suppress(OSError):  # On a full disk, the last checkpoint has to do.
            checkpoint.write(plan, progress)
        if model.folder:
            log.warning(f"Stopped at episode {progress.step * each:,}. To go on, run it again with --resume.")
        raise
    return progress


def _finish(plan: Plan, progress: engine.Progress) -> Model:
    best, folder = progress.best_validation, plan.blank.folder if engine.leads() else None
    episodes = progress.step * plan.recipe.episodes_per_step
    if progress.ended == "diverged":
        message = f"The loss stopped being finite by episode {episodes:,}. Lower --learning-rate, or set --clip."
        earlier = folder and (folder / store.DESCRIPTION).exists()  # It replaces no finished model.
        if best is None or earlier:
            if folder:
                (folder / store.CHECKPOINT).unlink()
            raise InputError(f"{message} The model in {folder} is kept." if earlier else message)
        log.warning(f"{message} The weights of episode {best.episode:,} are kept.")
    assert best is not None
    training = {**plan.blank.training, "ended": progress.ended, "episodes": episodes, "best_episode": best.episode}
    weights = jax.device_get(progress.best)
    model = dataclasses.replace(plan.blank, weights=weights, training=training, history=progress.history)
    if folder:
        checkpoint.write(plan, progress)  # After a kill from here on, resuming trains nothing again.
        store.write_model(folder, model.describe(), weights, plan.recipe_file)
        (folder / store.CHECKPOINT).unlink()
    return model


def _fit(plan: Plan, init: Model | None, saved: store.Saved | None, watching: Watching) -> Model:
    recipe, spec, shown = plan.recipe, plan.blank.spec, watching.shown
    folder = plan.blank.folder if engine.leads() else None
    inherited = checkpoint.inheritance(plan, init)
    examples = _examples(plan, plan.blank.splits.train, int(recipe.batch or 0) or recipe.train_sizes, shown)
    if shown:
        train, val, test = (f"{len(part):,}" for part in plan.blank.splits)
        what = UNITS[plan.dataset.preprocessing.task][0]
        say(
            f"Training {spec.method_name} with {spec.encoder_name} on {train} {what} of {plan.dataset.source}; "
            f"{val} more validate and {test} test."
        )
    if saved:
        progress = checkpoint.restore(plan, *saved)
    else:
        way, shot = plan.dataset.preprocessing.outputs(recipe.train_sizes[0]), recipe.train_sizes[1]
        shared = plan.blank.weights.shared
        weights = engine.init_weights(spec.learner, examples.x, way=way, shot=shot, seed=recipe.seed, shared=shared)
        progress = engine.start(recipe, weights._replace(**jax.device_put(inherited)))
        checkpoint.write(plan, progress)
    model = _finish(plan, _advance(plan, progress, examples, watching))
    if shown:
        facts, where = model.training, f" Saved to {folder}." if folder else ""
        say("Training {ended} at episode {episodes:,}; the best was {best_episode:,}.".format(**facts) + where)
    return model


def _saved(folder: Path) -> store.Saved | None:
    if (folder / store.CHECKPOINT).exists():
        return store.read_checkpoint(folder)
    if (folder / store.DESCRIPTION).exists():
        saved = store.read_model(folder)
        if "data_sha256" not in saved[0].get("training", {}):
            raise InputError(f"{folder} is from `jfsl fit` or `convert`, so there is no run to resume.")
        return saved
    log.warning(f"{folder} holds no run to resume, so training starts from the beginning.")
    return None


def _kept_recipe(folder: Path | None) -> dict[str, Any] | None:
    return read_recipe(folder / store.RECIPE) if folder and (folder / store.RECIPE).exists() else None


def _run(request: Request, folder: Path | None, resume: bool, watching: Watching) -> tuple[Model, Plan]:
    saved = _saved(folder) if folder and resume else None
    if saved:
        request = read_as_before(request, saved[0].get("recipe_file") or _kept_recipe(folder) or {})
    init = None if request.init is None or saved else as_model(request.init, request.method, request.encoder)
    plan = make_plan(request, folder, saved, init)
    note_other_data(request, plan)
    job = plan.blank.spec.to_json(), plan.blank.training, plan.blank.splits, saved and saved[0].get("position")
    engine.check_same(job, "their settings, their data or the checkpoint that they see")
    if saved and "position" not in saved[0]:
        log.warning(f"The run in {folder} has finished already.")
        weights = store.fill(plan.blank.weights, saved[1], folder)
        model = from_description(saved[0], plan.blank.spec, weights, folder)
        return model, dataclasses.replace(plan, recipe_file=_kept_recipe(folder) or recipe_of(request, plan))
    plan = dataclasses.replace(plan, recipe_file=saved[0]["recipe_file"] if saved else recipe_of(request, plan))
    model = _fit(plan, init, saved, watching)
    engine.wait()
    return model, plan


def run(request: Request, folder: Path | None, resume: bool, overwrite: bool, watching: Watching) -> tuple[Model, Plan]:
    """The folder is claimed before its checkpoint is read, and before any work that a second run would waste."""
    with store.writing(folder, resume or overwrite) if folder and engine.leads() else contextlib.nullcontext():
        return _run(request, folder, resume, watching)
