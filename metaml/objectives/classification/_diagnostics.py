"""A confusion matrix and calibration bins, which summarize errors without keeping any row."""

from dataclasses import dataclass

import numpy as np

MAX_BIN_COUNT, MIN_BIN_ROWS = 10, 10


@dataclass(frozen=True)
class Diagnostics:
    """Rows are binned by the positive class's probability, or with more classes, the highest.

    Bins have equal weight, except that tied rows stay together. Before format version 3 they had
    equal width.
    """

    confusion: np.ndarray  # weighted row counts, indexed by [true class, predicted class]
    bin_row_counts: np.ndarray
    bin_probability_sums: np.ndarray
    bin_positive_counts: np.ndarray


def compute_diagnostics(
    proba: np.ndarray,
    predicted: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    positive_index: int | None,
) -> Diagnostics:
    row_count, n_classes = proba.shape
    weights = weights / weights.mean()
    confusion = np.bincount(labels * n_classes + predicted, weights, n_classes**2)
    classes = proba.argmax(axis=1) if positive_index is None else np.full(row_count, positive_index)
    binned = proba[np.arange(row_count), classes]
    bin_count = int(np.clip(row_count // MIN_BIN_ROWS, 1, MAX_BIN_COUNT))
    ranks = np.unique(binned, return_inverse=True)[1]
    rank_weights = np.bincount(ranks, weights)
    midpoints = (np.cumsum(rank_weights) - rank_weights / 2) / row_count
    bins = np.minimum((midpoints * bin_count).astype(int), bin_count - 1)[ranks]
    totals = (
        np.bincount(bins, weights * values, bin_count) for values in (1, binned, labels == classes)
    )
    return Diagnostics(confusion.reshape(n_classes, n_classes), *totals)
