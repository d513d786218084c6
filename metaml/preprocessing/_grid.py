"""Restores the order of columns that the user declares to be a signal or an image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from metaml.data import Schema, Table


@dataclass(frozen=True)
class GridColumnReorderer:
    """Makes the grid's cells the first numeric columns. A cell that the schema dropped is NaN."""

    size: int
    cell_indices: np.ndarray  # of the cells that the table contains
    column_indices: np.ndarray  # of those cells in the table
    is_sparse: bool
    # These convert columns that the schema shifted or scaled individually to a common unit.
    factors: np.ndarray
    shifts: np.ndarray

    def transform(self, table: Table) -> Table:
        # The dense columns come first, and only they have factors.
        dense_indices, sparse_indices = np.split(self.column_indices, [len(self.factors)])
        values = table.numbers[:, dense_indices] * self.factors + self.shifts
        table = table.with_numbers(np.delete(table.numbers, dense_indices, axis=1))
        if self.is_sparse:
            assert table.sparse is not None
            values = np.hstack([values, table.sparse[:, sparse_indices].toarray()])
            other_indices = np.delete(np.arange(table.sparse.shape[1]), sparse_indices)
            table = replace(
                table, sparse=table.sparse[:, other_indices] if len(other_indices) else None
            )
        grid = np.full((len(table), self.size), np.nan, np.float32)
        grid[:, self.cell_indices] = values
        return table.with_numbers(grid, table.numbers)


def create_grid_reorderer(schema: Schema, columns: Sequence[int]) -> GridColumnReorderer:
    """Create the step for a grid of the input columns with the indices `columns`."""
    dense, is_sparse = schema.dense_block, schema.block.is_sparse
    blocks = [block for block in (dense, schema.block if is_sparse else None) if block]
    cells = [np.flatnonzero(np.isin(columns, block.column_indices)) for block in blocks]
    if not any(map(len, cells)):
        raise ValueError(
            "Every column of the grid is constant or empty. Name other columns, or no grid."
        )
    indices = [
        block.column_indices.searchsorted(np.take(columns, block_cells))
        for block, block_cells in zip(blocks, cells, strict=True)
    ]
    factors = shifts = np.zeros(0)
    if dense and len(cells[0]):
        scales, offsets = dense.scales[indices[0]], dense.offsets[indices[0]]
        # Sparse columns keep their original unit, so dense ones beside them return to it.
        scale, offset = (1.0, 0.0) if is_sparse else (np.median(scales), np.median(offsets))
        factors, shifts = scale / scales, scale * (offsets - offset)
    return GridColumnReorderer(
        len(columns), np.concatenate(cells), np.concatenate(indices), is_sparse, factors, shifts
    )
