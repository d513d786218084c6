"""Splits an input table into the numeric array and category codes that `Trainer` takes."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from ._core import Array


def find_levels(X: Any) -> dict[int, pd.Index]:
    """Return the distinct values of each non-numeric column of a data frame, by column index."""
    if not isinstance(X, pd.DataFrame):
        return {}
    levels = {}
    for index, (name, column) in enumerate(X.infer_objects().items()):
        if column.dtype.kind in "mM":
            raise ValueError(f"Column {name!r} holds dates or durations; convert it to numbers.")
        if not pd.api.types.is_numeric_dtype(column):
            levels[index] = pd.Index(column.dropna().unique(), dtype=object)
    return levels


def split_columns(X: Any, levels: dict[int, pd.Index]) -> tuple[Array, Array]:
    """Return float64 numbers, and codes with -1 for a missing or unseen level."""
    codes = []
    if levels:
        frame = pd.DataFrame(X)
        codes = [
            column_levels.get_indexer(frame.iloc[:, index].astype(object))
            for index, column_levels in levels.items()
        ]
        numeric = frame.iloc[:, [index for index in range(frame.shape[1]) if index not in levels]]
        X = numeric.to_numpy(np.float64, na_value=np.nan)
    numbers = check_array(
        X, dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_features=0 if levels else 1
    )
    return numbers, np.array(codes, np.int32).reshape(len(levels), len(numbers)).T
