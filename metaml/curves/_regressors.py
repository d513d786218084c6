"""The regressors of `SequentialRegressor`.

Each function takes standardized features and a standardized target, and returns a fitted model and
its mean squared error on held-out runs. scikit-learn is imported lazily to keep imports fast.
"""

from typing import Any

import numpy as np

ModelAndError = tuple[Any, float]


def _fit_ridge(features: np.ndarray, target: np.ndarray, seed: int | None) -> ModelAndError:
    from sklearn.linear_model import RidgeCV

    # Differences are linear in the values, so plain least squares would be singular.
    ridge = RidgeCV(np.logspace(-4, 2, 13)).fit(features, target)
    return ridge, -ridge.best_score_


def _fit_forest(features: np.ndarray, target: np.ndarray, seed: int | None) -> ModelAndError:
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(max_features=0.5, oob_score=True, random_state=seed)
    forest.fit(features, target)
    return forest, np.mean((forest.oob_prediction_ - target) ** 2)


def _compute_kernel(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return a linear kernel (for extrapolation) plus an exponential kernel (for local fit)."""
    from scipy.spatial.distance import cdist

    return left @ right.T + np.exp(-cdist(left, right) / 2)


def _fit_svr(features: np.ndarray, target: np.ndarray, seed: int | None) -> ModelAndError:
    from sklearn.model_selection import GridSearchCV, KFold
    from sklearn.svm import NuSVR

    folds = KFold(5, shuffle=True, random_state=seed)
    search = GridSearchCV(
        NuSVR(kernel=_compute_kernel),
        {"C": [0.3, 1, 3, 10]},
        scoring="neg_mean_squared_error",
        cv=folds,
    ).fit(features, target)
    return search.best_estimator_, -search.best_score_


REGRESSORS = {"svr": _fit_svr, "forest": _fit_forest, "least_squares": _fit_ridge}
