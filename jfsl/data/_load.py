"""From what the user names to a data set."""

import dataclasses
import os
from pathlib import Path
from typing import Any

from jfsl import registry
from jfsl.data._array_files import npy_files, read_arrays
from jfsl.data._batches import centred_apart
from jfsl.data._benchmarks import read_benchmark
from jfsl.data._concept_files import keyword, origin
from jfsl.data._conform import conform, decoded
from jfsl.data._dataset import Dataset, Reading
from jfsl.data._folder import read_folder
from jfsl.data._labels import note_lookalikes
from jfsl.data._masks import are_masks
from jfsl.data._memory import from_memory
from jfsl.data._pictures import picture_suffixes
from jfsl.data._preprocessing import Preprocessing
from jfsl.data._targets import target_names, values_in, with_labels
from jfsl.data._texts import clean, kind_of, read_text
from jfsl.data._words import check_wording
from jfsl.errors import InputError, log
from jfsl.source import NO_BOXES, VALUES, Source

# A name, a path, a `Source`, a `Dataset`, examples in memory, or those and their labels as a pair.
Data = Any

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".xlsx", ".parquet")


def _read_txt(source: Source, reading: Reading) -> Dataset | None:
    """One text on each line, unless the file is a table."""
    from jfsl.data._table import is_table

    content = read_text(source, Path(source.location), whole=False)
    lines = {number: line for number, line in enumerate(content.split("\n"), 1) if line.strip()}
    if (
        reading.labelled
        or not lines
        or is_table(source, reading.like, [line[:10_000] for line in list(lines.values())[:20]])
    ):
        return None
    dataset = from_memory([clean(line) for line in lines.values()], None, source, reading)
    return dataclasses.replace(dataset, inputs=[f"line {number}" for number in lines], source=str(source.location))


def _read(source: Source, reading: Reading) -> Dataset:
    location, path, like = source.location, Path(source.location).expanduser(), reading.like
    if isinstance(location, str) and location in registry.DATASETS:
        if path.exists():
            log.warning(f"{location} means the named data set. For the folder here, write ./{location}")
        side = like.shape[0] if like and len(like.shape) == 3 else source.image_size
        return registry.resolve(registry.DATASETS[location].reader)(side)
    source, suffix = dataclasses.replace(source, location=path), kind_of(path)
    if not location or not os.path.exists(path):  # noqa: PTH110  A text given in place of a path may be too long.
        raise InputError(
            f"{str(location)[:200]!r} is neither a path that exists nor a named data set "
            f"({', '.join(registry.DATASETS)})."
        )
    if path.is_dir() and not npy_files(path):
        return read_benchmark(source, reading) or read_folder(source, reading)
    if path.is_dir() or suffix in (".npz", ".npy"):
        dataset = read_arrays(path, reading.labelled, bool(names := target_names(source, like)))
        return dataset if dataset.targets is None else values_in(dataset.targets, dataset, names)
    if suffix == ".h5ad":
        from jfsl.data.h5ad import read_anndata

        return read_anndata(path, source, reading)
    if suffix in TABLE_SUFFIXES:
        from jfsl.data._table import read_table

        return (_read_txt(source, reading) if suffix == ".txt" else None) or read_table(source, reading)
    if suffix in picture_suffixes():
        return dataclasses.replace(from_memory([path], None, source, reading), source=str(path))
    raise InputError(
        f"Cannot read {path}. Give a folder of images or texts, an .npz, .npy or .h5ad file, or a table "
        f"({' '.join(TABLE_SUFFIXES)}). A spreadsheet program can save its own formats as .xlsx."
    )


def _looks_like_counts(dataset: Dataset) -> bool:
    x = dataset.x[:200]
    return len(dataset.preprocessing.columns or ()) >= 100 and x.max() > 1 and ((x >= 0) & (x == x.round())).all()


def _numbers_or_cells(dataset: Dataset, source: Source, like: Preprocessing | None) -> Dataset:
    """A table is one of cells if a model or `--values` says so, or if it has counts and comes with concepts."""
    form = dataset.preprocessing
    if form.content == "cells" or form.cells or form.units:
        return dataset
    if form.content == "numbers" and not (form.layer and form.columns is None):
        counted = source.concepts is not None and not source.values and _looks_like_counts(dataset)
        if like.cells if like else source.values in VALUES[:3] or counted:
            from jfsl.data.cells import as_cells

            return as_cells(dataset, source)
    return centred_apart(dataset)


def _check_options(dataset: Dataset, source: Source, like: Preprocessing | None) -> None:
    """Refuse options that would have no effect. Those about a file's parts may be meant for the support alone."""
    form = dataset.preprocessing
    if like and source.genes not in (None, like.cells and like.cells.asked):
        raise InputError("A model keeps its genes. Leave out --genes, or make a new model.")
    if source.label_column and form.task == registry.VALUES:
        raise InputError("--label-column has no effect in regression. Its tasks are named by --group-column.")
    needs = {"layer": form.layer, "gene_column": form.layer, "batch_column": form.batch_column}
    needs["genes"] = "cells" if form.content == "cells" or form.cells else None
    needs["image_folder"] = "images" if form.pixels else None
    if not like and (idle := [name for name, met in needs.items() if getattr(source, name) is not None and not met]):
        raise InputError(f"--{idle[0].replace('_', '-')} has no effect on {dataset.source}. Leave it out.")


def _with_parts(dataset: Dataset, source: Source, like: Preprocessing | None) -> Dataset:
    """Keypoints belong to the images, and so are read with them. Other concepts are a model's own."""
    given, known, own = source.concepts, like and like.concepts, dataset.preprocessing.concepts
    if like and not (known and known.kind == "parts"):
        if given is not None and not (known and known.origin == origin(given)):
            has = "other concepts" if known else "no concepts"
            raise InputError(f"The model has {has}, and keeps to that. Leave out --concepts, or make a new model.")
        return dataset
    if not dataset.preprocessing.holds_images or (given is None and (not known or own == known)):
        return dataset
    if not known and (keyword(given)[0] not in (None, "parts") or are_masks(given)):
        return dataset
    from jfsl.data.keypoints import with_keypoints

    return with_keypoints(dataset, source, known or None)


def _cropped(dataset: Dataset, source: Source, like: Preprocessing | None) -> Dataset:
    """Boxes belong to the images, so a model that was made on crops asks for those of new ones."""
    form = dataset.preprocessing
    if form.crop or (source.crop is None and not (like and like.crop and form.crop is None and form.pixels)):
        return dataset
    if not form.pixels:
        raise InputError(f"--crop is for images, and has no effect on {dataset.source}. Leave it out.")
    if source.crop_is(NO_BOXES):
        return dataclasses.replace(dataset, preprocessing=dataclasses.replace(form, crop=False))
    if source.crop is None and dataset.source != "cub":
        raise InputError(
            f"The model was made on images cropped to boxes. Give a table of the boxes of {dataset.source} as --crop, "
            "or --crop none to take its images as they are."
        )
    from jfsl.data._boxes import with_boxes

    return with_boxes(dataset, source)


def load_data(
    data: Data, *, like: Preprocessing | None = None, labelled: bool = True, decode: bool = True, queries: bool = False
) -> Dataset:
    """Read a named set, a path, a `Source`, a `Dataset`, examples in memory, or a pair `(examples, labels)`.

    Examples in memory are an array, a data frame, an `AnnData`, or a list of texts, paths or Pillow images.

    Args:
        like: a model's preprocessing, to follow.
        labelled: refuse examples without a label, unless they are cells of an `AnnData`.
        decode: turn pictures into pixels. Otherwise they stay files, so that they can be encoded as a stream.
        queries: the examples are to be labelled, so any labels or class folders that they have play no part.
    """
    source = data if isinstance(data, Source) else Source(data if isinstance(data, str | os.PathLike) else "the data")
    size, reading = source.image_size, Reading(like, labelled and not queries, queries)
    if size and like and like.shape[:2] != (size, size):
        raise InputError(f"--image-size is {size}, but the model takes examples of shape {like.shape}. Leave it out.")
    if like:
        check_wording(source, like.words)
    if isinstance(given := data.location if isinstance(data, Source) else data, Dataset):
        dataset = given
    elif isinstance(given, str | os.PathLike):
        dataset = _read(source, reading)
    else:
        paired = isinstance(given, tuple) and len(given) == 2 and not isinstance(given[0], str | os.PathLike)
        x, y = given if paired else (given, None)
        dataset = from_memory(x, y, dataclasses.replace(source, location="the data"), reading)
    if target_names(source, like) and dataset.targets is None and not queries and (dataset.classes or labelled):
        raise InputError(f"{dataset.source} has no numbers to predict. Give a table, with --target-column.")
    if like and dataset.preprocessing.task not in (registry.CLASSES, like.task):
        raise InputError(f"{dataset.source} is for {dataset.preprocessing.task}, but the model for {like.task}.")
    dataset = dataset if isinstance(given, Dataset) else with_labels(dataset, source, like)
    if not (isinstance(given, Dataset) or (isinstance(given, str) and given in registry.DATASETS) or queries):
        note_lookalikes(dataset.classes, dataset.source)
    dataset = _with_parts(_numbers_or_cells(dataset, source, like), source, like)
    dataset = _cropped(dataset, source, like)
    _check_options(dataset, source, like)
    if reading.labelled and not (dataset.preprocessing.layer and dataset.classes):
        dataset.check_labelled()
    elif reading.labelled and (blank := (dataset.y < 0).sum()):
        log.warning(f"{dataset.source}: {blank:,} cells have no label, and are left out. `jfsl predict` labels them.")
    if like:
        return conform(dataset, like, decode)
    dataset = decoded(dataset, None, size) if decode or size else dataset
    if not size:
        return dataset
    if dataset.x.dtype != "uint8":
        raise InputError(f"--image-size is for images with pixels from 0 to 255, which {dataset.source} lacks.")
    shape = (size, size, 1 if dataset.x.shape[3] < 3 else 3)
    return conform(dataset, dataclasses.replace(dataset.preprocessing, shape=shape), decode)
