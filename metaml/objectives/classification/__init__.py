"""Classification: labels, probabilities, calibration, thresholds and scoring."""

from metaml.objectives.classification._calibration import Calibration, fit_calibration
from metaml.objectives.classification._diagnostics import Diagnostics
from metaml.objectives.classification._labels import (
    MAX_CLASSES,
    encode_labels,
    factorize_labels,
    get_class_indices,
    is_quantity,
)
from metaml.objectives.classification._objective import ClassificationObjective
from metaml.objectives.classification._positive_class import choose_positive_class
from metaml.objectives.classification._probabilities import (
    compute_log_probabilities,
    expand_binary_probabilities,
    expand_class_columns,
    log_loss,
    normalize_rows,
    softmax,
)

__all__ = [
    "MAX_CLASSES",
    "Calibration",
    "ClassificationObjective",
    "Diagnostics",
    "choose_positive_class",
    "compute_log_probabilities",
    "encode_labels",
    "expand_binary_probabilities",
    "expand_class_columns",
    "factorize_labels",
    "fit_calibration",
    "get_class_indices",
    "is_quantity",
    "log_loss",
    "normalize_rows",
    "softmax",
]
