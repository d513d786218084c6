"""Sampling of balanced binary tasks from a classification dataset."""

import numpy as np

from ._tasks import Tasks

VALIDATION_ROW_COUNT = 128
_VALIDATION_FRACTION = 0.25
_TYPICAL_ROW_NORM = 0.5


class TaskSampler:
    """Samples binary tasks from rows with class indices and positive weights.

    Features are standardized and divided by the square root of the feature count, so that a row's
    norm is about `_TYPICAL_ROW_NORM` for any number of features.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray, n_classes: int) -> None:
        self._X, self._y, self._weights = X, y, weights / weights.max()
        self.n_features = X.shape[1]
        self.priors = np.bincount(y, self._weights, n_classes) / self._weights.sum()
        # A class whose rows all had zero weight cannot be learned.
        self.targets = np.intersect1d(get_target_classes(n_classes), np.flatnonzero(self.priors))

        # Dividing by each column's largest absolute value keeps the squares from overflowing.
        max_abs = np.maximum(np.maximum(X.max(axis=0), -X.min(axis=0)), np.finfo(float).tiny)
        normalized_weights, deviations = self._weights / self._weights.sum(), X / max_abs
        mean = np.einsum("r,rf->f", normalized_weights, deviations)
        deviations -= mean
        std = np.sqrt(np.einsum("r,rf,rf->f", normalized_weights, deviations, deviations))
        self.feature_center = mean * max_abs
        self.feature_scale = np.zeros(self.n_features)
        is_varying = (std > 1e-10) & (std * max_abs > 1e-300)
        self.feature_scale[is_varying] = (
            _TYPICAL_ROW_NORM / np.sqrt(self.n_features) / (std * max_abs)[is_varying]
        )

    def sample_tasks(
        self, targets: np.ndarray, n_train: int, rng: np.random.Generator, *, randomize: bool
    ) -> Tasks:
        """Sample one balanced one-vs-rest task for each class index in `targets`.

        With `randomize`, each task's columns are permuted and negated and its labels flipped at
        random, so that a program cannot score by encoding the solution in its constants.
        """
        X = np.empty((len(targets), n_train + VALIDATION_ROW_COUNT, self.n_features))
        y = np.empty(X.shape[:2])
        for target in np.unique(targets):
            row_samplers = [
                self._create_row_sampler(self._y == target),
                self._create_row_sampler(self._y != target),
            ]
            for task_index in np.flatnonzero(targets == target):
                train, valid = zip(
                    *(row_sampler.sample_rows(n_train // 2, rng) for row_sampler in row_samplers),
                    strict=True,
                )
                rows = np.concatenate([rng.permutation(np.concatenate(train)), *valid])
                X[task_index] = (self._X[rows] - self.feature_center) * self.feature_scale
                y[task_index] = self._y[rows] == target
        if randomize:
            for features, labels in zip(X, y, strict=True):
                features[:] = features[:, rng.permutation(self.n_features)]
                features *= rng.choice([-1.0, 1.0], self.n_features)
                labels[:] = np.abs(labels - rng.integers(2))
        return Tasks(X[:, :n_train], y[:, :n_train], X[:, n_train:], y[:, n_train:], "binary")

    def _create_row_sampler(self, mask: np.ndarray) -> "_RowSampler":
        return _RowSampler(np.flatnonzero(mask), self._weights[mask])


class _RowSampler:
    """Samples rows by weight, with replacement, into disjoint training and validation sets."""

    def __init__(self, rows: np.ndarray, weights: np.ndarray) -> None:
        self._rows, self._weights = rows, weights
        self._cumulative_weights = np.cumsum(weights)

    def sample_rows(self, n_train: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Return the indices of `n_train` training rows and of half a task's validation rows."""
        row_count, candidate_count = len(self._rows), 2 * (n_train + VALIDATION_ROW_COUNT)
        if row_count > candidate_count:
            # Split a weighted subsample, so that the cost is independent of the row count.
            draws = np.searchsorted(
                self._cumulative_weights, rng.random(candidate_count) * self._cumulative_weights[-1]
            )
            candidate_indices, weights = np.unique(draws, return_counts=True)
        else:
            candidate_indices, weights = np.arange(row_count), self._weights
        order = rng.permutation(len(candidate_indices))
        held_out_count = max(1, int(len(order) * _VALIDATION_FRACTION))
        # A class with a single row uses it for both training and validation.
        splits = order[held_out_count:] if len(order) > 1 else order, order[:held_out_count]
        return [
            self._rows[
                rng.choice(candidate_indices[split], size, p=weights[split] / weights[split].sum())
            ]
            for split, size in zip(splits, (n_train, VALIDATION_ROW_COUNT // 2), strict=True)
        ]


def get_target_classes(n_classes: int) -> np.ndarray:
    """Return each model's positive class: class 1 if binary, otherwise every class."""
    return np.array([1]) if n_classes == 2 else np.arange(n_classes)
