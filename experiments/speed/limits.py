"""What this machine can do at best, measured with the fastest plain program found for each limit."""

import functools
import timeit
from collections.abc import Callable
from pathlib import Path

from experiments.report import gpus, markdown
from experiments.speed.process import call


def _best(work: Callable[[], object]) -> float:
    work()
    return min(timeit.repeat(work, repeat=8, number=1))


def _matmul(precision: str) -> float:
    import jax
    import numpy as np

    size = 8192 if gpus() else 2048
    a = np.random.default_rng(0).standard_normal((size, size), np.float32)
    on_device, product = (
        jax.numpy.asarray(a, precision),
        jax.jit(functools.partial(jax.numpy.matmul, preferred_element_type=a.dtype)),
    )
    seconds = _best(lambda: product(on_device, on_device).block_until_ready())
    return 2 * size**3 / (seconds if gpus() else min(seconds, _best(lambda: a @ a)))


def _memory() -> float:
    import jax
    import numpy as np

    a = np.ones((2**20 if gpus() else 2**17, 1024), np.float32)
    on_device, total = jax.device_put(a), jax.jit(lambda a: a.sum(1))
    seconds = _best(lambda: total(on_device).block_until_ready())
    return a.nbytes / (seconds if gpus() else min(seconds, _best(lambda: a @ a[0])))


@functools.cache
def matmul_limit(precision: str = "float32") -> float:
    """Operations a second in a large product, by XLA or by NumPy's BLAS. On a GPU, float32 is TF32."""
    return call("limits:_matmul", precision).output


@functools.cache
def memory_limit() -> float:
    """Bytes a second read in order from an array far larger than the caches, on all cores."""
    return call("limits:_memory").output


def table(folder: Path, full: bool) -> str:
    cells = [f"{matmul_limit() / 1e9:,.0f} GFLOP/s", f"{memory_limit() / 1e9:,.1f} GB/s"]
    return markdown(["Matrix products", "Reading memory"], [cells])
