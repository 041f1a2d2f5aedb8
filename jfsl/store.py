"""The saved format: `model.json` beside `weights.safetensors`, and the checkpoint of an unfinished run."""

import contextlib
import hashlib
import json
import operator
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from safetensors import safe_open

from jfsl.engine import Learner, Weights, weight_shapes
from jfsl.errors import InputError, some
from jfsl.files import check_holds_only, claimed, write_whole
from jfsl.schema import check_description, check_position, check_vocabulary

FORMAT_VERSION = 1
FILES = "model.json", "weights.safetensors", "checkpoint.safetensors", "recipe.json"
DESCRIPTION, WEIGHTS, CHECKPOINT, RECIPE = FILES
_NEXT = f"{WEIGHTS}.jfsl-next"  # New weights wait here until the description that has their checksum is in place.
_SEED = "seed-"  # and a number: a folder for each run of one recipe
_FAULTS = ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, MemoryError

Arrays = dict[str, np.ndarray]
Saved = tuple[dict[str, Any], Arrays]  # a description, and its arrays


def by_name(tree: Any) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="/"): leaf for path, leaf in leaves}


def _is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _stored(leaf: Any) -> np.ndarray:
    """safetensors takes no random keys, reads no bfloat16 from bytes, and scrambles what is not in C order."""
    array = np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf, order="C")
    return array.astype(np.float32) if array.dtype == jnp.bfloat16 else array


def _restored(array: np.ndarray, like: Any) -> Any:
    """The inverse of `_stored`."""
    if _is_key(like):
        return jax.random.wrap_key_data(jnp.asarray(array))
    return array.astype(like.dtype) if like.dtype == jnp.bfloat16 else array


def _serialise(tree: Any, metadata: dict[str, str] | None = None) -> bytes:
    return safetensors.numpy.save({name: _stored(leaf) for name, leaf in by_name(tree).items()}, metadata)


def _fits(array: np.ndarray, like: Any) -> bool:
    """Pixels may be bytes where floats are expected."""
    like = jax.eval_shape(jax.random.key_data, like) if _is_key(like) else like
    kind = "f" if like.dtype == jnp.bfloat16 else like.dtype.kind
    return array.shape == like.shape and (array.dtype.kind == kind or array.dtype == np.uint8)


def digest(tree: Any) -> str:
    return hashlib.sha256(_serialise(tree)).hexdigest()


def fill[Tree](template: Tree, arrays: Mapping[str, np.ndarray], origin: object) -> Tree:
    """Put saved arrays into a pytree of their shapes."""
    wanted = by_name(template)
    unfit = [name for name in wanted | dict(arrays) if name not in wanted or name not in arrays]
    unfit = unfit or [name for name, leaf in wanted.items() if not _fits(arrays[name], leaf)]
    if unfit:
        raise InputError(f"The arrays in {origin} do not fit the method and encoder: {some(unfit, 3)}.")
    return jax.tree.unflatten(jax.tree.structure(template), [_restored(arrays[name], wanted[name]) for name in wanted])


def shared_of(arrays: Mapping[str, np.ndarray]) -> Arrays | None:
    return {name.removeprefix("shared/"): array for name, array in arrays.items() if name.startswith("shared/")} or None


def fill_weights(learner: Learner, x: Any, way: int, arrays: Mapping[str, np.ndarray], origin: object) -> Weights:
    """A learner's weights for examples like `x`, from saved arrays."""
    return fill(weight_shapes(learner, x, way=way, shared=shared_of(arrays)), arrays, origin)


@contextlib.contextmanager
def blaming(path: Path) -> Iterator[None]:
    """What goes wrong in here is due to the contents of this file."""
    try:
        yield
    except InputError:
        raise
    except (*_FAULTS, safetensors.SafetensorError) as error:
        raise _damaged(path, error) from error


def _damaged(path: Path, error: Exception) -> InputError:
    cause = str(error).partition("\n")[0].rstrip(".") if isinstance(error, ValueError) else repr(error)
    return InputError(f"{path} is damaged, or not jfsl's ({cause}). Copy the folder again, or make the model anew.")


def _description(text: str | bytes, path: Path) -> dict[str, Any]:
    """The version comes first, since nothing else need be the same in a later one."""
    with blaming(path):
        description = json.loads(text)
        if type(version := description["format_version"]) is not int or version < 1:
            raise ValueError(f"format_version is {version!r}")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this jfsl reads {FORMAT_VERSION}. Upgrade jfsl."
            )
    try:
        check_description(description)
    except _FAULTS as error:
        raise _damaged(path, error) from error
    return description


def _contents(path: Path) -> bytes:
    """Nothing for a pipe or a device, whose reading might never end."""
    try:
        return path.read_bytes() if path.is_file() else b""
    except FileNotFoundError:  # Another run has just renamed it.
        return b""


def _own_files(folder: Path) -> set[str]:
    """Other libraries use the same file names, so ours are known by what they hold."""
    own = {_NEXT}
    with contextlib.suppress(OSError, *_FAULTS):
        if "jfsl" in json.loads(_contents(folder / DESCRIPTION))["versions"]:
            own |= {DESCRIPTION, WEIGHTS, RECIPE}
    if not (folder / CHECKPOINT).is_file():
        return own
    with contextlib.suppress(OSError, safetensors.SafetensorError), safe_open(folder / CHECKPOINT, "numpy") as file:
        if "jfsl" in (file.metadata() or {}):
            own |= {CHECKPOINT, WEIGHTS, RECIPE}
    return own


def check_writable(folder: Path, replace: bool) -> None:
    """Refuse a folder that holds anything but a model or a run, and unless `replace`, those too."""
    check_holds_only(folder, _own_files(folder))
    if replace:
        return
    if (folder / CHECKPOINT).exists():
        raise InputError(f"{folder} holds an unfinished run. Go on with --resume, or start anew with --overwrite.")
    if (folder / DESCRIPTION).exists():
        raise InputError(f"{folder} holds a model already. Name another folder, or replace it with --overwrite.")


@contextlib.contextmanager
def writing(folder: Path, replace: bool) -> Iterator[None]:
    """Claim a folder that `check_writable` passes. Only then is a run in it known to have stopped."""
    check_writable(folder, replace=True)
    with claimed(folder, FILES):
        check_writable(folder, replace)
        yield


def seed_folder(folder: Path, seed: int) -> Path:
    return folder / f"{_SEED}{seed}"


def seed_folders(folder: Path) -> dict[int, Path]:
    """Those that exist, by seed and in that order."""
    names = (re.fullmatch(f"{_SEED}(0|[1-9][0-9]*)", path.name) for path in folder.glob("*/"))
    return {seed: seed_folder(folder, seed) for seed in sorted(int(name[1]) for name in names if name)}


def _settle(folder: Path) -> None:
    """Put waiting weights in their place if the description is theirs. A write that was killed may have left some."""
    if (folder / _NEXT).is_file():
        digest = hashlib.sha256((folder / _NEXT).read_bytes()).hexdigest()
        if digest.encode() in _contents(folder / DESCRIPTION):
            (folder / _NEXT).replace(folder / WEIGHTS)


def write_model(folder: Path, description: Mapping[str, Any], weights: Any, recipe: Any = None) -> None:
    """The folder holds the old model until the description is renamed, and from then on the new one.

    An earlier model's recipe goes with it.
    """
    _settle(folder)
    data = _serialise(weights)
    whole = {"format_version": FORMAT_VERSION, **description, "weights_sha256": hashlib.sha256(data).hexdigest()}
    texts = {
        name: json.dumps(value, indent=1).encode() + b"\n"
        for name, value in ((RECIPE, recipe), (DESCRIPTION, whole))
        if value
    }
    writers = {folder / name: operator.methodcaller("write", each) for name, each in ({_NEXT: data} | texts).items()}
    write_whole(writers, overwrite=True)
    (folder / _NEXT).replace(folder / WEIGHTS)
    if not recipe:
        (folder / RECIPE).unlink(missing_ok=True)


def save(folder: Path, description: Mapping[str, Any], arrays: Any, overwrite: bool) -> None:
    """Write a model to a new or empty folder. `overwrite` replaces a model, but never other files."""
    with writing(folder, overwrite):
        write_model(folder, description, arrays)
        (folder / CHECKPOINT).unlink(missing_ok=True)


def read_model(folder: Path) -> Saved:
    """The description, checked, and the arrays. It writes nothing."""
    if not (folder / DESCRIPTION).is_file():
        unfinished = (folder / CHECKPOINT).exists()
        remedy = "Finish its run with `jfsl train --resume`." if unfinished else "Name one from `train` or `fit`."
        if seed := next(iter(seed_folders(folder).values()), None):
            remedy = f"It holds the models of several seeds. Name one, such as {seed}."
        raise InputError(f"{folder} is not a saved model: it has no {DESCRIPTION}. {remedy}")
    text = None
    # Another run may replace the model meanwhile. Its weights move from the first name to the second.
    while text != (text := (folder / DESCRIPTION).read_bytes()):
        description = _description(text, folder / DESCRIPTION)
        for name in (_NEXT, WEIGHTS):
            data = _contents(folder / name)
            if data and hashlib.sha256(data).hexdigest() == description.get("weights_sha256"):
                with blaming(folder / name):
                    arrays = safetensors.numpy.load(data)
                    check_vocabulary(description, shared_of(arrays) or {})
                return description, arrays
    raise InputError(f"{folder / WEIGHTS} is missing, damaged or from another model. Copy the folder again.")


def _checksum(text: str, arrays: Arrays) -> str:
    """safetensors has none of its own."""
    checksum = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        checksum.update(f"{name} {array.dtype} {array.shape}".encode())
        checksum.update(array.ravel().data)
    return checksum.hexdigest()


def write_checkpoint(folder: Path, description: Mapping[str, Any], tree: Any) -> None:
    """One file, so that replacing it is one step."""
    text = json.dumps({"format_version": FORMAT_VERSION, **description})
    arrays = jax.tree.map(_stored, by_name(tree))
    data = _serialise(arrays, {"jfsl": text, "sha256": _checksum(text, arrays)})
    write_whole({folder / CHECKPOINT: lambda file: file.write(data)}, overwrite=True)


def read_checkpoint(folder: Path) -> Saved:
    """The description and the arrays, from a folder that `check_writable` has passed."""
    with blaming(folder / CHECKPOINT), safe_open(folder / CHECKPOINT, "numpy") as file:
        metadata, arrays = file.metadata(), file.get_tensors()
        description = _description(metadata["jfsl"], folder / CHECKPOINT)
        if metadata.get("sha256") != _checksum(metadata["jfsl"], arrays):
            raise ValueError("its checksum is wrong")
        check_position(description)
    return description, arrays
