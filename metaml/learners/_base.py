"""The interface of a learner family, and the context that it trains in."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np
from ConfigSpace import ConfigurationSpace

from metaml._core.clock import Deadline
from metaml._core.trials import Curve, Params, Shape, Task
from metaml.data import Columns, Dataset, Table
from metaml.preprocessing import InputRequirements

ALL_TASKS: tuple[Task, ...] = ("classification", "regression")


class ClassificationPredictor(Protocol):
    def predict_proba(self, table: Table) -> np.ndarray:
        """Probabilities of shape (rows, classes)."""


class RegressionPredictor(Protocol):
    def predict(self, table: Table) -> np.ndarray:
        """Predictions of shape (rows, 1), in the units of the training labels."""


# A slow predictor also has `cost`: the estimated nanoseconds per row of a large batch.
Predictor = ClassificationPredictor | RegressionPredictor


@dataclass(frozen=True)
class TrainingContext:
    """Preprocessed rows to train on. `valid` is None when a member is refitted on all rows."""

    train: Dataset
    valid: Table | None
    seed: int
    thread_count: int
    deadline: Deadline
    # In a refit, the best checkpoint's `settled` parameters, which replace early stopping.
    refit_params: Params = field(default_factory=dict)
    # With `supports_resuming`: an initial model with the same columns, not trained on `valid`.
    initial_predictor: Predictor | None = None
    stores_optimizer_state: bool = False  # whether predictors should store their optimizer state


@dataclass(frozen=True)
class Checkpoint:
    """An intermediate training state. `freeze` may be called after training has continued."""

    freeze: Callable[[], Predictor]
    # The predictions for `task.valid`, in either task. If None, the predictor computes them.
    proba: np.ndarray | None = None
    step: int = 1
    horizon: int = 1
    settled: Params = field(default_factory=dict)


@dataclass(frozen=True)
class Capabilities:
    """What a learner family supports."""

    inputs: InputRequirements = field(default_factory=InputRequirements)
    # The model consists of rows or centroids. Naming the family in `learners` permits rows.
    is_instance_based: bool = False
    # The learning rate decays until the horizon, so the best scores occur late.
    is_annealed: bool = False
    supports_resuming: bool = False  # `train` can continue from `task.initial_predictor`
    # `train` returns soon after `task.deadline`. Only then may a built-in learner run in the
    # caller's process, where nothing can terminate it.
    checks_deadline: bool = True
    tasks: tuple[Task, ...] = ("classification",)
    # The last output of its predictors is monotonic as `task.train.directions` requires.
    supports_monotonic_cst: bool = False


class Learner(ABC):
    """A family of models. A subclass sets `name`, and implements `space` and `train`."""

    name: str
    capabilities = Capabilities()
    revision = 1  # incremented when training changes, so that a rebuild runs the family again
    task_type: Task = "classification"  # set by `bind_task`

    @property
    def is_regression(self) -> bool:
        return self.task_type == "regression"

    def bind_task(self, task: Task) -> Self:
        """Return the learner with `task_type` set to `task`, which it must support."""
        if task not in self.capabilities.tasks:
            raise ValueError(
                f"learners holds {self.name!r}, which does not support {task}: its "
                f"capabilities.tasks is {self.capabilities.tasks!r}. Remove it from learners."
            )
        if task == self.task_type:
            return self
        learner = copy(self)
        vars(learner)["task_type"] = task
        return learner

    @property
    def input_requirements(self) -> InputRequirements:
        return self.capabilities.inputs

    def replace_input_requirements(self, **changes: Any) -> Self:
        """Return a copy of the learner, with `changes` applied to its input requirements."""
        learner, inputs = copy(self), replace(self.capabilities.inputs, **changes)
        # Unlike assignment, this also works if a user's learner is a frozen dataclass.
        vars(learner)["capabilities"] = replace(self.capabilities, inputs=inputs)
        return learner

    def __repr__(self) -> str:
        """Include every setting that affects training, since a checkpoint compares these."""
        return f"{type(self).__name__}()"

    @abstractmethod
    def space(self) -> ConfigurationSpace | Mapping[str, Any]:
        """The hyperparameters: a space, or a dict of names to (low, high) or to lists."""

    @abstractmethod
    def train(self, params: Params, task: TrainingContext) -> Iterator[Checkpoint]:
        """Train incrementally, yielding a checkpoint after each increment.

        The engine keeps the best checkpoint.
        """

    def bind_columns(self, columns: Columns) -> "Learner":
        """Return the learner for one table, if it depends on how the input columns are encoded."""
        return self

    def extend_training_params(self, params: Params, curve: Curve, factor: float) -> Params:
        """Return parameter changes that train about `factor` times as long, or {} if useless."""
        return {}

    def estimate_min_seconds(self, params: Params, shape: Shape) -> float:
        """Estimate the CPU seconds of the shortest useful run. Rows are subsampled to fit it."""
        return 0.01 + shape.row_count * shape.column_count * 1e-7

    def estimate_seconds(self, params: Params, shape: Shape) -> float:
        """Estimate the CPU seconds of a run without a deadline."""
        return self.estimate_min_seconds(params, shape)
