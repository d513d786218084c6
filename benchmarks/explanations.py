"""Compare `explain_predictions` with the shap package's exact and permutation explainers."""

import time
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shap
from protocol import REGRESSION_SCORING, split_table
from systems import RunConfig, create_metaml

from metaml.knowledge_build import TableFile, find_tables

# shap's explainers need numeric tables.
CLASSIFICATION_TABLES = ["pima_diabetes", "noaa_rain", "sylvine", "jm1"]
REGRESSION_TABLES = ["kin8nm", "kegg_relation_network"]
MAX_EXACT_COLUMNS = 8
BACKGROUND_ROWS, COMPARED_ROWS, TIMED_ROWS = 100, 4, 100
REFERENCE_PERMUTATIONS = 10
BACKGROUND_SUBSET_SIZES = [25, 50, BACKGROUND_ROWS]


def measure_call(function: Callable[..., Any], rows: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the Shapley values, and the milliseconds for each row."""
    start = time.perf_counter()
    values = function(rows).values
    return values, 1000 * (time.perf_counter() - start) / len(rows)


def compare_explainers(table: TableFile, is_regression: bool, budget: float) -> dict[str, float]:
    X, y = table.read()
    task = "regression" if is_regression else "classification"
    X_train, X_test, y_train, _ = split_table(X, y, 0, task)
    X_train, X_test = X_train.to_numpy(float), X_test.to_numpy(float)
    scoring = REGRESSION_SCORING if is_regression else "neg_log_loss"
    model = create_metaml(RunConfig(budget, scoring, table.family, 0, Path())).fit(X_train, y_train)
    predict = model.predict if is_regression else lambda rows: model.predict_proba(rows)[:, 1]
    background, rows = X_train[:BACKGROUND_ROWS], X_test[:COMPARED_ROWS]

    def create_permutation_explainer(size: int, count: int) -> Callable[[np.ndarray], Any]:
        explainer = shap.PermutationExplainer(predict, background[:size], seed=count)
        return lambda rows: explainer(rows, max_evals=count * (2 * X.shape[1] + 1), silent=True)

    is_narrow = X.shape[1] <= MAX_EXACT_COLUMNS
    if is_narrow:
        expected = shap.ExactExplainer(predict, background)(rows, silent=True).values
    else:
        explainer = create_permutation_explainer(BACKGROUND_ROWS, REFERENCE_PERMUTATIONS)
        expected = explainer(rows).values

    def compute_error(values: np.ndarray) -> float:
        return abs(values - expected).mean() / abs(expected).mean()

    timed_rows = X_test[: COMPARED_ROWS if is_narrow else TIMED_ROWS]
    values, milliseconds = measure_call(
        lambda rows: model.explain_predictions(rows, background), timed_rows
    )
    figures = {
        "columns": X.shape[1],
        "error": compute_error(values[:COMPARED_ROWS]),
        "ms": milliseconds,
        "ms, default background": measure_call(model.explain_predictions, timed_rows)[1],
    }
    # One permutation is shap's minimum, so only a part of the background makes it faster.
    for size in [] if is_narrow else BACKGROUND_SUBSET_SIZES:
        values, milliseconds = measure_call(create_permutation_explainer(size, 1), rows)
        figures[f"shap error, {size} background rows"] = compute_error(values)
        figures[f"shap ms, {size} background rows"] = milliseconds
    return figures


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("classification_directory", type=Path)
    parser.add_argument("regression_directory", type=Path)
    parser.add_argument("--budget", type=float, default=10)
    parser.add_argument("--tables", nargs="+", default=CLASSIFICATION_TABLES + REGRESSION_TABLES)
    arguments = parser.parse_args()
    results = {
        table.name: compare_explainers(table, is_regression, arguments.budget)
        for directory, is_regression in [
            (arguments.classification_directory, False),
            (arguments.regression_directory, True),
        ]
        for table in find_tables(directory)
        if table.name in arguments.tables
    }
    print(pd.DataFrame(results).round(3).to_string())
