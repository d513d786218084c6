"""Find rows that are copies of each other, as opposed to rows that are equal by chance.

Equal rows with equal labels form a cell. In an independent sample, cells repeat only where the
adjacent cells are occupied too, and cell sizes follow a mixture of Poisson distributions. A class
whose cells violate either property contains copies.
"""

import math

import numpy as np
import pandas as pd

from metaml.data._table import Table
from metaml.data.splits._identifiers import ignore_identifier_columns
from metaml.data.splits._neighbors import RowHasher, find_neighbors

# A cell this many times larger than the median repeated cell may be a frequent value.
FREQUENT_SIZE_RATIO = 10
# Copies share a label, so equal rows with this many of each of two labels are equal by chance.
MIN_MIXED_LABEL_ROWS = 5
# Clustered values repeat up to this many times more often than their neighbors suggest. They show
# a heavy tail of cell sizes, which resampling does not produce.
HEAVY_TAIL_TOLERANCE = 3
MIN_ENUMERATED_CELLS, MIN_ENUMERATED_NEIGHBOR_RATE = 100, 0.5
WHOLE_CELL = 2**31 - 1
# A table that holds this fraction of all combinations of its values repeats rows by chance.
MIN_OCCUPIED_FRACTION, MAX_COMBINED_COLUMNS = 0.25, 40
# Even there, a class has copies if its cells are this many times larger than another's.
MIN_OVERSAMPLED_SIZE_RATIO = 2
MIN_Z_SCORE = 3.0


def find_duplicate_groups(
    table: Table, strata: np.ndarray, date_features: list[np.ndarray]
) -> np.ndarray | None:
    """Return a group index for each row, shared by copies; None if the table has no copies.

    Copies may differ in the columns that `ignore_identifier_columns` finds.
    """
    rng = np.random.default_rng(0)
    dense_count = table.numbers.shape[1] + len(table.level_counts)
    sparse_count = 0 if table.sparse is None else table.sparse.shape[1]
    dense_factors, sparse_factors, stratum_factors = (
        rng.integers(1, 2**64, size, dtype=np.uint64)
        for size in (dense_count, sparse_count, strata.max() + 1)
    )
    hasher = RowHasher(dense_factors, sparse_factors)
    hasher, hashes = ignore_identifier_columns(table, hasher, strata, date_features)
    return _group_copies(table, hasher, hashes, hashes + stratum_factors[strata], strata)


def _group_copies(
    table: Table, hasher: RowHasher, hashes: np.ndarray, cell_keys: np.ndarray, strata: np.ndarray
) -> np.ndarray | None:
    cells, keys = pd.factorize(cell_keys)
    if len(keys) == len(table):
        return None
    first_rows = np.flatnonzero(~pd.Series(cells).duplicated().to_numpy())
    sizes, cell_table = np.bincount(cells), table.take(first_rows)
    feature_cells = pd.factorize(hashes[first_rows])[0]
    other_label_sizes = np.bincount(feature_cells, sizes)[feature_cells] - sizes
    occupied_fraction = (feature_cells.max() + 1) / _count_combinations(cell_table, hasher)
    run_lengths = _choose_run_lengths(
        sizes,
        strata[first_rows],
        *find_neighbors(cell_table, hasher, keys, sizes),
        has_mixed_labels=np.minimum(sizes, other_label_sizes) >= MIN_MIXED_LABEL_ROWS,
        is_saturated=occupied_fraction >= MIN_OCCUPIED_FRACTION,
    )
    if run_lengths.max() == 1:
        return None
    runs = pd.Series(cells).groupby(cells).cumcount().to_numpy() // run_lengths[cells]
    # A whole cell joins the equal rows with other labels, which would otherwise mislead a fold.
    group_keys = np.where(run_lengths[cells] == WHOLE_CELL, hashes, cell_keys + runs.astype("u8"))
    return pd.factorize(group_keys)[0]


def _choose_run_lengths(
    sizes: np.ndarray,
    strata: np.ndarray,
    is_tested: np.ndarray,
    has_neighbor: np.ndarray,
    has_mixed_labels: np.ndarray,
    is_saturated: bool,
) -> np.ndarray:
    """Return, for each cell, how many of its rows form one group. 1 leaves them ungrouped."""
    cell_counts = np.bincount(strata)
    repeat_rates = np.bincount(strata, sizes > 1) / np.maximum(cell_counts, 1)
    tested_counts = np.maximum(np.bincount(strata, is_tested), 1)
    neighbor_rates = np.bincount(strata, has_neighbor & is_tested) / tested_counts
    # A table that enumerates a grid has occupied neighbors but no repeats, unless it was copied.
    is_dense = (cell_counts >= MIN_ENUMERATED_CELLS) & (
        neighbor_rates > MIN_ENUMERATED_NEIGHBOR_RATE
    )
    is_enumeration = np.any(is_dense & (repeat_rates == 0))

    mean_sizes = np.bincount(strata, sizes) / np.maximum(cell_counts, 1)
    reference_size = mean_sizes[cell_counts.argmax()]  # of the class with the most cells

    run_lengths = np.ones(len(sizes), dtype=int)
    for stratum in np.flatnonzero(repeat_rates):
        stratum_sizes, is_repeated = sizes[strata == stratum], (strata == stratum) & (sizes > 1)
        singles, pairs, triples = np.bincount(stratum_sizes, minlength=4)[1:4]
        is_heavy_tailed = singles > triples and singles * triples > pairs**2
        tolerance = HEAVY_TAIL_TOLERANCE if is_heavy_tailed else 1
        is_isolated = repeat_rates[stratum] > tolerance * neighbor_rates[stratum]
        is_oversampled = mean_sizes[stratum] >= MIN_OVERSAMPLED_SIZE_RATIO * reference_size
        if is_enumeration or (is_isolated and (is_oversampled or not is_saturated)):
            is_frequent = has_neighbor & (
                sizes > FREQUENT_SIZE_RATIO * np.median(sizes[is_repeated])
            )
            run_lengths[is_repeated & ~is_frequent & ~has_mixed_labels] = WHOLE_CELL
        else:
            run_lengths[is_repeated] = _find_copy_count(stratum_sizes)
    return run_lengths


def _count_combinations(cells: Table, hasher: RowHasher) -> float:
    """Count the combinations of the values that the hashed columns take."""
    if hasher.sparse_factors.any():
        return np.inf
    columns = cells.to_dense().T[hasher.dense_factors != 0]
    return math.prod(float(len(pd.unique(column))) for column in columns[:MAX_COMBINED_COLUMNS])


def _find_copy_count(sizes: np.ndarray) -> int:
    """Find a cell size that is too frequent for an independent sample; 1 if there is none.

    If f[k] cells have size k, every Poisson mixture satisfies k f[k]^2 <= (k+1) f[k-1] f[k+1].
    """
    frequencies = np.bincount(sizes, minlength=sizes.max() + 2)
    lower = np.maximum(np.sqrt(frequencies) - MIN_Z_SCORE / 2, 0) ** 2
    upper = (np.sqrt(frequencies + 1) + MIN_Z_SCORE / 2) ** 2
    size = np.arange(2, len(frequencies) - 1)
    excessive = size[size * lower[size] ** 2 > (size + 1) * upper[size - 1] * upper[size + 1]]
    return int(excessive[frequencies[excessive].argmax()]) if len(excessive) else 1
