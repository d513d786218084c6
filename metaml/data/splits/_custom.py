"""Check the splits that the user passed as `cv`."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np

from metaml.data.splits._cv_splits import CVSplits, Split
from metaml.data.splits._folds import MAX_SPLITS, assign_inner_folds, assign_inner_time_folds


def convert_user_splits(
    user_splits: Iterable[Any], sample_indices: np.ndarray, groups: np.ndarray | None, seed: int
) -> CVSplits:
    """`sample_indices` maps each row that `user_splits` index to a sample row, or to -1."""
    splits = []
    for split in islice(user_splits, MAX_SPLITS + 1):
        try:
            train, valid = (sample_indices[np.asarray(rows)] for rows in split)
        except (IndexError, TypeError, ValueError) as error:
            raise ValueError(
                "cv must give pairs of training and validation indices into "
                f"{len(sample_indices)} rows: {error}"
            ) from error
        splits.append((np.sort(train[train >= 0]), valid[valid >= 0]))
    _check_splits(splits, groups)

    row_count = int(sample_indices.max()) + 1
    reason = "the splits of cv"
    if all(train.max() < valid.min() for train, valid in splits):
        inner_fold_ids = assign_inner_time_folds(row_count, groups)
        return CVSplits(splits, inner_fold_ids, "custom", reason, is_time_ordered=True)
    validated = np.concatenate([valid for _, valid in splits])
    is_partition = (np.bincount(validated, minlength=row_count) == 1).all()
    if groups is None and len(splits) > 2 and is_partition:
        # Inner folds made of whole folds keep apart whatever the user's folds keep apart.
        groups = np.empty(row_count, dtype=int)
        groups[validated] = np.repeat(range(len(splits)), [len(valid) for _, valid in splits])
    inner_fold_ids = assign_inner_folds(row_count, groups, np.random.default_rng(seed))
    return CVSplits(splits, inner_fold_ids, "custom", reason)


def divides_groups(splits: list[Split], groups: np.ndarray) -> bool:
    return any(np.isin(groups[valid], groups[train]).any() for train, valid in splits)


def _check_splits(splits: list[Split], groups: np.ndarray | None) -> None:
    if not 0 < len(splits) <= MAX_SPLITS:
        raise ValueError(f"cv must give from 1 to {MAX_SPLITS} splits. Use another splitter.")
    if not all(len(train) and len(valid) for train, valid in splits):
        raise ValueError("A split of cv has no training or no validation rows of non-zero weight.")
    if sum(len(valid) for _, valid in splits) < 2:
        raise ValueError("cv validates on only one row, which cannot rank models. Hold out more.")
    if any(np.isin(valid, train).any() for train, valid in splits):
        raise ValueError("A split of cv validates on rows that it trains on. Keep them apart.")
    if groups is not None and divides_groups(splits, groups):
        raise ValueError(
            "cv puts rows of one group in both training and validation. "
            "Use a splitter that takes groups, such as GroupKFold, or omit groups."
        )
