"""Measure the time that `fit` spends on the report's summaries of the out-of-fold predictions."""

import time
import timeit

import numpy as np

from metaml.data import ValidationSet
from metaml.objectives import Objective
from metaml.objectives.classification import ClassificationObjective
from metaml.objectives.evaluation import evaluate_predictions
from metaml.objectives.regression import RegressionObjective

OBJECTIVES = {
    "2 classes": ClassificationObjective(np.arange(2), 1),
    "10 classes": ClassificationObjective(np.arange(10)),
    "regression": RegressionObjective.create_unscaled("squared_error"),
}


def measure_cpu_seconds(objective: Objective, row_count: int) -> float:
    rng, indices = np.random.default_rng(0), np.arange(row_count)
    if objective.task == "regression":
        predictions, labels = rng.normal(size=(row_count, 1)), rng.normal(size=row_count)
    else:
        predictions = rng.dirichlet(np.ones(objective.output_count), row_count)
        labels = rng.integers(objective.output_count, size=row_count)
    rows = ValidationSet(indices, labels, np.ones(row_count), indices % 5)

    def summarize_predictions() -> None:
        objective.compute_diagnostics(predictions, rows, np.ones(objective.output_count))
        evaluate_predictions(objective, predictions, rows, indices)

    return min(timeit.repeat(summarize_predictions, timer=time.thread_time, number=1, repeat=3))


if __name__ == "__main__":
    for name, objective in OBJECTIVES.items():
        for row_count in (1000, 10_000, 100_000):
            milliseconds = 1000 * measure_cpu_seconds(objective, row_count)
            print(f"{name}, {row_count:,} rows: {milliseconds:.1f} ms")
