"""Mixture weights for squared or absolute error. `residuals` has a row for each model."""

import numpy as np

from metaml.objectives._mixture import regularize_weights, select_greedily
from metaml.objectives.regression._stacking import compute_precisions

NEWTON_STEPS, MAX_STEP_FRACTION, MIN_PSEUDO_COUNT = 12, 0.9, 1e-3


def compute_row_losses(residuals: np.ndarray, is_absolute: bool) -> np.ndarray:
    return np.abs(residuals) if is_absolute else np.square(residuals)


def fit_greedy_weights(
    residuals: np.ndarray, row_weights: np.ndarray, is_absolute: bool
) -> np.ndarray:
    return select_greedily(
        residuals, row_weights, lambda sums: -compute_row_losses(sums, is_absolute)
    )


def fit_regularized_weights(
    residuals: np.ndarray,
    row_weights: np.ndarray,
    families: np.ndarray,
    costs: np.ndarray,
    is_absolute: bool,
) -> np.ndarray:
    row_weights = (row_weights / row_weights.mean()).astype(np.float32)

    def maximize_posterior(weights: np.ndarray, pseudo_counts: np.ndarray) -> np.ndarray:
        """Minimize w'Gw / 2 - sum(pseudo_counts * log(w)) on the simplex by Newton's method."""
        pseudo_counts = pseudo_counts + MIN_PSEUDO_COUNT
        weights = (weights + MIN_PSEUDO_COUNT) / (1 + MIN_PSEUDO_COUNT * len(weights))
        for index in range(NEWTON_STEPS):
            if is_absolute or not index:
                precisions = compute_precisions(weights @ residuals, row_weights, is_absolute)
                gram = (residuals * precisions) @ residuals.T
            hessian = gram + np.diag(pseudo_counts / weights**2)
            gradient = gram @ weights - pseudo_counts / weights
            descent, normal = np.linalg.solve(hessian, np.c_[-gradient, np.ones(len(weights))]).T
            step = descent - normal * descent.sum() / normal.sum()
            weights = weights + step * min(
                1.0, MAX_STEP_FRACTION / max((-step / weights).max(), 1e-9)
            )
        return weights

    greedy = fit_greedy_weights(residuals, row_weights, is_absolute)
    row_gains = -compute_row_losses(residuals, is_absolute)
    return regularize_weights(greedy, row_gains, row_weights, families, costs, maximize_posterior)
