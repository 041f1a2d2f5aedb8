"""Readers, named data sets and class splits. NumPy only: nothing here imports JAX."""

from jfsl.data._arrays import label_text, unit_rows
from jfsl.data._carried import columns_of, names_of
from jfsl.data._conform import as_pictures
from jfsl.data._dataset import TEXTS, Dataset, Preprocessing, Stage, objects
from jfsl.data._download import data_folder
from jfsl.data._images import picture_bytes, read_images
from jfsl.data._language import language, word_spans
from jfsl.data._load import Data, load_data
from jfsl.data._names import Descriptions, class_texts, read_descriptions
from jfsl.data._ngrams import BUCKETS, ngram_vectors
from jfsl.data._splits import Splits, SplitsLike, draw_splits, resolve_splits, unrotated

__all__ = [
    "BUCKETS",
    "TEXTS",
    "Data",
    "Dataset",
    "Descriptions",
    "Preprocessing",
    "Splits",
    "SplitsLike",
    "Stage",
    "as_pictures",
    "class_texts",
    "columns_of",
    "data_folder",
    "draw_splits",
    "label_text",
    "language",
    "load_data",
    "names_of",
    "ngram_vectors",
    "objects",
    "picture_bytes",
    "read_descriptions",
    "read_images",
    "resolve_splits",
    "unit_rows",
    "unrotated",
    "word_spans",
]
