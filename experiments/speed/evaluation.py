"""ProtoNet on stored features: 20 classes of 600 vectors of width 640, in 5-way episodes with 15 queries."""

import statistics
from pathlib import Path

import numpy as np

from experiments.report import markdown
from experiments.speed.process import Measured, call, measure

WAY, QUERY = 5, 15
PEERS = {"hand-batched PyTorch": "torch_evaluation:batched", "easyfsl": "easyfsl_evaluation:protonet"}


def _write_features(folder: Path) -> Path:
    rng, y = np.random.default_rng(0), np.repeat(np.arange(20), 600)
    x = 0.2 * rng.standard_normal((20, 640), np.float32)[y] + rng.standard_normal((len(y), 640), np.float32)
    np.savez(folder / "features.npz", x=x, y=y)
    return folder / "features.npz"


def _jfsl(features: Path, shot: int, episodes: int) -> Measured:
    sizes = "--way", WAY, "--shot", shot, "--query", QUERY, "--episodes", episodes
    measured = measure("jfsl", "evaluate", features, *sizes, "--json", "--quiet")
    return measured._replace(output=measured.output["results"][0])


def _check_same_answers(features: Path, shot: int) -> None:
    """On jfsl's first 200 episodes, each peer must get as many queries right, but for a tie in rounding."""
    rows = features.with_name("rows.npy")
    ours = call("jfsl_side:export_episodes", features, WAY, shot, QUERY, 200, rows).output
    for name, function in PEERS.items():
        theirs = call(function, features, WAY, shot, QUERY, 200, rows).output
        if abs(theirs - ours) * 200 * WAY * QUERY > 1.5:
            raise SystemExit(f"{name} scores {theirs:.5f} on the episodes where jfsl scores {ours:.5f}.")


def speed(folder: Path, full: bool) -> str:
    features, rows = _write_features(folder), []
    for shot in (1, 5):
        _check_same_answers(features, shot)
    for shot, episodes in [(5, 1000), (5, 10_000), *([(5, 100_000), (1, 100_000)] if full else [])]:
        seconds: dict[str, list[float]] = {name: [] for name in ("jfsl", *PEERS)}
        for turn in range(3 if full else 1):
            ours = _jfsl(features, shot, episodes)
            seconds["jfsl"].append(ours.seconds)
            for name in PEERS if turn == 0 else list(PEERS)[:1]:  # easyfsl takes minutes, and runs once.
                theirs = call(PEERS[name], features, WAY, shot, QUERY, episodes)
                seconds[name].append(theirs.seconds)
                if abs(theirs.output - ours.output["accuracy"]) > 3 * ours.output["ci95"]:
                    raise SystemExit(f"{name}'s own episodes give {theirs.output}, and jfsl's {ours.output}.")
        own, *others = map(statistics.median, seconds.values())
        rows.append([str(shot), f"{episodes:,}", f"{own:.1f} s", *(f"{t:.1f} s ({t / own:.1f}x)" for t in others)])
    return markdown(["Shot", "Episodes", "jfsl", *PEERS], rows)


def memory(folder: Path, full: bool) -> str:
    features, counts = _write_features(folder), (1000, 1_000_000 if full else 100_000)
    peaks = [_jfsl(features, 5, episodes).megabytes for episodes in counts]
    rows = [[f"{n:,}", f"{peak:.0f} MB", f"{peak / peaks[0] - 1:+.1%}"] for n, peak in zip(counts, peaks, strict=True)]
    return markdown(["Episodes", "Peak memory", "Change"], rows)
