"""Validation of the arguments that every estimator's `fit` takes."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

# Smaller weights, relative to the largest, underflow in float32 products.
MIN_RELATIVE_WEIGHT = 1e-20


def check_sample_weight(sample_weight: Any, row_count: int) -> np.ndarray:
    """Return non-negative weights, scaled so that the largest is 1."""
    if sample_weight is None:
        return np.ones(row_count)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    check_row_count("sample_weight", weights, row_count)
    if weights.min() < 0:
        raise ValueError(f"sample_weight holds {weights.min()}, and weights cannot be negative.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row. Give some rows a positive weight.")
    weights = weights / weights.max()
    return np.where(weights < MIN_RELATIVE_WEIGHT, 0.0, weights)


def encode_groups(groups: Any, row_count: int) -> np.ndarray | None:
    if groups is None:
        return None
    values = np.asarray(groups)
    if values.ndim != 1 or pd.isna(values).any():
        raise ValueError("groups must hold one value for every row, with none missing.")
    check_row_count("groups", values, row_count)
    return pd.factorize(values)[0]


def check_row_count(name: str, values: np.ndarray, row_count: int) -> None:
    if values.shape != (row_count,):
        raise ValueError(f"X has {row_count} rows, but {name} has shape {values.shape}.")


def check_index_alignment(X: Any, **arguments: Any) -> None:
    """Rows are paired by position, which is wrong if the indexes are permutations of each other."""
    if not isinstance(X, pd.DataFrame):
        return
    for name, values in arguments.items():
        if not isinstance(values, pd.Series | pd.DataFrame) or len(values) != len(X):
            continue
        index = values.index
        if not index.equals(X.index) and index.isin(X.index).all() and X.index.isin(index).all():
            raise ValueError(
                f"X and {name} have the same index labels in different orders: X.index starts with "
                f"{X.index[:3].tolist()}, and {name}.index with {index[:3].tolist()}. Pass "
                f"{name}.loc[X.index] to pair rows by label, or {name}.to_numpy() to pair them by "
                "position."
            )
