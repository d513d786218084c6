"""`NeuralRegressor`, the scikit-learn regressor for networks."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from metaml._core.trials import Loss
from metaml._core.validation import check_sample_weight
from metaml.objectives.regression import TargetScaler, check_targets, fit_target_scaler

from ._core import Array
from ._estimator import EncodedTarget, NeuralEstimator
from ._loss import TWEEDIE_POWERS, check_regression_labels
from ._recipe import REGRESSION_RECIPE
from ._start import Start

# A target matches that of `start` if its scale and center differ by less than this many times the
# scale of `start`. Fewer rows than `_MIN_SCALE_ROWS` can have a small scale by chance.
_MAX_SCALE_RATIO = 5.0
_MIN_SCALE_ROWS = 10


@dataclass(eq=False, repr=False, kw_only=True)
class NeuralRegressor(RegressorMixin, NeuralEstimator):
    """A neural network for tables that needs no preprocessing of `X` or `y`.

    It has the parameters of `NeuralClassifier`, and `loss`. Its default recipe is
    `REGRESSION_RECIPE`. Predictions stay within the range of `y`, widened by a tenth on each side.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "poisson", "tweedie"}, default="squared_error"
        Used for training and early stopping. "absolute_error" estimates the median, and the others
        the mean. "poisson" and "tweedie" (power 1.5) use a log link, and need non-negative `y`.

    Attributes
    ----------
    target_scaler_ : TargetScaler
        The `center` and `scale` that standardize `y`.
    recipe_ : Recipe
        The hyperparameters that were used.
    networks_ : list of FittedNetwork
        They predict the standardized target.
    validation_losses_ : list of dict
        For each member, its validation loss on the standardized target by step.
    """

    _default_recipe = REGRESSION_RECIPE

    loss: str = "squared_error"

    def predict(self, X: Any) -> Array:
        """Return a prediction for each row, in the units of `y`."""
        labels = self._predict_outputs(X)[:, 0]
        return self.target_scaler_.decode_predictions(labels)

    def _encode_target(
        self, y: ArrayLike, sample_weight: ArrayLike | None, start: Start | None
    ) -> EncodedTarget:
        targets = check_targets(y)
        is_used = check_sample_weight(sample_weight, len(targets)) > 0
        used_targets = targets[is_used]
        check_regression_labels(self.loss, used_targets)
        uses_log_link = self.loss in TWEEDIE_POWERS
        scaler = _get_matching_scaler(start, used_targets, uses_log_link) if start else None
        matches_start = scaler is not None
        if scaler is None:
            loss: Loss = "poisson" if uses_log_link else "squared_error"
            scaler = fit_target_scaler(used_targets, loss, uses_log=False)
        labels = np.zeros(len(targets))
        labels[is_used] = scaler.encode(used_targets)
        return EncodedTarget(labels, self.loss, np.empty(0), scaler, matches_start)

    def _store_target(self, target: EncodedTarget) -> None:
        assert target.scaler is not None
        self.target_scaler_ = target.scaler

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss in TWEEDIE_POWERS
        return tags


def _get_matching_scaler(start: Start, targets: Array, uses_log_link: bool) -> TargetScaler | None:
    """Return the scaler of `start` if it suits `targets`, with bounds that cover them."""
    scaler, output = start.target_scaler, start.networks[0].regression_output
    if scaler is None or output is None or output.uses_log_link != uses_log_link:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        labels = scaler.encode(targets)
        center, scale = labels.mean(), labels.std()
    if not (abs(center) < _MAX_SCALE_RATIO and scale < _MAX_SCALE_RATIO):
        return None
    if len(labels) >= _MIN_SCALE_ROWS and scale < 1 / _MAX_SCALE_RATIO:
        return None
    return replace(
        scaler,
        lower_bound=min(scaler.lower_bound, float(targets.min())),
        upper_bound=max(scaler.upper_bound, float(targets.max())),
    )
