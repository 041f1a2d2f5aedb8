"""Published text and image models in JAX, read from safetensors."""

from jfsl.pretrained._base import Pretrained, choose_precision
from jfsl.pretrained._bert import Tokens
from jfsl.pretrained._choice import (
    NGRAMS,
    check_language,
    is_vector_file,
    split_encoder,
    stage_vectors,
    vector_source,
    with_pretrained,
)
from jfsl.pretrained._load import load

__all__ = [
    "NGRAMS",
    "Pretrained",
    "Tokens",
    "check_language",
    "choose_precision",
    "is_vector_file",
    "load",
    "split_encoder",
    "stage_vectors",
    "vector_source",
    "with_pretrained",
]
