"""Fast univariate scores for feature selection."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_matrix

from metaml.data import Dataset, sample_row_indices

QUANTILE_BIN_COUNT = 8


def select_top_indices(scores: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.argsort(-scores, kind="stable")[:count])


def convert_to_classes(dataset: Dataset) -> Dataset:
    """Replace numeric labels by their quantile bins. Class labels stay as they are."""
    if not dataset.is_regression:
        return dataset
    return replace(dataset, labels=dataset.strata, n_classes=int(dataset.strata.max()) + 1)


def compute_correlation_ratios(dataset: Dataset) -> np.ndarray:
    """Return each numeric column's fraction of variance that the label explains."""
    dataset = dataset.take(sample_row_indices(len(dataset), 2000))
    values = np.nan_to_num(dataset.table.numbers)
    values -= values.mean(axis=0)
    if dataset.is_regression:
        centered = dataset.labels - np.average(dataset.labels, weights=dataset.weights)
        weighted = dataset.weights * centered
        explained = (weighted @ values) ** 2 / (weighted @ centered + 1e-30)
    else:
        sums = dataset.build_class_indicators() @ values
        explained = (sums.astype(float) ** 2 / (dataset.class_weights[:, None] + 1e-9)).sum(axis=0)
    return explained / (np.einsum("ij,ij->j", values, values) + 1e-30)


def compute_chi_squared_scores(dataset: Dataset, values: csr_matrix) -> np.ndarray:
    """Chi-squared between the label and the presence of each sparse column."""
    dataset = convert_to_classes(dataset)
    present = csr_matrix((np.ones_like(values.data), values.indices, values.indptr), values.shape)
    observed = (dataset.build_class_indicators() @ present).toarray()
    expected = np.outer(dataset.class_weights / dataset.weights.sum(), observed.sum(axis=0))
    return ((observed - expected) ** 2 / (expected + 1)).sum(axis=0)


def compute_binned_purity(columns: np.ndarray, dataset: Dataset) -> np.ndarray:
    """Gini purity of the labels within quantile bins of each row of `columns`.

    For numeric labels it is the equivalent, the between-bin sum of squares, up to a factor.
    """
    column_count, row_count = columns.shape
    labels = dataset.labels[np.argsort(columns, axis=1)]
    bins = np.arange(row_count) * QUANTILE_BIN_COUNT // row_count
    if dataset.is_regression:
        indicators = bins[:, None] == np.arange(QUANTILE_BIN_COUNT)
        return (((labels - dataset.labels.mean()) @ indicators) ** 2).sum(axis=1)
    flat_indices = (
        np.arange(column_count)[:, None] * QUANTILE_BIN_COUNT + bins
    ) * dataset.n_classes + labels
    counts = np.bincount(
        flat_indices.ravel(), minlength=column_count * QUANTILE_BIN_COUNT * dataset.n_classes
    )
    return (counts.reshape(column_count, QUANTILE_BIN_COUNT * dataset.n_classes) ** 2.0).sum(axis=1)
