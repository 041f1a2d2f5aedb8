"""Reading data for an encoder: one that the user names, or the one that suits it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jfsl import registry, store
from jfsl.data import Data, Dataset, load_data
from jfsl.errors import InputError, check_choice
from jfsl.pretrained import split_encoder, with_pretrained
from jfsl.source import Source


def model_or_encoder(model: Any, encoder: Any) -> tuple[Any, Any]:
    """At most one of the two. A model's folder that is given as the encoder is the model."""
    if model and encoder is not None:
        raise InputError("A model brings its own encoder. Give --model or --encoder, not both.")
    named = encoder in (*registry.ENCODERS, *registry.PRETRAINED)
    if (
        isinstance(encoder, str | Path)
        and not named
        and any(Path(encoder, name).expanduser().exists() for name in store.FILES)
    ):
        return encoder, None
    return model, encoder


def read_for(
    data: Data,
    encoder: Any,
    precision: str,
    *,
    photos: bool = False,
    more: Callable[[Dataset], Sequence[str]] = lambda dataset: (),
    **reading: Any,
) -> Dataset:
    """The data, marked with the pretrained encoders that `encoder` names. Texts always get some.

    Args:
        photos: with no `encoder`, images get a pretrained one too, and do not stay pixels.
        more: further texts that the choice of encoder should suit.
    """
    check_choice("precision", precision, registry.PRECISIONS)
    names, own = split_encoder(encoder)
    by_default = photos and encoder is None
    if (names or by_default) and isinstance(data, Source) and data.image_size:
        raise InputError(
            "A pretrained encoder resizes images itself. Leave out --image-size, or give --encoder identity."
        )
    dataset = load_data(data, decode=not (names or by_default), **reading)
    form = dataset.preprocessing
    if form.content == "texts" and own == "identity" and not names:
        names = (registry.NGRAMS,)
    if names or (form.content == "texts" and not form.pretrained) or (by_default and form.pixels):
        return with_pretrained(
            dataset, names, precision, more(dataset) if form.content == "texts" and not names else ()
        )
    return dataset


def check_new_file(out: Any, suffix: str, overwrite: bool) -> Path | None:
    """The file to write, which is refused before any work if it would replace something."""
    if out is None:
        return None
    path = Path(out).expanduser()
    if path.suffix.lower() != suffix or path.is_dir():
        raise InputError(f"{path} must be the name of a file that ends in {suffix}.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Name another file, or replace it with --overwrite.")
    return path
