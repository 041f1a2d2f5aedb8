"""What all pretrained encoders do alike: load their weights late, and encode examples in chunks, through a cache."""

import abc
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import jax
import numpy as np
import safetensors
from jaxtyping import Array, Float, PyTree

from jfsl import engine, store
from jfsl.encoders import Encoder
from jfsl.errors import InputError, check_choice
from jfsl.pretrained import _cache
from jfsl.pretrained._hub import Snapshot
from jfsl.pretrained._weights import Params
from jfsl.registry import PRECISIONS

Examples = Sequence[Any] | np.ndarray
_COMPARED = 8  # examples, by which the processes of a job tell that they were given the same


@functools.cache
def choose_precision(precision: str) -> str:
    """ "auto" is bfloat16 where the hardware multiplies it natively. Elsewhere it is slower than float32."""
    check_choice("precision", precision, PRECISIONS)
    if precision != "auto":
        return precision
    if jax.default_backend() != "cpu":
        return "bfloat16"
    details = Path("/proc/cpuinfo")
    return "bfloat16" if details.exists() and "avx512_bf16" in details.read_text() else "float32"


class Pretrained(abc.ABC):
    """A published model. Open one with `jfsl.pretrained.load`.

    Attributes:
        name, revision: the hub's name and commit, or a folder and a digest of its files.
        takes: "texts" or "images".
        width: the length of its vectors.
    """

    takes: ClassVar[str]
    chunk: ClassVar[int]  # examples that are read and encoded together
    width: int
    module: Any

    def __init__(self, snapshot: Snapshot, precision: str) -> None:
        self.snapshot, self.precision = snapshot, precision
        self.name, self.revision = snapshot.name, snapshot.revision

    def __repr__(self) -> str:
        return f"Pretrained({self.name!r}, revision={self.revision!r}, precision={self.precision!r})"

    @abc.abstractmethod
    def inputs(self, examples: Examples) -> PyTree[np.ndarray]:
        """The examples as arrays with one row each, for `apply` and `encoder`."""

    @abc.abstractmethod
    def apply(self, params: Params, inputs: PyTree[Array]) -> Float[Array, "n d"]:
        """The vectors of `inputs`: a pure function, which can be differentiated."""

    @abc.abstractmethod
    def _convert(self) -> Params: ...

    @abc.abstractmethod
    def _sample(self) -> PyTree[np.ndarray]:
        """A batch for `module`, from which the shapes of its parameters follow."""

    @abc.abstractmethod
    def _content(self, example: Any) -> bytes: ...

    @abc.abstractmethod
    def _encode(self, examples: Examples) -> Float[np.ndarray, "n d"]: ...

    def params(self) -> Params:
        """The published weights, in float32."""
        try:
            params = self._convert()
        except (KeyError, ValueError, OSError, safetensors.SafetensorError) as error:
            raise InputError(f"The weights of {self.name} are damaged or incomplete ({error!r}).") from None
        shapes = jax.eval_shape(lambda: self.module.init(jax.random.key(0), self._sample()))["params"]
        return store.fill(shapes, store.by_name(params), self.name)

    @functools.cached_property
    def encoder(self) -> Encoder:
        """An encoder of `inputs` that starts from the published weights, for training them further."""
        return Encoder(
            lambda key, x: {"params": self.params()},
            lambda variables, x, mask, context: (self.apply(variables["params"], x), None),
            ready=True,
        )

    @functools.cached_property
    def _frozen(self) -> Params:
        """The weights on the device, with the blocks' kernels already in the precision of their products."""

        def lowered(path: Any, leaf: np.ndarray) -> np.ndarray:
            kernel = path[0].key.startswith("block") and path[-1].key == "kernel"
            return leaf.astype(self.precision, copy=False) if kernel else leaf

        return jax.device_put(jax.tree.map_with_path(lowered, self.params()))

    def keys(self, examples: Examples) -> list[bytes]:
        """Under which the cache has their vectors."""
        return _cache.keys(f"{self.name} {self.revision} {self.precision}", map(self._content, examples))

    def _chunk(self, examples: Examples) -> Float[np.ndarray, "chunk d"]:
        """Only the vectors that the cache lacks are computed."""
        keys = self.keys(examples)
        known = _cache.read(keys, self.width)
        if missing := {key: example for key, example in zip(keys, examples, strict=True) if key not in known}:
            fresh = dict(zip(missing, self._encode(list(missing.values())), strict=True))
            _cache.write(fresh)
            known |= fresh
        return np.stack([known[key] for key in keys])

    def embed_one(self, example: Any) -> Float[np.ndarray, "1 d"]:
        """Without the cache, which for one short text would take a third of the time."""
        return self._encode([example])

    def embed(self, examples: Examples, advance: Callable[[int], None] | None = None) -> Float[np.ndarray, "n d"]:
        """One vector for each text, or for each image file or Pillow image. `advance` is told how many more are done.

        In a job of several processes, all must call it with the same examples. Each encodes a share, and gets all.
        """
        if isinstance(examples, str):
            raise InputError(f"Give a list of {self.takes}, even for one.")
        count, step = len(examples), self.chunk * jax.process_count()
        if jax.process_count() > 1:  # A folder's path and "auto" precision may differ between machines.
            sample = _cache.keys(self.revision, map(self._content, examples[:: count // _COMPARED + 1]))
            engine.check_same((count, self.width, sample), f"their pretrained encoder or its {self.takes}")
        vectors = np.empty((count, self.width), np.float32)
        for first in range(0, count, step):
            batch = examples[first : first + step]
            share = self._chunk([batch[min(i, len(batch) - 1)] for i in engine.share_of(len(batch))])
            vectors[first : first + step] = engine.gathered(share, len(batch))
            if advance:
                advance(len(batch))
        return vectors
