"""Transforms of numeric labels for training, and their inverses for predictions."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from metaml.data import Dataset, sample_row_indices

TWEEDIE_POWER = 1.5
MAX_SMEARING_ROWS = 1000
MAX_SKEWNESS_ROWS = 2000
SHIFT_CANDIDATE_COUNT = 16
# At this multiple of the mean distance from the minimum, the shifted logarithm is nearly linear.
MAX_RELATIVE_SHIFT = 10.0
# Before smearing, a prediction is at most this multiple of the largest shifted label.
MAX_EXTRAPOLATION = 1.5


@dataclass(frozen=True)
class TargetTransform:
    """Maps a learner's prediction `p` to the units of the untransformed labels.

    The result is `offset + factor * p`, or, with a nonzero `exponent_scale`,
    `offset + factor * exp(min(exponent_scale * p, max_exponent))`. The default is the identity.
    """

    offset: float = 0.0
    factor: float = 1.0
    exponent_scale: float = 0.0
    max_exponent: float = 0.0

    @property
    def is_identity(self) -> bool:
        return self == TargetTransform()

    def invert(self, predictions: np.ndarray) -> np.ndarray:
        values = np.asarray(predictions, dtype=np.float64).reshape(-1, 1)
        if self.exponent_scale:
            values = np.exp(np.minimum(self.exponent_scale * values, self.max_exponent))
        return self.offset + self.factor * values

    def fit_smearing(self, predictions: np.ndarray, rows: Dataset) -> Self:
        """Scale `factor` so that the inverted predictions for `rows` have the mean of their labels.

        Without this, the exponential of a predicted logarithm estimates the geometric mean.
        """
        predicted = rows.weights @ (self.invert(predictions)[:, 0] - self.offset)
        observed = rows.weights @ (rows.labels - self.offset)
        return replace(self, factor=float(self.factor * observed / predicted))


def fit_target_transform(dataset: Dataset, kind: str) -> tuple[TargetTransform, Dataset]:
    """Return the inverse transform, and `dataset` with the labels and the loss to train on."""
    labels, is_absolute = dataset.labels.astype(np.float64), dataset.loss == "absolute_error"
    if kind == "none" or not np.ptp(labels):
        return TargetTransform(), dataset
    if kind == "log":
        transform, labels = _fit_logarithm(labels)
        loss = dataset.loss if is_absolute else "squared_error"
        constraints = dataset.constraints
        if constraints and transform.factor < 0:  # the labels are mirrored
            constraints = replace(constraints, directions=-constraints.directions)
        return transform, replace(dataset, labels=labels, loss=loss, constraints=constraints)
    if is_absolute:  # a Poisson or Tweedie loss would estimate the mean instead of the median
        return TargetTransform(), dataset
    minimum = 0.0 if dataset.loss == "poisson" else float(labels.min())
    mean = float(labels.mean()) - minimum
    return TargetTransform(minimum, mean), replace(
        dataset,
        labels=(labels - minimum) / mean,
        loss="poisson" if kind == "poisson" else "tweedie",
    )


def select_smearing_indices(dataset: Dataset, transform: TargetTransform) -> np.ndarray | None:
    """Return the rows for `fit_smearing`, or None if `transform` preserves what is estimated."""
    if not transform.exponent_scale or dataset.loss == "absolute_error":
        return None
    order = np.argsort(dataset.labels, kind="stable")
    return order[sample_row_indices(len(dataset), MAX_SMEARING_ROWS)]


def _fit_logarithm(labels: np.ndarray) -> tuple[TargetTransform, np.ndarray]:
    """Take the standardized logarithm of the shifted labels, mirrored if their skew is negative."""
    sign = 1.0 if _compute_skewness(labels) >= 0 else -1.0
    minimum = float((sign * labels).min())
    distances = sign * labels - minimum
    shift = _select_shift(distances)
    logs = np.log(distances + shift)
    center, scale = float(logs.mean()), float(logs.std())
    transform = TargetTransform(
        sign * (minimum - shift),
        sign * float(np.exp(center)),
        scale,
        float(logs.max() + np.log(MAX_EXTRAPOLATION)) - center,
    )
    return transform, (logs - center) / scale


def _select_shift(distances: np.ndarray) -> float:
    """Return the shift that makes the logarithms of `distances` most symmetric."""
    # With many rows at the minimum, a tiny shift would reduce the label to an indicator of it.
    is_positive = distances > 0
    min_shift = np.quantile(distances[is_positive], (1 - is_positive.mean()) / 2)
    shifts = np.geomspace(min_shift, MAX_RELATIVE_SHIFT * distances.mean(), SHIFT_CANDIDATE_COUNT)
    indices = np.linspace(0, len(distances) - 1, min(len(distances), MAX_SKEWNESS_ROWS))
    values = np.sort(distances)[indices.round().astype(np.intp)]
    # Rounding makes ties, as between the shifts of a two-valued label, independent of its unit.
    skewness = np.round([_compute_skewness(np.log(values + shift)) for shift in shifts], 6)
    return float(shifts[np.abs(skewness).argmin()])


def _compute_skewness(values: np.ndarray) -> float:
    centered = values - values.mean()
    squares = centered * centered
    return float((squares * centered).mean() / squares.mean() ** 1.5)
