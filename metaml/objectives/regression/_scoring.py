"""The user's `scoring`, applied to stored numeric predictions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from metaml._core.trials import Loss
from metaml.data import ValidationSet
from metaml.objectives._scoring import SklearnScorer
from metaml.objectives.regression._targets import TargetScaler

DEFAULT_SCORING = "neg_root_mean_squared_error"
# Parts of the names of metrics, and the training loss that suits each.
LOSSES_BY_METRIC: dict[str, Loss] = {
    "absolute": "absolute_error",
    "poisson": "poisson",
    "gamma": "poisson",
}
# Metrics that rank models as the selection loss does.
LOSS_METRICS = ("squared", "r2", "mean_absolute_error", "d2_absolute_error")
# The time to fit the model of prediction intervals, after the ensemble is built.
INTERVAL_SECONDS = 0.15


def get_metric_name(scoring: Any) -> str:
    """Return the name of a named scorer, or of the metric in one from `make_scorer`."""
    metric = getattr(scoring, "_score_func", None)
    return scoring if isinstance(scoring, str) else getattr(metric, "__name__", "")


def choose_training_loss(scoring: Any) -> Loss:
    name = get_metric_name(scoring)
    return next((loss for part, loss in LOSSES_BY_METRIC.items() if part in name), "squared_error")


class _PrecomputedRegressor(RegressorMixin, BaseEstimator):
    """Gives a scikit-learn scorer predictions that were made earlier."""

    def __init__(self, predictions: np.ndarray) -> None:
        self.predictions = predictions

    def predict(self, X: Any) -> np.ndarray:
        return self.predictions


class RegressionScorer(SklearnScorer):
    """Implements `Scorer`. It is tried on the `probe` rows, so that it fails before training."""

    averages_rows = True

    def __init__(
        self,
        scoring: str | Callable[..., float],
        scaler: TargetScaler,
        get_feature_rows: Callable[[np.ndarray], Any],
        probe: ValidationSet,
    ) -> None:
        super().__init__(scoring, get_feature_rows, example=DEFAULT_SCORING)
        self._scaler, self._is_default = scaler, scoring == DEFAULT_SCORING
        self.tunes_mixture = not any(part in get_metric_name(scoring) for part in LOSS_METRICS)
        noise = np.random.default_rng(0).normal(size=len(probe))
        try:
            score = self((probe.labels + noise)[:, None], probe)
        except (ValueError, TypeError, AttributeError) as error:
            raise ValueError(
                f"scoring={self.name!r} cannot score a numeric target: {error}"
            ) from error
        if len(probe) > 1:
            self.check_score(score)

    def __call__(
        self, predictions: np.ndarray, rows: ValidationSet, decision_weights: Any = 1.0
    ) -> float:
        scaler = self._scaler
        predicted, actual = (
            scaler.decode_predictions(predictions[:, 0]),
            scaler.decode(rows.labels),
        )
        if self._is_default:
            squares = np.square((predicted - actual) / scaler.scale)
            return -scaler.scale * float(np.sqrt(np.average(squares, weights=rows.weights)))
        # Decoding may take a zero slightly below 0, which metrics of counts reject.
        actual[np.abs(actual) < 1e-12 * scaler.scale] = 0
        return self._score_estimator(_PrecomputedRegressor(predicted), rows, actual)

    def estimate_ensemble_seconds(self, row_count: int) -> float:
        return INTERVAL_SECONDS + super().estimate_ensemble_seconds(row_count)

    def tune_decision_weights(
        self, predictions: np.ndarray, rows: ValidationSet, is_expired: Callable[[], bool]
    ) -> np.ndarray:
        return np.ones(1)

    cross_fit_decision_weights = tune_decision_weights
