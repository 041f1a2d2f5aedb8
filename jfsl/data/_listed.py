"""The image files that a table names. They lie within its folder, or within one that the user gives."""

# ruff: noqa: PTH100, PTH113, PTH118  Paths are compared as text, and a cell may be too long for `Path.is_file`.

import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from jfsl.data._folder import listing
from jfsl.data._labels import label_text
from jfsl.errors import InputError, some
from jfsl.source import Source

_ROWS_TO_TELL = 20
_REMEDY = "name the folder of the images with --image-folder"


class Entry(NamedTuple):
    row: object
    name: str
    label: str


class _Layout(NamedTuple):
    folder: Path
    by_class: bool

    def path(self, entry: Entry) -> str:
        """Without any "..", so that the file that is opened is the one that was checked."""
        path = os.path.join(self.folder, entry.label * self.by_class, entry.name.replace("\\", "/"))
        return os.path.abspath(path) if ".." in path else path


def _within(roots: Sequence[Path]) -> Callable[[str], bool]:
    """Links are followed, as they are in a folder of classes."""
    starts = tuple(os.path.join(whole(root), "") for root in roots for whole in (os.path.abspath, os.path.realpath))
    return lambda path: os.path.abspath(path).startswith(starts)


def _finder(within: Callable[[str], bool]) -> Callable[[str], Path | None]:
    """Finds a file, or else the only one whose name differs by letter case or by how its accents are stored."""

    @functools.cache
    def names(folder: Path) -> dict[str, Path | None]:
        found: dict[str, Path | None] = {}
        for path in listing(folder) if os.path.isdir(folder) else ():  # noqa: PTH112
            key = label_text(path.name).casefold()
            found[key] = None if key in found or not path.is_file() else path
        return found

    def find(text: str) -> Path | None:
        if not within(text):
            return None
        path = Path(text)
        return path if os.path.isfile(text) else names(path.parent).get(label_text(path.name).casefold())

    return find


def _layout(
    table: Path, roots: Sequence[Path], entries: Sequence[Entry], find: Callable[[str], Path | None]
) -> _Layout:
    """The first of the usual places that has most of the files, or else the only other folder that has."""
    sample = entries[:: max(1, len(entries) // _ROWS_TO_TELL)]

    def best(folders: Sequence[Path]) -> list[_Layout]:
        layouts = [_Layout(folder, by_class) for folder in folders for by_class in (False, True)]
        counts = {each: sum(find(each.path(entry)) is not None for entry in sample) for each in layouts}
        most = max([1, *counts.values()])
        return [each for each, count in counts.items() if count == most]

    others = [path for root in roots for path in listing(root) if path.is_dir()]
    own = [path for path in others if path.name.casefold().startswith(table.stem.casefold())]
    usual = [*roots, *own, *(path for path in others if path.name.casefold() == "images")]
    if found := best([*usual, Path()]):
        return found[0]
    if len(folders := {each.folder for each in best(others)}) > 1:
        raise InputError(f"{table}: its images may be those in {some(sorted(folders))}. To choose, {_REMEDY}.")
    return best(list(folders))[0] if folders else _Layout(usual[-1], False)


def _own_paths(folder: Path, entries: Sequence[Entry]) -> list[Path]:
    """As jfsl writes them: they may also start from the working folder, or from the root."""
    paths = (folder / name if os.path.isfile(folder / name) else Path(name).expanduser() for _, name, _ in entries)
    return [Path(os.path.abspath(path)) if ".." in path.parts else path for path in paths]


def _leads_out(table: Path, folder: Path, entry: Entry) -> InputError:
    return InputError(
        f"{table}, row {entry.row}: {entry.name!r} leads out of the folder {folder}, which a table may not. "
        f"Move the table, or {_REMEDY}."
    )


def check_once(place: object, paths: Sequence[Path], rows: Sequence[str]) -> None:
    """Refuse a file that is listed twice, which could be on both sides of an episode or of a split."""
    firsts: dict[str, str] = {}
    for path, row in zip(paths, rows, strict=True):
        if (first := firsts.setdefault(os.path.abspath(path), row)) != row:
            raise InputError(f"{place}: {first} and {row} both name {path}. List each image once.")


def listed_files(source: Source, column: str, entries: Sequence[Entry], queries: bool) -> list[Path]:
    """Each row's file. A data frame's paths are the caller's own, and may lead anywhere."""
    table, given = Path(source.location), Path(source.image_folder).expanduser() if source.image_folder else None
    if source.image_folder is not None and not (given and given.is_dir()):
        raise InputError(f"--image-folder {source.image_folder} is not a folder.")
    is_file, roots = isinstance(source.location, Path), list(dict.fromkeys([given or table.parent, table.parent]))
    within = _within(roots)
    if column == "input" or not (is_file or given):
        paths = _own_paths(roots[0], entries)
        for entry, own in zip(entries, paths, strict=True):
            if is_file and not (within(str(own)) or within(os.path.realpath(own))):
                raise _leads_out(table, roots[0], entry)
        return paths
    find = _finder(within)
    layout = _layout(table, roots, entries, find)
    wanted = [layout.path(entry) for entry in entries]
    if stray := next((entry for entry, path in zip(entries, wanted, strict=True) if not within(path)), None):
        raise _leads_out(table, roots[0], stray)
    found = list(map(find, wanted))
    if missing := [i for i, path in enumerate(found) if path is None]:
        rest = f" Of its {len(found):,} images, {len(missing):,} are missing." * (len(missing) > 1)
        raise InputError(
            f"{table}, row {entries[missing[0]].row}: there is no file {wanted[missing[0]][:300]}.{rest} Add what is "
            f"missing, remove those rows, or {_REMEDY}."
        )
    paths = list(filter(None, found))
    if not queries:
        check_once(table, paths, [f"row {entry.row}" for entry in entries])
    return paths
