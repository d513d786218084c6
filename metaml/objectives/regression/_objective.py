"""The regression objective: squared or absolute error on a standardized target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from metaml._core.trials import Loss
from metaml.data import ValidationSet, sample_row_indices
from metaml.objectives._base import LabeledRows, Objective
from metaml.objectives.regression import _mixture
from metaml.objectives.regression._diagnostics import RegressionDiagnostics, compute_diagnostics
from metaml.objectives.regression._scoring import (
    RegressionScorer,
    choose_training_loss,
    get_metric_name,
)
from metaml.objectives.regression._stacking import (
    AffineCalibration,
    compute_location,
    fit_affine_calibration,
    fit_contrasts,
)
from metaml.objectives.regression._targets import TargetScaler, check_targets, fit_target_scaler

MAX_STRATA, MIN_STRATUM_ROWS, MAX_QUANTILE_ROWS = 10, 20, 5000
NEGLIGIBLE_LOSS_FRACTION = 0.005
MAX_RESIDUAL_ROWS = 10_000
# Calibration adapts an earlier fit's models if the target's scale and center moved less than this.
MAX_SHIFT_RATIO = 2.0


@dataclass(frozen=True)
class RegressionObjective(Objective):
    """Labels and predictions are standardized, so the target's unit and offset change nothing.

    A projection is a residual. Models are selected by absolute error if that is `loss`, and
    otherwise by squared error.
    """

    scaler: TargetScaler
    loss: Loss = "squared_error"

    task = "regression"

    @classmethod
    def create(cls, targets: np.ndarray, scoring: Any = None) -> Self:
        loss, uses_log = choose_training_loss(scoring), "log_error" in get_metric_name(scoring)
        return cls(fit_target_scaler(targets, loss, uses_log), loss)

    @classmethod
    def create_unscaled(cls, loss: Loss) -> Self:
        """Create an objective for labels that need no encoding."""
        return cls(TargetScaler(0.0, 1.0, False, -np.inf, np.inf), loss)

    def clip_predictions(self, predictions: np.ndarray) -> np.ndarray:
        """Limit encoded predictions to the bounds that decoding applies."""
        bounds = np.array([self.scaler.lower_bound, self.scaler.upper_bound])
        return predictions.clip(*self.scaler.encode(bounds))

    @property
    def output_count(self) -> int:
        return 1

    @property
    def training_loss(self) -> Loss:
        return self.loss

    @property
    def _is_absolute(self) -> bool:
        return self.loss == "absolute_error"

    def get_fingerprint_fields(self, labels: np.ndarray) -> dict[str, Any]:
        return {"y": (self.scaler.center, self.scaler.scale, labels)}

    def is_compatible_with(self, other: Objective) -> bool:
        if not isinstance(other, RegressionObjective):
            return False
        new, old = self.scaler, other.scaler
        return (
            (self.loss, new.uses_log) == (other.loss, old.uses_log)
            and 1 / MAX_SHIFT_RATIO < new.scale / old.scale < MAX_SHIFT_RATIO
            and abs(new.center - old.center) < MAX_SHIFT_RATIO * old.scale
        )

    def encode_labels(self, y: Any) -> np.ndarray:
        return self.scaler.encode(check_targets(y))

    def get_strata(self, labels: np.ndarray) -> np.ndarray:
        """Bin labels by quantile. A value that fills several bins, such as zero, gets one."""
        count = int(np.clip(len(labels) // MIN_STRATUM_ROWS, 2, MAX_STRATA))
        values = np.sort(labels[sample_row_indices(len(labels), MAX_QUANTILE_ROWS)])
        edges = np.unique(values[(np.arange(1, count) * len(values) - 1) // count])
        if edges[-1] == values[-1]:  # the largest value is frequent
            edges = np.union1d(edges[:-1], values[values < values[-1]][-1:])
        return np.searchsorted(edges, labels)

    def predict_baseline(self, train: LabeledRows, row_count: int) -> np.ndarray:
        return np.full(
            (row_count, 1), compute_location(train.labels, train.weights, self._is_absolute)
        )

    def get_negligible_loss(self, baseline_loss: float) -> float:
        return NEGLIGIBLE_LOSS_FRACTION * baseline_loss

    def compute_loss(self, predictions: np.ndarray, rows: LabeledRows) -> float:
        losses = self.compute_row_losses(self.project(predictions, rows.labels))
        return float(losses @ rows.weights / rows.weights.sum())

    def project(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return predictions[:, 0] - labels

    def compute_row_losses(self, projections: np.ndarray) -> np.ndarray:
        return _mixture.compute_row_losses(projections, self._is_absolute)

    def compute_mixture_gains(
        self, projections: np.ndarray, mixture: np.ndarray, weight: float
    ) -> np.ndarray:
        residuals = mixture + weight * (projections - mixture)
        return (mixture - projections) * (np.sign(residuals) if self._is_absolute else residuals)

    def fit_calibrator(self, predictions: np.ndarray, rows: LabeledRows) -> AffineCalibration:
        return fit_affine_calibration(predictions, rows.labels, rows.weights, self._is_absolute)

    def fit_greedy_weights(self, projections: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
        return _mixture.fit_greedy_weights(projections, row_weights, self._is_absolute)

    def fit_regularized_weights(
        self,
        projections: np.ndarray,
        row_weights: np.ndarray,
        families: np.ndarray,
        costs: np.ndarray,
    ) -> np.ndarray:
        return _mixture.fit_regularized_weights(
            projections, row_weights, families, costs, self._is_absolute
        )

    def fit_combiner(
        self,
        predictions: Sequence[np.ndarray],
        weights: np.ndarray,
        rows: LabeledRows,
        relative_costs: np.ndarray,
    ) -> tuple[AffineCalibration, np.ndarray]:
        return fit_contrasts(
            predictions, weights, rows.labels, rows.weights, relative_costs, self._is_absolute
        )

    def compute_residuals(self, predictions: np.ndarray | None, rows: LabeledRows) -> np.ndarray:
        indices = sample_row_indices(len(rows.labels), MAX_RESIDUAL_ROWS)
        predicted = self.predict_baseline(rows, 1) if predictions is None else predictions[indices]
        scales = np.sqrt(rows.weights[indices] / rows.weights[indices].sum())
        return self.project(predicted, rows.labels[indices]) * scales

    def compute_diagnostics(
        self, predictions: np.ndarray, rows: LabeledRows, decision_weights: np.ndarray
    ) -> RegressionDiagnostics:
        scaler = self.scaler
        return compute_diagnostics(
            scaler.decode_predictions(predictions[:, 0]), scaler.decode(rows.labels), rows.weights
        )

    def create_scorer(
        self,
        scoring: Any,
        get_feature_rows: Callable[[np.ndarray], Any],
        probe: ValidationSet,
        rows: ValidationSet,
    ) -> RegressionScorer:
        return RegressionScorer(scoring, self.scaler, get_feature_rows, probe)
