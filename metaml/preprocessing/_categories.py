"""Ordinal and one-hot encoding of categorical columns, and remapping of their levels."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, hstack

from metaml.data import Dataset, Table, sample_row_indices
from metaml.preprocessing._feature_scores import select_top_indices

MAX_DENSE_LEVELS = 256
MAX_LOW_CARDINALITY_LEVELS = 20
TYPICAL_LEVEL_SAMPLE_ROWS = 500


@dataclass(frozen=True)
class OrdinalEncoder:
    def transform(self, table: Table) -> Table:
        return table.with_numbers(table.to_dense()).with_categories([])


@dataclass(frozen=True)
class CategorySelector:
    column_indices: np.ndarray

    def transform(self, table: Table) -> Table:
        return table.with_categories(self.column_indices)


@dataclass(frozen=True)
class CategoryRemapper:
    """Maps category codes to new codes, for example to treat rare levels as missing."""

    codes: np.ndarray  # the new code of each slot; see `_get_slot_indices`
    level_counts: tuple[int, ...]

    def transform(self, table: Table) -> Table:
        return replace(
            table, categories=self.codes[_get_slot_indices(table)], level_counts=self.level_counts
        )


@dataclass(frozen=True)
class OneHotEncoder:
    output_indices: np.ndarray  # for each slot, its output column or -1
    width: int

    def transform(self, table: Table) -> Table:
        output_indices = self.output_indices[_get_slot_indices(table)]
        rows, columns = np.nonzero(output_indices >= 0)
        coordinates = (rows, output_indices[rows, columns])
        shape = (len(table), self.width)
        table = table.with_categories([])
        if self.width <= MAX_DENSE_LEVELS:
            indicators = np.zeros(shape, dtype=np.float32)
            indicators[coordinates] = 1
            return table.with_numbers(table.numbers, indicators)
        block = csr_matrix((np.ones(len(rows), dtype=np.float32), coordinates), shape)
        blocks = [block] if table.sparse is None else [table.sparse, block]
        return replace(table, sparse=hstack(blocks, format="csr"))


def fit_category_remapper(table: Table) -> CategoryRemapper:
    codes, level_counts = [], []
    for counts in np.split(_count_slot_rows(table), np.cumsum(np.add(table.level_counts, 1))[:-1]):
        retained = counts[1:] >= (1 if len(counts) <= MAX_LOW_CARDINALITY_LEVELS else 2)
        codes.append(np.r_[-1, np.where(retained, np.cumsum(retained) - 1, -1)])
        level_counts.append(max(1, int(retained.sum())))
    return CategoryRemapper(np.concatenate(codes, dtype=np.int32), tuple(level_counts))


def impute_complete_categories(remapper: CategoryRemapper, dataset: Dataset) -> CategoryRemapper:
    """Map missing values to a typical level, in the columns where training had none.

    Unseen levels are missing values too, so the typical level is the least informative about the
    label: a frequent one whose label distribution is closest to the prior.
    """
    slot_counts = np.add(dataset.table.level_counts, 1)
    starts = np.cumsum(slot_counts) - slot_counts
    is_missing = remapper.codes < 0
    is_complete = np.add.reduceat(_count_slot_rows(dataset.table) * is_missing, starts) == 0

    subset = dataset.take(sample_row_indices(len(dataset), TYPICAL_LEVEL_SAMPLE_ROWS))
    prior = np.bincount(subset.strata) / len(subset)
    pairs = _get_slot_indices(subset.table).astype(np.int64) * len(prior) + subset.strata[:, None]
    pairs, pair_counts = np.unique(pairs, return_counts=True)
    slots, labels = np.divmod(pairs, len(prior))
    row_counts = np.bincount(slots, pair_counts)[slots]
    fractions = pair_counts / row_counts
    # The squared distance to the prior, up to a constant, plus 1 / (the level's row count).
    terms = fractions * (fractions - 2 * prior[labels] + 1 / row_counts)
    distances = np.bincount(slots, terms)[slots]
    columns = np.searchsorted(starts, slots, side="right") - 1
    typical_slots = slots[np.lexsort((distances, columns))[np.searchsorted(slots, starts)]]
    fill_codes = np.repeat(np.where(is_complete, remapper.codes[typical_slots], -1), slot_counts)
    return replace(remapper, codes=np.where(is_missing, fill_codes, remapper.codes))


def create_category_remapper(
    levels: list[list[str]], target_levels: list[list[str]]
) -> CategoryRemapper:
    """Map the codes of `levels` to the codes of the same names in `target_levels`."""
    codes = [
        np.r_[-1, pd.Index(target_names).get_indexer(names)]
        for names, target_names in zip(levels, target_levels, strict=True)
    ]
    return CategoryRemapper(np.concatenate(codes, dtype=np.int32), tuple(map(len, target_levels)))


def fit_one_hot_encoder(table: Table, supports_sparse: bool) -> OneHotEncoder:
    """Encode every level, or the MAX_DENSE_LEVELS most frequent ones if not `supports_sparse`."""
    counts = _count_slot_rows(table)
    observed_count = int(np.count_nonzero(counts))
    retained = select_top_indices(
        counts, observed_count if supports_sparse else min(observed_count, MAX_DENSE_LEVELS)
    )
    output_indices = np.full(len(counts), -1, dtype=np.int32)
    output_indices[retained] = np.arange(len(retained))
    return OneHotEncoder(output_indices, len(retained))


def _count_slot_rows(table: Table) -> np.ndarray:
    slot_count = sum(table.level_counts) + len(table.level_counts)
    return np.bincount(_get_slot_indices(table).ravel(), minlength=slot_count)


def _get_slot_indices(table: Table) -> np.ndarray:
    """Index the levels of all columns in one sequence. Slot 0 of each column is "missing"."""
    starts = np.cumsum([0, *table.level_counts[:-1]]) + np.arange(len(table.level_counts))
    return table.categories + (starts + 1).astype(np.int32)
