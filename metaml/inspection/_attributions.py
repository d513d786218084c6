"""Shapley values of a model's predictions, and the reasons and importances derived from them."""

from typing import Any

import numpy as np
import pandas as pd

from metaml._core.resources import get_cpu_count
from metaml.data import Source, split_row_chunks, take_rows
from metaml.inspection._background import load_background
from metaml.inspection._explanation import Explanation
from metaml.inspection._outputs import list_output_names
from metaml.inspection._shapley import ShapleyEstimator
from metaml.objectives.regression import RegressionObjective
from metaml.results import FitResult

MIN_CELLS_PER_ROW = 100  # limits the rows that are encoded at once
MIN_IMPORTANCE_ROWS, MAX_IMPORTANCE_ROWS, MAX_IMPORTANCE_CELLS = 4, 32, 800


def explain_predictions(
    result: FitResult, X: Any, background: Any = None, n_jobs: int | None = None
) -> Explanation:
    source, thread_count = result.columns.to_checked_source(X), get_cpu_count(n_jobs)
    reference = load_background(result, background, thread_count)
    estimator = ShapleyEstimator(result, reference)
    values = np.empty((*source.shape, len(estimator.base_values)))
    for rows in split_row_chunks(len(values), max(MIN_CELLS_PER_ROW, values[0].size)):
        table = reference.mixer.read(take_rows(source, rows))
        values[rows] = estimator.estimate_values(table, thread_count)
    base_values = np.tile(estimator.base_values, (len(values), 1))
    output_names: Any = list(map(str, list_output_names(result)))
    if len(output_names) == 1:
        values, base_values = values[:, :, 0], base_values[:, 0]
        is_regression = isinstance(result.objective, RegressionObjective)
        output_names = None if is_regression else output_names[0]
    feature_names = list(map(str, result.columns.names))
    return Explanation(values, base_values, _copy_cells(source), feature_names, output_names)


def _copy_cells(source: Source) -> Any:
    return source.to_numpy(copy=True) if isinstance(source, pd.DataFrame) else source.copy()


def compute_reasons(
    result: FitResult,
    X: Any,
    count: int,
    class_indices: np.ndarray | None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Return the name and the Shapley value of each row's `count` leading columns.

    For a classifier these raise the probability of the row's class in `class_indices` the most. For
    a regressor they have the largest absolute values. A row with fewer has missing cells.
    """
    if count < 1:
        raise ValueError(f"The number of reasons must be at least 1, got {count}.")
    explanation = explain_predictions(result, X, n_jobs=n_jobs)
    values = explanation.values
    if class_indices is None:
        strengths = abs(values)
    elif values.ndim == 3:
        strengths = values = values[np.arange(len(values)), :, class_indices]
    else:
        signs = np.where(class_indices == result.objective.positive_index, 1, -1)
        strengths = values = values * signs[:, None]
    rows, order = np.arange(len(values)), np.argsort(-strengths, axis=1, kind="stable")
    names, columns = np.array(explanation.feature_names, dtype=object), {}
    for rank in range(count):
        indices = order[:, min(rank, len(names) - 1)]
        is_reason = (strengths[rows, indices] > 0) & (rank < len(names))
        columns[f"reason_{rank + 1}"] = pd.Series(names[indices]).where(is_reason)
        contributions = pd.Series(values[rows, indices])
        columns[f"reason_{rank + 1}_contribution"] = contributions.where(is_reason)
    return pd.DataFrame(columns)


def compute_shapley_importance(result: FitResult, n_jobs: int | None = None) -> pd.Series:
    """Return each column's mean absolute Shapley value over synthetic rows, the largest first."""
    thread_count = get_cpu_count(n_jobs)
    background = load_background(result, None, thread_count)
    estimator = ShapleyEstimator(result, background, refine=False)
    row_count = np.clip(
        MAX_IMPORTANCE_CELLS // estimator.step_count, MIN_IMPORTANCE_ROWS, MAX_IMPORTANCE_ROWS
    )
    table = background.sample_rows(int(row_count), np.random.RandomState(1))
    sizes = abs(estimator.estimate_values(table, thread_count)).mean(axis=(0, 2))
    importance = pd.Series(sizes, result.columns.names, name="importance")
    return importance.sort_values(ascending=False, kind="stable")
