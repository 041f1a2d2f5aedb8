"""The tables of methods, encoders and named data sets.

They feed the command line, the saved format and the conformance tests. They are plain data, with factories
named as "module:attribute", so reading them loads no JAX.
"""

from pkgutil import resolve_name as resolve

from jfsl.registry._catalogue import catalogue
from jfsl.registry._datasets import DATASETS, NamedSet, named_set
from jfsl.registry._encoders import ENCODERS, POOLINGS, EncoderEntry
from jfsl.registry._methods import (
    ALIASES,
    BASELINES,
    CONCEPT_METHOD,
    DEFAULT_HEAD,
    DEFAULT_METHOD,
    METHODS,
    Method,
    built_in,
    holds,
    method_for,
)
from jfsl.registry._published import (
    ARCHITECTURES,
    NGRAMS,
    ORIGINS,
    PRECISIONS,
    PRETRAINED,
    TIMM_RESNETS,
    Origin,
    Published,
)
from jfsl.registry._tasks import CLASSES, LABELS, UNITS, VALUES, ZERO_SHOT

__all__ = [
    "ALIASES",
    "ARCHITECTURES",
    "BASELINES",
    "CLASSES",
    "CONCEPT_METHOD",
    "DATASETS",
    "DEFAULT_HEAD",
    "DEFAULT_METHOD",
    "ENCODERS",
    "LABELS",
    "METHODS",
    "NGRAMS",
    "ORIGINS",
    "POOLINGS",
    "PRECISIONS",
    "PRETRAINED",
    "TIMM_RESNETS",
    "UNITS",
    "VALUES",
    "ZERO_SHOT",
    "EncoderEntry",
    "Method",
    "NamedSet",
    "Origin",
    "Published",
    "built_in",
    "catalogue",
    "holds",
    "method_for",
    "named_set",
    "resolve",
]
