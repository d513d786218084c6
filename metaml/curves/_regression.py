"""Sequential regression (Baker et al. 2018): predict a final score from a curve prefix."""

from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from metaml.curves._observations import check_level
from metaml.curves._regressors import REGRESSORS

MIN_RUNS = 5
# Longer prefixes are averaged in blocks and differences are downweighted, to reduce noise.
MAX_POINTS = 12
DIFFERENCE_WEIGHT = 0.3


def _check_matrix(name: str, values: ArrayLike) -> np.ndarray:
    try:
        matrix = np.array(values, dtype=float, ndmin=2)
    except ValueError as error:
        raise ValueError(f"{name} must be numeric, with the same length for every run.") from error
    if matrix.ndim != 2:
        raise ValueError(f"{name} must have one row for each run, got shape {matrix.shape}.")
    if not np.isfinite(matrix).all():
        raise ValueError(f"{name} must be finite: remove runs that diverged.")
    return matrix


def _check_runs(curves: ArrayLike, settings: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
    curves = _check_matrix("curves", curves)
    settings = _check_matrix("settings", curves[:, :0] if settings is None else settings)
    if len(settings) != len(curves):
        raise ValueError(f"Got {len(curves)} curves but {len(settings)} rows of settings.")
    return curves, settings


def _compute_features(prefixes: np.ndarray, settings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the features (values, first and second differences, settings) and their weights."""
    blocks = np.array_split(prefixes, min(prefixes.shape[1], MAX_POINTS), axis=1)
    values = np.column_stack([block.mean(axis=1) for block in blocks])
    feature_groups = [values, np.diff(values), np.diff(values, 2), settings]
    widths = [group.shape[1] for group in feature_groups]
    return np.hstack(feature_groups), np.repeat(
        [1, DIFFERENCE_WEIGHT, DIFFERENCE_WEIGHT, 1], widths
    )


def _compute_scale(values: np.ndarray) -> np.ndarray:
    """Return each column's standard deviation, or 1 where it is constant up to rounding."""
    std = values.std(axis=0)
    return np.where(std > 1e-12 * np.abs(values).max(axis=0), std, 1)


class _PrefixModel:
    """The regression model for one prefix length."""

    def __init__(
        self,
        regressor: str,
        seed: int | None,
        curves: np.ndarray,
        settings: np.ndarray,
        prefix_length: int,
    ) -> None:
        features, weights = _compute_features(curves[:, :prefix_length], settings)
        self._feature_mean = features.mean(axis=0)
        self._feature_scale = weights / np.linalg.norm(weights) / _compute_scale(features)
        final_scores = curves[:, -1]
        self._target_mean, self._target_scale = (
            final_scores.mean(),
            float(_compute_scale(final_scores)),
        )
        self._model, squared_error = REGRESSORS[regressor](
            (features - self._feature_mean) * self._feature_scale,
            (final_scores - self._target_mean) / self._target_scale,
            seed,
        )
        self.std = self._target_scale * max(squared_error**0.5, 1e-9)

    def predict(self, prefixes: np.ndarray, settings: np.ndarray) -> np.ndarray:
        features = (
            _compute_features(prefixes, settings)[0] - self._feature_mean
        ) * self._feature_scale
        return self._target_mean + self._target_scale * self._model.predict(features)


class SequentialRegressor:
    """Predict a run's final score from a prefix of its curve and its hyperparameters.

    The training data are finished runs. One regressor is fitted per prefix length, on first use.
    Its uncertainty is the standard deviation of its held-out residuals.

    Parameters
    ----------
    regressor : {"svr", "forest", "least_squares"}, default="svr"
        ν-SVR with a tuned C, a random forest, or ridge regression with a tuned penalty.
    greater_is_better : bool, default=True
        True for a score that rises, False for a loss that falls.
    random_state : int or None, default=None
        Seed of the forest and of the folds.

    Examples
    --------
    >>> limits = np.linspace(0.6, 0.9, 20)[:, None]
    >>> curves = limits * (1 - 0.5 ** np.arange(1, 13))
    >>> model = SequentialRegressor("least_squares").fit(curves)
    >>> model.predict([[0.4, 0.6, 0.7]]).round(2)
    array([0.8])
    """

    def __init__(
        self,
        regressor: str = "svr",
        greater_is_better: bool = True,
        random_state: int | None = None,
    ) -> None:
        self.regressor = regressor
        self.greater_is_better = greater_is_better
        self.random_state = random_state
        self._runs: tuple[np.ndarray, np.ndarray] | None = None

    def fit(self, curves: ArrayLike, settings: ArrayLike | None = None) -> Self:
        """Store complete `curves` (runs, steps) and numeric `settings` (runs, settings)."""
        if self.regressor not in REGRESSORS:
            raise ValueError(f"regressor must be one of {[*REGRESSORS]}, got {self.regressor!r}.")
        self._runs = _check_runs(curves, settings)
        self._prefix_models: dict[int, _PrefixModel] = {}
        return self

    def partial_fit(self, curves: ArrayLike, settings: ArrayLike | None = None) -> Self:
        """Add finished runs to the training data."""
        if self._runs is None:
            return self.fit(curves, settings)
        new_runs = _check_runs(curves, settings)
        widths, new_widths = ([part.shape[1] for part in runs] for runs in (self._runs, new_runs))
        if widths != new_widths:
            raise ValueError(f"Earlier runs had {widths} steps and settings, these {new_widths}.")
        return self.fit(*(np.vstack(parts) for parts in zip(self._runs, new_runs, strict=True)))

    def _predict_mean_and_std(
        self, starts: ArrayLike, settings: ArrayLike | None
    ) -> tuple[np.ndarray, float]:
        if self._runs is None:
            raise AttributeError("This SequentialRegressor is not fitted yet: call fit first.")
        curves, training_settings = self._runs
        starts, settings = _check_runs(starts, settings)
        prefix_length = starts.shape[1]
        if len(curves) < MIN_RUNS:
            raise ValueError(f"A forecast requires {MIN_RUNS} finished runs, got {len(curves)}.")
        if not 1 <= prefix_length <= curves.shape[1]:
            raise ValueError(f"starts must have 1 to {curves.shape[1]} steps, got {prefix_length}.")
        if settings.shape[1] != training_settings.shape[1]:
            raise ValueError(
                f"Finished runs had {training_settings.shape[1]} settings, got {settings.shape[1]}."
            )
        if prefix_length not in self._prefix_models:
            self._prefix_models[prefix_length] = _PrefixModel(
                self.regressor, self.random_state, *self._runs, prefix_length
            )
        model = self._prefix_models[prefix_length]
        return model.predict(starts, settings), model.std

    def predict(self, starts: ArrayLike, settings: ArrayLike | None = None) -> np.ndarray:
        """Return each run's final score, given curve prefixes `starts` of shape (runs, steps)."""
        return self._predict_mean_and_std(starts, settings)[0]

    def predict_interval(
        self, starts: ArrayLike, settings: ArrayLike | None = None, level: float = 0.9
    ) -> np.ndarray:
        """Return the bounds of the central `level` interval of each run's final score."""
        forecast, std = self._predict_mean_and_std(starts, settings)
        margins = [NormalDist(0, std).inv_cdf(quantile) for quantile in check_level(level)]
        return forecast[:, None] + margins

    def probability_of_beating(
        self, value: float, starts: ArrayLike, settings: ArrayLike | None = None
    ) -> np.ndarray:
        """Return the probability that each run's final score is better than `value`."""
        forecast, std = self._predict_mean_and_std(starts, settings)
        improvements = forecast - value if self.greater_is_better else value - forecast
        return np.array([NormalDist(0, std).cdf(improvement) for improvement in improvements])
