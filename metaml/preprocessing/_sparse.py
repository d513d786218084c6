"""The sparse block: filtered for learners that support it, and reduced to dense for the rest."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from metaml.data import Dataset, Table
from metaml.preprocessing._centroids import MIN_CLUSTER_SIZE
from metaml.preprocessing._feature_scores import (
    compute_chi_squared_scores,
    convert_to_classes,
    select_top_indices,
)

MAX_SPARSE_COLUMNS = 30_000
MAX_SPARSE_WEIGHTS = 300_000
MAX_REDUCED_CELLS = 3_000_000
WORD_SMOOTHING = 0.3


@dataclass(frozen=True)
class SparseColumnFilter:
    column_indices: np.ndarray
    factors: np.ndarray

    def select_and_scale(self, table: Table) -> csr_matrix:
        assert table.sparse is not None
        block = table.sparse[:, self.column_indices]
        block.data = _compute_signed_root(block.data) * self.factors[block.indices]
        return block

    def transform(self, table: Table) -> Table:
        return replace(table, sparse=self.select_and_scale(table))


@dataclass(frozen=True)
class SparseToDenseReducer:
    """The columns with the highest chi-squared scores, and naive Bayes scores of all columns."""

    column_filter: SparseColumnFilter
    log_ratios: np.ndarray
    column_indices: np.ndarray

    def transform(self, table: Table) -> Table:
        block = self.column_filter.select_and_scale(table)
        return self.append_dense(table, block, abs(block) @ self.log_ratios)

    def append_dense(self, table: Table, block: csr_matrix, scores: np.ndarray) -> Table:
        selected = block[:, self.column_indices].toarray()
        return replace(table.with_numbers(table.numbers, scores, selected), sparse=None)


def fit_sparse_filter(dataset: Dataset) -> SparseColumnFilter:
    """Select the most frequent columns, take the root of their values, and weight them by IDF."""
    block = dataset.table.sparse
    assert block is not None
    occurrences = np.bincount(block.indices, minlength=block.shape[1])
    max_count = min(MAX_SPARSE_COLUMNS, MAX_SPARSE_WEIGHTS // dataset.shape.output_count)
    column_indices = select_top_indices(
        occurrences, max(1, min(max_count, int((occurrences > 1).sum())))
    )
    sums_of_squares = np.bincount(
        block.indices, _compute_signed_root(block.data) ** 2, block.shape[1]
    )[column_indices]
    rms_values = np.sqrt((sums_of_squares + 1e-12) / (occurrences[column_indices] + 1e-12))
    idf = np.log((len(dataset) + 1) / (occurrences[column_indices] + 1)) + 1
    factors = idf / np.maximum(rms_values, 1e-12)
    row_norm = np.sqrt((sums_of_squares * factors**2).sum() / len(dataset)) or 1.0
    return SparseColumnFilter(column_indices, (3 * factors / row_norm).astype(np.float32))


def fit_sparse_reducer(dataset: Dataset, max_columns: int) -> tuple[SparseToDenseReducer, Table]:
    """Return the step for new rows, and the training table with out-of-fold scores."""
    dataset = convert_to_classes(dataset)
    column_filter = fit_sparse_filter(dataset)
    block = column_filter.select_and_scale(dataset.table)
    magnitudes, indicators = abs(block), dataset.build_class_indicators().tocsc()
    folds = [
        np.flatnonzero(dataset.inner_fold_ids == fold)
        for fold in range(dataset.inner_fold_ids.max() + 1)
    ]
    totals = np.stack([(indicators[:, rows] @ magnitudes[rows]).toarray() for rows in folds])
    totals = pool_small_classes(totals, dataset, block)
    count = compute_reduced_column_count(len(dataset), max_columns)
    column_indices = select_top_indices(compute_chi_squared_scores(dataset, block), count)
    step = SparseToDenseReducer(
        column_filter, _compute_log_ratios(totals.sum(axis=0)), column_indices
    )
    scores = np.empty((len(dataset), dataset.n_classes), dtype=np.float32)
    for rows, training_totals in zip(folds, dataset.sum_training_folds(totals), strict=True):
        scores[rows] = magnitudes[rows] @ _compute_log_ratios(training_totals)
    return step, step.append_dense(dataset.table, block, scores)


def compute_reduced_column_count(row_count: int, max_columns: int) -> int:
    return min(max(MAX_REDUCED_CELLS // row_count, 50), max_columns // 2)


def find_small_classes(dataset: Dataset, features: csr_matrix) -> np.ndarray:
    """Return a mask of the classes with fewer than MIN_CLUSTER_SIZE distinct rows of `features`.

    A statistic of such a class would disclose its rows to a reader of the model file.
    """
    row_hashes = features @ np.random.default_rng(0).random(features.shape[1])
    distinct_counts = pd.Series(row_hashes).groupby(dataset.labels).nunique()
    counts = distinct_counts.reindex(range(dataset.n_classes), fill_value=0).to_numpy()
    return counts < MIN_CLUSTER_SIZE


def pool_small_classes(totals: np.ndarray, dataset: Dataset, features: csr_matrix) -> np.ndarray:
    """Replace each small class's column totals by its weight's fraction of all classes' totals."""
    fractions = (dataset.class_weights / dataset.weights.sum()).astype(totals.dtype)
    pooled = fractions[:, None] * totals.sum(axis=-2, keepdims=True)
    return np.where(find_small_classes(dataset, features)[:, None], pooled, totals)


def _compute_log_ratios(class_totals: np.ndarray) -> np.ndarray:
    smoothed = class_totals + WORD_SMOOTHING
    logs = np.log(smoothed / smoothed.sum(axis=1, keepdims=True))
    return np.ascontiguousarray((logs - logs.mean(axis=0)).T, dtype=np.float32)


def _compute_signed_root(values: np.ndarray) -> np.ndarray:
    return np.sign(values) * np.sqrt(np.abs(values))
