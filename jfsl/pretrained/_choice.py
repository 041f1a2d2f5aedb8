"""Which pretrained encoders a data set gets, and their vectors."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from jfsl import registry
from jfsl.data import (
    BUCKETS,
    FROM_FILE,
    Dataset,
    Preprocessing,
    Stage,
    as_pictures,
    have_entities,
    language,
    ngram_vectors,
    vector_width,
)
from jfsl.errors import InputError, check_choice, log
from jfsl.files import without_home
from jfsl.plugins import check_spelling, is_plugin
from jfsl.pretrained._load import load

NGRAMS = Stage(registry.NGRAMS, "1", BUCKETS)
_VECTOR_SUFFIXES = (".vec", ".txt", ".bin", ".gz", ".zip")
_DEFAULTS = {"English": ("minilm",), "Chinese": ("multilingual", "bert-chinese"), "mixed": ("multilingual",)}
_FOR_ENTITIES = {"English": ("bert",), "Chinese": ("bert-chinese",), "mixed": ("multilingual",)}
_FOR_WORDS = {"English": "minilm", "Chinese": "multilingual", "mixed": "multilingual"}


def split_encoder(encoder: Any) -> tuple[tuple[str, ...], Any]:
    """The fixed stages that `encoder` names, joined by "+", and the encoder of jfsl's own that may follow.

    The stages are pretrained encoders, or a source of word vectors and one of `registry.POOLINGS`.
    """
    if not isinstance(encoder, str | os.PathLike):
        return (), encoder
    text = os.fspath(encoder)
    names = [text] if Path(text).expanduser().exists() else [name.strip() for name in text.split("+")]
    follows = is_plugin(names[-1]) or (names[-1] in registry.ENCODERS and names[-1] not in registry.POOLINGS)
    own = names.pop() if follows else None
    for name in names:
        check_spelling("encoder", name)
        if name in registry.POOLINGS or Path(name).expanduser().exists():
            continue
        if Path(name).suffix.lower() in _VECTOR_SUFFIXES:
            raise InputError(f"There is no file of word vectors at {name}.")
        if "/" not in name:
            check_choice("encoder", name, [*registry.PRETRAINED, *(registry.ENCODERS if len(names) == 1 else ())])
    return tuple(names), own


def is_vector_file(name: str) -> bool:
    return name not in (*registry.PRETRAINED, *registry.ENCODERS) and Path(name).expanduser().is_file()


def stage_for(name: str, dataset: Dataset, precision: str, entities: bool = False) -> Stage:
    model = None
    if name != NGRAMS.name:
        plain, at, revision = name.rpartition("@")
        pinned = at and not Path(name).expanduser().is_dir()
        model = load(
            plain if pinned else name, revision=revision if pinned else None, precision=precision, entities=entities
        )
    takes, content = model.takes if model else "texts", dataset.preprocessing.content
    if takes != content:
        raise InputError(f"The encoder {name} takes {takes}, but {dataset.source} holds {content}.")
    return Stage(without_home(model.name), model.revision, model.width, entities) if model else NGRAMS


def _kind(dataset: Dataset, more: Sequence[str]) -> str:
    kind = language(dataset.x) if dataset.preprocessing.content == "texts" else "photos"
    # The other choices know many languages already.
    return "mixed" if kind == "English" and language(more) != "English" else kind


def vector_source(name: str | None, dataset: Dataset, precision: str, more: Sequence[str] = ()) -> Stage:
    """A file of word vectors, or the pretrained encoder to distil them from: by default one that suits the texts."""
    if name is None:
        name = _FOR_WORDS[_kind(dataset, more)]
        log.warning(
            f"Word vectors are distilled from {registry.PRETRAINED[name].name}. --encoder names another source."
        )
    if is_vector_file(name):
        return Stage(without_home(name), FROM_FILE, vector_width(Path(name).expanduser()))
    return stage_for(name, dataset, precision)


def with_pretrained(dataset: Dataset, names: Sequence[str], precision: str, more: Sequence[Any] = ()) -> Dataset:
    """The data set, marked for these encoders or else those that suit it and any `more` texts. It says which."""
    dataset = as_pictures(dataset)
    entities = dataset.preprocessing.content == "texts" and have_entities(dataset.x)
    if not names:
        kind = _kind(dataset, more)
        names = (_FOR_ENTITIES if entities else _DEFAULTS).get(kind, ("dinov2",))
        what = {"photos": "images", "mixed": "texts in mixed or other languages"}.get(kind, f"{kind} texts")
        chosen = " with ".join(registry.PRETRAINED[name].name for name in names)
        log.warning(f"The encoder for these {what} is {chosen}. --encoder names another.")
    stages = tuple(stage_for(name, dataset, precision, entities) for name in names)
    shape = (sum(stage.width for stage in stages),)
    form = dataclasses.replace(dataset.preprocessing, shape=shape, pretrained=stages, words=None)
    return dataclasses.replace(dataset, preprocessing=form)


def check_language(form: Preprocessing, dataset: Dataset) -> None:
    """Say when texts in other languages meet an encoder that knows only English."""
    english = {registry.PRETRAINED[name].name for name in ("minilm", "mpnet", "bert")}
    stages = (form.words.vectors,) if form.words and form.words.vectors else form.pretrained
    if stages and all(stage.name in english for stage in stages) and language(dataset.x) != "English":
        log.warning(
            f"Some texts of {dataset.source} are not in English, which is all that {stages[0].name} knows. "
            "Fit with --encoder multilingual."
        )


def stage_vectors(
    stage: Stage, examples: np.ndarray, precision: str, advance: Callable[[int], None] | None = None
) -> Float[np.ndarray, "n width"]:
    if stage.name == NGRAMS.name:
        vectors = ngram_vectors(examples)
    else:
        model = load(stage.name, revision=stage.revision, precision=precision, entities=stage.entities)
        if model.width != stage.width:
            raise InputError(f"{stage.name} gives {model.width} features, but the saved model expects {stage.width}.")
        if len(examples) != 1 or model.takes != "texts":
            return model.embed(examples, advance)
        vectors = model.embed_one(examples[0])
    if advance:
        advance(len(examples))
    return vectors
