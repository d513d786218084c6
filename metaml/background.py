"""A summary of the training table, from which explanations draw synthetic background rows.

It holds the quantiles of each column, and clusters of the rows' ranks, which approximate the
dependence between columns. Every cluster averages at least `MIN_CLUSTER_SIZE` distinct rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix
from scipy.stats import rankdata

from metaml.data import Dataset, Table, TextBlock, compute_sample_fractions, sample_row_indices
from metaml.preprocessing import MIN_CLUSTER_SIZE, cluster_rows, find_distinct_rows

# These limit the sample of training rows, and so the time that the summary adds to a fit.
MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS = 50, 1500
MAX_DENSE_CELLS, MAX_SPARSE_ENTRIES = 50_000, 200_000
MAX_CLUSTERED_ROWS = 480
QUANTILE_COUNT = 128


@dataclass(frozen=True)
class SparseSummary:
    """The sparse block, as independent entries within each stratum of the target."""

    frequencies: csr_matrix  # (strata, columns): the fraction of the rows with a nonzero entry
    mean_values: csr_matrix  # (1, columns): the mean of a column's nonzero entries
    cluster_strata: np.ndarray  # for each cluster, a row index into `frequencies`

    def sample_rows(self, cluster_indices: np.ndarray, rng: np.random.RandomState) -> csr_matrix:
        rows = self.frequencies[self.cluster_strata[cluster_indices]]
        rows.sort_indices()
        is_present = rng.random_sample(rows.nnz) < rows.data
        rows.data = is_present * self.mean_values.toarray()[0, rows.indices]
        rows.eliminate_zeros()
        return rows


@dataclass(frozen=True)
class BackgroundSummary:
    """The dense columns are a table's numbers, then its categories, then its text embeddings."""

    quantiles: np.ndarray  # (dense columns, levels)
    rank_means: np.ndarray  # (clusters, dense columns)
    rank_deviations: np.ndarray
    cluster_weights: np.ndarray
    number_count: int
    level_counts: tuple[int, ...]
    ngram_counts: tuple[int, ...]
    sparse: SparseSummary | None

    def sample_rows(self, row_count: int) -> Table:
        """Return synthetic rows. Equal arguments give equal rows."""
        # The legacy generator gives the same numbers in every version of NumPy.
        rng = np.random.RandomState(0)
        clusters = select_by_weight(self.cluster_weights, (np.arange(row_count) + 0.5) / row_count)
        noise = rng.standard_normal((row_count, len(self.quantiles)))
        scores = self.rank_means[clusters] + (self.rank_deviations[clusters] + 1e-6) * noise
        levels = (scores.argsort(axis=0).argsort(axis=0) + 0.5) / row_count
        level_indices = (levels * self.quantiles.shape[1]).astype(np.intp)
        numbers, codes, embeddings = np.hsplit(
            np.take_along_axis(self.quantiles.T, level_indices, axis=0),
            np.cumsum([self.number_count, len(self.level_counts)]),
        )
        sparse = text = None
        if self.sparse is not None:
            sparse = self.sparse.sample_rows(clusters, rng)
            if self.ngram_counts:
                ngrams_per_row = sparse[:, -sum(self.ngram_counts) :].nnz // row_count
                text = TextBlock(
                    self.ngram_counts, ngrams_per_row, embeddings, np.arange(row_count)
                )
        return Table(numbers, codes.astype(np.int32), self.level_counts, sparse, text)


def select_by_weight(weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the index at each of `levels`, in [0, 1), of the cumulative weights."""
    cumulative = np.cumsum(weights, dtype=np.float64)
    return np.searchsorted(cumulative, levels * cumulative[-1], side="right")


def summarize_background(dataset: Dataset) -> BackgroundSummary | None:
    """Return None if a learner reads the user's own rows, which no summary can stand in for."""
    if dataset.table.source is not None:
        return None
    sample, rng = _sample_dataset(dataset), np.random.default_rng(0)
    table = sample.table
    blocks = [table.numbers, table.categories, *([table.text.embeddings] if table.text else [])]
    values = np.hstack(blocks, dtype=np.float32)
    is_category = np.zeros(values.shape[1], dtype=bool)
    is_category[table.numbers.shape[1] :][: len(table.level_counts)] = True
    keys = np.where(np.isnan(values), np.inf, values)
    for index, codes in zip(np.flatnonzero(is_category), table.categories.T, strict=True):
        keys[:, index] = _rank_levels(codes, sample.labels)
    ranks = ((rankdata(keys, axis=0) / len(keys) - 0.5) * np.sqrt(12)).astype(np.float32)
    points = np.hstack([ranks, _project_sparse_block(table, rng)], dtype=np.float32)
    distinct_rows, distinct_indices = find_distinct_rows(points)

    clustered_rows = sample_row_indices(len(points), MAX_CLUSTERED_ROWS)
    clustering = cluster_rows(points[clustered_rows], sample.strata[clustered_rows], rng)
    clusters, rank_means = clustering.cluster_indices, clustering.centroids[:, : ranks.shape[1]]
    squared_residuals = (ranks[clustered_rows] - rank_means[clusters]) ** 2
    sparse = None
    if table.sparse is not None:
        cluster_row_indices = clustered_rows[np.unique(clusters, return_index=True)[1]]
        sparse = _summarize_sparse(table.sparse, sample.strata, distinct_rows, cluster_row_indices)
    return BackgroundSummary(
        _compute_quantiles(
            values[distinct_rows], keys[distinct_rows], np.bincount(distinct_indices), is_category
        ),
        np.ascontiguousarray(rank_means),
        np.sqrt(_build_averaging_matrix(clusters) @ squared_residuals),
        np.bincount(clusters) / len(clusters),
        table.numbers.shape[1],
        table.level_counts,
        table.text.ngram_counts if table.text else (),
        sparse,
    )


def _sample_dataset(dataset: Dataset) -> Dataset:
    """Sample rows in proportion to their weights, so that all sampled rows count equally."""
    table = dataset.table
    dense_width = table.numbers.shape[1] + len(table.level_counts)
    dense_width += table.text.embeddings.shape[1] if table.text else 0
    entries_per_row = 0 if table.sparse is None else table.sparse.nnz / len(table)
    affordable_rows = min(
        MAX_DENSE_CELLS / max(1, dense_width), MAX_SPARSE_ENTRIES / max(1, entries_per_row)
    )
    row_count = int(np.clip(affordable_rows, MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS))
    if not np.ptp(dataset.weights):
        return dataset.take(sample_row_indices(len(dataset), row_count))
    levels = np.sort(compute_sample_fractions(row_count))
    return dataset.take(select_by_weight(dataset.weights, levels))


def _rank_levels(codes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Order a category's levels by mean label. Those of rare levels would disclose labels."""
    _, indices, counts = np.unique(codes, return_inverse=True, return_counts=True)
    means = np.bincount(indices, labels) / counts
    means[counts < MIN_CLUSTER_SIZE] = labels.mean()
    return means.argsort(kind="stable").argsort()[indices]


def _project_sparse_block(table: Table, rng: np.random.Generator) -> np.ndarray:
    """Return random projections of unit variance, which tell sparse rows apart."""
    if table.sparse is None:
        return np.empty((len(table), 0))
    projections = table.sparse @ rng.standard_normal((table.sparse.shape[1], 2))
    return (projections - projections.mean(axis=0)) / (projections.std(axis=0) + 1e-12)


def _build_averaging_matrix(group_indices: np.ndarray) -> csr_matrix:
    """Return a (groups, rows) matrix whose product averages each group's rows."""
    fractions = 1 / np.bincount(group_indices)[group_indices]
    return csr_matrix((fractions, (group_indices, np.arange(len(fractions)))), dtype=np.float32)


def _compute_quantiles(
    values: np.ndarray, keys: np.ndarray, copy_counts: np.ndarray, is_category: np.ndarray
) -> np.ndarray:
    """Return the quantiles of distinct rows, ordered by `keys` and weighted by `copy_counts`.

    A number that only one row has is replaced by the mean of it and its neighbors, since the
    quantiles of strongly correlated columns would otherwise line up to form that row.
    """
    order = keys.T.argsort(axis=1)
    ordered, (column_count, row_count) = np.take_along_axis(values.T, order, axis=1), order.shape
    total_count = copy_counts.sum()
    level_count = min(QUANTILE_COUNT, total_count)
    levels = ((np.arange(level_count) + 0.5) * total_count / level_count).astype(np.intp)
    indices = np.repeat(np.tile(np.arange(row_count), column_count), copy_counts[order].ravel())
    indices = indices.reshape(column_count, total_count)[:, levels]
    quantiles = np.take_along_axis(ordered, indices, axis=1)

    present_counts = np.count_nonzero(~np.isnan(ordered), axis=1, keepdims=True)
    starts = (indices - MIN_CLUSTER_SIZE // 2).clip(max=present_counts - MIN_CLUSTER_SIZE).clip(0)
    window_indices = starts + np.arange(MIN_CLUSTER_SIZE)[:, None, None]
    window_indices %= present_counts.clip(1)
    windows = ordered[np.arange(column_count)[:, None], window_indices]
    is_unique = ((windows == quantiles).sum(axis=0) == 1) | (present_counts < MIN_CLUSTER_SIZE)
    is_averaged = is_unique & ~np.isnan(quantiles) & ~is_category[:, None]
    return np.where(is_averaged, windows.mean(axis=0), quantiles)


def _summarize_sparse(
    block: csr_matrix,
    strata: np.ndarray,
    distinct_rows: np.ndarray,
    cluster_row_indices: np.ndarray,
) -> SparseSummary:
    """Omit the columns, and merge the strata, that have too few distinct rows."""
    stratum_sizes = np.bincount(strata[distinct_rows], minlength=strata.max() + 1)
    strata = np.where(stratum_sizes[strata] < MIN_CLUSTER_SIZE, stratum_sizes.argmax(), strata)
    is_frequent = block[distinct_rows].getnnz(axis=0) >= MIN_CLUSTER_SIZE
    indicators = block.copy()
    indicators.data = is_frequent[block.indices].astype(np.float32)
    sums = np.bincount(block.indices, block.data, block.shape[1])
    return SparseSummary(
        _build_averaging_matrix(strata) @ indicators,
        csr_matrix(is_frequent * sums / block.getnnz(axis=0).clip(1), dtype=np.float32),
        strata[cluster_row_indices],
    )
