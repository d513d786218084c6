"""Inner products between the residuals of candidates, on each recorded dataset."""

from collections.abc import Sequence

import numpy as np

from metaml.knowledge._dataset_record import PastTable


class ResidualProducts:
    """Computed on demand, since a short fit needs the products of only a few candidates.

    `indices[record, candidate]` is the candidate's index within that record.
    """

    def __init__(self, records: Sequence[PastTable], indices: np.ndarray) -> None:
        self._indices = indices
        self._sizes = np.array([len(record.brier_scores) for record in records], np.intp)[:, None]
        # A leading zero is the distance of a candidate from itself.
        parts = [np.zeros(1, "f2"), *(record.distances for record in records)]
        self._distances = np.concatenate(parts)
        self._offsets = np.cumsum([len(part) for part in parts])[:-1, None]
        self.squared_norms = np.array(
            [record.brier_scores[row] for record, row in zip(records, indices, strict=True)], "f4"
        ).reshape(indices.shape)
        self._cache: dict[int, np.ndarray] = {}

    def get_products(self, candidate_index: int) -> np.ndarray:
        """Return a candidate's products with all, of shape (record_count, candidate_count)."""
        if candidate_index not in self._cache:
            own = self._indices[:, [candidate_index]]
            low, high = np.minimum(own, self._indices), np.maximum(own, self._indices)
            # The index of a pair in SciPy's condensed distance matrix.
            pair_indices = self._sizes * low - (low + 1) * (low + 2) // 2 + high
            distances = self._distances[np.where(low == high, 0, self._offsets + pair_indices)]
            norms = self.squared_norms
            self._cache[candidate_index] = (
                norms[:, [candidate_index]] + norms - distances.astype("f4")
            ) / 2
        return self._cache[candidate_index]
