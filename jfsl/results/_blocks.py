"""Results that are sentences and plain tables, shown alike in a terminal and in a notebook."""

import abc
import html
from collections.abc import Mapping, Sequence
from typing import Any

from jfsl.errors import check_choice
from jfsl.results._tables import Table
from jfsl.text import table

Block = str | Sequence[Sequence[str]]  # a paragraph, or rows under a header
PREVIEWED = 20  # rows of a long result that a notebook shows


def as_html(blocks: Sequence[Block]) -> str:
    def written(block: Block) -> str:
        if isinstance(block, str):
            return "<p>" + html.escape(block).replace("\n", "<br>") + "</p>"
        return Table("", block[0], block[1:]).html()

    # A notebook would read text between dollar signs as mathematics, but for these classes.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(written, blocks))}</div>'


class InBlocks(abc.ABC):
    """A result that shows as its `_blocks`."""

    @abc.abstractmethod
    def _blocks(self) -> list[Block]: ...

    def __str__(self) -> str:
        return "\n\n".join(block if isinstance(block, str) else table(block) for block in self._blocks())

    def _repr_html_(self) -> str:
        return as_html(self._blocks())


def preview_note(count: int, things: str) -> list[Block]:
    return [f"The first {PREVIEWED} of {count:,} {things}. to_frame() has all."] if count > PREVIEWED else []


def chosen_frame(what: str, tables: Mapping[str, Sequence[Mapping[str, Any]]]) -> Any:
    """One of several lists of records, as a pandas data frame."""
    import pandas as pd

    check_choice("table", what, tuple(tables))
    return pd.DataFrame(list(tables[what]))
