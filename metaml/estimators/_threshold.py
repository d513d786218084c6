"""Change a fitted classifier's threshold, and the out-of-fold results that depend on it."""

import math
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from metaml.data import ValidationSet
from metaml.objectives.classification import ClassificationObjective
from metaml.objectives.classification._scoring import ClassificationScorer
from metaml.objectives.evaluation import build_histogram, decode_predictions
from metaml.results import DecisionOutcome, FitResult, OutOfFoldPredictions

Result = FitResult[ClassificationObjective]


def check_threshold(threshold: Any) -> float | None:
    if threshold is None:
        return None
    if isinstance(threshold, bool) or not (
        isinstance(threshold, Real) and 0 <= float(threshold) <= 1
    ):
        raise ValueError(
            f"threshold must be a probability from 0 to 1, or None, got {threshold!r}."
        )
    return float(threshold)


def check_two_classes(threshold: float | None, classes: np.ndarray) -> None:
    if threshold is not None and len(classes) != 2:
        raise ValueError(
            f"The decision threshold {threshold} needs two classes, but y has {len(classes)}. "
            "For more classes, set no threshold and use cost_matrix."
        )


def remove_threshold(result: Result) -> Result:
    if (outcome := result.default_outcome) is None:
        return result
    return replace(_replace_outcome(result, None, outcome), default_outcome=None)


def apply_threshold_to_rows(
    result: Result,
    threshold: float,
    out_of_fold: OutOfFoldPredictions,
    scorer: ClassificationScorer,
) -> Result:
    """Evaluate `threshold` exactly, on the out-of-fold predictions."""
    rows, summary, index = out_of_fold.rows, result.summary, result.objective.positive_index
    assert summary is not None
    assert index is not None
    probabilities = decode_predictions(result.objective, out_of_fold.predictions)[:, index]
    histogram = build_histogram(probabilities, rows.labels == index, rows.weights, threshold)
    evaluation = replace(summary.evaluation, histograms={index: histogram})
    result, score = (
        replace(result, summary=replace(summary, evaluation=evaluation)),
        result.validation_score,
    )
    if scorer.uses_labels:
        scorer = scorer.replace_decision_rule(replace(result.objective, user_threshold=threshold))
        score = scorer(out_of_fold.predictions, rows)
    outcome = DecisionOutcome(score, histogram.compute_confusion(threshold, index))
    return _replace_outcome(result, threshold, outcome)


def apply_threshold_to_summary(result: Result, threshold: float, scoring: Any) -> Result:
    """Evaluate `threshold` on the stored histogram. What that cannot determine becomes NaN."""
    index, confusion = result.objective.positive_index, np.full((2, 2), np.nan)
    assert index is not None
    if result.summary is not None:
        confusion = result.summary.evaluation.histograms[index].compute_confusion(threshold, index)
    outcome = DecisionOutcome(_score_confusion(result, confusion, scoring), confusion)
    return _replace_outcome(result, threshold, outcome)


def _score_confusion(result: Result, confusion: np.ndarray, scoring: Any) -> float:
    if result.scoring in get_scorer_names():
        scoring = result.scoring
    elif not hasattr(scoring, "_score_func") or result.scoring != repr(scoring):
        return math.nan  # the user's own function may need the rows
    if get_scorer(scoring)._response_method != "predict":
        return result.validation_score
    if np.isnan(confusion).any():
        return math.nan
    counts = confusion.ravel()
    if result.summary is not None and result.summary.is_weighted:
        cells = np.flatnonzero(counts)
        weights = counts[cells]
    else:  # the metric need not accept sample_weight
        cells = np.repeat(np.arange(len(counts)), np.rint(counts).astype(int))
        weights = np.ones(len(cells))
    labels, predicted = np.divmod(cells, 2)
    rows = ValidationSet(np.arange(len(cells)), labels, weights, np.zeros(len(cells)))
    objective = replace(result.objective, user_threshold=0.5)
    return ClassificationScorer(scoring, objective, np.asarray, rows)(np.eye(2)[predicted], rows)


def _replace_outcome(result: Result, threshold: float | None, outcome: DecisionOutcome) -> Result:
    return replace(
        result,
        objective=replace(result.objective, user_threshold=threshold),
        validation_score=outcome.validation_score,
        diagnostics=replace(result.diagnostics, confusion=outcome.confusion),
        default_outcome=DecisionOutcome(result.validation_score, result.diagnostics.confusion),
    )
