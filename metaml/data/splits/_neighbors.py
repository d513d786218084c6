"""Hash rows, and find those for which the table also has a row with adjacent values."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, hstack

from metaml.data._table import Table, get_canonical_bits, sample_row_indices, split_row_chunks

MAX_NEIGHBOR_LOOKUPS, MIN_TESTED_CELLS = 400_000, 50


@dataclass(frozen=True)
class RowHasher:
    """An additive hash, so that the hash of a neighboring row needs one addition."""

    dense_factors: np.ndarray  # zero for a column that is ignored
    sparse_factors: np.ndarray

    @property
    def is_empty(self) -> bool:
        return not (self.dense_factors.any() or self.sparse_factors.any())

    def partition(self, columns: np.ndarray) -> tuple["RowHasher", "RowHasher"]:
        """Return hashers of `columns` (dense, then sparse) and of the others, which sum to this."""
        factors = np.concatenate([self.dense_factors, self.sparse_factors])
        selected = np.zeros_like(factors)
        selected[columns] = factors[columns]
        boundary = [len(self.dense_factors)]
        return RowHasher(*np.split(selected, boundary)), RowHasher(
            *np.split(factors - selected, boundary)
        )

    def hash_rows(self, table: Table) -> np.ndarray:
        hashes, column_count = np.zeros(len(table), np.uint64), table.numbers.shape[1]
        number_factors, category_factors = np.split(self.dense_factors, [column_count])
        for block, factors in (
            (table.numbers, number_factors),
            (table.categories, category_factors),
        ):
            columns = np.flatnonzero(factors)
            for rows in split_row_chunks(len(table), len(columns)):
                values = block[rows].take(columns, axis=1).astype(np.float32, copy=False)
                if block is table.categories:
                    values[values < 0] = np.nan  # as in `Table.to_dense()`
                hashes[rows] += get_canonical_bits(values) @ factors[columns]
        if (sparse := table.sparse) is not None and self.sparse_factors.any():
            terms = get_canonical_bits(sparse.data) * self.sparse_factors[sparse.indices]
            hashes += np.diff(np.concatenate([np.zeros(1, "u8"), terms.cumsum()])[sparse.indptr])
        return hashes


def find_neighbors(
    cells: Table, hasher: RowHasher, keys: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the cells that were tested, and of those with an occupied adjacent cell."""
    columns = np.flatnonzero(hasher.dense_factors)
    values = np.nan_to_num(cells.to_dense().take(columns, 1), nan=np.inf, copy=False)
    count = max(MIN_TESTED_CELLS, MAX_NEIGHBOR_LOOKUPS // max(1, 2 * len(columns)))
    tested = np.zeros(len(keys), dtype=bool)
    tested[sample_row_indices(len(keys), count)] = True
    tested[np.argsort(-sizes)[: count // 100 + 5]] = True  # the largest cells
    has_neighbor = _find_one_hot_neighbors(values, cells.sparse, hasher, keys)
    index = pd.Index(keys)
    for steps in _generate_steps(values[tested], hasher.dense_factors[columns]):
        has_neighbor[tested] |= (index.get_indexer(keys[tested] + steps) >= 0) & (steps != 0)
    return tested, has_neighbor


def _generate_steps(values: np.ndarray, factors: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the hash changes that move one column to its next lower, or next higher, value."""
    for column, factor in zip(values.T, factors, strict=True):
        levels, ranks = np.unique(column, return_inverse=True)
        terms = get_canonical_bits(levels).astype(np.uint64) * factor
        for direction in (-1, 1):
            yield terms.take(ranks + direction, mode="clip") - terms[ranks]


def _find_one_hot_neighbors(
    values: np.ndarray, sparse: csr_matrix | None, hasher: RowHasher, keys: np.ndarray
) -> np.ndarray:
    """Find cells that equal another cell once each has lost one non-zero indicator."""
    is_indicator = ((values == 0) | (values == 1)).all(axis=0)
    indicators = csr_matrix(values[:, is_indicator])
    factors = hasher.dense_factors[hasher.dense_factors != 0][is_indicator]
    if sparse is not None and hasher.sparse_factors.any():
        indicators = hstack([indicators, sparse], format="csr")
        factors = np.concatenate([factors, hasher.sparse_factors])
    rows = np.repeat(np.arange(len(keys)), np.diff(indicators.indptr))[:MAX_NEIGHBOR_LOOKUPS]
    terms = (
        get_canonical_bits(indicators.data[: len(rows)]) * factors[indicators.indices[: len(rows)]]
    )
    is_shared = pd.Series(np.concatenate([keys, keys[rows] - terms])).duplicated(keep=False)
    owners = np.concatenate([np.arange(len(keys)), rows])
    return np.bincount(owners, is_shared.to_numpy(), len(keys)) > 0
