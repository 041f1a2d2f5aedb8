"""The types of one episode, and the tasks that sample episodes."""

from jfsl.episodes._concepts import Concepts, Located, Members, Subsets, feature_leaves, present_in
from jfsl.episodes._realistic import realistic
from jfsl.episodes._sampling import ClassIndex, class_index, draw, grouped_index
from jfsl.episodes._targets import label_index, label_metrics, multi_label, regression, task_index
from jfsl.episodes._tasks import Task, all_classes, answer_metrics, classification, gather
from jfsl.episodes._types import (
    Context,
    Episode,
    Query,
    Side,
    Support,
    TextFeatures,
    Words,
    as_float,
    query_set,
    support_set,
)

__all__ = [
    "ClassIndex",
    "Concepts",
    "Context",
    "Episode",
    "Located",
    "Members",
    "Query",
    "Side",
    "Subsets",
    "Support",
    "Task",
    "TextFeatures",
    "Words",
    "all_classes",
    "answer_metrics",
    "as_float",
    "class_index",
    "classification",
    "draw",
    "feature_leaves",
    "gather",
    "grouped_index",
    "label_index",
    "label_metrics",
    "multi_label",
    "present_in",
    "query_set",
    "realistic",
    "regression",
    "support_set",
    "task_index",
]
