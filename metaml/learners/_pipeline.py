"""A learner with its preprocessing: the joint space, the cost, and the fitted pipeline."""

from dataclasses import dataclass
from threading import Event
from typing import Any

import numpy as np
from ConfigSpace import ConfigurationSpace

from metaml._core.trials import Params, Shape, Task
from metaml.data import Table
from metaml.learners._base import Checkpoint, Learner, Predictor
from metaml.learners._hyperparameters import parse_space
from metaml.objectives.classification import normalize_rows
from metaml.preprocessing import (
    PREPROCESSING_OPTIONS,
    Step,
    TargetTransform,
    apply_steps,
    build_preprocessing_space,
    estimate_preprocessed_shape,
    estimate_preprocessing_seconds,
    estimate_text_seconds,
)

BASE_COST = 500.0
VALIDATION_CHUNK_ROWS = 2000


@dataclass(frozen=True)
class FittedPipeline:
    steps: list[Step]
    predictor: Predictor
    prior_correction: np.ndarray | None
    target_transform: TargetTransform | None = (
        None  # None if and only if the task is classification
    )
    constraint_key: str = ""  # `Dataset.constraint_key` of its training rows

    @property
    def prediction_cost(self) -> float:
        """Estimated nanoseconds per row. It is not measured, so that seeded fits are repeatable."""
        return BASE_COST + getattr(self.predictor, "cost", 0.0)

    def predict(self, table: Table) -> np.ndarray:
        is_regression = self.target_transform is not None
        predictions = _call_predictor(self.predictor, apply_steps(self.steps, table), is_regression)
        if self.constraint_key:
            # Rounding errors of float64 vary with a row's index in the batch, so where the model
            # is constant they would violate the constraints.
            predictions = predictions.astype(np.float32).astype(np.float64)
        return invert_predictions(predictions, self.prior_correction, self.target_transform)


def _call_predictor(predictor: Any, table: Table, is_regression: bool) -> np.ndarray:
    return predictor.predict(table) if is_regression else predictor.predict_proba(table)


def predict_checkpoint(
    checkpoint: Checkpoint, table: Table, is_regression: bool, cancelled: Event
) -> np.ndarray:
    """Predict the preprocessed validation rows in chunks, unless the learner already has."""
    if checkpoint.proba is not None:
        return checkpoint.proba
    predictor, chunks = checkpoint.freeze(), []
    for start in range(0, len(table), VALIDATION_CHUNK_ROWS):
        if cancelled.is_set():
            raise TimeoutError("the search ended")
        chunk = table.take(slice(start, start + VALIDATION_CHUNK_ROWS))
        chunks.append(_call_predictor(predictor, chunk, is_regression))
    return np.concatenate(chunks)


def invert_predictions(
    predictions: np.ndarray,
    prior_correction: np.ndarray | None,
    target_transform: TargetTransform | None,
) -> np.ndarray:
    """Undo the changes that preprocessing made to the weights or the labels."""
    if target_transform is not None:
        return target_transform.invert(predictions)
    return undo_class_balancing(predictions, prior_correction)


def undo_class_balancing(proba: np.ndarray, prior_correction: np.ndarray | None) -> np.ndarray:
    return proba if prior_correction is None else normalize_rows(proba * prior_correction)


def build_pipeline_space(learner: Learner) -> ConfigurationSpace:
    """Return the joint space of the learner's hyperparameters and its preprocessing options."""
    learner_space = parse_space(learner.space())
    if reserved_names := sorted(set(learner_space) & set(PREPROCESSING_OPTIONS[learner.task_type])):
        raise ValueError(
            f"Learner {learner.name!r} has hyperparameters {reserved_names}, "
            "which are the names of preprocessing options. Rename them."
        )
    space = build_preprocessing_space(learner.input_requirements, learner.task_type)
    space.add(*learner_space.values(), *learner_space.conditions, *learner_space.forbidden_clauses)
    return space


def select_learner_params(params: Params, task: Task = "classification") -> Params:
    return {
        name: value for name, value in params.items() if name not in PREPROCESSING_OPTIONS[task]
    }


def estimate_pipeline_seconds(
    learner: Learner, params: Params, table: Table, shape: Shape
) -> tuple[float, float]:
    """Estimate the single-core seconds of a pipeline's shortest useful run and of a full run."""
    output_shape = estimate_preprocessed_shape(table, shape, learner.input_requirements, params)
    overhead_seconds = estimate_preprocessing_seconds(shape, output_shape, params)
    overhead_seconds += estimate_text_seconds(table, shape)
    return (
        overhead_seconds + learner.estimate_min_seconds(params, output_shape),
        overhead_seconds + learner.estimate_seconds(params, output_shape),
    )
