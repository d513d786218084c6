"""Scores of predicted labels, from a confusion matrix alone, so that they follow the threshold."""

import math

import numpy as np
from scipy.special import ndtri

from metaml.objectives.classification import ClassificationObjective
from metaml.objectives.evaluation._estimates import UPPER_QUANTILE, ScoreEstimate

Z_SCORE = float(ndtri(UPPER_QUANTILE))


def estimate_decision_scores(
    confusion: np.ndarray, variance_factors: np.ndarray, objective: ClassificationObjective
) -> list[ScoreEstimate]:
    """The variance of a cell is its count times the variance factor of its true class."""
    variances = confusion * variance_factors[:, None]
    supports, correct = confusion.sum(axis=1), np.diag(confusion)
    total = float(supports.sum())
    accuracy = _compute_wilson_interval(correct.sum(), total, variances.sum())
    recalls = np.array(
        [
            _compute_wilson_interval(*counts)
            for counts in zip(correct, supports, variances.sum(axis=1), strict=True)
        ]
    )
    present = recalls[supports > 0]
    mean_recall = float(present[:, 0].mean())
    # The distances to each class's bounds add in quadrature (the MOVER method).
    below, above = np.linalg.norm(present[:, 1:] - present[:, :1], axis=0) / len(present)
    scores = [
        ScoreEstimate("Accuracy", *accuracy, float(supports.max()) / total),
        ScoreEstimate(
            "Balanced accuracy",
            mean_recall,
            mean_recall - below,
            mean_recall + above,
            1 / len(present),
        ),
    ]
    if (index := objective.positive_index) is not None:
        prevalence, negative_index = float(supports[index]) / total, 1 - index
        precision = _compute_wilson_interval(
            correct[index], confusion[:, index].sum(), variances[:, index].sum()
        )
        # F1 is an increasing function of the Jaccard index, which is a proportion.
        jaccard = _compute_wilson_interval(
            correct[index],
            supports[index] + confusion[negative_index, index],
            variances[index].sum() + variances[negative_index, index],
        )
        scores += [
            ScoreEstimate("Precision", *precision, prevalence),
            ScoreEstimate("Recall", *(*recalls[index], math.nan)),
            ScoreEstimate("F1", *(2 * value / (1 + value) for value in (*jaccard, prevalence))),
        ]
    if (costs := objective.cost_matrix) is not None:
        cost = float((confusion * costs).sum()) / total
        margin = Z_SCORE * math.sqrt((variances * (costs - cost) ** 2).sum()) / total
        low, high = np.clip([cost - margin, cost + margin], costs.min(), costs.max())
        baseline = float((supports @ costs).min()) / total
        scores.append(ScoreEstimate("Mean cost", cost, low, high, baseline))
    return scores


def _compute_wilson_interval(
    count: float, total: float, total_variance: float
) -> tuple[float, float, float]:
    """Return `count / total` and its bounds, for `total**2 / total_variance` effective rows."""
    if total <= 0:
        return math.nan, math.nan, math.nan
    fraction, shrinkage = min(float(count / total), 1.0), Z_SCORE**2 * total_variance / total**2
    center = (fraction + shrinkage / 2) / (1 + shrinkage)
    margin = math.sqrt(shrinkage * (fraction * (1 - fraction) + shrinkage / 4)) / (1 + shrinkage)
    return fraction, max(center - margin, 0.0), min(center + margin, 1.0)
