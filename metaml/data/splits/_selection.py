"""Choose the validation scheme that fits a table. No other module makes this choice."""

import warnings
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from metaml.data._names import Columns
from metaml.data._source import Source, take_rows
from metaml.data._table import Table
from metaml.data.splits._custom import convert_user_splits, divides_groups
from metaml.data.splits._cv_splits import CVSplits
from metaml.data.splits._duplicates import find_duplicate_groups
from metaml.data.splits._folds import (
    MAX_AUTO_SPLITS,
    MAX_SPLITS,
    create_forward_splits,
    create_grouped_splits,
    create_stratified_splits,
)
from metaml.data.splits._time_order import (
    TimeAxis,
    find_time_axes,
    has_serial_dependence,
    read_time_column,
)

MAX_FORWARD_FOLDS = 5
# Detected time order is used only if it validates on this fraction of the rows.
MIN_FORWARD_FRACTION = 0.05
MIN_RUNS_PER_CLASS = 2


@dataclass(frozen=True)
class ValidationOptions:
    """The arguments of `fit` that decide the splits. `y` and `groups` are as the user gave them."""

    cv: Any = "auto"
    time_column: Any = None
    y: Any = None
    groups: Any = None
    detects_structure: bool = True  # False ignores copies and time order, as format version 1 did
    is_regression: bool = False

    @property
    def is_auto(self) -> bool:
        return isinstance(self.cv, str) and self.cv == "auto"


@dataclass(frozen=True)
class RowSample:
    """The rows of `source` that the fit uses. `table`, `strata` and `groups` follow `rows`."""

    source: Source
    columns: Columns
    rows: np.ndarray
    table: Table
    strata: np.ndarray
    groups: np.ndarray | None

    def take_source(self) -> Source:
        is_whole = len(self.rows) == self.source.shape[0]
        return self.source if is_whole else take_rows(self.source, self.rows)


def choose_splits(
    sample: RowSample, options: ValidationOptions, auto_fold_count: int, seed: int
) -> tuple[CVSplits, np.ndarray | None]:
    """Return the splits, and the row order that they index if it is not that of `sample`."""
    cv, axis = options.cv, None
    if options.time_column is not None:
        axis = read_time_column(
            sample.take_source(), sample.columns, sample.table, options.time_column
        )
    if not isinstance(cv, str) and (hasattr(cv, "split") or np.iterable(cv)):
        return _use_custom_splits(sample, options, axis, seed)
    if not options.is_auto and not (isinstance(cv, Integral) and 2 <= int(cv) <= MAX_SPLITS):
        raise ValueError(
            f"cv must be 'auto', 2 to {MAX_SPLITS} folds, a splitter or a list of splits, "
            f"got {cv!r}."
        )

    fold_count = auto_fold_count if options.is_auto else int(cv)
    forward_fold_count = MAX_FORWARD_FOLDS if options.is_auto else fold_count
    chosen = None
    if axis is not None:
        chosen = _use_time_column(sample, options, axis, forward_fold_count, seed)
    elif options.is_auto and options.detects_structure:
        chosen = _detect_time_order(sample, options, forward_fold_count, seed)
    splits, order = chosen or (_shuffle_rows(sample, options, fold_count, seed), None)
    if options.is_auto:
        splits = replace(splits, splits=splits.splits[:MAX_AUTO_SPLITS], requires_all_folds=False)
    return splits, order


def _shuffle_rows(
    sample: RowSample, options: ValidationOptions, fold_count: int, seed: int
) -> CVSplits:
    copies = _find_copies(sample) if options.detects_structure else None
    if sample.groups is not None:
        splits = create_grouped_splits(sample.groups, copies, fold_count, seed)
        return replace(splits, reason="each value of groups stays in one fold")
    reason = "no copies of rows and no time order were found" if options.is_auto else "set by cv"
    if copies is not None:
        copy_count = len(copies) - copies.max() - 1
        reason = f"{copy_count:,} of {len(copies):,} rows copy another row, and stay in its fold"
    splits = create_stratified_splits(sample.strata, copies, fold_count, seed)
    is_shuffled = options.is_regression and copies is None
    return replace(splits, scheme="shuffled" if is_shuffled else splits.scheme, reason=reason)


def _find_copies(sample: RowSample) -> np.ndarray | None:
    schema = sample.columns.schema
    origins = np.array(schema.get_dense_origins())
    date_features = [
        np.flatnonzero(origins == index) for index in np.flatnonzero(schema.kinds == "date")
    ]
    return find_duplicate_groups(sample.table, sample.strata, date_features)


def _detect_time_order(
    sample: RowSample, options: ValidationOptions, fold_count: int, seed: int
) -> tuple[CVSplits, np.ndarray] | None:
    strata = sample.strata
    # A table that is sorted by its labels says nothing about time, whatever else ascends.
    if (
        np.count_nonzero(np.diff(strata)) < MIN_RUNS_PER_CLASS * strata.max()
        and not options.is_regression
    ):
        return None
    for axis in find_time_axes(sample.take_source(), sample.columns, sample.table):
        if not axis.direction:
            continue
        order = axis.sort_rows()
        # The two orders differ if rows are sorted by an entity first.
        if not (has_serial_dependence(strata) or has_serial_dependence(strata[order])):
            continue
        if splits := _split_forward(sample, options, axis, order, fold_count, seed):
            validated = strata[order[np.concatenate([valid for _, valid in splits.splits])]]
            has_labels = options.is_regression or np.ptp(validated)
            if has_labels and len(validated) >= MIN_FORWARD_FRACTION * len(strata):
                reason = f"rows are sorted by {axis.description}, and nearby labels are correlated"
                return replace(splits, reason=reason), order
    return None


def _use_time_column(
    sample: RowSample, options: ValidationOptions, axis: TimeAxis, fold_count: int, seed: int
) -> tuple[CVSplits, np.ndarray]:
    order = axis.sort_rows()
    if splits := _split_forward(sample, options, axis, order, fold_count, seed):
        return replace(splits, reason=f"along time_column={axis.name!r}"), order
    raise ValueError(
        f"time_column={axis.name!r} gives no forward split with two or more values of y among its "
        "training rows. Pass a column with more distinct times, or add earlier rows."
    )


def _split_forward(
    sample: RowSample,
    options: ValidationOptions,
    axis: TimeAxis,
    order: np.ndarray,
    fold_count: int,
    seed: int,
) -> CVSplits | None:
    groups, strata = None if sample.groups is None else sample.groups[order], sample.strata[order]
    splits = create_forward_splits(axis.times[order], groups, fold_count, seed)
    trainable = splits.splits
    if not options.is_regression:  # no model can predict a class that its training rows lack
        known = [
            (train, valid[np.isin(strata[valid], strata[train])]) for train, valid in trainable
        ]
        trainable = [
            (train, valid) for train, valid in known if np.ptp(strata[train]) and len(valid)
        ]
    return replace(splits, splits=trainable, time_column=axis.name) if trainable else None


def _use_custom_splits(
    sample: RowSample, options: ValidationOptions, axis: TimeAxis | None, seed: int
) -> tuple[CVSplits, np.ndarray | None]:
    cv, row_count = options.cv, len(sample.rows)
    if isinstance(cv, TimeSeriesSplit) and axis is not None:
        order = axis.sort_rows()
        groups = None if sample.groups is None else sample.groups[order]
        splits = convert_user_splits(cv.split(order), np.arange(row_count), groups, seed)
        reason = f"the splits of cv, along time_column={axis.name!r}"
        return replace(splits, reason=reason, time_column=axis.name), order
    if isinstance(cv, TimeSeriesSplit) and options.detects_structure:
        _check_oldest_first(sample)
    sample_indices = np.full(sample.source.shape[0], -1)
    sample_indices[sample.rows] = np.arange(row_count)
    user_splits = cv.split(sample.source, options.y, options.groups) if hasattr(cv, "split") else cv
    splits = convert_user_splits(user_splits, sample_indices, sample.groups, seed)
    copies = None if splits.is_time_ordered else _find_copies(sample)
    if copies is not None and divides_groups(splits.splits, copies):
        warnings.warn(
            "cv puts copies of one row in both training and validation, so validation_score_ may "
            "be optimistic. cv='auto' or a number of folds keeps copies together.",
            UserWarning,
            stacklevel=2,
        )
    return splits, None


def _check_oldest_first(sample: RowSample) -> None:
    axes = list(find_time_axes(sample.take_source(), sample.columns, sample.table))
    if axes and not any(_is_oldest_first(axis) for axis in axes):
        raise ValueError(
            f"cv=TimeSeriesSplit needs rows sorted oldest first, but {axes[0].description} is not "
            "in that order. Sort the rows, or set time_column to the column of dates or numbers "
            "that gives their time."
        )


def _is_oldest_first(axis: TimeAxis) -> bool:
    """Whether the times rise overall, and not just within each entity of a panel."""
    ranks = np.argsort(axis.sort_rows())[~np.isnan(axis.times)]
    return axis.direction > 0 and np.corrcoef(ranks, np.arange(len(ranks)))[0, 1] > 0.95
