"""`jfsl.train`: from data to a saved model and its score on the test classes."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from jfsl import engine, store
from jfsl.api.evaluate import Callback, evaluate, logged
from jfsl.api.plan import Plan, Request
from jfsl.api.reading import check_new_file
from jfsl.api.recipe_file import command_of, with_recipe
from jfsl.api.run import Watching, run
from jfsl.api.seeds import same_but_seed
from jfsl.data import Data, SplitsLike
from jfsl.encoders import Encoder
from jfsl.errors import InputError, check_count
from jfsl.files import check_holds_only, claimed
from jfsl.heads import Head
from jfsl.model import Model, ModelLike
from jfsl.recipe import EVALUATION_EPISODES, MOST_EPISODES, check_seed
from jfsl.results import Evaluation
from jfsl.source import as_source

_MOST_SEEDS = 1000


@dataclasses.dataclass(frozen=True)
class Run:
    """For each seed, the model with the best validation score; and their evaluation on the test classes."""

    models: tuple[Model, ...]
    evaluation: Evaluation | None

    @property
    def model(self) -> Model:
        """That of the first seed."""
        return self.models[0]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        runs = [{**each.training, "history": [entry._asdict() for entry in each.history]} for each in self.models]
        summary = self.evaluation.to_dict() if self.evaluation else {"results": []}
        return summary | {"training": runs[0]} | ({"runs": runs} if len(runs) > 1 else {})

    def to_frame(self) -> Any:
        """The learning curves as a pandas data frame, with a row for each seed and validation."""
        import pandas as pd

        seeds = ((model.training["recipe"]["seed"], model.history) for model in self.models)
        return pd.DataFrame({"seed": seed, **entry._asdict()} for seed, history in seeds for entry in history)

    def _repr_html_(self) -> str:
        return self.evaluation._repr_html_() if self.evaluation else self.to_frame()._repr_html_()


@contextlib.contextmanager
def _holding(folder: Path, own: list[Path], replace: bool) -> Iterator[None]:
    """Keep other runs out of a folder of seeds until the last is trained."""
    check_holds_only(folder, [each.name for each in own if not each.is_symlink()])  # A link leads out of it.
    with claimed(folder):
        for each in own:
            store.check_writable(each, replace)
        yield


def _several(
    request: Request, folder: Path | None, count: int, resume: bool, overwrite: bool, watching: Watching
) -> tuple[list[Model], Plan]:
    """One after another. The seed is traced, so they share their compiled programs."""
    earlier = store.seed_folders(folder) if folder and resume else {}
    first = request.settings.get("seed", min(earlier, default=0))
    check_seed(first, count)
    seeds = range(first, first + count)
    folders = {seed: store.seed_folder(folder, seed) for seed in seeds} if folder else {}

    def one(seed: int, asked: Request) -> tuple[Model, Plan]:
        asked = dataclasses.replace(asked, settings={**asked.settings, "seed": seed})
        return run(asked, folders.get(seed), seed in earlier, overwrite, watching._replace(prefix=f"seed {seed}/"))

    with contextlib.ExitStack() as stack:
        if folder and engine.leads():
            stack.enter_context(_holding(folder, list(folders.values()), resume or overwrite))
        leading, plan = one(first, request)
        # The others take what was left out of a resumed run from the first one's recipe.
        request = with_recipe(request, str(leading.folder)) if resume else request
        request, models = dataclasses.replace(request, splits=leading.training.get("groups", leading.splits)), [leading]
        for seed in seeds[1:]:
            model, _ = one(seed, request)
            if not same_but_seed(model, leading):
                raise InputError(
                    f"{model.folder} is left from another run than {leading.folder}. Remove it, and resume."
                )
            models.append(model)
    return models, plan


def train(
    data: Data,
    out: str | os.PathLike[str] | None = None,
    *,
    method: str | Head | None = None,
    encoder: str | Encoder | None = None,
    options: Mapping[str, Any] | None = None,
    concepts: Any = None,
    splits: SplitsLike | None = None,
    drop_rare: bool = False,
    init: ModelLike | None = None,
    recipe: str | os.PathLike[str] | None = None,
    seeds: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    test_episodes: int = EVALUATION_EPISODES,
    report: str | os.PathLike[str] | None = None,
    callback: Callback | None = None,
    precision: str = "auto",
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Train on episodes of the training classes, keep the best weights on the validation classes, and test.

    Args:
        data: labelled examples, as `load_data` takes them.
        out: a new or empty folder for the checkpoints and the model. Without one, nothing is written.
        method: a name or a head; "protonet" by default, or "comet" with concepts.
        encoder: a name or an encoder; by default "conv4" for images and "mlp" for vectors. A pretrained encoder,
            which texts always get, stays as it is, and an "adapter" on it is trained.
        options: the method's options by name, and the encoder's as "encoder.name".
        concepts: as for `Source`.
        splits: a class split or its JSON file. By default a named set's own, or one drawn from the seed.
        drop_rare: leave out the classes that are too small for an episode.
        init: a model to start from: its encoder, and its head if the method is the same.
        recipe: the `recipe.json` that an earlier run saved. It supplies whatever is left out here.
        seeds: train so many models, from `seed` and those after it, each in a folder of its own under `out`. They
            share the first one's class split, and are tested by their mean.
        resume: go on with the run in `out`. Settings that are left out are that run's.
        overwrite: replace a model or an unfinished run in `out`, once there is a new one; and the report.
        test_episodes: the episodes of the final evaluation; 0 leaves the test classes unscored.
        report: an HTML file to write, with the learning curves and the final evaluation.
        callback: for a logger. After each validation and the test, it gets the episodes so far and the figures by name.
        precision: of a pretrained encoder: "auto", "float32" or "bfloat16".
        progress: show progress on standard error.
        **settings: the fields of `Recipe`, such as `way`, `shot`, `episodes` and `optimizer`.
    """
    check_count("test_episodes", test_episodes, 0, MOST_EPISODES)
    if not isinstance(out, str | os.PathLike | None):
        raise InputError("The second argument is the output folder. Give arrays as one pair: train((x, y), folder).")
    folder = None if out is None else Path(out).expanduser()
    if resume and (overwrite or folder is None):
        raise InputError("--resume needs the run's folder as --out, and cannot go with --overwrite.")
    if seeds is not None:
        check_count("seeds", seeds, 1, _MOST_SEEDS)
    elif folder and resume and store.seed_folders(folder):
        raise InputError(f"{folder} holds the runs of several seeds. Give --seeds again.")
    page = check_new_file(report, ".html", overwrite)
    if page and not test_episodes:
        raise InputError("--report shows the final test. Leave out --test-episodes 0.")
    if page and folder and page.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{folder} is for the model alone. Put the report beside it.")
    given = {name: value for name, value in settings.items() if value is not None}
    choices = method, encoder, options, splits, given, test_episodes > 0, precision, drop_rare, init
    request = Request(as_source(data, concepts), *choices)
    request = request if recipe is None else with_recipe(request, recipe)
    watching = Watching(progress and engine.leads(), callback if engine.leads() else None)
    if seeds is None:
        model, plan = run(request, folder, resume, overwrite, watching)
        models = [model]
    else:
        models, plan = _several(request, folder, seeds, resume, overwrite, watching)
    finished = Run(tuple(models), None)
    if not test_episodes:
        return finished

    more = {"seeds": seeds, "test_episodes": test_episodes} | (
        {"recipe": recipe, "splits": None} if recipe and splits is None else {}
    )
    again, dataset = command_of(plan.recipe_file or {}, request, more), plan.dataset
    tested = dataset.select(models[0].splits.test) if (dataset.y < 0).any() else dataset
    files: dict[str, Any] = {"model": finished, "report": page, "overwrite": overwrite, "precision": request.precision}
    evaluation = evaluate(tested, episodes=test_episodes, progress=progress, command=again, **files)
    assert isinstance(evaluation, Evaluation)
    if watching.callback:
        watching.callback(max(each.training["episodes"] for each in models), logged([evaluation]))
    return Run(finished.models, evaluation)
