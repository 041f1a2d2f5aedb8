"""Where data is, and how to read it."""

import codecs
import dataclasses
import os
from collections.abc import Sequence

from jfsl.errors import InputError, check_count

LARGEST_IMAGE_SIZE = 1024


@dataclasses.dataclass(frozen=True)
class Source:
    """A named set or a path, with options for its reader.

    Attributes:
        location: the name of a data set, a folder of images, a table or an `.npz` file.
        encoding: a table's text encoding; UTF-8 by default.
        label_column: the column of labels; by default `label`, `class`, `category` or `target`.
        drop_columns: columns that are not features.
        image_size: the side to which images are resized. By default small images of one size keep it, and
            others become 84x84.
        class_depth: how many levels of folders make up a class's name, when images lie deeper than one.
    """

    location: str | os.PathLike[str]
    _: dataclasses.KW_ONLY
    encoding: str | None = None
    label_column: str | None = None
    drop_columns: Sequence[str] = ()
    image_size: int | None = None
    class_depth: int | None = None

    def __post_init__(self) -> None:
        if self.image_size is not None:
            check_count("image_size", self.image_size, 1, LARGEST_IMAGE_SIZE)
        if self.class_depth is not None:
            check_count("class_depth", self.class_depth, 1)
        if isinstance(self.drop_columns, str):
            object.__setattr__(self, "drop_columns", (self.drop_columns,))
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"Unknown encoding {self.encoding!r}. Try utf-16, gb18030 or cp1252.") from None
