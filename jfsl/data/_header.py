"""Which row of a table names its columns, and what separates them."""

import contextlib
import csv
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from jfsl.data._labels import label_text
from jfsl.text import unguarded

FIRST_ROWS = 30  # that are not blank; the header is among them


class Header(NamedTuple):
    row: int  # from 0
    names: list[str]
    known: bool  # it has a name that the reader looks for
    title: str  # the first thing that stands above it


def names_in(cells: Iterable[object]) -> list[str]:
    return [label_text(unguarded(cell)) or f"Unnamed: {i}" for i, cell in enumerate(cells)]


def header_among(rows: Iterable[Sequence[object]], known: Collection[str]) -> Header:
    """The first row with a `known` name, if it is wider than all above it. Otherwise the first that is not blank."""
    first, widest, title = Header(0, [], False, ""), 0, ""
    for number, row in enumerate(rows):
        if not (filled := list(filter(None, map(label_text, row)))):
            continue
        if any(cell.casefold() in known for cell in filled):
            return Header(number, names_in(row), True, title) if len(filled) > widest else first
        if not widest:
            first, title = Header(number, names_in(row), False, ""), filled[0]
        # A header may leave its first column unnamed, and is no narrower for that.
        widest = max(widest, len(filled) + (len(filled) > 1 and not label_text(row[0])))
    return first


def header_of(lines: Sequence[str], known: Collection[str]) -> tuple[str, Header, int]:
    """The separator of a table that begins with these lines, its header, and the number of the line that ends it."""

    def split(separator: str) -> tuple[str, Header, int]:
        reader, rows, ends = csv.reader(lines, delimiter=separator, skipinitialspace=True), [], []
        with contextlib.suppress(csv.Error):  # A cell is too long for a name, so the header lies above it.
            for row in reader:
                rows.append(row)
                ends.append(reader.line_num)
        header = header_among(rows, known)
        return separator, header, ends[header.row] if ends else 0

    return max(map(split, ",;\t|"), key=lambda found: (found[1].known, len(found[1].names)))
