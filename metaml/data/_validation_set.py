"""The rows on which trials are scored."""

from dataclasses import dataclass

import numpy as np

CROSS_FITTING_FOLD_COUNT = 5


@dataclass(frozen=True)
class ValidationSet:
    """Validation rows, in the order of their out-of-fold predictions."""

    source_indices: np.ndarray  # into the user's X
    labels: np.ndarray
    weights: np.ndarray
    inner_fold_ids: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> "ValidationSet":
        return ValidationSet(
            self.source_indices[rows],
            self.labels[rows],
            self.weights[rows],
            self.inner_fold_ids[rows],
        )

    def split_for_cross_fitting(self) -> list[np.ndarray]:
        """Return masks of the rows to hold out in turn, to score a choice made on these rows."""
        folds = np.unique(self.inner_fold_ids, return_inverse=True)[1] % CROSS_FITTING_FOLD_COUNT
        if not folds.any():
            folds = np.arange(len(self)) * CROSS_FITTING_FOLD_COUNT // len(self)
        return [folds == fold for fold in np.unique(folds)]
