"""Readers, named data sets and class splits. NumPy only: nothing here imports JAX."""

from jfsl.data._arrays import label_text, unit_rows
from jfsl.data._carried import columns_of, names_of
from jfsl.data._conform import as_pictures
from jfsl.data._dataset import FROM_FILE, TEXTS, Dataset, Preprocessing, Stage, Wording, objects
from jfsl.data._download import data_folder
from jfsl.data._images import picture_bytes, read_images
from jfsl.data._language import language, spans_of_words
from jfsl.data._load import Data, load_data
from jfsl.data._names import Descriptions, class_texts, read_descriptions
from jfsl.data._ngrams import BUCKETS, ngram_vectors
from jfsl.data._splits import Splits, SplitsLike, draw_splits, resolve_splits, unrotated
from jfsl.data._texts import ENTITY_TAG, have_entities
from jfsl.data._vector_files import read_vectors, vector_width
from jfsl.data._words import Tokenised, check_wording, read_dictionary, tokenise, words_of

__all__ = [
    "BUCKETS",
    "ENTITY_TAG",
    "FROM_FILE",
    "TEXTS",
    "Data",
    "Dataset",
    "Descriptions",
    "Preprocessing",
    "Splits",
    "SplitsLike",
    "Stage",
    "Tokenised",
    "Wording",
    "as_pictures",
    "check_wording",
    "class_texts",
    "columns_of",
    "data_folder",
    "draw_splits",
    "have_entities",
    "label_text",
    "language",
    "load_data",
    "names_of",
    "ngram_vectors",
    "objects",
    "picture_bytes",
    "read_descriptions",
    "read_dictionary",
    "read_images",
    "read_vectors",
    "resolve_splits",
    "spans_of_words",
    "tokenise",
    "unit_rows",
    "unrotated",
    "vector_width",
    "words_of",
]
