"""Training losses: cross-entropy, squared and absolute error, and Tweedie deviance."""

import math
from abc import ABC, abstractmethod

import numpy as np
from sklearn.metrics import mean_tweedie_deviance

from metaml.objectives.regression import compute_location
from metaml.preprocessing import TWEEDIE_POWER

from ._core import Array, Workspace
from ._output import RegressionOutput, apply_softmax

REGRESSION_LOSSES = ("squared_error", "absolute_error", "poisson", "tweedie")
# The losses with a log link, and the exponent of the mean in their variance.
TWEEDIE_POWERS = {"poisson": 1.0, "tweedie": TWEEDIE_POWER}

# Probabilities below exp(-20) change no gradient, but their squares would be denormal.
_MIN_TRAINING_LOGIT = -20.0
# Under a log link, this limit keeps the squares of gradients finite in float32.
_MAX_TRAINING_LOG_MEAN = 20.0
# Predictions may leave the range of the labels by this fraction of that range.
_RANGE_MARGIN = 0.1
_MIN_MEAN = 1e-6  # under a log link, for labels whose scale is about 1


class TrainingLoss(ABC):
    """The weighted mean loss of a batch of training rows. `weights` has a mean of 1."""

    output_size = 1

    def __init__(self, labels: Array, weights: Array) -> None:
        self.labels = labels
        self.weights = weights.astype(np.float32)

    @abstractmethod
    def compute_output_bias(self) -> Array | float:
        """Return the best constant output, the initial bias of the output layer."""

    @abstractmethod
    def build_targets(self, rows: Array, workspace: Workspace) -> Array:
        """Return a column for each row, in a form that mixup can interpolate linearly."""

    @abstractmethod
    def compute_gradient(self, outputs: Array, targets: Array) -> Array:
        """Return the gradient of the batch loss, in place of the output layer's values."""

    @abstractmethod
    def evaluate(self, predictions: Array, labels: Array, weights: Array) -> float:
        """Return the weighted mean loss of predictions of shape (rows, outputs)."""

    def fit_regression_output(self) -> RegressionOutput | None:
        return None


class CrossEntropy(TrainingLoss):
    """−Σ targets·log softmax(logits)."""

    def __init__(self, labels: Array, n_classes: int, weights: Array, smoothing: float) -> None:
        super().__init__(labels, weights)
        self.output_size = n_classes
        self.smoothing = smoothing

    def compute_output_bias(self) -> Array:
        logits = np.log(np.bincount(self.labels, self.weights, self.output_size) + 0.5)
        return logits - logits.mean()

    def build_targets(self, rows: Array, workspace: Workspace) -> Array:
        """Return each row's target distribution, multiplied by its weight in the batch loss."""
        targets = workspace.get_buffer(self, "targets", (self.output_size, len(rows)))
        row_weights = self.weights[rows] / len(rows)
        np.multiply(row_weights, self.smoothing / self.output_size, out=targets)
        targets[self.labels[rows], np.arange(len(rows))] += row_weights * (1 - self.smoothing)
        return targets

    def compute_gradient(self, outputs: Array, targets: Array) -> Array:
        gradient = apply_softmax(outputs, _MIN_TRAINING_LOGIT)
        gradient *= targets.sum(axis=0)
        gradient -= targets
        return gradient

    def evaluate(self, predictions: Array, labels: Array, weights: Array) -> float:
        likelihoods = predictions[np.arange(len(labels)), labels]
        return float(-np.average(np.log(likelihoods), weights=weights))


class RegressionLoss(TrainingLoss):
    """A loss of one output. Training minimizes half of the squared error or deviance."""

    def compute_output_bias(self) -> float:
        return compute_location(self.labels, self.weights, is_absolute=False)

    def build_targets(self, rows: Array, workspace: Workspace) -> Array:
        """Return each row's weight in the batch loss, and below it the weight times the label."""
        targets = workspace.get_buffer(self, "targets", (2, len(rows)))
        np.divide(self.weights[rows], len(rows), out=targets[0])
        np.multiply(targets[0], self.labels[rows], out=targets[1])
        return targets

    def compute_gradient(self, outputs: Array, targets: Array) -> Array:
        outputs *= targets[0]
        outputs -= targets[1]
        return outputs

    def fit_regression_output(self) -> RegressionOutput:
        return RegressionOutput(*self._compute_bounds(), uses_log_link=False)

    def _compute_bounds(self) -> tuple[float, float]:
        low, high = float(self.labels.min()), float(self.labels.max())
        margin = _RANGE_MARGIN * (high - low)
        return low - margin, high + margin


class SquaredError(RegressionLoss):
    """(output − label)², which estimates the mean."""

    def evaluate(self, predictions: Array, labels: Array, weights: Array) -> float:
        return float(np.average(np.square(predictions[:, 0] - labels), weights=weights))


class AbsoluteError(RegressionLoss):
    """|output − label|, which estimates the median."""

    def compute_output_bias(self) -> float:
        return compute_location(self.labels, self.weights, is_absolute=True)

    def compute_gradient(self, outputs: Array, targets: Array) -> Array:
        gradient = np.sign(super().compute_gradient(outputs, targets), out=outputs)
        gradient *= targets[0]
        return gradient

    def evaluate(self, predictions: Array, labels: Array, weights: Array) -> float:
        return float(np.average(np.abs(predictions[:, 0] - labels), weights=weights))


class TweedieDeviance(RegressionLoss):
    """The deviance of the mean exp(output). A `power` of 1 gives the Poisson deviance."""

    def __init__(self, labels: Array, weights: Array, power: float) -> None:
        super().__init__(labels, weights)
        self.power = power

    def compute_output_bias(self) -> float:
        return math.log(max(super().compute_output_bias(), _MIN_MEAN))

    def compute_gradient(self, outputs: Array, targets: Array) -> Array:
        outputs.clip(-_MAX_TRAINING_LOG_MEAN, _MAX_TRAINING_LOG_MEAN, out=outputs)
        factors = np.exp((1 - self.power) * outputs)
        gradient = super().compute_gradient(np.exp(outputs, out=outputs), targets)
        gradient *= factors
        return gradient

    def evaluate(self, predictions: Array, labels: Array, weights: Array) -> float:
        return float(
            mean_tweedie_deviance(
                labels, predictions[:, 0], sample_weight=weights, power=self.power
            )
        )

    def fit_regression_output(self) -> RegressionOutput:
        low, high = (math.log(max(bound, _MIN_MEAN)) for bound in self._compute_bounds())
        return RegressionOutput(low, high, uses_log_link=True)


def create_loss(
    name: str, labels: Array, n_classes: int, weights: Array, label_smoothing: float
) -> TrainingLoss:
    """Validate the labels, and create their loss. Only "log_loss" uses `label_smoothing`."""
    if name == "log_loss":
        if n_classes < 1:
            raise ValueError(f"Pass n_classes, or for regression a loss of {REGRESSION_LOSSES}.")
        if labels.dtype.kind not in "iu" or labels.min() < 0 or labels.max() >= n_classes:
            raise ValueError(f"labels must be integers from 0 to {n_classes - 1}.")
        return CrossEntropy(labels, n_classes, weights, label_smoothing)
    check_regression_labels(name, labels)
    if n_classes:
        raise ValueError(f"n_classes must be 0 for loss={name!r}, but is {n_classes}.")
    labels = labels.astype(np.float32)
    if name in TWEEDIE_POWERS:
        return TweedieDeviance(labels, weights, TWEEDIE_POWERS[name])
    return (SquaredError if name == "squared_error" else AbsoluteError)(labels, weights)


def check_regression_labels(loss: str, labels: Array) -> None:
    """Raise `ValueError` unless `loss` is a regression loss that is defined for `labels`."""
    if loss not in REGRESSION_LOSSES:
        raise ValueError(f"For regression, loss must be one of {REGRESSION_LOSSES}, not {loss!r}.")
    if labels.dtype.kind not in "iuf" or not np.isfinite(labels).all():
        raise ValueError(f"labels must be finite numbers for loss={loss!r}.")
    if loss in TWEEDIE_POWERS and labels.min() < 0:
        raise ValueError(
            f"loss={loss!r} needs non-negative targets, but the minimum is {labels.min():g}. "
            "Use loss='squared_error'."
        )
