"""Readers, named data sets and class splits. NumPy only: nothing here imports JAX."""

from jfsl.data._arrays import unit_rows
from jfsl.data._carried import columns_of, names_of
from jfsl.data._concept_files import concept_path, keyword, origin, read_lists
from jfsl.data._conform import as_pictures
from jfsl.data._dataset import SEPARATOR, WHOLE, Dataset, objects, ranks_within
from jfsl.data._download import data_folder
from jfsl.data._genes import match_lists, without_empty
from jfsl.data._images import centre_box, picture_bytes, read_images
from jfsl.data._labels import label_text
from jfsl.data._language import language, spans_of_words
from jfsl.data._load import Data, load_data
from jfsl.data._mapped import Mapped, blocks, column_moments
from jfsl.data._masks import are_masks, read_masks
from jfsl.data._names import Descriptions, class_texts, read_descriptions
from jfsl.data._ngrams import BUCKETS, ngram_vectors
from jfsl.data._pictures import picture_size
from jfsl.data._preprocessing import FROM_FILE, TEXTS, Cells, ConceptSet, Preprocessing, Stage, Wording
from jfsl.data._splits import Splits, SplitsLike, draw_splits, resolve_splits, split_by_groups, unrotated
from jfsl.data._targets import ONE_TASK, labels_apart
from jfsl.data._texts import ENTITY_TAG, have_entities
from jfsl.data._vector_files import read_vectors, vector_width
from jfsl.data._wordnet import USUAL_SYNSETS, hypernym_lists, wordnet_folder
from jfsl.data._words import Tokenised, check_wording, read_dictionary, spelling, tokenise, words_of

__all__ = [
    "BUCKETS",
    "ENTITY_TAG",
    "FROM_FILE",
    "ONE_TASK",
    "SEPARATOR",
    "TEXTS",
    "USUAL_SYNSETS",
    "WHOLE",
    "Cells",
    "ConceptSet",
    "Data",
    "Dataset",
    "Descriptions",
    "Mapped",
    "Preprocessing",
    "Splits",
    "SplitsLike",
    "Stage",
    "Tokenised",
    "Wording",
    "are_masks",
    "as_pictures",
    "blocks",
    "centre_box",
    "check_wording",
    "class_texts",
    "column_moments",
    "columns_of",
    "concept_path",
    "data_folder",
    "draw_splits",
    "have_entities",
    "hypernym_lists",
    "keyword",
    "label_text",
    "labels_apart",
    "language",
    "load_data",
    "match_lists",
    "names_of",
    "ngram_vectors",
    "objects",
    "origin",
    "picture_bytes",
    "picture_size",
    "ranks_within",
    "read_descriptions",
    "read_dictionary",
    "read_images",
    "read_lists",
    "read_masks",
    "read_vectors",
    "resolve_splits",
    "spans_of_words",
    "spelling",
    "split_by_groups",
    "tokenise",
    "unit_rows",
    "unrotated",
    "vector_width",
    "without_empty",
    "wordnet_folder",
    "words_of",
]
