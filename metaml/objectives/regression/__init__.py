"""Regression: target encoding, linear calibration and stacking, and scoring."""

from metaml.objectives.regression._diagnostics import RegressionDiagnostics
from metaml.objectives.regression._objective import RegressionObjective
from metaml.objectives.regression._stacking import (
    AffineCalibration,
    compute_location,
    compute_precisions,
)
from metaml.objectives.regression._targets import TargetScaler, check_targets, fit_target_scaler

__all__ = [
    "AffineCalibration",
    "RegressionDiagnostics",
    "RegressionObjective",
    "TargetScaler",
    "check_targets",
    "compute_location",
    "compute_precisions",
    "fit_target_scaler",
]
