"""The training loop of both boosting libraries, which adapts the learning rate to the deadline."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np
from ConfigSpace import ConfigurationSpace, Float

from metaml._core.trials import Curve, Params, Shape
from metaml.data import Dataset
from metaml.learners._base import (
    ALL_TASKS,
    Capabilities,
    Checkpoint,
    Learner,
    Predictor,
    TrainingContext,
)
from metaml.objectives.classification import expand_binary_probabilities
from metaml.objectives.regression import compute_precisions
from metaml.preprocessing import InputRequirements

MAX_ROUNDS = 3000
MIN_RATE, MAX_RATE = 0.018, 0.4
# Once the sum of the rounds' learning rates exceeds this, the rate grows in proportion to it.
RATE_GROWTH_THRESHOLD = 8.0
MIN_ROUNDS = 20
# Overfitting starts later on a numeric target than on class labels.
REGRESSION_ROUNDS_FACTOR = 1.8


class Booster(Protocol):
    serialization_seconds: float  # per round

    def set_learning_rate(self, rate: float) -> None: ...
    def add_round(self) -> None: ...
    def predict_validation(self) -> np.ndarray: ...
    def get_predictor_factory(self) -> Callable[[], Predictor]:
        """Return a function that builds a predictor from the rounds trained so far."""


def count_trees_per_round(n_classes: int) -> int:
    return 1 if n_classes <= 2 else n_classes


def estimate_split_count(tree_count: int, leaf_count: float) -> float:
    """Estimate the splits that one row passes in trees with `leaf_count` leaves in total."""
    return tree_count * np.log2(1 + leaf_count / max(tree_count, 1))


def compute_bin_count(params: Params, row_count: int) -> int:
    """Split finding takes time per bin, and a small table gains nothing from fine bins."""
    return round(params["bin_scale"] * min(max(1.6 * row_count**0.5, 24), 255))


def build_library_options(params: Params, row_count: int) -> Params:
    options = {name: value for name, value in params.items() if name != "bin_scale"}
    return options | {"max_bin": compute_bin_count(params, row_count)}


def create_common_space() -> ConfigurationSpace:
    space = ConfigurationSpace()
    space.add(
        Float("learning_rate", (0.01, 0.3), default=0.08, log=True),
        Float("bin_scale", (0.15, 4.0), default=1.0, log=True),
    )
    return space


def needs_reweighted_loss(train: Dataset) -> bool:
    """For absolute error, both libraries replace leaf values by medians, and ignore constraints."""
    return train.constraints is not None and train.loss == "absolute_error"


def compute_reweighted_derivatives(
    predictions: np.ndarray, train: Dataset
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gradients and Hessians of a quadratic upper bound on the absolute error."""
    residuals = predictions - train.labels
    hessians = compute_precisions(residuals, train.weights, is_absolute=True)
    hessians /= hessians.mean()
    return hessians * residuals, hessians


def _predict_validation(booster: Booster, task: TrainingContext) -> np.ndarray:
    outputs = booster.predict_validation()
    return outputs[:, None] if task.train.is_regression else expand_binary_probabilities(outputs)


class Boosting(Learner):
    capabilities = Capabilities(
        InputRequirements(
            supports_categories=True,
            supports_missing=True,
            requires_scaling=False,
            supports_log_link=True,
        ),
        tasks=ALL_TASKS,
        supports_monotonic_cst=True,
    )

    @abstractmethod
    def create_booster(self, params: Params, task: TrainingContext) -> Booster: ...

    @staticmethod
    @abstractmethod
    def estimate_leaf_count(params: Params, row_count: int) -> float:
        """Estimate the number of leaves in one tree."""

    @abstractmethod
    def estimate_tree_seconds(self, params: Params, shape: Shape) -> float: ...

    def extend_training_params(self, params: Params, curve: Curve, factor: float) -> Params:
        rate = params["learning_rate"] / factor
        return {"learning_rate": rate} if rate >= MIN_RATE else {}

    def estimate_min_seconds(self, params: Params, shape: Shape) -> float:
        return self._estimate_training_seconds(params, shape, MIN_ROUNDS)

    def estimate_seconds(self, params: Params, shape: Shape) -> float:
        # With more rows, overfitting starts after more rounds.
        rounds = 15 + shape.row_count**0.25 / params["learning_rate"]
        if self.is_regression:
            rounds *= REGRESSION_ROUNDS_FACTOR
        return self._estimate_training_seconds(params, shape, rounds)

    def _estimate_training_seconds(self, params: Params, shape: Shape, rounds: float) -> float:
        binning_seconds = shape.column_count * (
            shape.row_count * 2e-8 + min(shape.row_count, 30_000) * 1e-7
        )
        tree_count = rounds * count_trees_per_round(shape.output_count)
        return 0.002 + binning_seconds + tree_count * self.estimate_tree_seconds(params, shape)

    def _estimate_rate_sum(self, params: Params, task: TrainingContext) -> float:
        """Estimate the sum of learning rates at convergence, which is lower for large trees."""
        leaf_count = self.estimate_leaf_count(params, len(task.train))
        return float(np.clip(100 / np.sqrt(leaf_count), 7, 25))

    def train(self, params: Params, task: TrainingContext) -> Iterator[Checkpoint]:
        booster = self.create_booster(params, task)
        initial_rate = rate = params["learning_rate"]
        is_refit = task.valid is None
        target_rate_sum = (
            task.refit_params["distance"] if is_refit else self._estimate_rate_sum(params, task)
        )
        rounds, rate_sum, finished = 0, 0.0, False
        while not finished:
            # Late improvement indicates low noise, where a higher rate costs little accuracy.
            scheduled_rate = initial_rate * max(1.0, rate_sum / RATE_GROWTH_THRESHOLD)
            # Near the deadline, a higher rate is better than stopping before convergence.
            remaining_rounds = max(task.deadline.estimate_remaining_steps(rounds), 1.0)
            required_rate = (target_rate_sum - rate_sum) / remaining_rounds
            next_rate = min(max(scheduled_rate, required_rate), MAX_RATE)
            if abs(next_rate - rate) > 0.15 * rate:
                booster.set_learning_rate(rate := next_rate)
            for _ in range(2 if rounds < 4 else max(round(0.3 / rate), rounds // 12, 2)):
                booster.add_round()
                task.deadline.reserve_seconds(booster.serialization_seconds)
                rounds, rate_sum = rounds + 1, rate_sum + rate
                reached_target = is_refit and rate_sum >= target_rate_sum - rate / 2
                finished = rounds >= MAX_ROUNDS or reached_target
                if finished or task.deadline.is_expired:
                    break
            future_rounds = (target_rate_sum - rate_sum) / rate if is_refit else remaining_rounds
            yield Checkpoint(
                booster.get_predictor_factory(),
                None if is_refit else _predict_validation(booster, task),
                step=rounds,
                horizon=int(min(MAX_ROUNDS, rounds + future_rounds)),
                settled={"distance": rate_sum},
            )
