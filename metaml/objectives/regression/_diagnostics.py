"""Histograms that summarize a regressor's errors without keeping any row."""

from dataclasses import dataclass

import numpy as np

PREDICTION_BIN_COUNT, MIN_BIN_ROWS, RESIDUAL_BIN_COUNT = 20, 10, 30
ACTUAL_QUANTILES = (0.1, 0.9)
RESIDUAL_RANGE_QUANTILES = (0.005, 0.995)


@dataclass(frozen=True)
class RegressionDiagnostics:
    """In the units of y. Bins hold equal numbers of rows, by ascending prediction."""

    bin_row_counts: np.ndarray
    bin_mean_predictions: np.ndarray
    bin_mean_actuals: np.ndarray
    bin_actual_ranges: np.ndarray  # the 10% and 90% quantiles, of shape (bin_count, 2)
    residual_edges: np.ndarray  # of actual minus predicted; the outer bins include the tails
    residual_counts: np.ndarray


def compute_diagnostics(
    predictions: np.ndarray, actuals: np.ndarray, weights: np.ndarray
) -> RegressionDiagnostics:
    bin_count = int(np.clip(len(actuals) // MIN_BIN_ROWS, 1, PREDICTION_BIN_COUNT))
    bins = np.array_split(np.argsort(predictions, kind="stable"), bin_count)
    residuals = actuals - predictions
    low, high = np.quantile(residuals, RESIDUAL_RANGE_QUANTILES)
    unit = float(high - low) or 1.0  # np.histogram cannot divide a range of extreme size
    counts, edges = np.histogram(
        residuals.clip(low, high) / unit, RESIDUAL_BIN_COUNT, weights=weights / weights.mean()
    )
    return RegressionDiagnostics(
        np.array([len(rows) for rows in bins]),
        np.array([np.average(predictions[rows], weights=weights[rows]) for rows in bins]),
        np.array([np.average(actuals[rows], weights=weights[rows]) for rows in bins]),
        np.array(
            [
                np.quantile(
                    actuals[rows], ACTUAL_QUANTILES, weights=weights[rows], method="inverted_cdf"
                )
                for rows in bins
            ]
        ),
        edges * unit,
        counts,
    )
