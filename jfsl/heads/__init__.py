"""Few-shot methods as pure functions of one episode, and the equations that they are made of."""

from jfsl.heads._base import Head, Output, no_variables, run
from jfsl.heads._equations import (
    MASKED,
    class_max,
    cosine_similarities,
    cross_entropy,
    flatten,
    mask_classes,
    membership,
    prototypes,
    sigmoid_mse,
    squared_distances,
)
from jfsl.heads._full_context import init_full_context, query_context, support_context
from jfsl.heads._matching import attention_log_probabilities, matching
from jfsl.heads._nearest import nearest
from jfsl.heads._owned import with_encoders
from jfsl.heads._protonet import protonet
from jfsl.heads._relation import RelationModule, class_sums, relation

__all__ = [
    "MASKED",
    "Head",
    "Output",
    "RelationModule",
    "attention_log_probabilities",
    "class_max",
    "class_sums",
    "cosine_similarities",
    "cross_entropy",
    "flatten",
    "init_full_context",
    "mask_classes",
    "matching",
    "membership",
    "nearest",
    "no_variables",
    "protonet",
    "prototypes",
    "query_context",
    "relation",
    "run",
    "sigmoid_mse",
    "squared_distances",
    "support_context",
    "with_encoders",
]
