"""Matching genes, or any other columns, by name or through a table of identifiers or orthologs."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from jfsl.data._concept_files import Lists, where
from jfsl.data._labels import label_text
from jfsl.errors import InputError, log, some
from jfsl.source import Source

_VERSION = re.compile(r"^(ens[a-z]*\d+)\.\d+$")
_LEAST_OVERLAP = 0.2
_GENE_COLUMNS = ("gene", "gene_symbol", "symbol", "gene name", "gene stable id", "ensembl", "name", "human", "mouse")
REMEDY = "Name the column of gene names with --gene-column, or give a table of identifiers or orthologs as --gene-map."

Aliases = Mapping[str, Sequence[str]]


def _key(name: str) -> str:
    return _VERSION.sub(r"\1", name.casefold())


def read_aliases(source: Source) -> Aliases:
    """The names in one row of `--gene-map` stand for each other, so it serves in either direction."""
    if source.gene_map is None:
        return {}
    given, aliases = source.gene_map, defaultdict[str, list[str]](list)
    if isinstance(given, Mapping):
        rows = [[label_text(name), label_text(other)] for name, other in given.items()]
    elif hasattr(given, "columns") or (isinstance(given, str | os.PathLike) and Path(given).expanduser().is_file()):
        from jfsl.data._text_frames import text_frame

        frame = text_frame(given, source, _GENE_COLUMNS)
        if frame.shape[1] < 2:
            raise InputError(f"--gene-map needs two columns of names, but its first row has {some(frame.columns)}.")
        rows = [list(frame.columns), *frame.to_numpy().tolist()]  # A header names no gene, and so does no harm.
    else:
        raise InputError(
            f"--gene-map {str(given)[:200]} is not a file. Give a table whose rows list names of one gene."
        )
    for row in rows:
        for name in filter(None, row):
            aliases[_key(name)] += filter(None, row)
    return aliases


def finder(names: Sequence[str], aliases: Aliases) -> Callable[[str], list[int]]:
    """Gives a name's places among `names`: as typed; else without case and Ensembl's version; else by its aliases."""
    exact, loose = defaultdict(list), defaultdict(list)
    for place, name in enumerate(names):
        exact[name].append(place)
        loose[_key(name)].append(place)

    def find(name: str) -> list[int]:
        if places := exact.get(name) or loose.get(_key(name)):
            return places
        return sorted({place for alias in aliases.get(_key(name), ()) for place in loose.get(_key(alias), ())})

    return find


def match_lists(lists: Lists, columns: Sequence[str], source: Source, data: str) -> dict[str, list[int]]:
    """Each concept's places among the columns. It reports the overlap, and leaves out concepts that have none."""
    find, place = finder(columns, read_aliases(source)), where(source.concepts)
    found = {name: find(name) for name in dict.fromkeys(member for members in lists.values() for member in members)}
    lost = [name for name, places in found.items() if not places]
    overlap = (
        f"{len(found) - len(lost):,} of the {len(found):,} names in {place} are among the {len(columns):,} of {data}"
    )
    if len(found) - len(lost) < _LEAST_OVERLAP * min(len(found), len(columns)):
        raise InputError(f"Only {overlap}. It lacks {some(lost, 3)}, and has {some(columns, 3)}. {REMEDY}")
    matched = {name: sorted({i for member in members for i in found[member]}) for name, members in lists.items()}
    log.warning(f"{overlap}." + (f" It lacks {some(lost, 3)}." if lost else ""))
    return without_empty(matched, f"{data} has none of their members")


def without_empty(concepts: dict[str, list[int]], reason: str) -> dict[str, list[int]]:
    empty = [name for name, places in concepts.items() if not places]
    if len(empty) == len(concepts):
        raise InputError(f"Every concept is empty ({some(empty, 3)}), as {reason}. Give other concepts.")
    if empty:
        log.warning(f"The concepts {some(empty, 3)} are empty, and left out: {reason}.")
    return {name: places for name, places in concepts.items() if places}
