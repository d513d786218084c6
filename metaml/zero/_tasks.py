"""`Tasks`, and the evaluation of a program's fitness on them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ._encoding import load_program, to_kernel_array
from ._kernels.fitness import MIN_FITNESS, EvaluationData, compute_total_fitness
from ._program import Program

Seed = int | np.random.Generator | np.random.RandomState | None


@dataclass(frozen=True, eq=False)
class Tasks:
    """Learning problems of one shape, stacked along the first axis.

    Attributes
    ----------
    X_train, X_valid : ndarray of shape (tasks, rows, features)
        A program sees each training row once, in order.
    y_train, y_valid : ndarray of shape (tasks, rows)
    kind : {"binary", "regression"}
        Binary labels are 0 and 1, and fitness is the AUC. For regression it is
        ``1 - 2 / pi * arctan(rmse)``.
    """

    X_train: np.ndarray
    y_train: np.ndarray
    X_valid: np.ndarray
    y_valid: np.ndarray
    kind: Literal["binary", "regression"]

    def __post_init__(self) -> None:
        if self.kind not in ("binary", "regression"):
            raise ValueError(f"kind must be 'binary' or 'regression', got {self.kind!r}.")
        shapes = {}
        for name in ("X_train", "y_train", "X_valid", "y_valid"):
            values = to_kernel_array(getattr(self, name))
            if values.size == 0 or not np.isfinite(values).all():
                raise ValueError(f"{name} must be non-empty and finite.")
            object.__setattr__(self, name, values)
            shapes[name] = values.shape
        X_train, y_train, X_valid, y_valid = shapes.values()
        if not (
            len(X_train) == len(X_valid) == 3
            and (X_train[:2], X_valid[:2], X_train[::2]) == (y_train, y_valid, X_valid[::2])
        ):
            raise ValueError(
                f"X must be (tasks, rows, features) and y (tasks, rows), got {shapes}."
            )
        if self.kind == "binary":
            if not all(((y == 0) | (y == 1)).all() for y in (self.y_train, self.y_valid)):
                raise ValueError("Binary labels must be 0 or 1.")
            if (np.ptp(self.y_valid, axis=1) == 0).any():
                raise ValueError("AUC requires both labels in y_valid for every task.")

    def __len__(self) -> int:
        return len(self.X_train)

    @property
    def n_features(self) -> int:
        return self.X_train.shape[2]


def create_evaluation_data(tasks: Tasks) -> EvaluationData:
    """Bundle the tasks' arrays with prediction buffers for one thread."""
    buffers = np.zeros((2, max(tasks.y_train.shape[1], tasks.y_valid.shape[1])))
    arrays = tasks.X_train, tasks.y_train, tasks.X_valid, tasks.y_valid
    return EvaluationData(*arrays, tasks.kind == "binary", *buffers)


def evaluate(program: Program, tasks: Tasks) -> float:
    """Train `program` from scratch on each task, and return its mean validation fitness.

    Fitness is in [0, 1], and is 0 if the program overflows on any task. The program has no access
    to validation labels.
    """
    total = compute_total_fitness(
        load_program(program, tasks.n_features),
        create_evaluation_data(tasks),
        np.arange(len(tasks)),
    )
    return max(total / len(tasks), MIN_FITNESS)


def linear_regression_tasks(
    n_tasks: int = 10,
    *,
    n_features: int = 4,
    n_train: int = 100,
    n_valid: int = 100,
    random_state: Seed = None,
) -> Tasks:
    """Generate the tasks of the paper's demo: ``y = X @ w``, with standard normal `X` and `w`."""
    rng = np.random.default_rng(random_state)
    X = rng.standard_normal((n_tasks, n_train + n_valid, n_features))
    y = np.einsum("trf,tf->tr", X, rng.standard_normal((n_tasks, n_features)))
    return Tasks(X[:, :n_train], y[:, :n_train], X[:, n_train:], y[:, n_train:], "regression")
