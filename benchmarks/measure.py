"""Measure one run of one system. It must support Python 3.9, which some baselines require."""

from __future__ import annotations

import json
import sys
import time
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from protocol import REGRESSION_SCORING, choose_scoring, compute_error, split_table
from systems import SYSTEMS, RunConfig
from threadpoolctl import threadpool_limits


def measure_run(
    directory: Path, system: str, budget: float, family: str, seed: int, task: str
) -> dict[str, Any]:
    X = pd.read_parquet(directory / "features.parquet")
    y = pd.read_parquet(directory / "labels.parquet").iloc[:, 0]
    X_train, X_test, y_train, y_test = split_table(X, y, seed, task)
    is_regression = task == "regression"
    scoring = REGRESSION_SCORING if is_regression else choose_scoring(y.nunique())
    model = SYSTEMS[system](RunConfig(budget, scoring, family, seed, directory))
    row: dict[str, Any] = {"calibration_seconds": measure_calibration_seconds()}
    recorder = import_module("activity").ActivityRecorder() if system.startswith("metaml") else None
    row["fit_seconds"], _ = time_call(model.fit, X_train, y_train)
    if recorder:
        row |= recorder.summarize_fit(model, row["fit_seconds"])
        row["validation_error"] = (scoring == "roc_auc") - model.validation_score_
        if is_regression:
            row["validation_error"] /= y_test.std()
            row |= recorder.summarize_intervals(model, X_test, y_test)
    if hasattr(model, "persist"):
        model.persist()
    predict = model.predict if is_regression else model.predict_proba
    predict(X_test[:1])
    seconds, predictions = time_call(predict, X_test)
    row |= {"error": compute_error(y_test, predictions), "rows_per_second": len(X_test) / seconds}
    row_seconds = [time_call(predict, X_test[index : index + 1])[0] for index in range(7)]
    row["row_ms"] = 1000 * np.median(row_seconds)
    return row


def time_call(function: Any, *arguments: Any) -> tuple[float, Any]:
    start_time = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start_time, result


def measure_calibration_seconds() -> float:
    """Time a fixed workload, to detect changes in the machine's speed."""
    values = np.random.default_rng(0).random((400, 400))
    with threadpool_limits(1):
        return min(time_call(lambda: np.sort(values @ values, axis=None))[0] for _ in range(5))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    directory = Path(sys.argv[1])
    row = measure_run(directory, *json.loads(sys.argv[2]))
    (directory / "row.json").write_text(json.dumps(row))
