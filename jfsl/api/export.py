"""An evaluation as files: tables for a paper, each episode's figures, and the episodes for another library."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import jax
import numpy as np

from jfsl import engine
from jfsl.api.scoring import Scorer
from jfsl.errors import InputError
from jfsl.files import check_new, without_home, write_whole
from jfsl.registry import CLASSES
from jfsl.results import Evaluation, Sheet, Sweep

_SHEETS = {"results.csv": "results", "comparisons.csv": "comparisons", "episodes.csv": "episodes"}
_FILES = ("tables.md", "tables.tex", *_SHEETS, "indices.npz")
_MOST_ROWS, _ROWS_AT_ONCE = 2**28, 2**20


def export_folder(export: str | os.PathLike[str] | None, rows: int, overwrite: bool) -> Path | None:
    """The folder to write, which is refused before any work if that would replace something."""
    if export is None:
        return None
    folder = Path(export).expanduser()
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give --export a folder.")
    for name in () if overwrite else _FILES:
        check_new(folder / name)
    if rows > _MOST_ROWS:
        raise InputError(f"These episodes have {rows:,} rows, and an export may have {_MOST_ROWS:,}. Lower --episodes.")
    return folder


def _indices(scorer: Scorer, evaluation: Evaluation) -> dict[str, np.ndarray]:
    sizes, count, field = (evaluation.way, evaluation.shot, evaluation.query), scorer.episodes, scorer.field
    step = min(count, max(1, _ROWS_AT_ONCE // (sizes[0] ** 2 * sum(sizes[1:]))))

    def arrays(first: int) -> dict[str, np.ndarray]:
        support, query, targets = engine.drawn(*scorer.sampler(sizes), scorer.seed, range(first, first + step))
        found: dict[str, Any] = {"classes": np.where(support.class_mask, support.class_ids, -1)}
        for name, part, truth in (("support", support, support.targets), ("query", query, targets)):
            found[name] = np.where(part.mask, field.rows.take(part.features, mode="clip"), -1).astype(np.int32)
            if evaluation.task == CLASSES:
                found[f"{name}_labels"] = np.where(part.mask & truth.any(2), truth.argmax(2), -1).astype(np.int16)
            else:
                found[f"{name}_targets"] = truth
        return found

    joined = jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *map(arrays, range(0, count, step)))
    return {f"{evaluation.way}way_{evaluation.shot}shot/{name}": array for name, array in joined.items()}


def write_export(folder: Path, outcome: Evaluation | Sweep, scorer: Scorer, overwrite: bool) -> None:
    field = scorer.field
    arrays: dict[str, Any] = {
        "class_names": field.first.classes,
        "rows": field.rows,
        "inputs": without_home(list(field.first.inputs)),
    }
    for evaluation in outcome.each_size():
        arrays |= _indices(scorer, evaluation)

    def text(content: str) -> Callable[[BinaryIO], object]:
        return lambda file: file.write(without_home(content).encode(errors="backslashreplace"))

    def sheet(what: str) -> Callable[[BinaryIO], object]:
        frame = outcome.to_frame(what)
        return Sheet(without_home(frame.astype(object).where(frame.notna(), "").to_dict("list"))).fill

    writers = text(outcome.to_markdown()), text(outcome.to_latex()), *map(sheet, _SHEETS.values())
    folder.mkdir(parents=True, exist_ok=True)
    paths = (folder / name for name in _FILES)
    files = dict(zip(paths, (*writers, lambda file: np.savez_compressed(file, **arrays)), strict=True))
    write_whole(files, overwrite=overwrite)
