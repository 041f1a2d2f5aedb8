"""The names by which columns are known. It needs no pandas, which is slow to import."""

import re
from collections.abc import Iterable
from typing import Any

CELL_LABEL_NAMES = ("cell_type", "celltype", "cell_ontology_class", "cell type", "cell.type")
LABEL_NAMES = (
    *("label", "labels", "class", "category", "target", "intent", "标签", "类别", "分类", "class_name"),
    *CELL_LABEL_NAMES,
)
FILE_NAMES = ("image", "file", "filename", "file_name", "file name", "image_name", "image_path", "path", "photo")
# `input` is the column that `predict` and `suggest` write.
TEXT_NAMES = ("text", "sentence", "utterance", "文本", "input")
IDENTIFIER = re.compile(r"(?i:(.*[ _.-])?id|index|idx|row|#|barcode)|.*[a-z]I[Dd]|Unnamed: 0(\.\d+)?|序号|编号")


def find(name: str, columns: list[str]) -> str | None:
    """The column of this name, or else the only one that differs from it by letter case."""
    alike = [column for column in columns if column.casefold() == name.strip().casefold()]
    return name if name in columns else alike[0] if len(alike) == 1 else None


def first_among(names: Iterable[str | None], columns: Iterable[Any]) -> str | None:
    """The column of the first name that has one."""
    columns = list(columns)
    return next(filter(None, (find(name, columns) for name in names if name)), None)


def source_columns(features: tuple[str, ...]) -> set[str]:
    """The columns that these features are read from, casefolded. `z[0]`, `z[1]`, ... come from one column of lists."""
    return {key.casefold() for name in features for key in (name, name.rpartition("[")[0])}
