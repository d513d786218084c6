"""`Start`, the pretrained networks that initialize a `NeuralClassifier` or `NeuralRegressor`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from metaml.objectives.regression import TargetScaler

from ._core import Array
from ._fitted_network import FittedNetwork


@dataclass(frozen=True, eq=False)
class Start:
    """Pretrained networks with their columns, category levels and target encoding.

    It is a parameter of the estimator, so `sklearn.base.clone` preserves it.
    """

    networks: list[FittedNetwork] = field(repr=False)
    columns: list[Any] = field(repr=False)
    levels: dict[int, pd.Index] = field(repr=False)
    classes: Array  # empty for regression
    target_scaler: TargetScaler | None = field(default=None, repr=False)


def get_column_names(X: Any) -> list[Any]:
    """Return the column names of a data frame, or the column indices of an array."""
    return (
        X.columns.tolist() if isinstance(X, pd.DataFrame) else list(range(np.asarray(X).shape[-1]))
    )


def check_columns(X: Any, expected: list[Any], source_name: str) -> None:
    """Raise `ValueError` unless `X` has the `expected` columns, in the same order."""
    if (names := get_column_names(X)) != expected:
        unmatched = [name for name in (*names, *expected) if (name in names) != (name in expected)]
        cause = f"only one of them has {unmatched[:5]}" if unmatched else "their order differs"
        raise ValueError(f"X must have the columns of {source_name}, but {cause}.")
