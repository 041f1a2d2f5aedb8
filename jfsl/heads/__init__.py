"""Few-shot methods as pure functions of one episode, and the equations that they are made of."""

from jfsl.heads._base import Head, Output, for_ranking, no_variables, run
from jfsl.heads._clustering import pt_map, soft_kmeans
from jfsl.heads._comet import comet, concept_distances, masked_distances
from jfsl.heads._dr_proto import cross_features, dr_proto, label_routing
from jfsl.heads._drp_slda import drp_slda, topic_statistic
from jfsl.heads._equations import (
    MASKED,
    binary_cross_entropy,
    class_max,
    cosine_similarities,
    cross_entropy,
    flatten,
    mask_classes,
    membership,
    mse,
    prototypes,
    sigmoid_mse,
    softmax_mse,
    squared_distances,
)
from jfsl.heads._feat import feat
from jfsl.heads._finetune import finetune, pretrain
from jfsl.heads._full_context import init_full_context, query_context, support_context
from jfsl.heads._gaussian import kernel_regression, label_kernel, ridge_regression
from jfsl.heads._induction import induction
from jfsl.heads._kernel_ridge import kernel_ridge
from jfsl.heads._labels import held_out_scores, label_nearest, paired, thresholded
from jfsl.heads._likeness import Neighbourhood, likeness, neighbourhood
from jfsl.heads._maml import maml
from jfsl.heads._matching import attention_log_probabilities, matching
from jfsl.heads._nearest import nearest
from jfsl.heads._owned import nest, with_encoders
from jfsl.heads._protonet import protonet
from jfsl.heads._r2d2 import logistic_solve, lrd2, r2d2
from jfsl.heads._rectified import bd_cspn, laplacianshot
from jfsl.heads._regression import bounds, maml_regression, support_mean
from jfsl.heads._relation import RelationModule, class_sums, relation
from jfsl.heads._ridge import kernel_ridge_solve, landmark_ridge_solve, ridge_solve
from jfsl.heads._routing import route, squash
from jfsl.heads._signatures import RIDGE_STATISTIC, signatures
from jfsl.heads._simpleshot import simpleshot
from jfsl.heads._tim import alpha_tim, tim
from jfsl.heads._topics import Priors, class_topics, count_topics, sample_topics, word_classes
from jfsl.heads._word_attention import Statistic, count_words, rarity, source_pool, with_word_attention
from jfsl.heads._zero_shot import zero_protonet, zero_relation, zero_ridge

__all__ = [
    "MASKED",
    "RIDGE_STATISTIC",
    "Head",
    "Neighbourhood",
    "Output",
    "Priors",
    "RelationModule",
    "Statistic",
    "alpha_tim",
    "attention_log_probabilities",
    "bd_cspn",
    "binary_cross_entropy",
    "bounds",
    "class_max",
    "class_sums",
    "class_topics",
    "comet",
    "concept_distances",
    "cosine_similarities",
    "count_topics",
    "count_words",
    "cross_entropy",
    "cross_features",
    "dr_proto",
    "drp_slda",
    "feat",
    "finetune",
    "flatten",
    "for_ranking",
    "held_out_scores",
    "induction",
    "init_full_context",
    "kernel_regression",
    "kernel_ridge",
    "kernel_ridge_solve",
    "label_kernel",
    "label_nearest",
    "label_routing",
    "landmark_ridge_solve",
    "laplacianshot",
    "likeness",
    "logistic_solve",
    "lrd2",
    "maml",
    "maml_regression",
    "mask_classes",
    "masked_distances",
    "matching",
    "membership",
    "mse",
    "nearest",
    "neighbourhood",
    "nest",
    "no_variables",
    "paired",
    "pretrain",
    "protonet",
    "prototypes",
    "pt_map",
    "query_context",
    "r2d2",
    "rarity",
    "relation",
    "ridge_regression",
    "ridge_solve",
    "route",
    "run",
    "sample_topics",
    "sigmoid_mse",
    "signatures",
    "simpleshot",
    "soft_kmeans",
    "softmax_mse",
    "source_pool",
    "squared_distances",
    "squash",
    "support_context",
    "support_mean",
    "thresholded",
    "tim",
    "topic_statistic",
    "with_encoders",
    "with_word_attention",
    "word_classes",
    "zero_protonet",
    "zero_relation",
    "zero_ridge",
]
