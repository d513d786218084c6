"""Objectives: everything that depends on the kind of target."""

from metaml.objectives._base import Calibrator, LabeledRows, Objective, Scorer, select_best_option
from metaml.objectives._costs import compute_relative_costs

__all__ = [
    "Calibrator",
    "LabeledRows",
    "Objective",
    "Scorer",
    "compute_relative_costs",
    "select_best_option",
]
