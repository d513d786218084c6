"""Stacking on the log ratios between each model and the mixture."""

from collections.abc import Sequence

import numpy as np

from metaml.objectives._stacking import solve_stacking_step
from metaml.objectives.classification._calibration import (
    LOG_RATIO_OFFSET,
    Calibration,
    fit_calibration,
)
from metaml.objectives.classification._probabilities import log_loss, softmax

LINE_SEARCH_STEPS = (1.0, 0.5, 0.25)


def fit_contrasts(
    predictions: Sequence[np.ndarray],
    weights: np.ndarray,
    labels: np.ndarray,
    row_weights: np.ndarray,
    relative_costs: np.ndarray,
) -> tuple[Calibration, np.ndarray]:
    """Fit the calibration of the weighted mixture, and a contrast for each model.

    Feature 0 is the mixture's logits, and the others are the models' log ratios.
    """
    row_weights = (row_weights / row_weights.mean()).astype(np.float32)
    features = np.array([predictions[0], *predictions], dtype=np.float32)
    mixture = np.tensordot(weights.astype(np.float32), features[1:], 1)
    calibration = fit_calibration(mixture, labels, row_weights)
    calibrated = calibration.apply(mixture)
    features += LOG_RATIO_OFFSET
    np.log(np.divide(features, mixture + LOG_RATIO_OFFSET, out=features), out=features)
    features[0] = calibration.compute_logits(mixture)
    features -= np.einsum("mrc,rc->mr", features, calibrated)[:, :, None]
    gradient = (features[:, np.arange(len(labels)), labels] @ row_weights).astype(float)
    scaled = (features * np.sqrt(calibrated * row_weights[:, None])).reshape(len(features), -1)
    hessian = (scaled @ scaled.T).astype(float)

    loss = log_loss(calibrated, labels, row_weights)
    step = solve_stacking_step(hessian, gradient, weights, len(labels) * loss, relative_costs)
    for step_size in LINE_SEARCH_STEPS:  # the expansion is accurate only near its center
        stacked = softmax(features[0] + np.tensordot(step_size * step, features, 1))
        if log_loss(stacked, labels, row_weights) < loss:
            return calibration.scale_logits(1 + step_size * step[0]), step_size * step[1:]
    return calibration, np.zeros(len(predictions))
