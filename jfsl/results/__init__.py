"""What the commands report: means and intervals over episodes, answers, explanations and reviews."""

from jfsl.results._card import Card, per_class_accuracy, zero_shot_figures
from jfsl.results._concepts import IMPORTANCES, ConceptImportance, Importance, concept_margins, telling_concepts
from jfsl.results._evaluation import Evaluation, Sweep
from jfsl.results._explanations import Evidence, Explanation, Explanations
from jfsl.results._intervals import class_interval, interval, student
from jfsl.results._metrics import precision_recall_f1
from jfsl.results._result import Comparison, Result, Trial
from jfsl.results._review import Review, confused_pairs, suspects
from jfsl.results._scorecard import Scorecard, auroc, calibration_error
from jfsl.results._sheet import Sheet
from jfsl.results._tables import Table
from jfsl.results._workbook import check_workbooks

__all__ = [
    "IMPORTANCES",
    "Card",
    "Comparison",
    "ConceptImportance",
    "Evaluation",
    "Evidence",
    "Explanation",
    "Explanations",
    "Importance",
    "Result",
    "Review",
    "Scorecard",
    "Sheet",
    "Sweep",
    "Table",
    "Trial",
    "auroc",
    "calibration_error",
    "check_workbooks",
    "class_interval",
    "concept_margins",
    "confused_pairs",
    "interval",
    "per_class_accuracy",
    "precision_recall_f1",
    "student",
    "suspects",
    "telling_concepts",
    "zero_shot_figures",
]
