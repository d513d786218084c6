"""Analyses of a fitted model."""

from metaml.inspection._attributions import (
    compute_reasons,
    compute_shapley_importance,
    explain_predictions,
)
from metaml.inspection._effects import compute_column_effects
from metaml.inspection._explanation import Explanation
from metaml.inspection._importance import compute_permutation_importance
from metaml.inspection._report import create_report
from metaml.inspection._sample_size import SampleSizeAnalysis

__all__ = [
    "Explanation",
    "SampleSizeAnalysis",
    "compute_column_effects",
    "compute_permutation_importance",
    "compute_reasons",
    "compute_shapley_importance",
    "create_report",
    "explain_predictions",
]
