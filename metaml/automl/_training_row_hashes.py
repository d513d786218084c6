"""Recognize the rows that an earlier fit's models were trained on."""

from dataclasses import dataclass

import numpy as np

from metaml.data import (
    FitInputs,
    TrainingData,
    choose_cell_widths,
    hash_cells,
    hash_groups,
    hash_rows,
    take_rows,
)

# Two grids recognize rounded rows. The same grids, moved by whole cells, measure chance matches.
GRID_OFFSETS, CONTROL_OFFSETS = (0.2071, 0.7071), (1.2071, -0.2929)
MIN_MATCHES_PER_CONTROL, MIN_GRID_AGREEMENT = 3, 0.8


@dataclass(frozen=True)
class RowHashes:
    data: TrainingData
    exact: np.ndarray  # a row of feature hashes, then one of group hashes if there are groups

    @classmethod
    def compute(cls, data: TrainingData, inputs: FitInputs) -> "RowHashes":
        source = take_rows(inputs.source, data.source_indices)
        exact = [hash_rows(data.columns.schema, source, data.dataset.table)]
        if inputs.raw_groups is not None:
            exact.append(hash_groups(inputs.raw_groups)[data.source_indices])
        return cls(data, np.array(exact))

    def list_stored_hashes(self, widths: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the exact and the approximate hashes, and the cell widths of the latter."""
        widths = choose_cell_widths(self.data.dataset.table) if widths is None else widths
        return np.union1d(self.exact, self._hash_grids(widths, GRID_OFFSETS)), widths

    def find_seen_rows(self, stored: np.ndarray, widths: np.ndarray | None) -> np.ndarray | None:
        """Return a mask of the rows in `stored`, with their groups; None if many may be missed."""
        is_seen = np.isin(self.exact, stored).any(axis=0)
        if widths is not None:
            matches, controls = (
                ~is_seen & np.isin(self._hash_grids(widths, offsets), stored)
                for offsets in (GRID_OFFSETS, CONTROL_OFFSETS)
            )
            is_rounded = matches.any(axis=0)
            if is_rounded.sum() > MIN_MATCHES_PER_CONTROL * (controls.any(axis=0).sum() + 1):
                if matches.all(axis=0).sum() < MIN_GRID_AGREEMENT * is_rounded.sum():
                    return None
                is_seen |= is_rounded
        return np.isin(self.exact[-1], self.exact[-1][is_seen])

    def find_repeated_rows(self) -> np.ndarray:
        _, indices, counts = np.unique(self.exact[0], return_inverse=True, return_counts=True)
        return counts[indices] > 1

    def _hash_grids(self, widths: np.ndarray, offsets: tuple[float, float]) -> np.ndarray:
        schema, table = self.data.columns.schema, self.data.dataset.table
        return np.array([hash_cells(schema, table, widths, offset) for offset in offsets])
