"""Build encoded rows that take some of the user's columns from one row, and others from another."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from metaml.data import Source, Table, get_canonical_bits
from metaml.results import FitResult

# Maps broadcastable row and column indices to whether those cells come from the first table.
CellSelector = Callable[[np.ndarray, np.ndarray], np.ndarray]


def list_used_columns(result: FitResult) -> np.ndarray:
    schema = result.columns.schema
    indices = np.arange(len(schema.kinds))
    return indices if result.reads_source else np.setdiff1d(indices, schema.dropped_indices)


class RowMixer:
    """An encoded column's origin is the index of the user's column that it was computed from."""

    def __init__(self, result: FitResult) -> None:
        self._schema = schema = result.columns.schema
        self.reads_source = result.reads_source
        self.column_count = len(schema.kinds)
        self.dense_origins = np.array(schema.get_dense_origins(), dtype=np.intp)
        self.number_origins, self.category_origins = np.split(
            self.dense_origins, [len(self.dense_origins) - len(schema.categories)]
        )
        block = schema.block
        sparse_origins = [block.column_indices if block.is_sparse else np.empty(0, np.intp)]
        embedding_origins = [np.empty(0, np.intp)]
        for index, encoder in schema.encoders:
            if schema.kinds[index] == "text":
                text_encoder: Any = encoder
                encoded = text_encoder.read(pd.Series([""]))
                sparse_origins.append(np.full(encoded.ngrams.shape[1], index))
                embedding_origins.append(np.full(encoded.embeddings.shape[1], index))
        self.sparse_origins = np.concatenate(sparse_origins)
        self._embedding_origins = np.concatenate(embedding_origins)

    def read(self, source: Source) -> Table:
        return replace(self._schema.read(source), source=source if self.reads_source else None)

    def mix(self, first: Table, second: Table, is_from_first: CellSelector) -> Table:
        """Combine each row of `first` with the row of `second` at the same index."""
        rows = np.arange(len(first))[:, None]

        def mix_dense(one: np.ndarray, other: np.ndarray, origins: np.ndarray) -> np.ndarray:
            return np.where(is_from_first(rows, origins), one, other)

        sparse = text = source = None
        if first.sparse is not None:
            sparse = _mix_sparse(first.sparse, second.sparse, self.sparse_origins, is_from_first)
        if first.text is not None and second.text is not None:
            embeddings = mix_dense(
                first.text.embeddings, second.text.embeddings, self._embedding_origins
            )
            text = replace(first.text, embeddings=embeddings)
        if self.reads_source:
            source = _mix_sources(first.source, second.source, is_from_first)
        return Table(
            mix_dense(first.numbers, second.numbers, self.number_origins),
            mix_dense(first.categories, second.categories, self.category_origins),
            first.level_counts,
            sparse,
            text,
            source,
        )

    def find_differences(self, first: Table, second: Table) -> np.ndarray:
        """Return a (rows, user's columns) mask of the cells in which two tables may differ."""
        is_different = np.full((len(first), self.column_count), self.reads_source)
        numbers = get_canonical_bits(first.numbers) != get_canonical_bits(second.numbers)
        masks = [
            (numbers, self.number_origins),
            (first.categories != second.categories, self.category_origins),
        ]
        if first.sparse is not None:
            masks.append((first.sparse != second.sparse, self.sparse_origins))
        if first.text is not None and second.text is not None:
            masks.append((first.text.embeddings != second.text.embeddings, self._embedding_origins))
        for mask, origins in masks:
            rows, columns = mask.nonzero()
            is_different[rows, origins[columns]] = True
        return is_different


def _mix_sparse(
    first: csr_matrix, second: csr_matrix, origins: np.ndarray, is_from_first: CellSelector
) -> csr_matrix:
    def keep_entries(block: csr_matrix, is_first: bool) -> csr_matrix:
        rows = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
        data = np.where(is_from_first(rows, origins[block.indices]) == is_first, block.data, 0)
        return csr_matrix((data, block.indices, block.indptr), block.shape)

    return keep_entries(first, True) + keep_entries(second, False)


def _mix_sources(first: Any, second: Any, is_from_first: CellSelector) -> Source:
    rows, columns = map(np.arange, first.shape)
    if isinstance(first, csr_matrix):
        return _mix_sparse(first, csr_matrix(second), columns, is_from_first)
    mask = is_from_first(rows[:, None], columns)
    if isinstance(second, csr_matrix):
        second = second.toarray()
    if isinstance(first, np.ndarray):
        return np.where(mask, first, second)
    stacked = pd.concat([first, pd.DataFrame(second).set_axis(first.columns, axis=1)])
    indices = rows[:, None] + len(rows) * ~mask
    arrays = {column: stacked.iloc[:, column].array.take(indices[:, column]) for column in columns}
    return pd.DataFrame(arrays).set_axis(first.columns, axis=1)
