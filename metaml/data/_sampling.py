"""Row samples that keep every stratum."""

import numpy as np

from metaml.data._table import sample_row_indices

MIN_MINORITY_ROWS = 300


def shuffle_stratified(strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a row order in which every prefix keeps the stratum fractions and has each stratum."""
    shuffled = rng.permutation(len(strata))
    by_stratum = shuffled[np.argsort(strata[shuffled].astype(np.int16), kind="stable")]
    counts = np.bincount(strata)
    ranks = np.arange(len(strata)) - np.repeat(np.cumsum(counts) - counts, counts)
    return by_stratum[np.argsort(ranks / np.repeat(counts, counts), kind="stable")]


def sample_stratified_indices(strata: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Return about `size` sorted row indices, with at least one from each stratum."""
    if size >= len(strata):
        return np.arange(len(strata))
    size = max(size, int(np.count_nonzero(np.bincount(strata))))
    return np.sort(shuffle_stratified(strata, np.random.default_rng(seed))[:size])


def subsample_rows(
    strata: np.ndarray, weights: np.ndarray, max_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return about `max_rows` row indices and their weights, oversampling a small minority."""
    indices = sample_row_indices(len(strata), max_rows)
    is_minority = strata != np.bincount(strata).argmax()
    minority = np.flatnonzero(is_minority)
    if is_minority[indices].sum() >= min(MIN_MINORITY_ROWS, len(minority), max_rows // 4):
        return indices, weights[indices]
    kept_minority = minority[sample_row_indices(len(minority), MIN_MINORITY_ROWS)]
    kept_majority = indices[~is_minority[indices]]
    indices = np.union1d(kept_minority, kept_majority)
    inverse_rates = np.where(
        is_minority[indices],
        len(minority) / len(kept_minority),
        (len(strata) - len(minority)) / len(kept_majority),
    )
    return indices, weights[indices] * inverse_rates
