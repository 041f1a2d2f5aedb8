"""The tables of methods, encoders and named data sets.

They feed the command line, the saved format and the conformance tests. They are plain data, with factories
named as "module:attribute", so reading them loads no JAX.
"""

import dataclasses
import pkgutil
from collections.abc import Mapping
from typing import Any


@dataclasses.dataclass(frozen=True)
class Method:
    """An entry's `..._with` is True, False, or the name of the option that turns the property on."""

    factory: str
    summary: str
    options: tuple[str, ...]
    takes: str = "images, vectors"
    trained_with: bool | str = False  # the head has parameters, and refuses to run untrained
    transductive_with: bool | str = False  # a query's scores depend on the other queries
    owns_encoder_with: bool | str = False  # the factory takes the encoder, and the head takes raw examples
    encoder_options: Mapping[str, Mapping[str, Any]] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class EncoderEntry:
    factory: str
    summary: str
    options: tuple[str, ...]
    takes: str = "images, vectors"
    trained: bool = True


@dataclasses.dataclass(frozen=True)
class NamedSet:
    reader: str  # called with the image size, or None
    summary: str
    download: bool


METHODS = {
    "protonet": Method("jfsl.heads:protonet", "distance to class means", ("distance", "scale")),
    "matching": Method(
        "jfsl.heads:matching",
        "cosine attention over examples",
        ("scale", "fce", "steps", "separate_encoders"),
        trained_with="fce",
        owns_encoder_with="separate_encoders",
    ),
    "relation": Method(
        "jfsl.heads:relation",
        "a learned comparison",
        ("width", "hidden", "transductive"),
        trained_with=True,
        transductive_with="transductive",
        owns_encoder_with="transductive",
        encoder_options={"conv4": {"pools": 2, "unpadded": 2}},
    ),
    "nearest": Method("jfsl.heads:nearest", "the nearest example", ("distance",)),
}

ENCODERS = {
    "identity": EncoderEntry("jfsl.encoders:identity", "the input itself", (), trained=False),
    "linear": EncoderEntry("jfsl.encoders:linear", "one affine map", ("width",)),
    "mlp": EncoderEntry("jfsl.encoders:mlp", "dense layers", ("width", "hidden", "layers")),
    "conv4": EncoderEntry("jfsl.encoders:conv4", "four convolution blocks", ("width", "pools", "unpadded"), "images"),
}

DATASETS = {
    "glyphs": NamedSet("jfsl.data._glyphs:glyphs", "distorted printed characters, rendered locally", False),
    "omniglot": NamedSet("jfsl.data._omniglot:omniglot", "1,623 handwritten characters in 4 rotations", True),
}

resolve = pkgutil.resolve_name


def holds(condition: bool | str, options: Mapping[str, Any]) -> bool:
    """Whether one of a method's `..._with` properties holds under these options."""
    return condition if isinstance(condition, bool) else bool(options.get(condition))


def catalogue() -> dict[str, list[dict[str, Any]]]:
    """What `jfsl list` shows: the methods, encoders and named data sets."""
    return {
        "methods": [
            {
                "name": name,
                "summary": method.summary,
                "takes": method.takes,
                "needs_training": method.trained_with,
                "transductive": method.transductive_with,
                "options": list(method.options),
            }
            for name, method in METHODS.items()
        ],
        "encoders": [
            {
                "name": name,
                "summary": encoder.summary,
                "takes": encoder.takes,
                "needs_training": encoder.trained,
                "options": list(encoder.options),
            }
            for name, encoder in ENCODERS.items()
        ],
        "datasets": [
            {"name": name, "summary": entry.summary, "download": entry.download} for name, entry in DATASETS.items()
        ],
    }
