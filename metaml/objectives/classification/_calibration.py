"""Temperature scaling, with a second coefficient for the log of the class prior."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from metaml.data import subsample_rows
from metaml.objectives.classification._probabilities import (
    PROBABILITY_FLOOR,
    compute_log_probabilities,
    softmax,
)

MAX_FITTED_CELLS, MIN_FITTED_ROWS = 40_000, 1000
# The penalty for departing from the identity, in rows. It dominates when rows are few.
L2_PENALTY = 3.0
MAX_NEWTON_STEPS, STEP_TOLERANCE = 8, 5e-3
LINE_SEARCH_STEPS = (1.0, 0.5, 0.2, 0.05)
LOWER_BOUNDS, UPPER_BOUNDS = (0.02, -3.0), (5.0, 3.0)
LOG_RATIO_OFFSET = 1e-4


@dataclass(frozen=True)
class Calibration:
    inverse_temperature: float
    offsets: np.ndarray
    probability_floor: float = PROBABILITY_FLOOR
    log_ratio_offset: float = LOG_RATIO_OFFSET  # added to probabilities in a contrast's logarithm

    def apply(self, predictions: np.ndarray) -> np.ndarray:
        return softmax(self.compute_logits(predictions))

    def combine(self, members: Iterable[tuple[np.ndarray, float, float]]) -> np.ndarray:
        """Calibrate the mixture, and add each member's log ratio to it times its contrast."""
        mixture: Any = 0.0
        shift: Any = 0.0
        contrast_sum = 0.0
        for proba, weight, contrast in members:
            mixture += weight * proba
            shift += contrast * np.log(proba + self.log_ratio_offset)
            contrast_sum += contrast
        log_mixture = np.log(mixture + self.log_ratio_offset)
        return softmax(self.compute_logits(mixture) + shift - contrast_sum * log_mixture)

    def compute_logits(self, proba: np.ndarray) -> np.ndarray:
        log_proba = compute_log_probabilities(proba, self.probability_floor)
        return self.inverse_temperature * log_proba + self.offsets.astype(proba.dtype)

    def scale_logits(self, factor: float) -> "Calibration":
        inverse_temperature = float(factor * self.inverse_temperature)
        return replace(self, inverse_temperature=inverse_temperature, offsets=factor * self.offsets)


def fit_calibration(proba: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Calibration:
    """Minimize the penalized log loss of softmax(a log p + b log prior) by Newton's method."""
    n_classes = proba.shape[1]
    log_prior = np.log(np.bincount(labels, weights, n_classes) + 1)
    log_prior -= log_prior.mean()
    max_rows = max(MIN_FITTED_ROWS, MAX_FITTED_CELLS // n_classes)
    rows, weights = subsample_rows(labels, weights, max_rows)
    log_proba = np.ascontiguousarray(compute_log_probabilities(proba[rows]).T, dtype=np.float64)
    labels, weights = labels[rows], weights / weights.mean()
    observed = np.array([log_proba[labels, np.arange(len(rows))], log_prior[labels]]) @ weights
    identity = np.array([1.0, 0.0])

    def evaluate_point(point: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the penalized loss and the calibrated probabilities, with a row per class."""
        exponentials = np.exp(point[0] * log_proba + point[1] * log_prior[:, None])
        totals = exponentials.sum(axis=0)
        penalty = L2_PENALTY / 2 * np.sum((point - identity) ** 2)
        return np.log(totals) @ weights - point @ observed + penalty, exponentials / totals

    point = identity
    loss, calibrated = evaluate_point(point)
    for _ in range(MAX_NEWTON_STEPS):
        weighted_logs = calibrated * log_proba
        means = np.array([weighted_logs.sum(axis=0), log_prior @ calibrated])
        cross = log_prior @ weighted_logs @ weights
        squares = [
            (weighted_logs * log_proba).sum(axis=0) @ weights,
            log_prior**2 @ calibrated @ weights,
        ]
        hessian = np.array([[squares[0], cross], [cross, squares[1]]]) - (means * weights) @ means.T
        gradient = means @ weights - observed + L2_PENALTY * (point - identity)
        step = np.linalg.solve(hessian + L2_PENALTY * np.eye(2), gradient)
        if np.abs(step).max() < STEP_TOLERANCE:
            break
        for step_size in LINE_SEARCH_STEPS:
            next_point = np.clip(point - step_size * step, LOWER_BOUNDS, UPPER_BOUNDS)
            next_loss, next_calibrated = evaluate_point(next_point)
            if next_loss < loss:
                point, loss, calibrated = next_point, next_loss, next_calibrated
                break
        else:
            break
    return Calibration(float(point[0]), point[1] * log_prior)
