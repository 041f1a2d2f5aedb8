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
from jfsl.heads._kernel_ridge import kernel_ridge
from jfsl.heads._likeness import Neighbourhood, likeness, neighbourhood
from jfsl.heads._matching import attention_log_probabilities, matching
from jfsl.heads._nearest import nearest
from jfsl.heads._owned import with_encoders
from jfsl.heads._protonet import protonet
from jfsl.heads._relation import RelationModule, class_sums, relation
from jfsl.heads._ridge import kernel_ridge_solve, landmark_ridge_solve
from jfsl.heads._simpleshot import simpleshot

__all__ = [
    "MASKED",
    "Head",
    "Neighbourhood",
    "Output",
    "RelationModule",
    "attention_log_probabilities",
    "class_max",
    "class_sums",
    "cosine_similarities",
    "cross_entropy",
    "flatten",
    "init_full_context",
    "kernel_ridge",
    "kernel_ridge_solve",
    "landmark_ridge_solve",
    "likeness",
    "mask_classes",
    "matching",
    "membership",
    "nearest",
    "neighbourhood",
    "no_variables",
    "protonet",
    "prototypes",
    "query_context",
    "relation",
    "run",
    "sigmoid_mse",
    "simpleshot",
    "squared_distances",
    "support_context",
    "with_encoders",
]
