"""AnnData: `.h5ad` files, whose matrices stay on disk, and objects in memory."""

import contextlib
import dataclasses
import functools
import itertools
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from jfsl.data._batches import with_origins
from jfsl.data._column_names import CELL_LABEL_NAMES, LABEL_NAMES, find, first_among
from jfsl.data._dataset import Dataset, Reading
from jfsl.data._expression import Expression, values_of
from jfsl.data._genes import finder, read_aliases
from jfsl.data._labels import label_text
from jfsl.data._preprocessing import Preprocessing
from jfsl.data._table import with_targets
from jfsl.data._targets import target_names
from jfsl.data.cells import stated
from jfsl.errors import InputError, log, some
from jfsl.files import write_whole
from jfsl.source import Source

PREFIX = "jfsl_"


class _Contents(NamedTuple):
    obs: pd.DataFrame
    genes: Mapping[str, pd.DataFrame | None]  # by the name of each matrix; an embedding has none
    opened: Callable[[str], contextlib.AbstractContextManager[Any]]


@contextlib.contextmanager
def _file(path: Path | BinaryIO, mode: str = "r") -> Iterator[tuple[Any, Any]]:
    try:
        import anndata.io
        import h5py
    except ImportError:
        raise InputError(f"Reading {path} needs jfsl's extra `cells`: pip install anndata") from None
    try:
        with h5py.File(path, mode) as file:
            yield file, anndata.io
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, AttributeError) as error:
        if mode != "r":
            raise
        raise InputError(f"{path} is damaged, or not an .h5ad file of anndata 0.7 or later: {error}") from None


def _by_rows(matrix: Any) -> Any:
    return matrix.tocsr() if sparse.issparse(matrix) else matrix.to_numpy() if hasattr(matrix, "iloc") else matrix


def _on_disk(path: Path) -> _Contents:
    with _file(path) as (file, io):
        keys = {name: f"obsm/{name}" for name in file.get("obsm", ())}
        genes: dict[str, Any] = dict.fromkeys(keys)
        keys |= {name: f"layers/{name}" for name in file.get("layers", ())}
        keys |= {name: key for name, key in (("X", "X"), ("raw", "raw/X")) if key in file}
        tables = {key: io.read_elem(file[key]) for key in ("obs", "var", "raw/var") if key in file}
        genes |= {name: tables["raw/var" if name == "raw" else "var"] for name in keys if "obsm/" not in keys[name]}
        obs = tables["obs"].rename(columns=str)

    @functools.lru_cache(maxsize=1)
    def whole(name: str) -> Any:
        with _file(path) as (file, io):
            return _by_rows(io.read_elem(file[keys[name]]))

    @contextlib.contextmanager
    def opened(name: str) -> Iterator[Any]:
        """A matrix that is stored by genes has no cheap slices of cells, so it is read whole, and stays sparse."""
        with _file(path) as (file, io):
            element = file[keys[name]]
            by_cells = element.attrs.get("encoding-type") == "csr_matrix"
            yield element if hasattr(element, "dtype") else io.sparse_dataset(element) if by_cells else whole(name)

    return _Contents(obs, genes, opened)


def _in_memory(data: Any) -> _Contents:
    """anndata keeps `X` as the layer None, unless it stays in its file."""
    found = {name: (matrix, None) for name, matrix in data.obsm.items()}
    layers = {**data.layers, "X": data.X}
    found |= {name: (matrix, data.var) for name, matrix in layers.items() if name and matrix is not None}
    found |= {"raw": (data.raw.X, data.raw.var)} if data.raw is not None else {}
    genes = {name: var for name, (_, var) in found.items()}
    return _Contents(data.obs.rename(columns=str), genes, lambda name: contextlib.nullcontext(_by_rows(found[name][0])))


def _cell_names(obs: pd.DataFrame) -> list[str]:
    names = [str(name) for name in obs.index]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} (cell {row})" for row, name in enumerate(names)]


def _labels(obs: pd.DataFrame, source: Source, reading: Reading, place: str) -> tuple[str | None, list[str]]:
    """pandas writes a missing label as "nan" once it is made text."""
    usual = [reading.like.label_column if reading.like else None, "label", *CELL_LABEL_NAMES, *LABEL_NAMES]
    column = first_among([source.label_column] if source.label_column else usual, obs.columns)
    if column is None and not reading.queries and (reading.labelled or source.label_column):
        raise InputError(
            f"{place} has no column {source.label_column or 'cell_type'!r} in obs, but "
            f"{some(obs.columns, 10) or 'none'}. Name the column of labels with --label-column."
        )
    if column is None or reading.queries:
        return column, [""] * len(obs)
    return column, ["" if label == "nan" else label for label in map(label_text, obs[column].astype(object))]


def _layer(contents: _Contents, source: Source, like: Preprocessing | None, place: str) -> str:
    """The one that is named; or else the first whose values a model takes, or without one, the least changed."""
    embedded = like.layer if like and not like.cells else None
    name = source.layer or embedded
    if name is not None:
        name = name.removeprefix(".").removeprefix("layers/").removeprefix("obsm/")
    usual = [each for each in (like.layer if like else None, "X", "counts", "raw") if each and each in contents.genes]
    if name not in contents.genes and (name or not usual):
        raise InputError(
            f"{place} has no matrix {name or 'X'!r}, but {some(contents.genes, 10)}. Name one with --layer."
        )
    kinds = [like.cells.values] if like and like.cells else ["counts", "logged"]
    for kind, each in itertools.product(kinds, [] if name or source.values or len(usual) < 2 else usual):
        with contents.opened(each) as matrix:
            values = values_of(matrix)
        if values.serve_as(kind):
            if each != usual[0]:
                log.warning(f"{place}: the values of {usual[0]} do not suit, so {each} is read. --layer names another.")
            return each
    return name or usual[0]


def _genes(var: pd.DataFrame, source: Source, like: Preprocessing | None, place: str) -> tuple[str, ...]:
    """The column that is named; or else the index, unless another column has more of a model's genes."""
    if source.gene_column and (column := find(source.gene_column, list(var.columns))):
        names = [label_text(name) for name in var[column].astype(object)]
        return tuple(str(index) if name in ("", "nan") else name for name, index in zip(names, var.index, strict=True))
    if source.gene_column and source.gene_column != var.index.name and not like:
        raise InputError(
            f"{place} has no column {source.gene_column!r} in var, but {some(var.columns, 10) or 'none'}. Name another "
            "with --gene-column, or leave it out for the index."
        )
    texts = [var[name] for name in var if like and like.columns and not pd.api.types.is_numeric_dtype(var[name])]
    choices = [tuple(map(label_text, cells.to_numpy(object))) for cells in (var.index, *texts)]
    return max(choices, key=lambda names: sum(map(bool, map(finder(names, {}), (like and like.columns) or ()))))


def read_anndata(data: Any, source: Source, reading: Reading) -> Dataset:
    """`data` is a path or an `AnnData`. An embedding, or any matrix under `--values plain`, is plain numbers."""
    place, like = str(source.location), reading.like
    contents = _on_disk(data) if isinstance(data, Path) else _in_memory(data)
    if contents.obs.index.empty:
        raise InputError(f"{place} holds no cells.")
    column, labels = _labels(
        contents.obs, source, reading._replace(queries=True) if target_names(source, like) else reading, place
    )
    layer = _layer(contents, source, like, place)
    var = contents.genes[layer]
    x: Any
    genes = None if var is None else _genes(var, source, like, place)
    with contents.opened(layer) as matrix:
        if len(matrix.shape) != 2 or not matrix.shape[1] or matrix.dtype.kind not in "biuf":
            raise InputError(f"{place}: {layer} is not a matrix of numbers. Name another with --layer.")
        if plain := var is None or source.values == "plain" or bool(like and like.layer and not like.cells):
            x = np.array(matrix[:].toarray() if sparse.issparse(matrix[:1]) else matrix[:], np.float32, order="C")
        else:
            values, rows = stated(values_of(matrix), source, place), np.arange(matrix.shape[0])
            x = Expression(
                functools.partial(contents.opened, layer), rows, matrix.shape[1], values, read_aliases(source)
            )
    form = Preprocessing(x.shape[1:], columns=genes, label_column=column, content="numbers" if plain else "cells")
    dataset = Dataset.from_labels(x, labels, _cell_names(contents.obs), place, dataclasses.replace(form, layer=layer))
    return with_targets(with_origins(dataset, contents.obs, source, like), contents.obs, source, reading)


def write_annotated(
    original: Path, copy: Path, inputs: Sequence[str], columns: Mapping[str, Sequence[Any]], *, overwrite: bool = False
) -> None:
    """A copy of the file whose `obs` has these columns for the cells in `inputs`, in place of any that jfsl wrote."""

    def fill(target: BinaryIO) -> None:
        with original.open("rb") as source:
            shutil.copyfileobj(source, target)
        with _file(target, "r+") as (file, io):
            group, cells = file["obs"], _cell_names(io.read_elem(file["obs"]))
            frame = pd.DataFrame(dict(columns), list(inputs)).reindex(cells).add_prefix(PREFIX)
            order = [str(name) for name in group.attrs["column-order"] if not name.startswith(PREFIX)]
            for name in [name for name in group if name.startswith(PREFIX)]:
                del group[name]
            for name, values in frame.items():
                if pd.api.types.is_numeric_dtype(values):
                    io.write_elem(group, name, values.to_numpy())
                else:  # Older readers lack pandas' own type for strings.
                    io.write_elem(
                        group, name, pd.Categorical(values, pd.Index(sorted({*values.dropna()})).astype(object))
                    )
            group.attrs["column-order"] = [*order, *frame.columns]

    copy.parent.mkdir(parents=True, exist_ok=True)
    write_whole({copy: fill}, overwrite=overwrite)
