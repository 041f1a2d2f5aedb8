"""The program: its commands, and how it ends."""

import gc
import sys
from collections.abc import Callable, Iterable
from typing import Annotated

import typer

import jfsl
from jfsl.cli import classify, convert, research
from jfsl.cli.startup import message_of, prepare

_COMMANDS: dict[str, Callable[..., None]] = {
    "predict": classify.predict,
    "fit": classify.fit,
    "explain": classify.explain,
    "suggest": classify.suggest,
    "train": research.train,
    "evaluate": research.evaluate,
    "embed": research.embed,
    "convert": convert.convert,
    "list": research.list_,
}


def _version(asked: bool) -> None:
    if asked:
        print(f"jfsl {jfsl.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Few-shot learning in JAX. To begin: jfsl predict examples.csv new.csv"""


def _program(names: Iterable[str]) -> typer.Typer:
    program = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name in names:
        program.command(name)(_COMMANDS[name])
    return program


app = _program(_COMMANDS)


def run() -> None:
    """Typer builds every option of every command that it is given, so it gets only the one that is asked for."""
    asked = _COMMANDS.keys() & sys.argv[1:2]
    try:
        (_program(asked) if asked else app)(prog_name="jfsl")
    except Exception as error:
        if message := message_of(error):
            sys.exit(message)
        raise


def main() -> None:
    prepare()
    try:
        run()
    finally:
        gc.freeze()  # Spares the exit a search for garbage.
