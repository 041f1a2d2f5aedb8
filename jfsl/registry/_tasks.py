"""The kinds of problem."""

CLASSES, LABELS, VALUES, ZERO_SHOT = "classification", "multi-label", "regression", "zero-shot"
# What a task's episodes draw and its splits list: many of them, and one.
UNITS = {CLASSES: ("classes", "class"), LABELS: ("labels", "label"), VALUES: ("tasks", "task")}
