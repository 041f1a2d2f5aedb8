"""One training step of ProtoNet with Conv4 and Adam, in float32."""

import statistics
from pathlib import Path

import numpy as np

from experiments.report import markdown
from experiments.speed.process import call

# The image shape, then way, shot and query.
WORK = {"600 images, 28x28x1": ((28, 28, 1), 60, 5, 5), "100 images, 84x84x3": ((84, 84, 3), 5, 5, 15)}
# glibc hands large buffers back to the system, and then pays page faults for them again. Both sides run with
# that habit and without.
ALLOCATORS = {"default": {}, "tuned": dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), "4000000000")}
PEERS = {"stock PyTorch": False, "channels-last PyTorch": True}


def speed(folder: Path, full: bool) -> str:
    rows, case, steps = [], folder / "case.npz", 10 if full else 4
    for work, sizes in WORK.items():
        for allocator, environment in ALLOCATORS.items():
            seconds: dict[str, list[float]] = {name: [] for name in ("jfsl", *PEERS)}
            for _ in range(3 if full else 1):
                ours = call("jfsl_side:train_conv4", *sizes, steps, case, environment=environment).output
                seconds["jfsl"].append(ours["seconds"])
                for name, channels_last in PEERS.items():
                    theirs = call("torch_training:conv4", case, steps, channels_last, environment=environment).output
                    seconds[name].append(theirs["seconds"])
                    # The second loss follows an update, so it checks the gradients and the optimiser too.
                    if not np.allclose(theirs["losses"], ours["losses"], rtol=5e-3):
                        raise SystemExit(f"{name}'s first losses are {theirs['losses']}, and jfsl's {ours['losses']}.")
            own, *others = (1000 * statistics.median(values) for values in seconds.values())
            rows.append([work, allocator, f"{own:.0f} ms", *(f"{t:.0f} ms ({t / own:.2f}x)" for t in others)])
    return markdown(["Step", "Allocator", "jfsl", *PEERS], rows)
