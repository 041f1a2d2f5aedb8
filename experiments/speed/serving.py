"""What a user of the command line waits for. It reads the named sets `banking77` and `20news`."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from experiments.report import markdown
from experiments.speed.classifying import NO_CACHE, write_table
from experiments.speed.process import INSTALLED, call, measure
from experiments.speed.uneven_data import gaussians, posts
from jfsl.data import load_data
from jfsl.registry import PRETRAINED

_COMMANDS = ("fit", "predict", "explain", "suggest")


def _own_caches(folder: Path) -> dict[str, str]:
    return {"JFSL_CACHE": str(folder / "cache"), "JAX_COMPILATION_CACHE_DIR": str(folder / "compiled")}


def startup(folder: Path, full: bool) -> str:
    """Each command must end as it should: a refusal with its message."""
    cases = {
        "--help": "Usage",
        "list": "protonet",
        "predict a.csv b.csv --topk 3": "No such option",
        "predict a.csv b.csv --top-k 0": "must be at least 1",
        "train glyphs --out model --method protonnet": "Did you mean 'protonet'?",
    }

    def seconds(command: str) -> float:
        arguments, began = [sys.executable, "-m", "jfsl", *command.split()], time.perf_counter()
        run = subprocess.run(arguments, capture_output=True, text=True, env=os.environ | INSTALLED)
        if cases[command] not in run.stdout + run.stderr:
            raise SystemExit(f"jfsl {command} printed {run.stdout + run.stderr!r}.")
        return time.perf_counter() - began

    times = {command: [seconds(command) for _ in range(21 if full else 6)][1:] for command in cases}
    return markdown(["Command", "Time"], [[f"`jfsl {c}`", f"{statistics.median(t):.2f} s"] for c, t in times.items()])


def _check_alike(ours: list[str], theirs: list[str]) -> None:
    """The heads differ, so a few doubtful answers may."""
    if (share := np.mean(np.array(ours) == np.array(theirs))) < 0.85:
        raise SystemExit(f"Only {share:.0%} of the answers are the peer's.")


def predicting(folder: Path, full: bool) -> str:
    """Ten intents with five examples each: 100 texts in a whole process, and then one text at a time."""
    whole, name, caches = load_data("banking77"), PRETRAINED["minilm"].name, _own_caches(folder)
    intents = whole.select(whole.classes[::8])
    asked = intents.part("test").draw(10, 0)
    support = write_table(folder / "support.csv", intents.part("train").draw(5, 0))
    files, turns = (support, write_table(folder / "queries.csv", asked)), range(5 if full else 1)

    def ours(settings: dict[str, str]) -> tuple[float, list[str]]:
        run = measure("jfsl", "predict", *files, "--json", "--quiet", environment=caches | settings)
        return run.seconds, [row["label"] for row in run.output["predictions"]]

    # Texts of one intent are joined into longer ones.
    texts = asked.x.tolist()
    longer = [" ".join(asked.x[asked.y == k][:count]) for k in np.unique(asked.y) for count in (3, 6, 10)]
    (stream := folder / "stream.json").write_text(json.dumps(texts + longer))
    cold, labels = ours({})
    own = call("jfsl_serving:one_by_one", support, stream, environment=caches).output
    peer = call("peer_classifiers:one_by_one", name, support, stream).output
    _check_alike(own["labels"], peer["labels"])
    if own["compiled"]:
        raise SystemExit(f"Later queries compiled {own['compiled']} programs.")

    runs = [call("peer_classifiers:script", name, *files) for _ in turns]
    _check_alike(labels, runs[0].output)
    theirs = statistics.median(run.seconds for run in runs)
    times = {"first run, which compiles": cold}
    for title, settings in (("every text is new", NO_CACHE), ("the same texts again", {})):
        times[title] = statistics.median(ours(settings)[0] for _ in turns)
    rows = [[f"`jfsl predict`, {t}", f"{s:.1f} s", f"{theirs:.1f} s", f"{theirs / s:.1f}x"] for t, s in times.items()]
    for title, part in (("a sentence", slice(len(texts))), ("3 to 10 sentences", slice(len(texts), None))):
        a, b = (1000 * statistics.median(side["seconds"][part]) for side in (own, peer))
        rows.append([f"One more query, {title}", f"{a:.1f} ms", f"{b:.1f} ms", f"{b / a:.1f}x"])
    return markdown(["50 examples", "jfsl", "sentence-transformers", "Ratio"], rows)


def uneven_row(folder: Path, width: int | None, classes: int) -> list[str]:
    """Without a width, the examples are lines of 20 Newsgroups. Settings were chosen on seed 1."""
    (x, y), (queries, answers) = gaussians(50_000, width, classes, 0) if width else posts(50_000, 0)
    np.savez(case := folder / "case.npz", x=x, y=y, queries=queries, answers=answers)
    run = call("jfsl_serving:uneven", case)
    sides = [
        run.output,
        *(call("peer_classifiers:uneven", case, weight, not width).output for weight in (None, "balanced")),
    ]
    if run.output["recall"] < max(side["recall"] for side in sides) - 0.03:
        raise SystemExit(f"jfsl's mean recall is far below the peer's: {sides}.")
    return [
        f"{'Gaussian' if width else 'Posts'}, {len(y):,} x {x.shape[1]:,}, {classes:,} classes",
        "{1:.1f} s ({0:.1f} s)".format(*run.output["seconds"]),
        " / ".join(f"{side['seconds']:.1f} s" for side in sides[1:]),
        *(" / ".join(f"{100 * side[key]:.1f}" for side in sides) for key in ("rare", "recall", "accuracy")),
        f"{run.megabytes / 1024:.1f} GB",
    ]


def uneven(folder: Path, full: bool) -> str:
    """Fitting classes as uneven as 100 to 1. Figures are jfsl's / the default regression's / its balanced form's."""
    cases = [(64, 10), (384, 30), (None, 20), *([(256, 2), (128, 1000), (1024, 100), (4096, 20)] if full else [])]
    header = ["Support", "jfsl (first call)", "Logistic regression / balanced", "Recall of the rarest quarter"]
    header += ["Mean recall", "Accuracy at the support's shares", "jfsl's memory"]
    return markdown(header, [uneven_row(folder, *case) for case in cases])


def write_case(folder: Path, kind: int | str, way: int, shot: int) -> list[Path]:
    """A support, 1,000 queries or 200 posts, and 20 of those to explain. `kind` is a width, or a named set of texts."""
    if isinstance(kind, int):
        rng = np.random.default_rng(0)
        centres = rng.normal(size=(way, kind)) * 4 / kind**0.5
        for name, count in (("support", way * shot), ("queries", 1000), ("few", 20)):
            y = np.arange(count) % way
            np.savez(folder / name, x=np.float32(centres[y] + rng.normal(size=(count, kind))), y=y)
        return [folder / f"{name}.npz" for name in ("support", "queries", "few")]
    whole = load_data(kind)
    whole = whole.select(whole.classes[:way])
    rows = np.random.default_rng(0).permutation(np.flatnonzero(whole.ranks(0) >= shot))
    parts = whole.draw(shot, 0), whole.take(rows[: 200 if kind == "20news" else 1000]), whole.take(rows[:20])
    return [write_table(folder / f"{i}.csv", part) for i, part in enumerate(parts)]


def commands_rows(folder: Path, kind: int | str, way: int, shot: int) -> list[list[str]]:
    """No vector comes from a cache. A command is cold when no compiled program is kept for it either."""
    folder.mkdir()
    support, queries, few = write_case(folder, kind, way, shot)
    model, title = folder / "model", f"{kind if isinstance(kind, str) else f'Width {kind:,}'}, {way:,} x {shot}"
    given = (support, "--out", model, "--overwrite"), (model, queries), (model, few), (queries, "--model", model)
    python, rows = call("jfsl_serving:commands", support, queries, few, environment=NO_CACHE).output, []
    for name, arguments in zip(_COMMANDS, given, strict=True):
        caches = _own_caches(folder / name) | NO_CACHE
        runs = [measure("jfsl", name, *arguments, "--json", "--quiet", environment=caches) for _ in range(2)]
        seconds = [run.seconds for run in runs] + python[name]
        rows.append([title, f"`{name}`", *(f"{each:.2f} s" for each in seconds), f"{runs[1].megabytes:,.0f} MB"])
    return rows


def commands(folder: Path, full: bool) -> str:
    cases: list[tuple[int | str, int, int]] = [(512, 20, 7)]
    if full:
        cases += [(64, 2, 1), (4096, 30, 50), (256, 1000, 3), (128, 1000, 50), ("banking77", 77, 10), ("20news", 5, 3)]
    rows = [row for i, case in enumerate(cases) for row in commands_rows(folder / str(i), *case)]
    header = ["Input, classes x shots", "Command", "Cold", "Warm", "Python, first call", "Python, again", "Memory"]
    return markdown(header, rows)
