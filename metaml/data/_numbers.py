"""The plain numeric columns of a table, read together as a dense block and a sparse block."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, vstack

from metaml.data._columns import NumberEncoder
from metaml.data._options import ParseOptions
from metaml.data._parsing import Parser, mask_missing_numbers
from metaml.data._source import Source, take_rows
from metaml.data._table import MAX_ABSOLUTE_VALUE, sample_row_indices, split_row_chunks

# The values decide what is sparse, so that the container cannot change a result.
MIN_SPARSE_COLUMNS = 64
MAX_BLOCK_DENSITY, MAX_COLUMN_DENSITY = 0.1, 0.5
# A sparse block cannot tell missing from zero, so missing values stay dense up to this size.
MAX_DENSE_CELLS_FOR_MISSING = 10_000_000
MAX_UNSCALED_MAGNITUDE = 1e9


@dataclass(frozen=True)
class NumberBlock:
    column_indices: np.ndarray
    # These bring into float32's range and precision the few columns that need it.
    offsets: np.ndarray
    scales: np.ndarray
    is_sparse: bool
    parse_options: ParseOptions
    # The columns of a sparse block in which a missing value counts as 1, since most are not 0.
    mostly_nonzero_indices: tuple[int, ...] = ()

    def is_compatible_with(self, other: "NumberBlock") -> bool:
        """Return whether the values that `other` was fitted on keep their precision here too."""
        same = self.is_sparse == other.is_sparse and np.array_equal(
            self.column_indices, other.column_indices
        )
        return bool(
            same
            and np.allclose(self.offsets, other.offsets, rtol=0.05, atol=0)
            and (abs(np.log10(self.scales) - np.log10(other.scales)) < 2).all()
        )

    def read_dense(self, source: Source) -> np.ndarray:
        block = np.empty((source.shape[0], len(self.column_indices)), dtype=np.float32)
        for rows in split_row_chunks(*block.shape):
            with np.errstate(over="ignore"):
                values = (self.extract_dense(source, rows) - self.offsets) * self.scales
            np.clip(values, -MAX_ABSOLUTE_VALUE, MAX_ABSOLUTE_VALUE, out=block[rows])
        return block

    def read_sparse(self, source: Source) -> csr_matrix:
        block = self.extract_sparse(source)
        missing = np.flatnonzero(np.isnan(block.data))
        columns = self.column_indices[block.indices[missing]]
        block.data[missing] = np.isin(columns, self.mostly_nonzero_indices)
        block.data = block.data.clip(-MAX_ABSOLUTE_VALUE, MAX_ABSOLUTE_VALUE)
        return block.astype(np.float32)

    def extract_sparse(self, source: Source) -> csr_matrix:
        """Return the block's columns as unscaled float64."""
        if isinstance(source, csr_matrix):
            values = source[:, self.column_indices].astype(np.float64)
            values.sum_duplicates()
            values.eliminate_zeros()
            return values
        chunks = split_row_chunks(source.shape[0], len(self.column_indices))
        return vstack([csr_matrix(self.extract_dense(source, rows)) for rows in chunks], "csr")

    def extract_dense(self, source: Source, rows: np.ndarray | slice) -> np.ndarray:
        """Return `rows` of the block's columns as unscaled float64."""
        part = take_rows(source, rows)
        if isinstance(part, pd.DataFrame):
            values = self._convert_frame(part.take(self.column_indices, axis=1), source)
        else:
            part = (
                part[:, self.column_indices] if len(self.column_indices) < part.shape[1] else part
            )
            values = np.asarray(part if isinstance(part, np.ndarray) else part.toarray(), float)
        return mask_missing_numbers(values, self.parse_options)

    def _convert_frame(self, frame: pd.DataFrame, source: Source) -> np.ndarray:
        if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in set(frame.dtypes)):
            return frame.to_numpy(np.float64)
        values = np.empty(frame.shape, order="F")
        encoder, parser = NumberEncoder([]), Parser(source, self.parse_options)
        for index, (_, column) in enumerate(frame.items()):
            values[:, index] = encoder.read(column, parser)
        return values


def infer_numbers(
    source: Source, indices: np.ndarray, options: ParseOptions
) -> tuple[NumberBlock, NumberBlock | None, np.ndarray]:
    """Return the main block, the dense block beside a sparse one, and the kinds at `indices`."""
    block = NumberBlock(indices, np.zeros(0), np.ones(0), True, options)
    row_count = source.shape[0]
    if len(indices) >= MIN_SPARSE_COLUMNS and is_mostly_zero(source, block):
        values = block.extract_sparse(source)
        missing_columns = np.unique(values.indices[np.isnan(values.data)])
        if row_count * len(indices) > MAX_DENSE_CELLS_FOR_MISSING or not len(missing_columns):
            values.data = np.nan_to_num(values.data)
            low, high = values.min(axis=0).toarray().ravel(), values.max(axis=0).toarray().ravel()
            # Indicators and rare counts, whose values are mostly 0 and 1, lose nothing if sparse.
            other_counts = np.bincount(values.indices[values.data != 1], minlength=len(indices))
            is_dense = other_counts > MAX_COLUMN_DENSITY * row_count
            is_dense |= np.maximum(-low, high) > MAX_UNSCALED_MAGNITUDE
            if row_count * len(missing_columns) <= MAX_DENSE_CELLS_FOR_MISSING:
                is_dense[missing_columns] = True
            kinds = np.where(low != high, "number", "constant")
            dense, kinds[is_dense] = fit_dense_block(
                source, replace(block, column_indices=indices[is_dense])
            )
            if len(sparse_indices := indices[(low != high) & ~is_dense]):
                extra_block = dense if len(dense.column_indices) else None
                counts = np.bincount(values.indices[values.data != 0], minlength=len(indices))
                nonzero = tuple(indices[counts > row_count / 2].tolist())
                block = replace(block, mostly_nonzero_indices=nonzero)
                return replace(block, column_indices=sparse_indices), extra_block, kinds
            return dense, None, kinds
    dense, kinds = fit_dense_block(source, block)
    return dense, None, kinds


def fit_dense_block(source: Source, block: NumberBlock) -> tuple[NumberBlock, np.ndarray]:
    """Return the block of the columns that vary, and the kind of each column of `block`."""
    row_count, column_count = source.shape[0], len(block.column_indices)
    low, high = np.full(column_count, np.nan), np.full(column_count, np.nan)
    has_missing = np.zeros(column_count, dtype=bool)
    for rows in split_row_chunks(row_count, column_count):
        values = block.extract_dense(source, rows)
        low, high = np.fmin(low, np.fmin.reduce(values)), np.fmax(high, np.fmax.reduce(values))
        has_missing |= np.isnan(values).any(axis=0)
    kinds = np.select(
        [np.isnan(low), (low == high) & ~has_missing], ["empty", "constant"], "number"
    )
    block = replace(block, column_indices=block.column_indices[kinds == "number"], is_sparse=False)
    offsets, scales = _fit_scaling(block.extract_dense(source, sample_row_indices(row_count, 200)))
    return replace(block, offsets=offsets, scales=scales), kinds


def _fit_scaling(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return offsets for columns such as timestamps, and scales for columns of extreme size."""
    finite = np.where(np.isfinite(values), values, np.nan)
    median = _compute_medians(finite)
    with np.errstate(over="ignore"):
        spread = _compute_medians(np.where(finite == median, np.nan, np.abs(finite - median)))
    offsets = np.where((spread > 0) & (spread < 1e-3 * np.abs(median)), median, 0.0)
    is_extreme = (spread > MAX_UNSCALED_MAGNITUDE) | ((spread > 1e-300) & (spread < 1e-9))
    return offsets, 1 / np.where(is_extreme, spread, 1.0)


def _compute_medians(values: np.ndarray) -> np.ndarray:
    """Return the lower median of each column's present values, or zero."""
    counts = (~np.isnan(values)).sum(axis=0)
    return np.nan_to_num(np.sort(values, axis=0)[(counts - 1) // 2, np.arange(values.shape[1])])


def is_mostly_zero(source: Source, block: NumberBlock) -> bool:
    values = block.extract_sparse(take_rows(source, sample_row_indices(source.shape[0], 100)))
    return values.nnz <= MAX_BLOCK_DENSITY * values.shape[0] * values.shape[1]
