"""jfsl's own encoders."""

import dataclasses
from collections.abc import Mapping
from typing import Any


@dataclasses.dataclass(frozen=True)
class EncoderEntry:
    factory: str
    summary: str
    options: tuple[str, ...]
    takes: str = "images, vectors"
    trained: bool = True
    reads_words: bool = False
    needs_vectors: bool = False  # of words; otherwise it makes a bag of them
    by_rarity: bool = False  # it weighs words by the texts that it was fitted on
    tunes_pretrained: bool = False  # it takes the inputs of the pretrained encoder before it, and not its vectors
    reads_concepts: bool = False
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # its own defaults for a `Recipe`


def _of_words(factory: str, summary: str, *options: str, trained: bool = False, **more: Any) -> EncoderEntry:
    return EncoderEntry(f"jfsl.encoders:{factory}", summary, options, "texts", trained, reads_words=True, **more)


ENCODERS = {
    "identity": EncoderEntry("jfsl.encoders:identity", "the input itself", (), trained=False),
    "linear": EncoderEntry("jfsl.encoders:linear", "one affine map", ("width",)),
    "adapter": EncoderEntry("jfsl.encoders:adapter", "a small change to good features", ("rank",), "vectors"),
    "mlp": EncoderEntry("jfsl.encoders:mlp", "dense layers", ("width", "hidden", "layers")),
    "conv4": EncoderEntry("jfsl.encoders:conv4", "four convolution blocks", ("width", "pools", "unpadded"), "images"),
    "resnet12": EncoderEntry(
        "jfsl.encoders:resnet12", "four residual blocks", ("width", "wide", "pools", "average", "precision"), "images"
    ),
    "concept-mlp": EncoderEntry(
        "jfsl.encoders:concept_mlp",
        "dense layers for each concept",
        ("width", "layers", "dropout", "shared", "normalise", "gain_rate"),
        reads_concepts=True,
        settings={"learning_rate": 1e-4},
    ),
    "tuned": EncoderEntry(
        "jfsl.pretrained:tuned",
        "the pretrained encoder before it, trained further",
        ("length",),
        "texts, images",
        tunes_pretrained=True,
        settings={"learning_rate": 2e-5, "episodes": 1000},
    ),
    "bow": _of_words("bow", "a bag of words"),
    "tfidf": _of_words("tfidf", "a bag of words, weighted by rarity", by_rarity=True),
    "mean": _of_words("mean", "the mean of the word vectors", needs_vectors=True),
    "idf": _of_words("idf", "word vectors, weighted by rarity", needs_vectors=True, by_rarity=True),
    "cnn": _of_words("cnn", "filters over word vectors", "filters", trained=True, needs_vectors=True),
    "bilstm": _of_words("bilstm", "an LSTM with attention", "hidden", "attention", trained=True, needs_vectors=True),
}
# Like a pretrained encoder, these run once on each text, and a trained encoder may follow them.
POOLINGS = tuple(name for name, entry in ENCODERS.items() if entry.reads_words and not entry.trained)
