"""Answers written into a copy of the queries' `.h5ad` file."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jfsl.data import Data, Dataset
from jfsl.errors import InputError
from jfsl.source import as_source

SUFFIX = ".h5ad"


def original_of(queries: Data, target: Path | None, *inputs: Data) -> Path | None:
    """The file that `target` will be a copy of, if it is an `.h5ad` file. That is checked before any work."""
    if target is None or target.suffix.lower() != SUFFIX:
        return None
    locations = [as_source(each).location for each in (queries, *inputs)]
    paths = [Path(each).expanduser() if isinstance(each, str | os.PathLike) else Path() for each in locations]
    if paths[0].suffix.lower() != SUFFIX:
        raise InputError(f"{target} would be a copy of the queries, which must be an {SUFFIX} file too.")
    if target.exists() and any(path.is_file() and target.samefile(path) for path in paths):
        raise InputError(f"{target} is an input, which is never changed. Name another file for the copy.")
    return paths[0]


def annotate(
    original: Path, target: Path, queries: Dataset, columns: Mapping[str, Sequence[Any]], overwrite: bool
) -> None:
    from jfsl.data.h5ad import write_annotated

    answers = {name: cells for name, cells in columns.items() if name != "input"}
    write_annotated(original, target, queries.inputs, answers, overwrite=overwrite)
