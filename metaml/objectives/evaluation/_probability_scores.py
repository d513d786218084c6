"""Scores of class probabilities, which do not depend on a decision threshold."""

import numpy as np
from scipy.special import entr

from metaml.objectives.classification._probabilities import get_true_class_probabilities
from metaml.objectives.classification._roc import compute_roc_auc, count_by_rank
from metaml.objectives.evaluation._estimates import SamplingDesign, ScoreEstimate


def compute_brier_losses(proba: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each row's squared error, summed over the classes."""
    squares = np.einsum("ij,ij->i", proba, proba)
    return np.maximum(squares - 2 * proba[np.arange(len(labels)), labels] + 1, 0)


def estimate_loss_scores(
    proba: np.ndarray, labels: np.ndarray, design: SamplingDesign
) -> list[ScoreEstimate]:
    prior = np.bincount(labels, design.fractions)
    log_losses = -np.log(get_true_class_probabilities(proba, labels))
    brier_scale = 0.5 if proba.shape[1] == 2 else 1.0  # as in scikit-learn
    return [
        ScoreEstimate("Log loss", *design.estimate_mean_loss(log_losses), float(entr(prior).sum())),
        ScoreEstimate(
            "Brier score",
            *design.estimate_mean_loss(brier_scale * compute_brier_losses(proba, labels)),
            brier_scale * float(1 - prior @ prior),
        ),
    ]


def estimate_ranking_scores(
    probabilities: np.ndarray, is_positive: np.ndarray, design: SamplingDesign
) -> list[ScoreEstimate]:
    """Estimate ROC AUC (by DeLong's method) and average precision, if both classes occur."""
    if is_positive.all() or not is_positive.any():
        return []
    ranks, positives, negatives = count_by_rank(probabilities, is_positive, design.fractions)
    true_positives, false_positives = np.cumsum(positives), np.cumsum(negatives)
    prevalence, negative_fraction = float(true_positives[-1]), float(false_positives[-1])

    # For each rank, the fraction of the other class that is ordered correctly against it.
    negatives_below = 1 - (false_positives - negatives / 2) / negative_fraction
    positives_above = (true_positives - positives / 2) / prevalence
    auc = compute_roc_auc(positives, negatives)
    auc_influences = np.where(
        is_positive,
        (negatives_below[ranks] - auc) / prevalence,
        (positives_above[ranks] - auc) / negative_fraction,
    )

    predicted = true_positives + false_positives
    precisions = true_positives / predicted
    average_precision = float(positives @ precisions) / prevalence
    # A row also changes the precision at every positive row that does not rank above it.
    gains, losses = (
        np.cumsum((factor * positives / predicted)[::-1])[::-1] for factor in (1.0, precisions)
    )
    own_terms = is_positive * (precisions - average_precision + gains)[ranks]
    precision_influences = (own_terms - losses[ranks]) / prevalence
    return [
        ScoreEstimate("ROC AUC", *design.estimate_fraction(auc, auc_influences), 0.5),
        ScoreEstimate(
            "Average precision",
            *design.estimate_fraction(average_precision, precision_influences),
            prevalence,
        ),
    ]
