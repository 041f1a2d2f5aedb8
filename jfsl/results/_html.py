"""The frame and the parts that all pages share. A page runs no script and loads nothing.

Users' text enters only through `text` and `named`. Other arguments here are HTML already, unless they say otherwise.
"""

import base64
import html
import importlib.resources
import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from jfsl.files import without_home, write_whole
from jfsl.results._tables import Table
from jfsl.text import shown

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def text(value: str, most: int = 200) -> str:
    return html.escape(shown(without_home(value), most))


def named(name: str, most: int = 60) -> str:
    """A name within a sentence. One that is cut short shows in full under the pointer."""
    whole = f' title="{text(name, 500)}"' if len(name) > most else ""
    return f"<bdi{whole}>{text(name, most)}</bdi>"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def data_address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def note(content: str) -> str:
    return f'<p class="note">{content}</p>'


def box(kind: str, parts: Iterable[str]) -> str:
    """Parts in a layout of the style sheet, such as "columns". Without any, nothing."""
    content = "".join(parts)
    return content and f'<div class="{kind}">{content}</div>'


def headed(title: str, *parts: str) -> str:
    return f"<div><h4>{title}</h4>{''.join(parts)}</div>"


def folded(summary: str, content: str, opened: bool = False) -> str:
    return f"<details{' open' * opened}><summary>{summary}</summary>{content}</details>"


def tabled(table: Table) -> str:
    """A `Table` escapes its own text. Its figures stay on one line with their intervals."""
    return box("scroll", [without_home(table.html()).replace(" ±", "&nbsp;±").replace("± ", "±&nbsp;")])


def provenance(command: str) -> str:
    """The command, which is plain text, and what it ran on."""
    import jax

    from jfsl.versions import versions

    software = {"Python": platform.python_version(), **versions()}
    devices = f"{jax.device_count()} x {jax.devices()[0].device_kind}"
    facts = {
        "Versions": ", ".join(f"{name} {version}" for name, version in software.items()),
        "Devices": f"{devices}, in {counted(jax.process_count(), 'process', 'processes')}",
        "System": f"{platform.system()} on {platform.machine()}",
    }
    lines = "".join(f"<p><b>{name}:</b> {text(value)}</p>" for name, value in facts.items())
    gaps = note("A word in capitals stands for a folder of your choice, or for something that was given in Python.")
    gaps *= bool(re.search(r"[ =][A-Z_]{3,}( |$)", command))
    return f"<pre>{html.escape(without_home(command))}</pre>{gaps}{lines}"


def write_html(
    path: Path, title: str, top: Sequence[str], sections: Mapping[str, str], style: str, overwrite: bool
) -> None:
    """`title` and the sections' names are plain text. Empty sections are left out."""
    kept = [(re.sub(r"\W+", "-", name.lower()), text(name), content) for name, content in sections.items() if content]
    sheet = importlib.resources.files("jfsl.results").joinpath("style.css").read_text("utf-8")
    lines = [
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>{text(title)}</title>\n<style>\n{sheet}{style}</style>\n<h1>{text(title)}</h1>",
        *top,
        "<nav>" + "".join(f'<a href="#{anchor}">{name}</a>' for anchor, name, _ in kept) + "</nav>",
        *(f'<section id="{anchor}"><h2>{name}</h2>\n{content}</section>' for anchor, name, content in kept),
        "</html>\n",
    ]
    page = "\n".join(lines).encode(errors="replace")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole({path: lambda file: file.write(page)}, overwrite=overwrite)
