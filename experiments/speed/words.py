"""Training and evaluation of the two methods with word attention, on 20 Newsgroups' training classes."""

import statistics
from pathlib import Path

import numpy as np

from experiments.report import markdown
from experiments.speed.process import call, measure

LENGTHS = (500, 40)


def speed(folder: Path, full: bool) -> str:
    rows, case = [], folder / "case.npz"
    for length in LENGTHS:
        for method in ("signatures", "drp-slda"):
            runs = []
            for _ in range(3 if full else 1):
                ours = call("jfsl_side:word_attention", method, length, 20_000 // length, case).output
                theirs = call("torch_words:run", case, method).output
                accuracies, losses = (
                    [side[stream]["values"] for side in (ours, theirs)] for stream in ("test", "train")
                )
                # The second loss follows an update, so it checks the gradients too.
                if abs(np.subtract(*accuracies)).mean() > 2e-3 or not np.allclose(losses[0], losses[1][:2], rtol=5e-3):
                    raise SystemExit(f"{method}: the two sides disagree: {accuracies}, {losses}.")
                runs.append([side[stream]["seconds"] for stream in ("train", "test") for side in (ours, theirs)])
            times = [1000 * statistics.median(column) for column in zip(*runs, strict=True)]
            cells = [(f"{own:.1f} ms", f"{peer:.1f} ms ({peer / own:.1f}x)") for own, peer in (times[:2], times[2:])]
            rows.append([f"`{method}`", str(length), *cells[0], *cells[1]])
    return markdown(["Method", "Words", "jfsl, training", "PyTorch", "jfsl, evaluation", "PyTorch"], rows)


def whole_run(folder: Path, full: bool) -> str:
    """The command with its defaults and with nothing cached, from the files to the test classes' score."""
    environment = {"JFSL_CACHE": str(folder / "cache"), "JAX_COMPILATION_CACHE_DIR": str(folder / "compiled")}
    command = "train", "20news", "--method", "drp-slda", "--out", folder / "model", "--json", "--quiet"
    run = measure("jfsl", *command, "--episodes", 1000 if full else 100, environment=environment)
    cells = [f"{run.output['training']['episodes']:,}", f"{run.seconds:.0f} s", f"{run.megabytes:,.0f} MB"]
    return markdown(["Training episodes", "Time", "Peak memory"], [cells])
