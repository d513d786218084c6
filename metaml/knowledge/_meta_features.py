"""Meta-features of a dataset: auto-sklearn's statistics, and scores of fast landmark models."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metaml._core.trials import Task
from metaml.data import Dataset, infer_schema, sample_row_indices, to_source
from metaml.knowledge._targets import create_objective
from metaml.preprocessing import InputRequirements, SquaredDistances, fit_preprocessing

MAX_STATISTIC_ROWS, MAX_STATISTIC_COLUMNS = 1000, 200
MAX_LANDMARK_ROWS, MAX_LANDMARK_COLUMNS = 600, 100
LANDMARK_PREPROCESSING = {
    "encoding": "one_hot",
    "imputation": "mean",
    "scaling": "standard",
    "features": "none",
    "balancing": "none",
    "target": "none",
}
MAX_TARGET_ROWS = 10_000
# Landmarks clip numeric labels to these quantiles, so that a few outliers do not decide a score.
LANDMARK_LABEL_QUANTILES = (0.01, 0.99)
LANDMARK_ERROR_OFFSET = 0.01  # a fraction of the variance


def meta_features(X: Any, y: Any, task: Task | None = None) -> pd.Series:
    """Compute the meta-features of a dataset.

    Parameters
    ----------
    X : array-like or DataFrame of shape (rows, columns)
    y : array-like of shape (rows,)
    task : {"classification", "regression"}, optional
        By default, regression if `y` has fractional numbers, and otherwise classification.

    Returns
    -------
    pandas.Series
        The value of each meta-feature, by name.
    """
    source = to_source(X)
    objective, labels = create_objective(y, _infer_task(y) if task is None else task)
    if len(labels) != source.shape[0]:
        raise ValueError(f"X has {source.shape[0]} rows, but y has {len(labels)}.")
    inner_fold_ids = np.arange(len(labels)) % 5
    table = infer_schema(source).read(source)
    class_count = 0 if objective.task == "regression" else objective.output_count
    weights, loss = np.ones(len(labels)), objective.training_loss
    dataset = Dataset(table, labels, weights, class_count, inner_fold_ids, loss=loss)
    return pd.Series(compute_meta_features(dataset))


def _infer_task(y: Any) -> Task:
    values = np.asarray(y)
    is_fractional = values.dtype.kind == "f" and (abs(np.modf(values)[0]) > 0).any()
    return "regression" if is_fractional else "classification"


def compute_meta_features(dataset: Dataset) -> dict[str, float]:
    """Return the meta-features of an encoded dataset, by name."""
    table, row_count = dataset.table, len(dataset)
    sparse_count = 0 if table.sparse is None else table.sparse.shape[1]
    numeric_count = table.numbers.shape[1] + sparse_count
    categorical_count = len(table.level_counts)
    column_count = numeric_count + categorical_count
    sizes = {
        "rows": row_count,
        "columns": column_count,
        "columns_per_row": column_count / row_count,
        "rows_per_column": row_count / column_count,
    }
    subsample = table.take(
        sample_row_indices(row_count, min(MAX_STATISTIC_ROWS, 1_000_000 // table.width + 10))
    )
    missing = np.isnan(subsample.to_dense())
    missing_statistics = {
        "rows_with_missing": (missing.any(axis=1).mean(), row_count),
        "columns_with_missing": (missing.any(axis=0).sum() / column_count, column_count),
        "missing_cells": (
            missing.sum() / (len(subsample) * column_count),
            row_count * column_count,
        ),
    }
    skewness, kurtosis = _compute_shape_moments(subsample.numbers[:, :MAX_STATISTIC_COLUMNS])
    features = {
        **sizes,
        **{f"log_{name}": np.log(value) for name, value in sizes.items()},
        **({} if dataset.is_regression else {"classes": dataset.n_classes}),
        **{name: fraction * total for name, (fraction, total) in missing_statistics.items()},
        **{f"{name}_share": fraction for name, (fraction, _) in missing_statistics.items()},
        "numeric_columns": numeric_count,
        "categorical_columns": categorical_count,
        "numeric_per_categorical": numeric_count / categorical_count if categorical_count else 0,
        "categorical_per_numeric": categorical_count / numeric_count if numeric_count else 0,
        **(_summarize_targets if dataset.is_regression else _summarize_classes)(dataset),
        **_summarize_values("levels", np.array(table.level_counts)),
        "levels_sum": sum(table.level_counts),
        **_summarize_values("skewness", skewness),
        **_summarize_values("kurtosis", kurtosis),
        "categorical_share": categorical_count / column_count,
        "sparse_share": sparse_count / column_count,
        **_compute_landmarks(
            dataset.take(sample_row_indices(row_count, min(MAX_LANDMARK_ROWS, len(subsample))))
        ),
    }
    return {name: float(value) for name, value in features.items()}


def _summarize_classes(dataset: Dataset) -> dict[str, float]:
    fractions = np.bincount(dataset.labels, minlength=dataset.n_classes) / len(dataset)
    return {
        **_summarize_values("class_share", fractions),
        "class_entropy": -fractions @ np.log2(fractions + (fractions == 0)),
    }


def _summarize_targets(dataset: Dataset) -> dict[str, float]:
    labels = dataset.labels[sample_row_indices(len(dataset), MAX_TARGET_ROWS)]
    counts = np.unique(labels, return_counts=True)[1]
    skewness, kurtosis = _compute_shape_moments(labels[:, None])  # empty if labels are constant
    return {
        "target_skewness": skewness.sum(),
        "target_kurtosis": kurtosis.sum(),
        "target_mode_share": counts.max() / len(labels),
        "target_minimum_share": counts[0] / len(labels),
        "target_distinct_share": len(counts) / len(labels),
        "log_target_distinct": np.log(len(counts)),
    }


def _summarize_values(name: str, values: np.ndarray) -> dict[str, float]:
    statistics = ("min", "max", "mean", "std")
    return {f"{name}_{s}": getattr(values, s)() if len(values) else 0.0 for s in statistics}


def _compute_shape_moments(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the skewness and the excess kurtosis of each non-constant column."""
    present_counts = np.maximum((~np.isnan(numbers)).sum(axis=0), 1)
    centered = np.nan_to_num(numbers - np.nansum(numbers, axis=0, dtype=float) / present_counts)
    squares = centered * centered
    variance = squares.sum(axis=0) / present_counts
    varies = variance > 1e-30
    third_moment, fourth_moment = (
        (squares * f).sum(axis=0)[varies] / present_counts[varies] for f in (centered, squares)
    )
    return third_moment / variance[varies] ** 1.5, fourth_moment / variance[varies] ** 2 - 3


class _Landmarks(NamedTuple):
    """Three small models on a sample of the rows, in the form that scoring them needs."""

    nearest_indices: np.ndarray  # of each row's nearest other row
    design: np.ndarray
    ridge_solver: np.ndarray  # maps targets to ridge coefficients
    leverages: np.ndarray
    # A single-column model predicts the label of the next row in that column's sort order.
    sort_orders: np.ndarray

    def apply_ridge(self, targets: np.ndarray) -> np.ndarray:
        """Return leave-one-out predictions, each multiplied by 1 minus its row's leverage."""
        return self.design @ (self.ridge_solver @ targets) - self.leverages * targets


def _compute_landmarks(dataset: Dataset) -> dict[str, float]:
    """Return three small models' leave-one-out scores: 0 for the baseline, and 1 if perfect."""
    requirements = InputRequirements(max_columns=MAX_LANDMARK_COLUMNS)
    numbers = fit_preprocessing(dataset, requirements, LANDMARK_PREPROCESSING, seed=0).table.numbers

    distances = SquaredDistances(numbers)(numbers)
    np.fill_diagonal(distances, np.inf)
    design = np.column_stack([numbers, np.full(len(numbers), 10.0)])
    solver = np.linalg.solve(design.T @ design + 10 * np.eye(design.shape[1]), design.T)
    landmarks = _Landmarks(
        distances.argmin(axis=1),
        design,
        solver,
        np.einsum("ij,ji->i", design, solver)[:, None],
        np.argsort(numbers[:, :MAX_LANDMARK_COLUMNS], axis=0),
    )
    scores = (_score_regression if dataset.is_regression else _score_classification)(
        landmarks, dataset
    )
    return scores | {"landmark_curvature": scores["landmark_nearest"] - scores["landmark_linear"]}


def _score_classification(landmarks: _Landmarks, dataset: Dataset) -> dict[str, float]:
    labels, indicators = dataset.labels, np.eye(dataset.n_classes)[dataset.labels]
    sorted_labels = labels[landmarks.sort_orders]
    accuracies = {
        "landmark_nearest": np.mean(labels[landmarks.nearest_indices] == labels),
        "landmark_linear": np.mean(landmarks.apply_ridge(indicators).argmax(axis=1) == labels),
        "landmark_column": (sorted_labels[1:] == sorted_labels[:-1]).sum(axis=0).max()
        / len(labels),
    }
    baseline_accuracy = indicators.mean(axis=0).max()
    return {
        name: max(-1.0, (accuracy - baseline_accuracy) / max(1 - baseline_accuracy, 0.01))
        for name, accuracy in accuracies.items()
    }


def _score_regression(landmarks: _Landmarks, dataset: Dataset) -> dict[str, float]:
    labels = dataset.labels.clip(*np.quantile(dataset.labels, LANDMARK_LABEL_QUANTILES))
    errors = dict.fromkeys(("nearest", "linear", "column"), 1.0)
    if np.ptp(labels):
        labels = (labels - labels.mean()) / labels.std()
        ridge = landmarks.apply_ridge(labels[:, None]) / np.maximum(1 - landmarks.leverages, 1e-6)
        # A neighbor's label has noise of its own, which doubles the squared error.
        errors = {
            "nearest": np.mean((labels[landmarks.nearest_indices] - labels) ** 2) / 2,
            "linear": np.mean((ridge[:, 0] - labels) ** 2),
            "column": np.mean(np.diff(labels[landmarks.sort_orders], axis=0) ** 2, axis=0).min()
            / 2,
        }
    return {f"landmark_{name}": max(-1.0, 1 - error) for name, error in errors.items()} | {
        "log_landmark_error": np.log(min(*errors.values(), 1.0) + LANDMARK_ERROR_OFFSET)
    }
