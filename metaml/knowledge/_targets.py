"""The default objective of each task, for tables that no estimator encodes."""

from typing import Any, get_args

import numpy as np

from metaml._core.trials import Task
from metaml.objectives import Objective
from metaml.objectives.classification import ClassificationObjective, encode_labels
from metaml.objectives.regression import RegressionObjective, check_targets


def check_task(task: Any) -> Task:
    if not isinstance(task, str) or task not in get_args(Task):
        raise ValueError(f"task must be 'classification' or 'regression', got {task!r}.")
    return task  # type: ignore[return-value]


def create_objective(y: Any, task: Task) -> tuple[Objective, np.ndarray]:
    """Return the objective of a fit with the default `scoring`, and the encoded labels."""
    if check_task(task) == "regression":
        objective = RegressionObjective.create(targets := check_targets(y))
        return objective, objective.scaler.encode(targets)
    classes, labels = encode_labels(y)
    return ClassificationObjective(classes), labels
