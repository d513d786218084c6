"""Confidence intervals from influence functions, for weighted rows that may be correlated."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, stdtrit

CONFIDENCE_LEVEL = 0.95
UPPER_QUANTILE = (1 + CONFIDENCE_LEVEL) / 2
MAX_LOG_MARGIN = 700.0  # `exp` overflows beyond this


@dataclass(frozen=True)
class ScoreEstimate:
    """A metric with its confidence interval. Each number is NaN if it is undefined."""

    name: str
    value: float
    low: float
    high: float
    baseline: float  # of the best constant prediction


class SamplingDesign:
    """The weights of the evaluated rows, and clusters within which they may be correlated.

    A row's *influence* is the derivative of a metric in that row's fraction of the total weight.
    For a mean, it is the row's value minus the mean.
    """

    def __init__(self, weights: np.ndarray, cluster_ids: np.ndarray) -> None:
        self.fractions = weights / weights.sum()
        self._cluster_ids = cluster_ids
        self._cluster_count = int(np.count_nonzero(np.bincount(cluster_ids)))

    def compute_mean(self, values: np.ndarray) -> float:
        return float(self.fractions @ values)

    def compute_margin(self, influences: np.ndarray) -> float:
        """Return the half-width of a cluster-robust interval, at least that of independent rows."""
        terms = self.fractions * influences
        margin = _compute_t_margin(terms, len(terms))
        if self._cluster_count in (1, len(terms)):
            return margin
        totals = np.bincount(self._cluster_ids, terms)
        return max(margin, _compute_t_margin(totals, self._cluster_count))

    def compute_design_effect(self, values: np.ndarray) -> float:
        """Return the factor by which the clusters increase the variance of the mean of `values`."""
        influences = values - self.compute_mean(values)
        margin = _compute_t_margin(self.fractions * influences, len(values))
        return (self.compute_margin(influences) / margin) ** 2 if margin > 0 else 1.0

    def estimate_positive(self, value: float, influences: np.ndarray) -> tuple[float, float, float]:
        """Return `value`, and the bounds of an interval that is symmetric in its logarithm."""
        margin = self.compute_margin(influences)
        if value <= 0:
            return value, value - margin, value + margin
        factor = math.exp(min(margin / value, MAX_LOG_MARGIN))
        return value, value / factor, value * factor

    def estimate_mean_loss(self, losses: np.ndarray) -> tuple[float, float, float]:
        mean = self.compute_mean(losses)
        return self.estimate_positive(mean, losses - mean)

    def estimate_fraction(self, value: float, influences: np.ndarray) -> tuple[float, float, float]:
        """Return `value`, and the bounds of an interval that is symmetric in its log odds."""
        if not 1e-12 < value < 1 - 1e-12:  # the influences are all zero, so give no variance
            return value, math.nan, math.nan
        margin = self.compute_margin(influences) / (value * (1 - value))
        return value, float(expit(logit(value) - margin)), float(expit(logit(value) + margin))


def _compute_t_margin(terms: np.ndarray, count: int) -> float:
    if count < 2:
        return math.nan
    variance = terms @ terms * count / (count - 1)
    return float(stdtrit(count - 1, UPPER_QUANTILE) * np.sqrt(variance))
