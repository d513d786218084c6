"""The surrogate model of a candidate's loss, and the expected improvement under it."""

import numpy as np
from scipy.special import ndtr
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

TREE_COUNT = 10


class Surrogate:
    """Extremely randomized trees, each fitted to a Bayesian bootstrap of the samples."""

    def __init__(
        self,
        features: np.ndarray,
        losses: np.ndarray,
        weights: np.ndarray,
        rng: np.random.RandomState,
    ) -> None:
        # The trees are fitted one by one, because `ExtraTreesRegressor` would take twice as long.
        with config_context(skip_parameter_validation=True):
            self._trees = [
                ExtraTreeRegressor(max_features=5 / 6, min_samples_split=3, random_state=rng)
                .fit(
                    features, losses, weights * rng.exponential(size=len(losses)), check_input=False
                )
                .tree_
                for _ in range(TREE_COUNT)
            ]

    def predict_expected_improvement(
        self, features: np.ndarray, best: float | np.ndarray
    ) -> np.ndarray:
        predictions = np.hstack([tree.predict(features) for tree in self._trees])
        return compute_expected_improvement(
            predictions.mean(axis=1), predictions.std(axis=1) + 1e-3, best
        )


def compute_expected_improvement(
    mean: np.ndarray, std: np.ndarray, best: float | np.ndarray
) -> np.ndarray:
    """Return the mean of max(best - loss, 0) for a normally distributed loss."""
    z = (best - mean) / std
    return std * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi))
