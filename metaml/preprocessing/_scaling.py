"""Imputation and scaling of numeric columns."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from metaml.data import Table, sample_row_indices

MAX_STATISTIC_ROWS = 4000
MAX_INDICATORS = 30
QUANTILE_KNOT_COUNT = 32
# Standardized values are clipped here, so that an outlier cannot dominate a distance or a sum.
STANDARD_BOUND = 10.0
ROBUST_BOUND = 3.0
MAX_Z_SCORE = 1e4
COMPLETE_COLUMN_SAMPLE_ROWS = 255


@dataclass(frozen=True)
class Imputer:
    fill_values: np.ndarray
    indicator_columns: np.ndarray  # columns that get a missing-value indicator

    def transform(self, table: Table) -> Table:
        missing = np.isnan(table.numbers)
        if not len(self.indicator_columns) and not missing.any():
            return table
        filled = np.where(missing, self.fill_values, table.numbers)
        return table.with_numbers(filled, missing[:, self.indicator_columns])


@dataclass(frozen=True)
class Scaler:
    centers: np.ndarray
    factors: np.ndarray
    clips_smoothly: bool
    bound: float = STANDARD_BOUND  # on the result: an asymptote if `clips_smoothly`, else a clip

    def transform(self, table: Table) -> Table:
        scaled = table.numbers - self.centers
        scaled *= self.factors
        if self.clips_smoothly:
            clip_smoothly(scaled, self.bound, MAX_Z_SCORE)
        else:
            np.clip(scaled, -self.bound, self.bound, out=scaled)
        return table.with_numbers(scaled)


@dataclass(frozen=True)
class QuantileScaler:
    knots: np.ndarray  # a row for each column
    targets: np.ndarray

    def transform(self, table: Table) -> Table:
        scaled = np.empty_like(table.numbers)
        for column, (knots, targets) in enumerate(zip(self.knots, self.targets, strict=True)):
            scaled[:, column] = np.interp(table.numbers[:, column], knots, targets)
        return table.with_numbers(scaled)


def fit_imputer(table: Table, imputation: str) -> Imputer:
    values = _sample_numbers(table)
    missing = np.isnan(values)
    present_counts = len(values) - missing.sum(axis=0)
    if imputation == "mean":
        fill_values = np.nansum(values, axis=0) / np.maximum(present_counts, 1)
    else:
        fill_values = np.sort(values, axis=0)[(present_counts - 1) // 2, np.arange(values.shape[1])]
    indicator_columns = np.argsort(present_counts, kind="stable")[:MAX_INDICATORS]
    indicator_columns = indicator_columns[present_counts[indicator_columns] < 0.99 * len(values)]
    return Imputer(np.nan_to_num(fill_values).astype(np.float32), indicator_columns)


def fit_complete_column_imputer(table: Table) -> Imputer:
    """Impute the median in columns without missing values, and keep NaN in all others.

    A learner that supports missing values cannot learn how to handle them in such a column:
    LightGBM would read 0, and XGBoost would take an arbitrary branch.
    """
    values = table.numbers[sample_row_indices(len(table), COMPLETE_COLUMN_SAMPLE_ROWS)]
    medians = np.sort(values, axis=0)[(len(values) - 1) // 2]
    has_missing = np.isnan(table.numbers).any(axis=0)
    return Imputer(np.where(has_missing, np.nan, medians), np.zeros(0, np.intp))


def fit_scaler(table: Table, scaling: str, clips_smoothly: bool = True) -> Scaler | QuantileScaler:
    """`clips_smoothly` applies only to "robust" scaling."""
    values = _sample_numbers(table)
    if scaling == "standard":
        spreads = values.std(axis=0, dtype=float)
        return _create_scaler(values.mean(axis=0), spreads, STANDARD_BOUND, clips_smoothly=False)
    levels = (np.arange(QUANTILE_KNOT_COUNT) + 0.5) / QUANTILE_KNOT_COUNT
    sorted_values = np.sort(values, axis=0)
    knots = sorted_values[(levels * len(values)).astype(int)].T
    if scaling == "quantile":
        # Tied knots get the mean of their quantile levels.
        is_tied = knots[:, :, None] == knots[:, None, :]
        return QuantileScaler(knots, ndtri((is_tied * levels).sum(axis=2) / is_tied.sum(axis=2)))
    lower_quartiles, medians, upper_quartiles = knots[:, [8, 16, 24]].T
    half_ranges = (sorted_values[-1] - sorted_values[0]) / 2
    spread = compute_robust_spreads(lower_quartiles, upper_quartiles, half_ranges)
    return _create_scaler(medians, spread, ROBUST_BOUND, clips_smoothly)


def compute_robust_spreads(
    lower_quartiles: np.ndarray, upper_quartiles: np.ndarray, half_ranges: np.ndarray
) -> np.ndarray:
    """Return each column's interquartile range, or half of its range if the quartiles are equal."""
    has_spread = upper_quartiles > lower_quartiles
    return np.where(has_spread, upper_quartiles - lower_quartiles, half_ranges)


def clip_smoothly(z_scores: np.ndarray, bound: float, max_z_score: float) -> None:
    """Compress `z_scores` in place into ±`bound`. `max_z_score` keeps their squares finite."""
    z_scores.clip(-max_z_score, max_z_score, out=z_scores)
    z_scores /= np.sqrt(1 + np.square(z_scores) / bound**2)


def _create_scaler(
    centers: np.ndarray, spreads: np.ndarray, bound: float, clips_smoothly: bool
) -> Scaler:
    factors = np.where(spreads > 1e-20, 1 / np.maximum(spreads, 1e-20), 0)
    return Scaler(centers.astype(np.float32), factors.astype(np.float32), clips_smoothly, bound)


def _sample_numbers(table: Table) -> np.ndarray:
    return table.numbers[sample_row_indices(len(table), MAX_STATISTIC_ROWS)]
