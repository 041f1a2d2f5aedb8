"""One training step with Adam, in float32. On a GPU, both sides leave TF32 at their defaults."""

import statistics
from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.report import gpus, markdown, milliseconds
from experiments.speed.limits import matmul_limit
from experiments.speed.process import call


class Work(NamedTuple):
    method: str
    encoder: str
    shape: tuple[int, ...]
    sizes: tuple[int, int, int]  # way, shot and query
    steps: int  # that are timed on a CPU


CONV4 = {
    "ProtoNet, 600 images of 28x28x1": Work("protonet", "conv4", (28, 28, 1), (60, 5, 5), 6),
    "ProtoNet, 100 images of 84x84x3": Work("protonet", "conv4", (84, 84, 3), (5, 5, 15), 6),
}
OTHERS = {
    "Relation, 220 images of 28x28x1": Work("relation", "conv4", (28, 28, 1), (20, 1, 10), 6),
    "MAML, 100 images of 28x28x1": Work("maml", "conv4", (28, 28, 1), (5, 5, 15), 6),
    "ProtoNet on an MLP, 100 vectors of 640": Work("protonet", "mlp", (640,), (5, 5, 15), 1000),
    "ProtoNet on a linear map, the same": Work("protonet", "linear", (640,), (5, 5, 15), 1000),
    "The head of R2-D2, the same": Work("r2d2", "identity", (640,), (5, 5, 15), 1000),
}
# glibc hands large buffers back to the system, and then pays page faults for them again.
KEPT_BUFFERS = dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), "4000000000")


def _conv4_operations(work: Work) -> int:
    """Those of plain convolutions: forwards, for the kernels, and in all but the first block for the inputs."""
    (side, _, channels), (way, shot, query) = work.shape, work.sizes
    products = 2 * side**2 * channels + 3 * 64 * sum((side >> block) ** 2 for block in (1, 2, 3))
    return 2 * 9 * 64 * products * way * (shot + query)


def _cells(case: Path, work: Work, tunings: tuple[str, ...], turns: int, environment: dict[str, str]) -> list[str]:
    seconds: dict[str, list[float]] = {name: [] for name in ("jfsl", *tunings)}
    steps = max(work.steps, 100 if work.method == "maml" else 400) if gpus() else work.steps
    for _ in range(turns):
        ours = call("jfsl_side:train", *work._replace(steps=steps), case, environment=environment).output
        seconds["jfsl"].append(ours["seconds"])
        for tuning in tunings:
            theirs = call("torch_training:step", case, work.method, tuning, environment=environment).output
            seconds[tuning].append(theirs["seconds"])
            # The second loss follows an update, so it checks the gradients and the optimiser too.
            # MAML's inner steps amplify rounding: weights that differ by 1e-5 move PyTorch's own second loss by 3%.
            usual = 3e-2 if gpus() else 5e-3
            allowed = usual, 5e-2 if work.method == "maml" else usual
            if not (abs(np.divide(theirs["losses"], ours["losses"]) - 1) <= allowed).all():
                raise SystemExit(f"{work}: PyTorch's first losses are {theirs['losses']}, and jfsl's {ours['losses']}.")
    own, *others = (1000 * statistics.median(values) for values in seconds.values())
    share = [f"{1000 * _conv4_operations(work) / own / matmul_limit():.0%}"] if work in CONV4.values() else []
    return [milliseconds(own), *share, *(f"{milliseconds(each)} ({each / own:.1f}x)" for each in others)]


def conv4(folder: Path, full: bool) -> str:
    """The full budget has PyTorch compile too, and on a CPU, gives both sides an allocator that keeps its buffers."""
    tunings = ("stock", "channels-last", *["compiled"] * full)
    allocators = {"": {}} | ({", kept buffers": KEPT_BUFFERS} if full and not gpus() else {})
    rows = [
        [title + note, *_cells(folder / "case.npz", work, tunings, 1, environment)]
        for title, work in CONV4.items()
        for note, environment in allocators.items()
    ]
    return markdown(
        ["Step", "jfsl", "Plain convolution's work, of the limit", *(f"PyTorch, {tuning}" for tuning in tunings)], rows
    )


def others(folder: Path, full: bool) -> str:
    rows = [
        [title, *_cells(folder / "case.npz", work, ("stock",), 3 if full else 1, {})] for title, work in OTHERS.items()
    ]
    return markdown(["Step", "jfsl", "PyTorch, stock"], rows)
