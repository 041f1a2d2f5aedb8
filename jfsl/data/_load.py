"""From what the user names to a data set."""

import dataclasses
import os
from pathlib import Path
from typing import Any

from jfsl import registry
from jfsl.data._arrays import read_npz
from jfsl.data._conform import conform, decoded
from jfsl.data._dataset import Dataset, Preprocessing, Reading
from jfsl.data._folder import read_folder
from jfsl.data._images import picture_suffixes
from jfsl.data._memory import from_memory
from jfsl.data._texts import clean, read_text
from jfsl.data._words import check_wording
from jfsl.errors import InputError, log
from jfsl.source import Source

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
    source, suffix = dataclasses.replace(source, location=path), path.suffix.lower()
    if not location or not os.path.exists(path):  # noqa: PTH110  A text given in place of a path may be too long.
        raise InputError(
            f"{str(location)[:200]!r} is neither a path that exists nor a named data set "
            f"({', '.join(registry.DATASETS)})."
        )
    if path.is_dir():
        return read_folder(source, reading)
    if suffix == ".npz":
        return read_npz(path, reading.labelled)
    if suffix in TABLE_SUFFIXES:
        from jfsl.data._table import read_table

        return (_read_txt(source, reading) if suffix == ".txt" else None) or read_table(source, reading)
    if suffix in picture_suffixes():
        return dataclasses.replace(from_memory([path], None, source, reading), source=str(path))
    raise InputError(
        f"Cannot read {path}. Give a folder of images or texts, an .npz file or a table ({' '.join(TABLE_SUFFIXES)})."
    )


def load_data(
    data: Data, *, like: Preprocessing | None = None, labelled: bool = True, decode: bool = True, queries: bool = False
) -> Dataset:
    """Read a named set, a path, a `Source`, a `Dataset`, examples in memory, or a pair `(examples, labels)`.

    Examples in memory are an array, a data frame, or a list of texts, paths or Pillow images.

    Args:
        like: a model's preprocessing, to follow.
        labelled: refuse examples without a label.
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
    elif isinstance(data, str | os.PathLike | Source) and isinstance(source.location, str | os.PathLike):
        dataset = _read(source, reading)
    else:
        paired = isinstance(given, tuple) and len(given) == 2 and not isinstance(given[0], str | os.PathLike)
        x, y = given if paired else (given, None)
        dataset = from_memory(x, y, dataclasses.replace(source, location="the data"), reading)
    if reading.labelled:
        dataset.check_labelled()
    if like:
        return conform(dataset, like, decode)
    dataset = decoded(dataset, None, size) if decode or size else dataset
    if not size:
        return dataset
    if dataset.x.dtype != "uint8":
        raise InputError(f"--image-size is for images with pixels from 0 to 255, which {dataset.source} lacks.")
    shape = (size, size, 1 if dataset.x.shape[3] < 3 else 3)
    return conform(dataset, dataclasses.replace(dataset.preprocessing, shape=shape), decode)
