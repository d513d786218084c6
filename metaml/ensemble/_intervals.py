"""Quantiles of the target: a model of the residuals' scale, and their normalized distribution."""

from dataclasses import dataclass

import numpy as np

from metaml.data import Table
from metaml.learners import FittedPipeline

MAX_STORED_QUANTILES = 400
MAX_SCALE_BINS, MIN_BIN_ROWS = 8, 150


@dataclass(frozen=True)
class ResidualDistribution:
    """The quantiles of a residual over its row's scale, at a few reference scales."""

    levels: np.ndarray
    quantiles: np.ndarray  # of shape (scale_count, level_count); ascending along the levels
    scales: np.ndarray  # strictly ascending

    def predict_residuals(self, scales: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Return quantiles of shape (row_count, level_count), interpolated between the scales."""
        references = np.array([np.interp(levels, self.levels, row) for row in self.quantiles])
        weights = [np.interp(scales, self.scales, unit) for unit in np.eye(len(self.scales))]
        # A sum in a fixed order with non-negative weights cannot cross by rounding.
        return scales[:, None] * sum(map(np.outer, weights, references))


@dataclass(frozen=True)
class IntervalModel:
    scale_pipelines: list[FittedPipeline]  # each predicts the absolute residual over its mean
    number_indices: np.ndarray  # the columns that they read, beside the categories
    constant_weight: float  # of a constant scale of 1, in the mixture with theirs
    distribution: ResidualDistribution
    # Of the 90% interval on the validation rows, in each third of them by its width.
    coverage_by_width: np.ndarray

    def predict_quantiles(
        self, table: Table, predictions: np.ndarray, levels: np.ndarray
    ) -> np.ndarray:
        """Return encoded labels of shape (row_count, level_count), which never cross."""
        scales = np.ones(len(table))
        if self.scale_pipelines:
            features = select_scale_features(table, self.number_indices, predictions)
            predicted = np.mean(
                [pipeline.predict(features) for pipeline in self.scale_pipelines], 0
            )
            scales = mix_scales(predicted[:, 0], self.constant_weight)
        return predictions + self.distribution.predict_residuals(scales, levels)


def select_scale_features(
    table: Table, number_indices: np.ndarray, predictions: np.ndarray
) -> Table:
    numbers = np.hstack([predictions, table.numbers[:, number_indices]], dtype=np.float32)
    return Table(numbers, table.categories, table.level_counts)


def mix_scales(predicted: np.ndarray, constant_weight: float) -> np.ndarray:
    return constant_weight + (1 - constant_weight) * np.maximum(predicted, 0)


def fit_residual_distribution(
    residuals: np.ndarray, scales: np.ndarray, weights: np.ndarray
) -> ResidualDistribution:
    """Conformalize each bin of `scales` separately, as in Mondrian conformal prediction.

    The shape of the distribution varies with the scale: near a bound of the target, residuals are
    mostly tiny. With one shape for all rows, the widest intervals would cover too few.
    """
    normalized = residuals / scales
    levels, quantiles = _compute_conformal_quantiles(normalized, weights)
    # Cosine spacing keeps more of the tails, where intervals end.
    fractions = (1 - np.cos(np.linspace(0, np.pi, MAX_STORED_QUANTILES))) / 2
    kept = np.unique(np.rint(fractions * (len(levels) - 1)).astype(int))
    levels, quantiles = levels[kept], quantiles[kept]

    bin_count = int(np.clip(len(scales) // MIN_BIN_ROWS, 1, MAX_SCALE_BINS))
    bins = _split_by_scale(scales, bin_count)
    rows = []
    for indices in bins:
        bin_levels, bin_quantiles = _compute_conformal_quantiles(
            normalized[indices], weights[indices]
        )
        row = np.interp(levels, bin_levels, bin_quantiles)
        # Beyond the levels that a bin resolves, all rows together give the tails.
        row = np.where(levels < bin_levels[0], np.minimum(row, quantiles), row)
        rows.append(np.where(levels > bin_levels[-1], np.maximum(row, quantiles), row))
    centers = np.array([np.median(scales[indices]) for indices in bins])
    return ResidualDistribution(levels, np.array(rows), centers)


def _split_by_scale(scales: np.ndarray, max_count: int) -> list[np.ndarray]:
    """Return the row indices of bins of about equal size. Equal scales share a bin."""
    order = np.argsort(scales, kind="stable")
    sorted_scales, bins, start = scales[order], [], 0
    for target in np.arange(1, max_count) * len(scales) // max_count:
        end = int(np.searchsorted(sorted_scales, sorted_scales[target - 1], side="right"))
        if min(end - start, len(scales) - end) >= MIN_BIN_ROWS:
            bins.append(order[start:end])
            start = end
    return [*bins, order[start:]]


def _compute_conformal_quantiles(
    values: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return levels and sorted values: the k-th smallest of n has the level k / (n + 1)."""
    order = np.argsort(values)
    return np.cumsum(weights[order]) / (weights.sum() + weights.mean()), values[order]


def compute_coverage_by_width(
    lower: np.ndarray, upper: np.ndarray, actual: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the fraction of rows inside their interval, in each third of them by its width."""
    is_covered = (lower <= actual) & (actual <= upper)
    thirds = np.array_split(np.argsort(upper - lower, kind="stable"), min(3, len(actual)))
    return np.array([np.average(is_covered[rows], weights=weights[rows]) for rows in thirds])
