"""Reading data for an encoder: one that the user names, or the one that suits it."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jfsl import registry, store
from jfsl.consent import parts_of
from jfsl.data import Data, Dataset, Wording, are_masks, check_wording, have_entities, load_data, read_dictionary
from jfsl.errors import InputError, check_choice
from jfsl.files import check_new
from jfsl.plugins import is_own
from jfsl.pretrained import for_tuning, is_vector_file, split_encoder, vector_source, with_pretrained
from jfsl.results import check_workbooks
from jfsl.source import USUAL_WORDS, Source, as_source

More = Callable[[Dataset], Sequence[str]]
_COLUMNS = 8192  # of a bag of words


def model_or_encoder(model: Any, encoder: Any) -> tuple[Any, Any]:
    """One of the two, or a model with the user's own encoder again. A model's folder as the encoder is the model."""
    if model and encoder is not None and not any(map(is_own, parts_of(encoder))):
        raise InputError("A model brings its own encoder. Give --model or --encoder, not both.")
    named = encoder in (*registry.ENCODERS, *registry.PRETRAINED)
    if (
        isinstance(encoder, str | Path)
        and not named
        and any(Path(encoder, name).expanduser().exists() for name in store.FILES)
    ):
        return encoder, None
    return model, encoder


def _with_words(
    dataset: Dataset, source: Source, names: Sequence[str], unpooled: bool, precision: str, more: More
) -> Dataset:
    """The data set, marked to be read word by word. `names` may have a source of vectors, and then a pooling."""
    if dataset.preprocessing.content != "texts":
        raise InputError(
            f"{dataset.source} holds {dataset.preprocessing.content}, but this method or encoder reads words. Give "
            "texts, or name their column with --text-column."
        )
    pooling = names[-1] if names and names[-1] in registry.POOLINGS else None
    sources = names[: -1 if pooling else None]
    bag = pooling is not None and not registry.ENCODERS[pooling].needs_vectors
    if len(sources) > (not bag) or (pooling and unpooled) or any(name in registry.POOLINGS for name in sources):
        raise InputError(
            f"The encoders {'+'.join(names)} do not fit here. Name one source of word vectors, then one way to use "
            "them, as in glove.txt+idf or mpnet+cnn. bow and tfidf take no vectors; signatures and drp-slda only those."
        )
    vectors = None if bag else vector_source(sources[0] if sources else None, dataset, precision, more(dataset))
    words = Wording(
        vectors,
        vectors.width if vectors else _COLUMNS,
        None if unpooled else pooling or "idf",
        source.max_words or USUAL_WORDS,
        read_dictionary(source),
        unpooled and have_entities(dataset.x),
    )
    shape = (words.length if unpooled else words.width,)
    return dataclasses.replace(
        dataset, preprocessing=dataclasses.replace(dataset.preprocessing, shape=shape, pretrained=(), words=words)
    )


def _for_concepts(
    source: Source, encoder: Any, precision: str, photos: bool, check: Callable[[Dataset], None], **reading: Any
) -> Dataset:
    """Texts become a bag of words. Pictures stay files, until their concepts are settled."""
    names, own = split_encoder(encoder)
    check(dataset := load_data(dataclasses.replace(source, image_size=None), decode=False, **reading))
    form = dataset.preprocessing
    if form.content == "texts":
        if names not in ((), ("tfidf",), ("bow",)) or getattr(registry.ENCODERS.get(own), "reads_words", False):
            raise InputError(f"Concepts are words of a bag, which {encoder} does not make. Use --encoder tfidf or bow.")
        return _with_words(dataset, source, names or ("tfidf",), False, precision, lambda dataset: ())
    check_wording(source, None)
    located = form.holds_images and not are_masks(source.concepts)
    if located and len(names) < 2 and (names or (photos and encoder is None)):
        _check_no_size(source)
        return with_pretrained(dataset, names, precision)
    if names or (located and own == "identity"):
        raise InputError(
            f"The encoder {encoder} does not go with these concepts. Keypoints and landmarks need conv4 or one "
            "pretrained image encoder, or resnet12; masks and lists need the input itself."
        )
    return dataset


def _check_no_size(source: Source) -> None:
    if source.image_size:
        raise InputError(
            "A pretrained encoder resizes images itself. Leave out --image-size, or give --encoder identity."
        )


def usual_method(data: Data, otherwise: str) -> str:
    return otherwise if as_source(data).concepts is None else registry.CONCEPT_METHOD


def with_usual_concepts(data: Data, methods: Sequence[Any]) -> Source:
    """A named set may have concepts of its own, for a method that needs some."""
    source = as_source(data)
    named, wanted = registry.named_set(source.location), any(registry.built_in(m).reads_concepts for m in methods)
    return as_source(source, named.concepts) if wanted and named and source.concepts is None else source


def read_for(
    data: Data,
    encoder: Any,
    precision: str,
    *,
    photos: bool = False,
    photo_files: bool = False,
    words: bool = False,
    more: More = lambda dataset: (),
    check: Callable[[Dataset], None] = lambda dataset: None,
    **reading: Any,
) -> Dataset:
    """The data, marked with the pretrained or word encoders that `encoder` names. Texts always get some.

    Args:
        photos: with no `encoder`, images get a pretrained one too, and do not stay pixels.
        photo_files: the same, but arrays of pixels stay as they are.
        words: the method reads words, whatever the encoder.
        more: further texts that the choice of encoder should suit.
        check: refuses the data before an encoder is downloaded for it.
    """
    check_choice("precision", precision, registry.PRECISIONS)
    names, own = split_encoder(encoder)
    source = as_source(data)
    if source.concepts is not None and not words:
        return _for_concepts(source, encoder, precision, photos, check, **reading)
    entry = registry.ENCODERS.get(own) if isinstance(own, str) else None
    if words or (entry and entry.reads_words) or any(n in registry.POOLINGS or is_vector_file(n) for n in names):
        check(dataset := load_data(data, decode=False, **reading))
        return _with_words(dataset, source, names, words or bool(entry and entry.reads_words), precision, more)
    check_wording(source, None)
    by_default = (photos or photo_files) and encoder is None
    if names or by_default:
        _check_no_size(source)
    check(dataset := load_data(data, decode=not (names or by_default), **reading))
    form = dataset.preprocessing
    if form.content == "texts" and own == "identity" and not names:
        names = (registry.NGRAMS,)
    pictured = by_default and (form.pixels if photos else form.content == "images")
    if names or (form.content == "texts" and not (form.pretrained or form.words)) or pictured:
        dataset = with_pretrained(
            dataset, names, precision, more(dataset) if form.content == "texts" and not names else ()
        )
    return for_tuning(dataset) if entry and entry.tunes_pretrained else dataset


def check_new_file(out: Any, suffix: str | tuple[str, ...], overwrite: bool) -> Path | None:
    """The file to write, which is refused before any work if it would replace something."""
    if out is None:
        return None
    path = Path(out).expanduser()
    suffixes = (suffix,) if isinstance(suffix, str) else suffix
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise InputError(f"{path} must be the name of a file that ends in {' or '.join(suffixes)}.")
    if path.suffix.lower() == ".xlsx":
        check_workbooks(path)
    if not overwrite:
        check_new(path)
    return path
