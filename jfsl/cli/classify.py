"""The commands that classify the user's own examples."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import jfsl
from jfsl.cli import options as o
from jfsl.cli.shared import python_arguments, reads

OwnMethod = Annotated[
    str | None,
    typer.Option(help="The model's method again, if it is your own.", metavar="MODULE:NAME", show_default=False),
]


def _show(sheet: Any, key: str, out: Path | None, as_json: bool) -> None:
    if as_json:
        print(json.dumps({key: sheet.records()}))
    elif out:
        print(f"Wrote {len(sheet):,} {key} to {out}")
    else:
        sheet.write(sys.stdout)


@reads("support", "queries")
def predict(
    support: o.SupportOrFitted,
    queries: o.Queries = None,
    out: o.OutAnswers = None,
    top_k: o.TopK = 1,
    coverage: o.Coverage = None,
    reject: o.Reject = None,
    descriptions: o.Descriptions = None,
    attributes: o.Attributes = None,
    method: o.Head = None,
    encoder: o.FixedEncoder = None,
    model: o.Model = None,
    assignments: o.Set = None,
    shot: o.Draw = None,
    seed: o.DrawSeed = 0,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
    query_encoding: o.QueryEncoding = None,
    query_text_column: o.QueryTextColumn = None,
    **shared: Any,
) -> None:
    """Label new examples, from a few labelled ones."""
    arguments = python_arguments(locals())
    _show(jfsl.predict(**arguments), "predictions", out, as_json)


@reads("support")
def fit(
    support: o.Support,
    out: o.OutFolder,
    add: o.Add = False,
    descriptions: o.Descriptions = None,
    attributes: o.Attributes = None,
    method: o.Head = None,
    encoder: o.FixedEncoder = None,
    model: o.Model = None,
    assignments: o.Set = None,
    shot: o.Draw = None,
    seed: o.DrawSeed = 0,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
    **shared: Any,
) -> None:
    """Save a classifier, and review its examples."""
    arguments = python_arguments(locals())
    review = jfsl.fit(**arguments).review
    print(json.dumps(review.to_dict()) if as_json else review)


@reads("support", "queries")
def explain(
    support: o.SupportOrFitted,
    queries: o.Queries = None,
    count: o.EvidenceCount = 3,
    by: o.By = "margin",
    for_class: o.ForClass = None,
    rank: o.Rank = None,
    report: o.Report = None,
    out: o.OutCells = None,
    overwrite: o.Overwrite = False,
    reject: o.Reject = None,
    descriptions: o.Descriptions = None,
    attributes: o.Attributes = None,
    method: o.Head = None,
    encoder: o.FixedEncoder = None,
    model: o.Model = None,
    assignments: o.Set = None,
    shot: o.Draw = None,
    seed: o.DrawSeed = 0,
    as_json: o.Json = False,
    query_encoding: o.QueryEncoding = None,
    query_text_column: o.QueryTextColumn = None,
    **shared: Any,
) -> None:
    """Show the examples, words or concepts behind each answer."""
    arguments = python_arguments(locals())
    explanations = jfsl.explain(**arguments)
    written = " and ".join(str(path) for path in (out, report) if path)
    if as_json or not written:
        print(json.dumps(explanations.to_dict()) if as_json else explanations)
    else:
        if explanations.concepts:  # The files have each query's concepts, and this is each class's.
            print(explanations.concepts.summary(count, rank), end="\n\n")
        print(f"Wrote {len(explanations):,} explanations to {written}")


@reads("unlabelled")
def suggest(
    unlabelled: o.Unlabelled,
    out: o.OutSheet = None,
    count: o.PickCount = 20,
    model: o.Model = None,
    method: OwnMethod = None,
    encoder: o.FixedEncoder = None,
    seed: o.DrawSeed = 0,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
    **shared: Any,
) -> None:
    """Pick the examples most worth labelling next.

    Fill in the column `label`, and give the file to `jfsl fit`, with --add if there is a classifier already.
    """
    arguments = python_arguments(locals())
    _show(jfsl.suggest(**arguments), "suggestions", out, as_json)
