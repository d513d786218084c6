"""Affine calibration, and stacking on the differences between each model and the mixture."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from metaml.objectives._stacking import SCALE_PRECISION, solve_stacking_step

# Under absolute error, smaller residuals than this fraction of the mean count as that large.
MIN_RESIDUAL_FRACTION, REWEIGHTING_STEPS = 0.2, 5


@dataclass(frozen=True)
class AffineCalibration:
    slope: float
    intercept: float

    def apply(self, predictions: np.ndarray) -> np.ndarray:
        return self.slope * predictions + self.intercept

    def combine(self, members: Iterable[tuple[np.ndarray, float, float]]) -> np.ndarray:
        """Calibrate the mixture, and add each member's difference from it times its contrast."""
        mixture: Any = 0.0
        shift: Any = 0.0
        contrast_sum = 0.0
        for predictions, weight, contrast in members:
            mixture += weight * predictions
            shift += contrast * predictions
            contrast_sum += contrast
        return self.apply(mixture) + shift - contrast_sum * mixture


def compute_location(values: np.ndarray, weights: np.ndarray, is_absolute: bool) -> float:
    """Return the constant with the lowest loss: the median for absolute error, else the mean."""
    if is_absolute:
        return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
    return float(np.average(values, weights=weights))


def compute_precisions(residuals: np.ndarray, weights: np.ndarray, is_absolute: bool) -> np.ndarray:
    """Return row weights under which half the squared error is the negative log likelihood.

    For absolute error, that is the quadratic bound on the Laplace likelihood at `residuals`.
    """
    weights = weights / weights.mean()
    if not is_absolute:
        return weights / (np.average(residuals**2, weights=weights) + 1e-12)
    mean_error = np.average(np.abs(residuals), weights=weights) + 1e-9
    return weights / mean_error / np.maximum(np.abs(residuals), MIN_RESIDUAL_FRACTION * mean_error)


def fit_affine_calibration(
    predictions: np.ndarray, labels: np.ndarray, weights: np.ndarray, is_absolute: bool
) -> AffineCalibration:
    """Regress labels on predictions, with a prior slope of 1.

    The intercept is free, so this also removes the bias of a back-transformed target.
    """
    values, slope = predictions[:, 0].astype(np.float64), 1.0
    for _ in range(REWEIGHTING_STEPS if is_absolute else 1):
        residuals = labels - slope * values
        residuals -= compute_location(residuals, weights, is_absolute)
        precisions = compute_precisions(residuals, weights, is_absolute)
        centered = values - np.average(values, weights=precisions)
        gradient = (precisions * centered) @ residuals + SCALE_PRECISION * (1 - slope)
        slope = max(slope + float(gradient / (precisions @ centered**2 + SCALE_PRECISION)), 0.0)
    return AffineCalibration(slope, compute_location(labels - slope * values, weights, is_absolute))


def fit_contrasts(
    predictions: Sequence[np.ndarray],
    weights: np.ndarray,
    labels: np.ndarray,
    row_weights: np.ndarray,
    relative_costs: np.ndarray,
    is_absolute: bool,
) -> tuple[AffineCalibration, np.ndarray]:
    """Fit the calibration of the weighted mixture, and a contrast for each model."""
    values = np.array(predictions, dtype=np.float64)[:, :, 0]
    mixture = weights @ values
    features = np.vstack([mixture, values - mixture])
    residuals = labels - mixture
    residuals -= compute_location(residuals, row_weights, is_absolute)
    precisions = compute_precisions(residuals, row_weights, is_absolute)
    centered = features - np.average(features, axis=1, weights=precisions)[:, None]
    weighted = centered * precisions
    # With heavy tails a few rows decide the fit, and the data count for less than their number.
    squared_norms = np.square(centered[1:]).sum(axis=0)
    influences = residuals**2 * precisions * squared_norms @ precisions
    expected = squared_norms @ precisions
    dispersion = max(1.0, influences / max(expected, 1e-12))
    step = solve_stacking_step(
        weighted @ centered.T / dispersion,
        weighted @ residuals / dispersion,
        weights,
        len(labels) / 2 / dispersion,
        relative_costs,
    )
    intercept = compute_location(labels - mixture - step @ features, row_weights, is_absolute)
    return AffineCalibration(1 + float(step[0]), intercept), step[1:]
