"""Putting arrays on this process's devices, and keeping them busy."""

import collections
import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, PyTree

from jfsl.errors import InputError

_ALIGNMENT = 64
_WHOLE, _SHARED_OUT = PartitionSpec(), PartitionSpec("examples")


def mesh_of(devices: Sequence[Any]) -> Mesh | None:
    """None for one device, where nothing is sharded."""
    return Mesh(np.array(devices), ("examples",), axis_types=(AxisType.Auto,)) if len(devices) > 1 else None


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def memory() -> int:
    """The bytes that one device may use. `$JFSL_DEVICE_MB` overrides what it reports."""
    if setting := os.environ.get("JFSL_DEVICE_MB"):
        if not setting.isdecimal():
            raise InputError(f"JFSL_DEVICE_MB is {setting!r}, but must be a whole number of megabytes.")
        return int(setting) * 2**20
    if stats := jax.local_devices()[0].memory_stats():
        return stats["bytes_limit"]
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 2**33


def fits(examples: PyTree) -> bool:
    """Whether to keep these on the device. Otherwise each call gets the rows that it needs, from the host."""
    return 3 * sum(leaf.nbytes for leaf in jax.tree.leaves(examples)) <= memory()


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An array that JAX can adopt on a CPU, without a copy."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    space = np.empty(size + _ALIGNMENT, np.uint8)
    return space[-space.ctypes.data % _ALIGNMENT :][:size].view(dtype).reshape(shape)


def written(whole: PyTree[np.ndarray] | None, length: int, start: int, part: PyTree[np.ndarray] | None) -> PyTree:
    """`whole`, with as much of `part` from row `start` on as fits. The first part makes it, with `length` rows."""
    if whole is None:
        whole = jax.tree.map(lambda leaf: aligned_empty((length, *leaf.shape[1:]), leaf.dtype), part)
    for array, leaf in zip(jax.tree.leaves(whole), jax.tree.leaves(part), strict=False):
        array[start : start + len(leaf)] = leaf[: length - start]
    return whole


def _aligned(array: np.ndarray) -> np.ndarray:
    """On a CPU, JAX adopts an aligned NumPy array and copies any other. NumPy asks Linux for huge pages and JAX
    does not, and on those, scattered rows are read about a tenth faster.
    """
    if not on_cpu() or array.ctypes.data % _ALIGNMENT == 0:
        return array
    copy = aligned_empty(array.shape, array.dtype)
    copy[...] = array
    return copy


def replicated(tree: PyTree, mesh: Mesh | None) -> PyTree[Array]:
    """A copy on each of the mesh's devices. Every process must give the same values."""
    sharding = mesh and NamedSharding(mesh, _WHOLE)

    def put(leaf: Any) -> Array:
        if isinstance(leaf, jax.Array) and leaf.sharding.device_set == set(mesh.devices.flat if mesh else [first]):
            return leaf
        array = _aligned(np.asarray(leaf))
        return (
            jax.make_array_from_process_local_data(sharding, array, array.shape) if sharding else jax.device_put(array)
        )

    first = jax.local_devices()[0]
    return jax.tree.map(put, tree)


def to_device(examples: PyTree) -> PyTree:
    """On this process's devices, if they fit."""
    return replicated(examples, mesh_of(jax.local_devices())) if fits(examples) else examples


def on_each_device(function: Callable[[Any, Any], Any], mesh: Mesh | None) -> Callable[[Any, Any], Any]:
    """Each device calls `function(whole, its share)`. Shares are cut, and results joined, along the first axis."""
    if mesh is None:
        return function
    return jax.shard_map(function, mesh=mesh, in_specs=(_WHOLE, _SHARED_OUT), out_specs=_SHARED_OUT, check_vma=False)


def laid_out(tree: PyTree[Array], mesh: Mesh | None, shared_out: bool) -> PyTree[Array]:
    """Inside a program: cut along the first axis, evenly or not, or else whole on each device."""
    if mesh is None:
        return tree
    return jax.lax.with_sharding_constraint(tree, NamedSharding(mesh, _SHARED_OUT if shared_out else _WHOLE))


def lanes() -> int:
    """How many calls this process can usefully have under way."""
    return (os.process_cpu_count() or 1) if on_cpu() else 2 * jax.local_device_count()


def in_threads(program: Callable[[Any], Any], arguments: Iterable[Any], most: int) -> Iterator[Any]:
    """`program` of each argument, in order and on the host, with at most `most` calls under way.

    XLA cannot spread the small operations of one episode over a CPU's cores, but it runs calls from
    different threads side by side. On an accelerator, a second call hides the first one's transfers.
    """
    remaining = iter(arguments)
    count = min(most, lanes())

    def call(argument: Any) -> Any:
        return jax.device_get(program(argument))

    with ThreadPoolExecutor(count) as pool:
        pending = collections.deque(pool.submit(call, argument) for argument in itertools.islice(remaining, count))
        while pending:
            pending.extend(pool.submit(call, argument) for argument in itertools.islice(remaining, 1))
            yield pending.popleft().result()
