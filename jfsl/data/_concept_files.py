"""What `--concepts` names, and the lists of members in GMT files, tables, JSON files and mappings."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jfsl.data._column_names import first_among
from jfsl.data._dataset import WHOLE
from jfsl.data._folder import listing
from jfsl.data._labels import label_text, note_lookalikes
from jfsl.data._texts import read_json, read_text
from jfsl.errors import InputError, check_count, log, some
from jfsl.source import Source

MOST_CONCEPTS = 10_000
_KEYWORD = re.compile(r"(parts|discover|wordnet)(?::(\d{1,18}))?")
_CONCEPT_COLUMNS = ("concept", "set", "gene_set", "geneset", "gs_name", "pathway", "list", "category", "group", "topic")
_MEMBER_COLUMNS = ("member", "gene", "gene_symbol", "genesymbol", "symbol", "target", "feature", "column", "word")
_EITHER_COLUMNS = ("term", "name", "source")

Lists = dict[str, list[str]]


def keyword(concepts: Any) -> tuple[str | None, int | None]:
    """Of "parts", "discover:30" or "wordnet:200", the word and any count."""
    match = _KEYWORD.fullmatch(concepts) if isinstance(concepts, str) else None
    if match and match[2]:
        check_count("The number of concepts", int(match[2]), 1, MOST_CONCEPTS)
    return (match[1], int(match[2]) if match[2] else None) if match else (None, None)


def concept_path(concepts: Any) -> Path | None:
    """The file or folder, unless the concepts are a keyword or are in memory."""
    if keyword(concepts)[0] or not isinstance(concepts, str | os.PathLike):
        return None
    path = Path(concepts).expanduser()
    if not os.fspath(concepts) or not path.exists():
        raise InputError(f"--concepts {concepts} is neither a path that exists nor parts, wordnet or discover.")
    return path


def where(concepts: Any) -> str:
    return os.fspath(concepts) if isinstance(concepts, str | os.PathLike) else "the concepts"


def origin(concepts: Any) -> str:
    """A digest by which a model knows the same concepts again."""
    digest, path = hashlib.sha256(), concept_path(concepts)
    if path:
        files = [file for file in listing(path) if file.is_file()] if path.is_dir() else [path]
        for file in files:
            digest.update(file.read_bytes())
    elif isinstance(concepts, Mapping):
        for name, members in concepts.items():
            listed = members.tolist() if isinstance(members, np.ndarray) else members
            digest.update(repr((name, sorted(listed, key=str) if isinstance(listed, set) else listed)).encode())
    else:
        digest.update((concepts.to_csv() if hasattr(concepts, "to_csv") else str(concepts)).encode())
    return digest.hexdigest()[:24]


def check_names(names: Iterable[str], place: str) -> tuple[str, ...]:
    names = tuple(names)
    if not 0 < len(names) <= MOST_CONCEPTS:
        raise InputError(f"{place} has {len(names):,} concepts, but must have from 1 to {MOST_CONCEPTS:,}.")
    if WHOLE in names or "" in names:
        raise InputError(f"{place}: a concept has no name, or the name {WHOLE!r}, which is taken. Give it another.")
    return names


def _gmt(path: Path, source: Source) -> Lists:
    lists: Lists = {}
    for number, line in enumerate(read_text(source, path, whole=False).split("\n"), 1):
        cells = [label_text(cell.strip().strip('"')) for cell in line.split("\t")]
        if not any(cells):
            continue
        if len(cells) < 2 or not cells[0]:
            raise InputError(
                f"{path}, line {number}: a GMT line is a name, a description and then the members, with tabs between "
                f"them, but this is {line[:60]!r}. Correct it or remove it."
            )
        if not any(cells[2:]):
            raise InputError(
                f"{path}, line {number}: the concept {cells[0]!r} is empty. Its members start in the third field, "
                "after a description. Add some, or remove the line."
            )
        members = list(filter(None, cells[2:]))
        if lists.setdefault(cells[0], members) != members:
            raise InputError(f"{path}, line {number}: an earlier line has the name {cells[0]!r} too. Rename one.")
    return lists


def _pairs(table: Any, source: Source) -> Iterator[tuple[str, str]]:
    from jfsl.data._text_frames import text_frame

    frame, place = text_frame(table, source, (*_CONCEPT_COLUMNS, *_MEMBER_COLUMNS, "name")), where(table)
    concept, member = first_among(_CONCEPT_COLUMNS, frame), first_among(_MEMBER_COLUMNS, frame)
    if (
        not (concept or member)
        and frame.head(1).map(str.casefold).isin(_CONCEPT_COLUMNS + _MEMBER_COLUMNS).all(axis=None)
        and len(frame)
    ):
        raise InputError(f"{place}: the header seems to be row {frame.index[0]}. Remove what stands above it.")
    others = [name for name in frame.columns if name not in (concept, member)]
    if len(others) == 1 and not (concept and member) and (concept or member):
        concept, member = concept or others[0], member or others[0]
    elif bool(concept) != bool(member):
        either = first_among(_EITHER_COLUMNS, frame)
        concept, member = concept or either, member or either
    elif not concept and len(others) == 2:  # A concept's name comes again with each of its members.
        concept, member = sorted(others, key=lambda name: len({name, *frame[name]} - {""}))
        if len({concept, *frame[concept]} - {""}) > (frame[concept] != "").sum():
            concept = None
        elif (frame[concept] == concept).any():  # There is no header.
            yield concept, member
        else:
            log.warning(f"{place}: the first row is taken as a header, and {concept!r} as the column of concepts.")
    if not (concept and member):
        raise InputError(
            f"{place} needs the columns concept and member, with a row for each member, but its header has "
            f"{some(frame.columns) or 'nothing'}."
        )
    for row, name, item in zip(frame.index, frame[concept], frame[member], strict=True):
        if not (name and item) and (name or item):
            fault = f"the concept {name!r} is empty" if name else f"{item!r} has no concept"
            raise InputError(f"{place}, row {row}: {fault} here. Fill in the cell, or remove the row.")
        if name:
            yield name, item


def _mapping(given: object, place: str) -> Lists:
    if not isinstance(given, Mapping) or any(
        isinstance(members, str | Mapping) or not isinstance(members, Iterable) for members in given.values()
    ):
        raise InputError(f'{place} must look like {{"concept": ["member", ...], ...}}, or be a file or a data frame.')
    lists = {label_text(name): list(filter(None, map(label_text, members))) for name, members in given.items()}
    if empty := [name for name, members in lists.items() if not members]:
        raise InputError(f"{place}: the concept {some(empty)} is empty. Give it members, or remove it.")
    return lists


def read_lists(source: Source) -> Lists:
    """Each concept's members, in the order of the file."""
    given, path, place = source.concepts, concept_path(source.concepts), where(source.concepts)
    if path and path.is_dir():
        raise InputError(f"{path} is a folder, but this data takes lists: a GMT file, a table or a JSON file.")
    if path and path.name.lower().endswith((".gmt", ".gmt.gz", ".gmt.txt")):
        lists = _gmt(path, source)
    elif path and path.suffix.lower() == ".json":
        lists = _mapping(read_json(path), place)
    elif path or hasattr(given, "columns"):
        lists = {}
        for name, member in _pairs(path or given, source):
            lists.setdefault(name, []).append(member)
    else:
        lists = _mapping(given, place)
    note_lookalikes(check_names(lists, place), place)
    return lists
