"""Evaluate predictions for either task, without keeping any row."""

from dataclasses import dataclass, field

import numpy as np

from metaml.objectives._base import LabeledRows, Objective
from metaml.objectives.classification import ClassificationObjective, normalize_rows
from metaml.objectives.evaluation._estimates import SamplingDesign, ScoreEstimate
from metaml.objectives.evaluation._histogram import ProbabilityHistogram, build_histogram
from metaml.objectives.evaluation._probability_scores import (
    compute_brier_losses,
    estimate_loss_scores,
    estimate_ranking_scores,
)
from metaml.objectives.evaluation._regression_scores import estimate_regression_scores
from metaml.objectives.regression import RegressionObjective

MAX_HISTOGRAM_COUNT = 6


@dataclass(frozen=True)
class Evaluation:
    scores: list[ScoreEstimate]  # those that do not depend on a decision threshold
    # By class index: the positive class, or with more than two classes, the most frequent ones.
    histograms: dict[int, ProbabilityHistogram] = field(default_factory=dict)
    # For each class, how much weights and clusters increase the variance of a count of its rows.
    variance_factors: np.ndarray | None = None


def decode_predictions(objective: Objective, predictions: np.ndarray) -> np.ndarray:
    """Return float64 probabilities, or one column in the units of y."""
    if isinstance(objective, RegressionObjective):
        return objective.scaler.decode_predictions(predictions)
    return normalize_rows(predictions.astype(np.float64))


def evaluate_predictions(
    objective: Objective, predictions: np.ndarray, rows: LabeledRows, cluster_ids: np.ndarray
) -> Evaluation:
    """Rows with equal `cluster_ids`, which are non-negative integers, may be correlated."""
    design = SamplingDesign(rows.weights, cluster_ids)
    decoded = decode_predictions(objective, predictions)
    if isinstance(objective, RegressionObjective):
        actuals = objective.scaler.decode(rows.labels)
        return Evaluation(estimate_regression_scores(decoded[:, 0], actuals, design))
    assert isinstance(objective, ClassificationObjective)
    return _evaluate_probabilities(objective, decoded, rows, design)


def _evaluate_probabilities(
    objective: ClassificationObjective, proba: np.ndarray, rows: LabeledRows, design: SamplingDesign
) -> Evaluation:
    labels, weights = rows.labels, rows.weights / rows.weights.mean()
    supports = np.bincount(labels, weights, objective.output_count)
    scores = estimate_loss_scores(proba, labels, design)
    if (index := objective.positive_index) is None:
        indices = sorted(np.argsort(-supports, kind="stable")[:MAX_HISTOGRAM_COUNT].tolist())
    else:
        indices = [index]
        scores = estimate_ranking_scores(proba[:, index], labels == index, design) + scores
    histograms = {
        index: build_histogram(proba[:, index], labels == index, weights) for index in indices
    }
    weight_factors = np.bincount(labels, weights**2, len(supports)) / np.where(
        supports, supports, 1
    )
    design_effect = design.compute_design_effect(compute_brier_losses(proba, labels))
    return Evaluation(scores, histograms, design_effect * weight_factors)
