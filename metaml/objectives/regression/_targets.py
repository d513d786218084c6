"""Validate a numeric target, and standardize it for the learners."""

from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from metaml._core.trials import Loss

# An extreme value is a bound on predictions if this fraction of the rows has it, as for counts.
MIN_BOUND_FRACTION, MIN_BOUND_ROWS = 0.01, 5
# Elsewhere predictions may leave the target's range by this multiple of that range.
MAX_EXTRAPOLATION = 10.0
MIN_RATE_FRACTION = 1e-4  # of the mean: a Poisson rate must be positive


@dataclass(frozen=True)
class TargetScaler:
    """Labels are `(y - center) / scale`, after `log1p` if `uses_log`."""

    center: float
    scale: float
    uses_log: bool
    lower_bound: float  # these two limit decoded predictions, in the units of y
    upper_bound: float

    def encode(self, targets: np.ndarray) -> np.ndarray:
        if self.uses_log:
            targets = np.log1p(_check_non_negative(targets, "a logarithmic error"))
        return (targets - self.center) / self.scale

    def decode(self, labels: np.ndarray) -> np.ndarray:
        values = labels.astype(np.float64) * self.scale + self.center
        with np.errstate(over="ignore"):
            return np.expm1(values) if self.uses_log else values

    def decode_predictions(self, predictions: np.ndarray) -> np.ndarray:
        return self.decode(predictions).clip(self.lower_bound, self.upper_bound)


def check_targets(y: Any) -> np.ndarray:
    """Return `y` as finite float64 values."""
    if y is None:
        raise ValueError("A regressor requires y to be passed, but the target y is None.")
    if isinstance(y, str):
        raise ValueError(
            f"y is the string {y[:60]!r}, not the targets. To use a column of a frame, call "
            f"fit(frame.drop(columns={y[:60]!r}), frame[{y[:60]!r}])."
        )
    if nw.dependencies.is_into_series(y) and not isinstance(y, pd.Series):
        y = nw.from_native(y, series_only=True).to_numpy()
    values = column_or_1d(np.asarray(y.tolist() if np.ma.isMaskedArray(y) else y), warn=True)
    if values.dtype.kind in "mM":
        raise ValueError(
            f"y has the type {values.dtype}, but a regressor needs numbers. Convert it to a unit, "
            "as in y.dt.total_seconds()."
        )
    if missing_count := int(pd.isna(values).sum()):
        raise ValueError(f"y has {missing_count} missing (NaN) values. Drop those rows.")
    try:
        targets = values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"y must hold numbers ({error}). For class labels, use a classifier."
        ) from error
    if invalid_count := int((~np.isfinite(targets)).sum()):
        raise ValueError(f"y has {invalid_count} infinite or NaN values. Drop those rows.")
    return targets


def fit_target_scaler(targets: np.ndarray, loss: Loss, uses_log: bool) -> TargetScaler:
    low, high = float(targets.min()), float(targets.max())
    if low == high:
        count = "1 sample" if len(targets) == 1 else f"{len(targets):,} rows"
        raise ValueError(f"y is constant ({low:g} in {count}), so there is nothing to predict.")
    min_count = max(MIN_BOUND_ROWS, MIN_BOUND_FRACTION * len(targets))
    margin = MAX_EXTRAPOLATION * (high - low)
    lower = low if np.count_nonzero(targets == low) >= min_count else low - margin
    upper = high if np.count_nonzero(targets == high) >= min_count else high + margin
    values = targets
    if uses_log:
        values, lower = np.log1p(_check_non_negative(targets, "a logarithmic error")), max(lower, 0)
    # Dividing first keeps the sums finite for targets near the limits of float64.
    magnitude = float(np.abs(values).max())
    center, scale = (magnitude * float(f(values / magnitude)) for f in (np.mean, np.std))
    if loss == "poisson":
        _check_non_negative(targets, "a Poisson or gamma deviance")
        center, lower = 0.0, max(lower, MIN_RATE_FRACTION * center)
    return TargetScaler(center, scale, uses_log, lower, upper)


def _check_non_negative(targets: np.ndarray, metric: str) -> np.ndarray:
    if targets.min() < 0:
        raise ValueError(
            f"y has the negative value {targets.min():g}, but scoring is {metric}, which needs "
            "non-negative targets. Use another scoring."
        )
    return targets
