"""Which pretrained encoders a data set gets, and their vectors."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from jfsl import registry
from jfsl.data import BUCKETS, Dataset, Stage, as_pictures, language, ngram_vectors
from jfsl.errors import InputError, check_choice, log
from jfsl.pretrained._load import load

NGRAMS = Stage(registry.NGRAMS, "1", BUCKETS)
_DEFAULTS = {"English": ("minilm",), "Chinese": ("multilingual", "bert-chinese"), "mixed": ("multilingual",)}


def split_encoder(encoder: Any) -> tuple[tuple[str, ...], Any]:
    """The pretrained encoders that `encoder` names, joined by "+", and the encoder of jfsl's own that may follow."""
    if not isinstance(encoder, str | os.PathLike):
        return (), encoder
    text = os.fspath(encoder)
    names = [text] if Path(text).expanduser().is_dir() else [name.strip() for name in text.split("+")]
    own = names.pop() if names[-1] in registry.ENCODERS else None
    for name in names:
        if "/" not in name and not Path(name).expanduser().is_dir():
            check_choice("encoder", name, [*registry.PRETRAINED, *(registry.ENCODERS if len(names) == 1 else ())])
    return tuple(names), own


def _stage(name: str, dataset: Dataset, precision: str) -> Stage:
    model = None
    if name != NGRAMS.name:
        plain, at, revision = name.rpartition("@")
        pinned = at and not Path(name).expanduser().is_dir()
        model = load(plain, revision=revision, precision=precision) if pinned else load(name, precision=precision)
    takes, content = model.takes if model else "texts", dataset.preprocessing.content
    if takes != content:
        raise InputError(f"The encoder {name} takes {takes}, but {dataset.source} holds {content}.")
    return Stage(model.name, model.revision, model.width) if model else NGRAMS


def with_pretrained(dataset: Dataset, names: Sequence[str], precision: str, more: Sequence[Any] = ()) -> Dataset:
    """The data set, marked for these encoders or else those that suit it and any `more` texts. It says which."""
    dataset = as_pictures(dataset)
    if not names:
        kind = language(dataset.x) if dataset.preprocessing.content == "texts" else "photos"
        if kind == "English" and language(more) != "English":  # The other choices know many languages already.
            kind = "mixed"
        names = _DEFAULTS.get(kind, ("dinov2",))
        what = {"photos": "images", "mixed": "texts in mixed or other languages"}.get(kind, f"{kind} texts")
        chosen = " with ".join(registry.PRETRAINED[name].name for name in names)
        log.warning(f"The encoder for these {what} is {chosen}. --encoder names another.")
    stages = tuple(_stage(name, dataset, precision) for name in names)
    form = dataclasses.replace(dataset.preprocessing, shape=(sum(stage.width for stage in stages),), pretrained=stages)
    return dataclasses.replace(dataset, preprocessing=form)


def check_language(stages: Sequence[Stage], dataset: Dataset) -> None:
    """Say when texts in other languages meet an encoder that knows only English."""
    english = {registry.PRETRAINED[name].name for name in ("minilm", "mpnet")}
    if stages and all(stage.name in english for stage in stages) and language(dataset.x) != "English":
        log.warning(
            f"Some texts of {dataset.source} are not in English, which is all that {stages[0].name} knows. "
            "Fit with --encoder multilingual."
        )


def stage_vectors(
    stage: Stage, examples: np.ndarray, precision: str, advance: Callable[[int], None] | None = None
) -> Float[np.ndarray, "n width"]:
    if stage.name != NGRAMS.name:
        return load(stage.name, revision=stage.revision, precision=precision).embed(examples, advance)
    if advance:
        advance(len(examples))
    return ngram_vectors(examples)
