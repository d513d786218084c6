"""Moves the columns with a monotonic constraint to the start of the numeric block."""

from dataclasses import dataclass, replace

import numpy as np

from metaml.data import Dataset, Table
from metaml.preprocessing._features import FeatureSelector


@dataclass(frozen=True)
class ColumnDensifier:
    """Moves sparse columns, and then category codes, to the end of the numeric block."""

    sparse_indices: np.ndarray
    category_indices: np.ndarray

    def transform(self, table: Table) -> Table:
        blocks, sparse = [table.numbers], table.sparse
        if sparse is not None and len(self.sparse_indices):
            blocks.append(sparse[:, self.sparse_indices].toarray())
            other_indices = np.delete(np.arange(sparse.shape[1]), self.sparse_indices)
            table = replace(table, sparse=sparse[:, other_indices] if len(other_indices) else None)
        codes = table.categories[:, self.category_indices]
        other_indices = np.delete(np.arange(len(table.level_counts)), self.category_indices)
        table = table.with_numbers(*blocks, np.where(codes < 0, np.nan, codes))
        return table.with_categories(other_indices)


def create_constraint_steps(dataset: Dataset) -> list[ColumnDensifier | FeatureSelector]:
    """Return the steps after which `dataset.directions` apply to the first numeric columns."""
    if (constraints := dataset.constraints) is None:
        return []
    number_count = dataset.table.numbers.shape[1]
    moved_count = len(constraints.sparse_indices) + len(constraints.category_indices)
    free_indices = np.delete(
        np.arange(number_count), np.r_[constraints.number_indices, constraints.cyclic_indices]
    )
    selector = FeatureSelector(
        np.r_[constraints.number_indices, number_count + np.arange(moved_count), free_indices]
    )
    if not moved_count:
        return [selector]
    return [ColumnDensifier(constraints.sparse_indices, constraints.category_indices), selector]
