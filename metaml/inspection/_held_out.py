"""Evaluate a model on held-out rows, for the report."""

from typing import Any

import numpy as np

from metaml.data import Source
from metaml.ensemble import compute_coverage_by_width
from metaml.inspection._importance import MAX_COLUMNS, compute_permutation_importance
from metaml.inspection._labeled_rows import prepare_labeled_rows
from metaml.inspection._row_mixer import list_used_columns
from metaml.objectives.evaluation import evaluate_predictions
from metaml.objectives.regression import RegressionObjective, check_targets
from metaml.report import INTERVAL_LEVEL, HeldOutEvaluation
from metaml.results import FitResult


def evaluate_held_out(
    result: FitResult, scoring: Any, X: Any, y: Any, thread_count: int
) -> HeldOutEvaluation:
    source, rows, scorer = prepare_labeled_rows(result, scoring, X, y)
    predictions, decision_weights = (
        result.predict(source, thread_count),
        result.ensemble.decision_weights,
    )
    importance = None
    if len(list_used_columns(result)) <= MAX_COLUMNS:
        importance = compute_permutation_importance(result, scoring, X, y, thread_count)
    return HeldOutEvaluation(
        scorer(predictions, rows, decision_weights),
        result.objective.compute_diagnostics(predictions, rows, decision_weights),
        importance,
        _compute_coverage(result, source, y, thread_count),
        evaluate_predictions(result.objective, predictions, rows, rows.source_indices),
    )


def _compute_coverage(
    result: FitResult[RegressionObjective], source: Source, y: Any, thread_count: int
) -> np.ndarray | None:
    if result.intervals is None:
        return None
    levels = np.array([1 - INTERVAL_LEVEL, 1 + INTERVAL_LEVEL]) / 2
    lower, upper = result.predict_quantiles(source, levels, thread_count).T
    return compute_coverage_by_width(lower, upper, check_targets(y), np.ones(len(lower)))
