"""Detect a column that determines the label, which suggests target leakage."""

import numpy as np

from metaml.data._names import Columns
from metaml.data._table import Dataset, sample_row_indices

MAX_TESTED_CELLS, MIN_TESTED_ROWS, MAX_TESTED_ROWS = 400_000, 100, 3000
MIN_ROWS, MIN_MINORITY_ROWS, MIN_MINORITY_ROWS_PER_VALUE = 50, 10, 5
MAX_SHOWN_NAMES = 5


def detect_target_leakage(dataset: Dataset, columns: Columns) -> str | None:
    """Return a warning that names the suspicious columns, if there are any."""
    if len(dataset) < MIN_ROWS:
        return None
    origins = columns.schema.get_dense_origins()
    if not (indices := sorted({origins[column] for column in _find_predictive_columns(dataset)})):
        return None
    names = ", ".join(repr(columns.names[index]) for index in indices[:MAX_SHOWN_NAMES])
    return (
        f"Column {names} predicts y almost perfectly (possible target leakage), so "
        "validation_score_ may be optimistic. Drop it if it is unknown at prediction time."
    )


def _find_predictive_columns(dataset: Dataset) -> np.ndarray:
    size = int(np.clip(MAX_TESTED_CELLS // dataset.table.width, MIN_TESTED_ROWS, MAX_TESTED_ROWS))
    sample = dataset.take(sample_row_indices(len(dataset), size))
    values = np.nan_to_num(sample.table.to_dense().T, nan=np.inf)
    order = np.argsort(values, axis=1)
    values, labels = np.take_along_axis(values, order, axis=1), sample.strata[order]
    value_changes, label_changes = values[:, 1:] != values[:, :-1], labels[:, 1:] != labels[:, :-1]
    minority_count = len(sample) - np.bincount(sample.strata).max()
    # Either each class has its own range of values, or each of a few values has one label.
    is_separated = label_changes.sum(axis=1) < max(sample.n_classes, sample.strata.max() + 1)
    has_few_values = value_changes.sum(axis=1) < minority_count / MIN_MINORITY_ROWS_PER_VALUE
    has_conflicts = (label_changes & ~value_changes).any(axis=1)
    is_predictive = ~has_conflicts & (is_separated | has_few_values)
    return np.flatnonzero(is_predictive & (minority_count >= MIN_MINORITY_ROWS))
