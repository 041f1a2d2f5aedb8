"""What differs where examples have real targets, or several labels."""

from jfsl.api.targets._answers import USUAL_COVERAGE, check_coverage, label_columns, margins_of_error, value_columns
from jfsl.api.targets._figures import card, nearest_labels
from jfsl.api.targets._fitting import fitted_to_targets

__all__ = [
    "USUAL_COVERAGE",
    "card",
    "check_coverage",
    "fitted_to_targets",
    "label_columns",
    "margins_of_error",
    "nearest_labels",
    "value_columns",
]
