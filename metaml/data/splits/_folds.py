"""Create stratified, grouped and forward splits."""

from itertools import pairwise

import numpy as np
from sklearn.model_selection import GroupKFold

from metaml.data.splits._cv_splits import CVSplits, Scheme, Split

MAX_SPLITS, MAX_AUTO_SPLITS = 50, 10
INNER_FOLD_COUNT, INNER_TIME_FOLD_COUNT = 5, 10
# GroupKFold balances folds by size in Python. With more groups, shuffling balances them too.
MAX_BALANCED_GROUPS = 5000
# The newest fraction of the rows that forward splits validate on, without and with groups.
FORWARD_FRACTION, GROUPED_FORWARD_FRACTION = 0.5, 0.3


def create_stratified_splits(
    strata: np.ndarray, copies: np.ndarray | None, fold_count: int, seed: int
) -> CVSplits:
    """Shuffle rows into stratified folds. Rows with one index in `copies` share a fold."""
    rng = np.random.default_rng(seed)
    units = np.arange(len(strata)) if copies is None else copies
    _, first_rows, sizes = np.unique(units, return_index=True, return_counts=True)
    # Inner folds are stratified too: with a rare class, a model or a calibration fitted without
    # an inner fold would otherwise be biased against that fold's labels.
    folds, inner_folds = (
        _assign_stratified_folds(strata[first_rows], sizes, count, rng)[units]
        for count in (fold_count, INNER_FOLD_COUNT)
    )
    inner_fold_ids = (inner_folds % INNER_FOLD_COUNT).astype(np.int8)
    scheme: Scheme = "stratified" if copies is None else "grouped"
    return CVSplits(_convert_to_splits(folds), inner_fold_ids, scheme)


def create_grouped_splits(
    groups: np.ndarray, copies: np.ndarray | None, fold_count: int, seed: int
) -> CVSplits:
    """A split omits each row whose first copy, in another group, is on the other side."""
    folds = _assign_group_folds(groups, fold_count, seed)
    splits = _convert_to_splits(folds)
    if copies is not None:
        first_folds = folds[np.unique(copies, return_index=True)[1]][copies]
        splits = [
            (train[first_folds[train] != fold], valid[first_folds[valid] == fold])
            for fold, (train, valid) in enumerate(splits)
        ]
        if not (splits := [split for split in splits if all(map(len, split))]):
            raise ValueError(
                "The groups hold copies of the same rows, so none can be held out. Drop the copies."
            )
    inner_fold_ids = assign_inner_folds(len(groups), groups, np.random.default_rng(seed))
    return CVSplits(splits, inner_fold_ids, "grouped")


def create_forward_splits(
    times: np.ndarray, groups: np.ndarray | None, fold_count: int, seed: int
) -> CVSplits:
    """Validate on the newest rows, newest window first. `times` is sorted, with NaN first.

    Rows with equal times stay on one side. With `groups`, each fold validates on the newest rows
    of some groups, and trains on the older rows of the others.
    """
    row_count, rows = len(times), np.arange(len(times))
    starts = 1 + np.flatnonzero((np.diff(times) != 0) & ~np.isnan(times[1:]))

    def find_boundary(fraction: float) -> int:
        """Find the change of time nearest to the start of the newest `fraction` of the rows."""
        return int(starts[np.abs(starts - (1 - fraction) * row_count).argmin()])

    splits: list[Split] = []
    if len(starts) and groups is None:
        fractions = np.linspace(0, FORWARD_FRACTION, fold_count + 1)[1:]
        boundaries = sorted({row_count, *map(find_boundary, fractions)}, reverse=True)
        splits = [(rows[:start], rows[start:end]) for end, start in pairwise(boundaries)]
    elif len(starts) and groups is not None:
        is_new = rows >= find_boundary(GROUPED_FORWARD_FRACTION)
        for _, valid in _convert_to_splits(_assign_group_folds(groups, fold_count, seed)):
            valid = valid[is_new[valid]]
            splits.append((rows[~is_new & ~np.isin(groups, groups[valid])], valid))
    splits = [(train, valid) for train, valid in splits if len(train) and len(valid)]
    inner_fold_ids = assign_inner_time_folds(row_count, groups)
    return CVSplits(splits, inner_fold_ids, "forward", is_time_ordered=True)


def assign_inner_folds(
    row_count: int, groups: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    units = np.arange(row_count) if groups is None else np.unique(groups, return_inverse=True)[1]
    return (rng.permutation(units.max() + 1) % INNER_FOLD_COUNT).astype(np.int8)[units]


def assign_inner_time_folds(row_count: int, groups: np.ndarray | None) -> np.ndarray:
    times = np.arange(row_count)
    if groups is not None:
        _, first_rows, inverse = np.unique(groups, return_index=True, return_inverse=True)
        times = first_rows[inverse]
    return (times * INNER_TIME_FOLD_COUNT // row_count).astype(np.int8)


def _convert_to_splits(folds: np.ndarray) -> list[Split]:
    fold_ids = range(min(int(folds.max()) + 1, MAX_SPLITS))
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in fold_ids]


def _assign_stratified_folds(
    strata: np.ndarray, sizes: np.ndarray, fold_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Assign units of `sizes` rows to folds. The only unit of a stratum gets -1: it only trains."""
    units = rng.permutation(np.flatnonzero(np.bincount(strata)[strata] > 1))
    if not len(units):
        raise ValueError(
            "Every class of y has only 1 sample, apart from copies, so none can be held out. "
            "Add rows."
        )
    if np.ptp(sizes):
        units = units[np.argsort(-sizes[units], kind="stable")]
    folds = np.full(len(strata), -1)
    by_stratum = units[np.argsort(strata[units].astype(np.int16), kind="stable")]
    folds[by_stratum] = np.arange(len(units)) % fold_count
    return folds


def _assign_group_folds(groups: np.ndarray, fold_count: int, seed: int) -> np.ndarray:
    group_count = len(np.unique(groups))
    if group_count < 2:
        raise ValueError("groups has only one value, so no group can be held out. Omit groups.")
    options = {"shuffle": True, "random_state": seed} if group_count > MAX_BALANCED_GROUPS else {}
    splitter = GroupKFold(min(fold_count, group_count), **options)
    folds = np.empty(len(groups), dtype=int)
    for fold, (_, valid) in enumerate(splitter.split(groups, groups=groups)):
        folds[valid] = fold
    return folds
