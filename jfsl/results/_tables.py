"""Results as tables: for a terminal, a notebook, Markdown and LaTeX. Users' text stays text in each."""

import html
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from jfsl.text import shown, table

_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {"[": "{[}", "]": "{]}", "*": "{*}"}
_LATEX |= {
    character: f"\\text{name}{{}}"
    for character, name in zip(
        "\\~^<>|", ["backslash", "asciitilde", "asciicircum", "less", "greater", "bar"], strict=True
    )
}
_PLUS_MINUS = re.compile(r"\+-(?= \d)")


class Table(NamedTuple):
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def _written(self, escape: Any, plus_minus: str) -> tuple[str, list[list[str]]]:
        def cell(text: str) -> str:
            return plus_minus.join(map(escape, _PLUS_MINUS.split(shown(text, 1000))))

        return cell(self.caption), [list(map(cell, row)) for row in (self.header, *self.rows)]

    def __str__(self) -> str:
        caption, rows = self._written(str, "+-")
        return f"{caption}\n\n{table(rows)}"

    def markdown(self) -> str:
        caption, (header, *rows) = self._written(lambda text: re.sub(r"[\\`*_\[\]<>|#&$~]", r"\\\g<0>", text), "±")
        return f"{caption}\n\n" + "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))

    def latex(self) -> str:
        """It needs the package booktabs."""
        caption, rows = self._written(lambda text: text.translate(str.maketrans(_LATEX)), r"$\pm$")
        header, *body = (" & ".join(row) + r" \\" for row in rows)
        columns = f"\\begin{{tabular}}{{{'l' * len(self.header)}}}"
        lines = (
            r"\centering",
            f"\\caption{{{caption}}}",
            columns,
            r"\toprule",
            header,
            r"\midrule",
            *body,
            r"\bottomrule",
        )
        return "\n".join([r"\begin{table}", *lines, r"\end{tabular}", r"\end{table}"])

    def html(self) -> str:
        caption, (header, *rows) = self._written(html.escape, "±")
        lines = [f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows]
        top = "".join(f"<th>{cell}</th>" for cell in header)
        # A notebook would read text between dollar signs as mathematics, but for these classes.
        opening = f'<table class="tex2jax_ignore mathjax_ignore"><caption>{caption}</caption>'
        return f"{opening}<thead><tr>{top}</tr></thead><tbody>{''.join(lines)}</tbody></table>"
