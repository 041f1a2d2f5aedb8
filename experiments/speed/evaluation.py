"""ProtoNet on stored features, with 15 queries a class. Usually there are 20 classes of 600 vectors of width 640."""

import math
import os
import socket
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from experiments.report import gpus, markdown
from experiments.speed.limits import matmul_limit, memory_limit
from experiments.speed.process import Measured, call, measure

WAY, QUERY = 5, 15
BATCHED, EASYFSL = "torch_evaluation:batched", "easyfsl_evaluation:protonet"
# way, shot and width
SIZES = (2, 1, 64), (5, 1, 640), (5, 5, 640), (5, 50, 640), (5, 5, 4096), (20, 5, 64), (100, 5, 384), (1000, 1, 384)


def write_features(folder: Path, classes: int = 20, each: int = 600, width: int = 640) -> Path:
    rng, y = np.random.default_rng(0), np.repeat(np.arange(classes), each)
    x = rng.standard_normal((len(y), width), np.float32)
    x += 5 / math.sqrt(width) * rng.standard_normal((classes, width), np.float32)[y]
    np.savez(path := folder / f"features-{classes}-{each}-{width}.npz", x=x, y=y)
    return path


def _jfsl(features: Path, shot: int, episodes: int, cache: str) -> Measured:
    """`jfsl evaluate`, which compiles unless an earlier run has left its program in the folder `cache`."""
    sizes = "--way", WAY, "--shot", shot, "--query", QUERY, "--episodes", episodes
    environment = {"JAX_COMPILATION_CACHE_DIR": cache}
    measured = measure("jfsl", "evaluate", features, *sizes, "--json", "--quiet", environment=environment)
    return measured._replace(output=measured.output["results"][0])


def _check_same_answers(features: Path, shot: int) -> None:
    """On jfsl's first 200 episodes, each peer must get as many queries right, but for a tie in rounding."""
    rows = features.with_name("rows.npy")
    ours = call("jfsl_side:export_episodes", features, WAY, shot, QUERY, 200, rows).output
    for function in (BATCHED, EASYFSL):
        theirs = call(function, features, WAY, shot, QUERY, 200, rows).output
        if abs(theirs - ours) * 200 * WAY * QUERY > 1.5:
            raise SystemExit(f"{function} scores {theirs:.5f} on the episodes where jfsl scores {ours:.5f}.")


def _row(features: Path, shot: int, episodes: int, turns: int) -> list[str]:
    """Medians of `turns` whole processes. easyfsl takes minutes, and runs once."""
    arguments = features, WAY, shot, QUERY
    batch = call("torch_evaluation:best_batch", *arguments).output[1]
    first, later, batched = [], [], []
    for _ in range(turns):
        with tempfile.TemporaryDirectory() as cache:
            first.append(_jfsl(features, shot, episodes, cache))
            later.append(_jfsl(features, shot, episodes, cache))
        batched.append(call(BATCHED, *arguments, episodes, None, batch))
    easyfsl, ours = [call(EASYFSL, *arguments, episodes)], first[0].output
    for theirs in (batched[0].output, easyfsl[0].output):
        if abs(theirs - ours["accuracy"]) > 3 * ours["ci95"]:
            raise SystemExit(f"A peer's own episodes give {theirs}, and jfsl's {ours}.")
    cold, warm, *peers = (statistics.median(run.seconds for run in runs) for runs in (first, later, batched, easyfsl))
    ratios = (f"{seconds:.1f} s ({seconds / cold:.1f}x / {seconds / warm:.1f}x)" for seconds in peers)
    return [str(shot), f"{episodes:,}", f"{cold:.1f} s / {warm:.1f} s", *ratios]


def speed(folder: Path, full: bool) -> str:
    features = write_features(folder)
    _check_same_answers(features, 5)
    work = [(5, 1000), (5, 10_000), *([(5, 100_000), (5, 500_000)] if full else [])]
    rows = [_row(features, shot, episodes, turns=3 if full and episodes <= 100_000 else 1) for shot, episodes in work]
    return markdown(["Shot", "Episodes", "jfsl, first / later run", "Hand-batched PyTorch", "easyfsl"], rows)


def rates(folder: Path, full: bool) -> str:
    """Within one process, after a first call. The limit is the slower of reading the rows and multiplying them."""
    cases = []
    for way, shot, width in SIZES:
        classes, read = max(20, way), 4 * way * (shot + QUERY) * width
        least = max(read / memory_limit(), 2 * way * QUERY * way * width / matmul_limit())
        features = write_features(folder, classes, max(12_000 // classes, shot + QUERY), width)
        cases.append(
            (
                features,
                way,
                shot,
                least,
                max(4, min(int((2 if full else 0.3) / least), 4_000_000 if gpus() else 300_000)),
            )
        )
    work = [(features, way, shot, count) for features, way, shot, _, count in cases]
    sides = (call(f"{side}:rates", work).output for side in ("jfsl_side", "torch_evaluation", "easyfsl_evaluation"))
    rows = []
    for sizes, case, ours, *peers in zip(SIZES, cases, *sides, strict=True):
        if any(abs(each["accuracy"] - ours["accuracy"]) > 0.001 for each in peers):
            raise SystemExit(f"{sizes}: on the same episodes, jfsl has {ours} and its peers {peers}.")
        ratios = (
            f"{each['rate']:,.{int(each['rate'] < 100)}f} ({ours['rate'] / each['rate']:,.1f}x)" for each in peers
        )
        own = f"{ours['rate']:,.{int(ours['rate'] < 100)}f}", f"{ours['rate'] * case[3]:.0%}"
        rows.append([*(f"{size:,}" for size in sizes), *own, *ratios])
    header = ["Way", "Shot", "Width", "jfsl, episodes a second", "Of the limit", "Hand-batched PyTorch", "easyfsl"]
    return markdown(header, rows)


def processes(folder: Path, full: bool) -> str:
    """Each process is held to one core, on Linux. The rate is that of a second call, with its exchange of results."""
    features, episodes = write_features(folder), 400_000 if full else 100_000

    def rate(count: int) -> float:
        with socket.create_server(("127.0.0.1", 0)) as free:
            job = {"JAX_COORDINATOR_ADDRESS": f"127.0.0.1:{free.getsockname()[1]}", "JFSL_PROCESSES": str(count)}

        def one(number: int) -> float:
            os.sched_setaffinity(0, [cores[number]])  # This thread's, which the process inherits.
            environment = job | {"JFSL_PROCESS": str(number), "JAX_PLATFORMS": "cpu"}
            return call("jfsl_side:rate", features, WAY, 5, episodes, environment=environment).output

        with ThreadPoolExecutor(count) as pool:
            return min(pool.map(one, range(count)))

    cores = sorted(os.sched_getaffinity(0))
    alone, both = (statistics.median(rate(count) for _ in range(3 if full else 1)) for count in (1, 2))
    return markdown(
        ["One process, episodes a second", "Two"], [[f"{alone:,.0f}", f"{both:,.0f} ({both / alone:.2f}x)"]]
    )
