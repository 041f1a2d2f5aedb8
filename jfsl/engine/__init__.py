"""The only code that batches or compiles: embedding, evaluation, training and prediction, on arrays."""

from jfsl.engine._augment import augmentation
from jfsl.engine._devices import to_device
from jfsl.engine._drawing import drawn
from jfsl.engine._embed import embed, embed_batches, outgrows_memory, with_encoder_in_head
from jfsl.engine._evaluate import Scored, Trace, evaluate
from jfsl.engine._learner import Learner, Weights, episode_keys, init_weights, weight_shapes
from jfsl.engine._processes import check_same, gathered, join, leads, share_of, wait
from jfsl.engine._step import TrainState
from jfsl.engine._support import (
    adapt,
    adapt_alone,
    applied,
    evidence,
    held_out,
    likeness,
    neighbourhood,
    score,
    state_shapes,
    takes_all_queries,
)
from jfsl.engine._train import Examples, Progress, Validation, start, train

__all__ = [
    "Examples",
    "Learner",
    "Progress",
    "Scored",
    "Trace",
    "TrainState",
    "Validation",
    "Weights",
    "adapt",
    "adapt_alone",
    "applied",
    "augmentation",
    "check_same",
    "drawn",
    "embed",
    "embed_batches",
    "episode_keys",
    "evaluate",
    "evidence",
    "gathered",
    "held_out",
    "init_weights",
    "join",
    "leads",
    "likeness",
    "neighbourhood",
    "outgrows_memory",
    "score",
    "share_of",
    "start",
    "state_shapes",
    "takes_all_queries",
    "to_device",
    "train",
    "wait",
    "weight_shapes",
    "with_encoder_in_head",
]
