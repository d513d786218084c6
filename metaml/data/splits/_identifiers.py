"""Find the columns in which copies of a row differ, such as row ids and load times."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from metaml.data._table import Table, sample_row_indices
from metaml.data.splits._neighbors import RowHasher

PROBE_ROWS = 2000
MAX_UNIQUE_COLUMNS, MAX_CANDIDATE_COLUMNS = 3, 4
MIN_DISTINCT_FRACTION, MIN_ASCENDING_FRACTION = 0.1, 0.9
# Ignoring columns must raise the number of repeated rows by this factor and this count, and the
# repeated rows must agree in their labels with at least this kappa.
MIN_REPEAT_RATIO, MIN_NEW_REPEATS, MIN_LABEL_AGREEMENT = 1.2, 3, 0.9


def ignore_identifier_columns(
    table: Table, hasher: RowHasher, strata: np.ndarray, date_features: list[np.ndarray]
) -> tuple[RowHasher, np.ndarray]:
    """Return a hasher that ignores those columns, and its hash of each row.

    `date_features` holds, for each date column, its indices in `table.to_dense()`.
    """
    hashes = hasher.hash_rows(table)
    repeat_count = len(hashes) - len(pd.unique(hashes))
    for columns in _generate_candidates(table, date_features):
        ignored, kept = hasher.partition(columns)
        if ignored.is_empty or kept.is_empty:
            continue
        reduced = hashes - ignored.hash_rows(table)
        count, agreement = _count_repeats(reduced, strata)
        is_increase = count >= MIN_REPEAT_RATIO * repeat_count + MIN_NEW_REPEATS
        if is_increase and agreement >= MIN_LABEL_AGREEMENT:
            hasher, hashes, repeat_count = kept, reduced, count
    return hasher, hashes


def _generate_candidates(table: Table, date_features: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield sets of columns to ignore, as indices into the dense and then the sparse columns."""
    values = table.take(sample_row_indices(len(table), PROBE_ROWS)).to_dense()
    distinct_fractions = (np.diff(np.sort(values, axis=0), axis=0) > 0).mean(axis=0)
    is_integer = (np.nan_to_num(values) % 1 == 0).all(axis=0)
    is_ascending = (np.diff(values, axis=0) > 0).mean(axis=0) >= MIN_ASCENDING_FRACTION
    is_unique = distinct_fractions == 1
    is_plausible = is_integer | is_ascending | (is_unique & (is_unique.sum() <= MAX_UNIQUE_COLUMNS))
    order = np.lexsort((-distinct_fractions, ~is_ascending))
    order = order[(is_plausible & (distinct_fractions >= MIN_DISTINCT_FRACTION))[order]]
    column_sets = [np.array([column]) for column in order[:MAX_CANDIDATE_COLUMNS]]
    column_sets += date_features[:MAX_CANDIDATE_COLUMNS]
    if table.text is not None and table.sparse is not None:
        counts = table.text.ngram_counts
        end = values.shape[1] + table.sparse.shape[1]
        text_columns = np.split(np.arange(end - sum(counts), end), np.cumsum(counts)[:-1])
        column_sets += text_columns[:MAX_CANDIDATE_COLUMNS]
    yield from column_sets
    # Copies may differ in several columns at once.
    combined = [np.flatnonzero(is_unique & is_plausible | is_ascending), *date_features]
    if sum(map(len, combined)) > 1:
        yield np.concatenate(combined)


def _count_repeats(hashes: np.ndarray, strata: np.ndarray) -> tuple[int, float]:
    """Count the rows that equal an earlier one, and return Cohen's kappa between their labels."""
    cells, _ = pd.factorize(hashes)
    is_repeat = pd.Series(cells).duplicated().to_numpy()
    chance_disagreement = 1 - np.square(np.bincount(strata) / len(strata)).sum()
    if not is_repeat.any() or not chance_disagreement:
        return 0, 0.0
    disagreement = np.mean(strata[is_repeat] != strata[~is_repeat][cells[is_repeat]])
    return int(is_repeat.sum()), 1 - disagreement / chance_disagreement
