"""Whole commands at their usual size, cold and warm, and at ten times that. It reads the named set `banking77`."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from experiments.report import markdown
from experiments.speed.classifying import NO_CACHE, write_table
from experiments.speed.evaluation import write_features
from experiments.speed.process import measure
from jfsl.data import load_data

Command = tuple[object, ...]


def table(folder: Path, full: bool) -> str:
    """The larger job compiles too, so it is compared with the cold run."""
    texts, episodes = load_data("banking77"), 100_000 if full else 10_000

    def evaluate(times: int = 1, each: int = 600, width: int = 640, shot: int = 5) -> Command:
        return "evaluate", write_features(folder, 20, each, width), "--shot", shot, "--episodes", times * episodes

    def train(times: int) -> Command:
        brief = "--val-episodes", 20, "--validate-every", 1000, "--test-episodes", 0, "--way", 5, "--query", 5
        return "train", "glyphs", "--episodes", 20 * times, *brief, "--out", folder / "trained", "--overwrite"

    def embed(times: int) -> Command:
        some = texts.take(np.random.default_rng(0).permutation(len(texts))[: 300 * times])
        return "embed", write_table(folder / "texts.csv", some), "--out", folder / "vectors.npz", "--overwrite"

    def fit(times: int) -> Command:
        return "fit", write_features(folder, 20, 50 * times, 384), "--out", folder / "fitted", "--overwrite"

    jobs: dict[str, dict[str, Callable[[int], Command]]] = {
        f"`evaluate`, {episodes:,} episodes": {
            "episodes": evaluate,
            "examples": lambda times: evaluate(each=600 * times),
            "width": lambda times: evaluate(width=640 * times),
            "shot": lambda times: evaluate(shot=5 * times),
        },
        "`train`, 20 episodes of Conv4": {"episodes": train},
        "`embed`, 300 short texts": {"texts": embed},
        "`fit`, 1,000 vectors": {"examples": fit},
    }
    rows = []
    for number, (title, sizes) in enumerate(jobs.items()):

        def run(command: Command, cache: str) -> tuple[float, float]:
            environment = NO_CACHE | {"JAX_COMPILATION_CACHE_DIR": str(folder / cache)}
            return measure("jfsl", *command, "--json", "--quiet", environment=environment)[1:]

        (cold, peak), (warm, _) = (run(next(iter(sizes.values()))(1), str(number)) for _ in range(2))
        usual = [title, f"{cold:.1f} s / {warm:.1f} s", f"{peak:,.0f} MB"]
        for name, command in sizes.items():
            seconds, megabytes = run(command(10), f"{number}{name}")
            rows.append([*usual, name, f"{seconds / cold:.1f}x", f"{megabytes / peak:.1f}x"])
            usual = [""] * len(usual)
    return markdown(["Command", "Cold / warm", "Peak memory", "Ten times the", "Time", "Memory"], rows)
