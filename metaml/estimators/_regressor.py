"""`MetaAutoRegressor`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from metaml._core.validation import check_index_alignment, check_row_count
from metaml.estimators._base import BaseAutoEstimator
from metaml.objectives.regression import RegressionObjective, check_targets


@dataclass(eq=False, repr=False, kw_only=True)
class MetaAutoRegressor(RegressorMixin, BaseAutoEstimator[RegressionObjective]):
    """Searches for good pipelines for a numeric target, and predicts with an ensemble of them.

    It has the parameters and attributes of `MetaAutoClassifier`, except for `pos_label`,
    `cost_matrix`, `classes_` and `decision_threshold_`. These differ:

    Parameters
    ----------
    scoring : str or callable, default="neg_root_mean_squared_error"
        A scikit-learn scorer, or its name. Scorers of absolute error, of Poisson or gamma deviance
        and of logarithmic error also change the training loss.

    Attributes
    ----------
    validation_scheme_ : {"shuffled", "grouped", "forward", "custom"}
    oof_predictions_ : DataFrame
        One column, "prediction", in the units of y.
    """

    scoring: str | Callable[..., float] = "neg_root_mean_squared_error"

    def predict(self, X: Any) -> np.ndarray:
        """Predict the mean of y; or its median, if `scoring` is an absolute error.

        `X` is a table, a dict, a list of dicts or a dict of columns, matched by name.
        """
        result = self._fitted
        return result.objective.scaler.decode_predictions(result.predict(X, self.n_jobs)[:, 0])

    def predict_quantiles(self, X: Any, quantiles: Sequence[float]) -> np.ndarray:
        """Predict quantiles of y, conformalized on the out-of-fold residuals. They never cross.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_rows, n_columns)
        quantiles : sequence of float
            Each between 0 and 1, exclusive.

        Returns
        -------
        ndarray of shape (n_rows, len(quantiles))
        """
        result = self._fitted
        if np.ndim(quantiles) != 1 or not len(quantiles) or not all(map(_is_fraction, quantiles)):
            raise ValueError(
                f"quantiles must be numbers between 0 and 1, exclusive, got {quantiles!r}."
            )
        return result.predict_quantiles(X, np.array(quantiles, float), self.n_jobs)

    def predict_interval(self, X: Any, level: float = 0.9) -> np.ndarray:
        """Predict an interval that contains y for the fraction `level` of new rows.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The quantiles ``(1 - level) / 2`` and ``(1 + level) / 2``.
        """
        if not _is_fraction(level):
            raise ValueError(f"level must be between 0 and 1, exclusive, as in 0.9, got {level!r}.")
        return self.predict_quantiles(X, [(1 - level) / 2, (1 + level) / 2])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The R² of `predict`, as for every scikit-learn regressor."""
        check_index_alignment(X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)

    def _create_objective(
        self, y: Any, weights: np.ndarray, is_constrained: bool
    ) -> tuple[RegressionObjective, np.ndarray]:
        targets = check_targets(y)
        check_row_count("y", targets, len(weights))
        used = targets[weights > 0]
        objective = RegressionObjective.create(used, self.scoring)
        # A row of zero weight may hold any value, such as a code for "unknown".
        return objective, objective.scaler.encode(np.where(weights > 0, targets, used[0]))


def _is_fraction(value: Any) -> bool:
    return isinstance(value, Real) and 0 < float(value) < 1
