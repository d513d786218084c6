"""Target encoding of levels, and of pairs of levels (crosses).

A training row is encoded from other blocks of rows, so its own label does not leak.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from metaml._core.pickling import PicklableRecord
from metaml.data import Dataset, Table, get_canonical_bits, sample_row_indices
from metaml.preprocessing._feature_scores import compute_binned_purity, select_top_indices

SMOOTHING = 8.0
MAX_ENCODED_CLASSES = 6
MAX_OUTPUTS = 120
MAX_CROSSED_COLUMNS = 9
MIN_ENCODED_LEVELS = 4
MIN_CROSS_FOLDS = 2
# Each column pair adds its own multiple to its keys, so that one index serves all pairs.
SALT = 0x9E3779B97F4A7C15


@dataclass(frozen=True)
class TargetEncoder(PicklableRecord):
    # Two rows of column indices whose joint values are encoded; they are equal for one column.
    pairs: np.ndarray
    keys: np.ndarray
    values: np.ndarray  # a row for each key, then one for unseen keys
    salt: int = SALT

    @cached_property
    def _index(self) -> pd.Index:
        index = pd.Index(self.keys)
        index.get_indexer(self.keys[:1])  # its hash table is built before threads share it
        return index

    def transform(self, table: Table) -> Table:
        key_indices = self._index.get_indexer(
            _compute_joint_keys(table, self.pairs, self.salt).ravel()
        )
        return table.with_numbers(
            table.numbers, self.values.take(key_indices, 0).reshape(len(table), -1)
        )


def fit_target_encoding(dataset: Dataset, crosses: bool) -> tuple[TargetEncoder, Table]:
    """Return the encoder for new rows, and the training table encoded out of fold."""
    targets = _build_targets(dataset)
    groups = _select_column_groups(dataset, crosses)[: MAX_OUTPUTS // (len(targets) + 1)]
    # Row 0 is the weight, and each further row is the weight times one target.
    weighted_targets = dataset.weights * np.vstack([np.ones(len(dataset)), targets])
    fold_count = int(dataset.inner_fold_ids.max()) + 1
    fold_weights = _sum_by_bin(dataset.inner_fold_ids, weighted_targets, fold_count)
    out_of_fold_weights = dataset.sum_training_folds(fold_weights)
    pseudo_sum, pseudo_weight = (0, 1e-9) if dataset.is_regression else (1, dataset.n_classes)
    fold_priors = (out_of_fold_weights[:, 1:] + pseudo_sum) / (
        out_of_fold_weights[:, :1] + pseudo_weight
    )
    prior = fold_weights[:, 1:].sum(axis=0) / fold_weights[:, 0].sum()

    pairs = np.array([[group[end] for group in groups] for end in (0, -1)], dtype=np.intp)
    all_keys, all_values, encoded = [np.empty(0, np.uint64)], [], []
    for joint, is_cross in zip(
        _compute_joint_keys(dataset.table, pairs, SALT).T, pairs[0] != pairs[1], strict=True
    ):
        levels, keys = pd.factorize(joint)
        bin_indices = dataset.inner_fold_ids.astype(np.intp) * len(keys) + levels
        totals = _sum_by_bin(bin_indices, weighted_targets, fold_count * len(keys)).reshape(
            fold_count, len(keys), -1
        )
        out_of_fold_totals = dataset.sum_training_folds(totals).reshape(fold_count * len(keys), -1)[
            bin_indices
        ]
        # Stored counts are scaled to match the out-of-fold counts.
        count_scale = (
            out_of_fold_weights[dataset.inner_fold_ids, 0].mean() / fold_weights[:, 0].sum()
        )
        encoded.append(
            _compute_features(out_of_fold_totals, fold_priors[dataset.inner_fold_ids], 1.0)
        )
        # Pairs of values that only one row has could be joined into that row. Folds are counted
        # instead of rows, because the copies of a row share a fold.
        is_stored = np.count_nonzero(totals[:, :, 0], axis=0) >= (
            MIN_CROSS_FOLDS if is_cross else 1
        )
        all_values.append(_compute_features(totals.sum(axis=0)[is_stored], prior, count_scale))
        all_keys.append(keys[is_stored])
    table = dataset.table.with_numbers(dataset.table.numbers, *encoded)
    values = np.vstack([*all_values, np.zeros(len(weighted_targets), np.float32)])
    return TargetEncoder(pairs, np.concatenate(all_keys), values), table


def _build_targets(dataset: Dataset) -> np.ndarray:
    """Return the numeric labels as one row, or a row of indicators for each encoded class."""
    if dataset.is_regression:
        return dataset.labels[None]
    if dataset.n_classes == 2:
        return dataset.labels[None] == 1
    return dataset.labels == select_top_indices(dataset.class_weights, MAX_ENCODED_CLASSES)[:, None]


def _compute_features(totals: np.ndarray, prior: np.ndarray, count_scale: float) -> np.ndarray:
    counts = totals[:, :1]
    lift = (totals[:, 1:] - counts * prior) / (counts + SMOOTHING)
    return np.hstack([lift, np.log1p(counts * count_scale)], dtype=np.float32)


def _sum_by_bin(
    bin_indices: np.ndarray, weighted_targets: np.ndarray, bin_count: int
) -> np.ndarray:
    return np.column_stack(
        [np.bincount(bin_indices, weights, bin_count) for weights in weighted_targets]
    )


def _select_column_groups(dataset: Dataset, crosses: bool) -> list[list[int]]:
    table = dataset.table
    numeric_column_count = table.numbers.shape[1]
    cardinality_order = np.argsort(-np.array(table.level_counts, dtype=int), kind="stable")
    groups = [
        [numeric_column_count + int(index)]
        for index in cardinality_order
        if table.level_counts[index] >= MIN_ENCODED_LEVELS
    ]
    if not crosses:
        return groups
    subset = dataset.take(sample_row_indices(len(dataset), 2000))
    columns = np.nan_to_num(subset.table.to_dense().T, nan=-1.0)
    distinct_counts = 1 + (np.diff(np.sort(columns, axis=1), axis=1) != 0).sum(axis=1)
    # Numeric columns with repeated values, such as ages or prices, are treated as categorical.
    is_discrete = (distinct_counts <= len(subset) / 10) | (
        np.arange(len(columns)) >= numeric_column_count
    )
    is_discrete[: len(dataset.directions)] = False  # an encoding would not preserve their order
    purity = np.where(is_discrete, compute_binned_purity(columns, subset), -1.0)
    best_columns = [
        int(index)
        for index in np.argsort(-purity, kind="stable")[:MAX_CROSSED_COLUMNS]
        if is_discrete[index]
    ]
    groups += [
        [index]
        for index in best_columns
        if index < numeric_column_count and distinct_counts[index] > 10
    ]
    pairs = sorted(combinations(range(len(best_columns)), 2), key=sum)
    return groups + [[best_columns[first], best_columns[second]] for first, second in pairs]


def _compute_joint_keys(table: Table, pairs: np.ndarray, salt: int) -> np.ndarray:
    """Return keys of shape (rows, pairs)."""
    bits = get_canonical_bits(table.to_dense())
    keys = bits[:, pairs[0]].astype(np.uint64)
    keys <<= np.uint64(32)
    keys |= bits[:, pairs[1]]
    keys += np.uint64(salt) * np.arange(pairs.shape[1], dtype=np.uint64)
    return keys
