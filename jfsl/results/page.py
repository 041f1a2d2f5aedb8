"""Explanations as one self-contained web page."""

import html
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from jfsl.data import Dataset
from jfsl.results import figures
from jfsl.results._concepts import ConceptImportance
from jfsl.results._explanations import Explanation, Explanations
from jfsl.results._html import box, counted, data_address, headed, named, note, provenance, tabled, text, write_html
from jfsl.results._tables import Table
from jfsl.results.gallery import Gallery, captioned, picture_of
from jfsl.results.projection import Cloud, projection
from jfsl.text import shown

MOST_QUERIES = 60
_MOST_STRIPS, _MOST_ANSWERS, _LONGEST_TEXT = 12, 12, 3000
_WEIGHTS = {
    "example": "An example's weight is its likeness to the query.",
    "name": "A name's weight is its likeness to the query.",
    "word": "A word's weight is its share of the answer's lead, or of the method's attention.",
    "topic": "A topic's weight is its words' share of the attention.",
    "routing": "A routing weight is an example's share of its class's prototype.",
    "concept": "A concept's weight is its margin, or its inverse distance.",
}


def _image(figure: Figure, description: str) -> str:
    """The letters stay text, so the browser's fonts show any script."""
    file = io.BytesIO()
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format="svg", metadata={"Date": None})
    return f'<p><img alt="{text(description)}" src="{data_address(file.getvalue(), "svg+xml")}"></p>'


def highlighted(content: str, spans: Mapping[str, Sequence[tuple[int, int]]]) -> str:
    """The text as HTML, with the words of each concept marked. A word of several goes to the first."""
    owners = {span: (i, name) for i, name in reversed(list(enumerate(spans))) for span in spans[name]}
    pieces, done = [], 0
    for (start, end), (i, name) in sorted(owners.items()):
        if done <= start and end <= _LONGEST_TEXT:
            mark = f'<mark class="m{i % 4}" title="{html.escape(name)}">{html.escape(content[start:end])}</mark>'
            pieces += [html.escape(content[done:start]), mark]
            done = end
    return "".join(pieces) + html.escape(content[done:_LONGEST_TEXT]) + "..." * (len(content) > _LONGEST_TEXT)


def _has_places(found: ConceptImportance | None) -> bool:
    return found is not None and (found.points is not None or found.masks is not None)


def _article(
    each: Explanation,
    found: ConceptImportance | None,
    row: int,
    queries: Dataset,
    pictures: Mapping[str, str],
    own: str,
) -> Iterator[str]:
    """`pictures` are the support's examples by name, and `own` is the query's picture, all as HTML."""
    content, spans = queries.x[row] if queries.preprocessing.content == "texts" else each.input, {}
    if found and found.spans:
        content, spans = found.examples[row], {e.name: found.spans[row].get(e.name, []) for e in each.evidence}
    for word in (e.name for e in each.evidence if e.kind == "word"):
        spans[word] = [m.span() for m in re.finditer(rf"(?<![a-z]){re.escape(word)}(?![a-z])", content, re.IGNORECASE)]
    yield f"<article><h3>{named(each.label, 120)} ({each.probability:.2f})</h3>"
    yield note(f"Ahead of {named(each.runner_up, 120)}.")
    yield own + note(named(each.input, 300)) if own else f'<p dir="auto">{highlighted(content, spans)}</p>'
    if found and _has_places(found):
        yield _image(figures.parts(found, row, max(len(each.evidence), 1)), f"The top concepts of {each.input}")
    pictured = [e for e in each.evidence if e.name in pictures]
    if pictured:
        weights = (f"{'likeness' if e.kind == 'example' else e.kind} {e.weight:.2f}" for e in pictured)
        examples = captioned(zip((pictures[e.name] for e in pictured), weights, strict=True))
        yield box("nearest", ["<p>The nearest examples of that class:</p>", examples])
    yield '<table class="evidence">'
    for e in (e for e in each.evidence if e not in pictured):
        style = f' class="m{list(spans).index(e.name) % 4}"' if spans.get(e.name) else ""
        yield f"<tr><td>{e.weight:.3g} {e.kind}</td><td><bdi{style}>{text(e.name)}</bdi></td></tr>"
    yield "</table></article>"


def _which(count: int, explanations: Explanations) -> str:
    queries = counted(len(explanations), "query", "queries")
    return f"the first {count} of the {queries}" if count < len(explanations) else f"the {queries}"


def _overview(explanations: Explanations, cloud: Cloud | None) -> str:
    counts = Counter(each.label for each in explanations)
    rows = [[shown(label, 60), f"{count:,}"] for label, count in counts.most_common(_MOST_ANSWERS)]
    rest = note(f"The commonest {len(rows)} of {len(counts):,}.") * (len(rows) < len(counts))
    parts = [headed("Answers", rest, tabled(Table("", ["answer", "queries"], rows)))]
    if cloud:
        about = f"Dots are {_which(len(cloud.queries), explanations)}, in the colour of their best class."
        parts.append(headed("The support and the queries", projection(cloud, about)))
    return box("columns", parts)


def _strips(found: ConceptImportance, rank: str | None) -> Iterator[str]:
    for label in found.labels[:_MOST_STRIPS]:
        concept = rank or next(c.name for c in found.of_class(label) if c.name != found.names[0])
        yield _image(figures.strip(found, concept, label), f"{label}, ranked by {concept}")


def write_page(
    path: Path,
    explanations: Explanations,
    queries: Dataset,
    classifier: str,
    command: str,
    pictures: Mapping[str, Any] | None = None,
    cloud: Cloud | None = None,
    *,
    overwrite: bool = False,
) -> None:
    """Write the page.

    Args:
        queries: the first ones, each of which gets a card.
        classifier: a few words on what answered.
        pictures: those of the support's examples that the evidence names.
        cloud: the features to project.
    """
    found, gallery, cards = explanations.concepts, Gallery(), list[str]()
    nearest = {name: gallery.picture(picture, name, name) for name, picture in sorted((pictures or {}).items())}
    for row in range(len(queries)):
        pictured = not _has_places(found) and picture_of(queries, row) is not None
        own = gallery.example(queries, row) if pictured else ""
        cards += _article(explanations[row], found, row, queries, nearest, own)
    kinds = {e.kind for each in explanations for e in each.evidence}
    about = [f"Each of {_which(len(queries), explanations)}, under its answer and that answer's probability."]
    about += [sentence for kind, sentence in _WEIGHTS.items() if kind in kinds]
    sections = {"Overview": _overview(explanations, cloud)}
    if found:
        sections["Concepts by class"] = _image(figures.heat_map(found, explanations.count), "Concepts by class")
    if found and _has_places(found):
        sections["Images by their distance to a concept's prototype"] = "".join(_strips(found, explanations.rank))
    sections |= {"Queries": note(" ".join(about)) + box("cards", cards), "Reproduce it": provenance(command)}
    write_html(path, "Explanations", [note(f"Answers of {text(classifier)}.")], sections, gallery.style, overwrite)
