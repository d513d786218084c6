"""Fitness and behavior hashing of a linked program."""

from typing import NamedTuple

import numpy as np

from .interpreter import predict_rows, train_program
from .jit import compile_kernel, compile_subroutine
from .machine import Machine
from .random import update_hash

MIN_FITNESS = 0.0
PROBE_ROW_COUNT = 10
# The behavior hash keeps the leading 28 of a prediction's 52 mantissa bits.
_TRUNCATED_BITS = np.uint64(24)


class EvaluationData(NamedTuple):
    """Tasks of equal shape, and two buffers that each hold one task's predictions."""

    X_train: np.ndarray
    y_train: np.ndarray
    X_valid: np.ndarray
    y_valid: np.ndarray
    is_binary: bool
    predictions: np.ndarray
    negatives: np.ndarray


@compile_subroutine
def _compute_auc(predictions: np.ndarray, y: np.ndarray, negatives: np.ndarray) -> float:
    # For a few hundred rows, comparing all pairs with SIMD is faster than sorting.
    negative_count = 0
    for row in range(len(y)):
        negatives[negative_count] = predictions[row]
        negative_count += y[row] == 0.0
    doubled_u_statistic = 0
    for row in range(len(y)):
        if y[row] != 0.0:
            positive = predictions[row]
            for negative_index in range(np.uint64(negative_count)):
                doubled_u_statistic += (positive > negatives[negative_index]) + (
                    positive >= negatives[negative_index]
                )
    return doubled_u_statistic / (2.0 * negative_count * (len(y) - negative_count))


@compile_subroutine
def _compute_regression_fitness(predictions: np.ndarray, y: np.ndarray) -> float:
    total = 0.0
    for row in range(len(y)):
        error = predictions[row] - y[row]
        total += error * error
    return 1.0 - np.arctan(np.sqrt(total / len(y))) * 2.0 / np.pi


@compile_kernel
def compute_total_fitness(
    machine: Machine, data: EvaluationData, task_indices: np.ndarray
) -> float:
    """Sum the fitness over `task_indices`, or return -inf on an overflow."""
    predictions, total = data.predictions, 0.0
    for task_index in task_indices:
        if not (
            train_program(
                machine,
                data.X_train[task_index],
                data.y_train[task_index],
                data.is_binary,
                predictions,
            )
            and predict_rows(machine, data.X_valid[task_index], predictions)
        ):
            return -np.inf
        if data.is_binary:
            total += _compute_auc(predictions, data.y_valid[task_index], data.negatives)
        else:
            total += _compute_regression_fitness(predictions, data.y_valid[task_index])
    return total


@compile_subroutine
def _hash_predictions(digest: np.uint64, predictions: np.ndarray) -> np.uint64:
    for prediction in predictions:
        digest = update_hash(digest, np.float64(prediction).view(np.uint64) >> _TRUNCATED_BITS)
    return digest


@compile_subroutine
def compute_behavior_hash(machine: Machine, data: EvaluationData, task_index: int) -> np.uint64:
    """Hash the truncated predictions on a few training and validation rows; 0 on overflow."""
    X_train, X_valid = (
        data.X_train[task_index][:PROBE_ROW_COUNT],
        data.X_valid[task_index][:PROBE_ROW_COUNT],
    )
    if not train_program(
        machine, X_train, data.y_train[task_index], data.is_binary, data.predictions
    ):
        return np.uint64(0)
    digest = _hash_predictions(np.uint64(0), data.predictions[: len(X_train)])
    if not predict_rows(machine, X_valid, data.predictions):
        return np.uint64(0)
    return _hash_predictions(digest, data.predictions[: len(X_valid)])
