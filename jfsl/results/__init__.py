"""What the commands report: means and intervals over episodes, answers, explanations and reviews."""

from jfsl.results._evaluation import Comparison, Evaluation, Result, interval
from jfsl.results._explanations import Evidence, Explanation, Explanations
from jfsl.results._review import Review, confused_pairs, suspects
from jfsl.results._scorecard import Scorecard, auroc, calibration_error
from jfsl.results._sheet import Sheet

__all__ = [
    "Comparison",
    "Evaluation",
    "Evidence",
    "Explanation",
    "Explanations",
    "Result",
    "Review",
    "Scorecard",
    "Sheet",
    "auroc",
    "calibration_error",
    "confused_pairs",
    "interval",
    "suspects",
]
