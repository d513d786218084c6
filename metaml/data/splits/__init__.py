"""Validation schemes: which rows train and which validate."""

from metaml.data.splits._cv_splits import CVSplits, Split
from metaml.data.splits._fold_count import choose_fold_count, estimate_fold_seconds
from metaml.data.splits._selection import RowSample, ValidationOptions, choose_splits

__all__ = [
    "CVSplits",
    "RowSample",
    "Split",
    "ValidationOptions",
    "choose_fold_count",
    "choose_splits",
    "estimate_fold_seconds",
]
