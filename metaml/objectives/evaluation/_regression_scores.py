"""Scores of numeric predictions, in the units of y."""

import math

import numpy as np

from metaml.objectives.evaluation._estimates import SamplingDesign, ScoreEstimate


def estimate_regression_scores(
    predictions: np.ndarray, actuals: np.ndarray, design: SamplingDesign
) -> list[ScoreEstimate]:
    deviations = actuals - design.compute_mean(actuals)
    unit = float(np.abs(deviations).max()) or 1.0  # keeps squares finite at any scale of y
    errors, deviations = (actuals - predictions) / unit, deviations / unit
    median = np.quantile(deviations, 0.5, weights=design.fractions, method="inverted_cdf")
    squared = design.estimate_mean_loss(errors**2)
    absolute = design.estimate_mean_loss(np.abs(errors))
    variance = design.compute_mean(deviations**2)
    rmse, rmse_low, rmse_high = (unit * math.sqrt(value) for value in squared)
    mae, mae_low, mae_high = (unit * value for value in absolute)
    baseline_mae = unit * design.compute_mean(np.abs(deviations - median))
    scores = [
        ScoreEstimate("RMSE", rmse, rmse_low, rmse_high, unit * math.sqrt(variance)),
        ScoreEstimate("MAE", mae, mae_low, mae_high, baseline_mae),
    ]
    if np.ptp(actuals):
        ratio = squared[0] / variance
        _, low, high = design.estimate_positive(
            ratio, (errors**2 - ratio * deviations**2) / variance
        )
        scores.append(ScoreEstimate("R²", 1 - ratio, 1 - high, 1 - low, 0.0))
    return scores
