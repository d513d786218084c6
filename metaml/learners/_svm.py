"""A support vector machine with a Gaussian kernel and the squared hinge loss.

It is solved in the primal over landmarks, in iterations that reuse one factorization.
Unlike libsvm, this solver can stop at a deadline and fits all classes at once.
For regression the loss is squared error, which makes it kernel ridge regression.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from ConfigSpace import ConfigurationSpace, Float
from scipy.linalg import cho_factor, cho_solve

from metaml._core.pickling import PicklableRecord
from metaml._core.trials import Params, Shape
from metaml.data import Table, sample_row_indices, split_row_chunks
from metaml.learners._base import ALL_TASKS, Capabilities, Checkpoint, Learner, TrainingContext
from metaml.objectives.classification import softmax
from metaml.preprocessing import (
    MIN_CLUSTER_SIZE,
    GaussianKernel,
    compute_default_gamma,
    estimate_clustering_seconds,
    select_landmarks,
)

MAX_LANDMARKS = 1000
# Landmarks that are not rows are less efficient, so a small table gets more landmarks than rows.
MAX_EXTRA_LANDMARKS = 150
MAX_KERNEL_ENTRIES = 40_000_000
ITERATION_COUNT = 12
# Converts margins to approximate logits. Each ensemble member is calibrated afterwards.
MARGIN_SCALE = 2.0


@dataclass(frozen=True)
class KernelPredictor(PicklableRecord):
    landmarks: np.ndarray
    gamma: float
    coefficients: np.ndarray
    intercepts: np.ndarray
    margin_scale: float
    holds_training_rows: bool

    @cached_property
    def _kernel(self) -> GaussianKernel:
        return GaussianKernel(self.landmarks, self.gamma)

    @property
    def cost(self) -> float:
        return 1.8 * len(self.landmarks) + 0.03 * self.landmarks.size

    def predict(self, table: Table) -> np.ndarray:
        margins = [
            self._kernel(table.numbers[rows]) @ self.coefficients
            for rows in split_row_chunks(len(table), 10 * len(self.landmarks))
        ]
        return np.vstack(margins) + self.intercepts

    def predict_proba(self, table: Table) -> np.ndarray:
        return softmax(self.margin_scale * self.predict(table))


class SVM(Learner):
    name = "svm"
    revision = 2
    capabilities = Capabilities(is_instance_based=True, tasks=ALL_TASKS)

    def space(self) -> ConfigurationSpace:
        space = ConfigurationSpace()
        # A numeric target is often smooth and has little noise, which favors wide kernels.
        min_gamma, default_gamma = (0.005, 0.4) if self.is_regression else (0.02, 1.0)
        space.add(
            Float("C", (0.03, 1000.0), default=3.0, log=True),
            Float("relative_gamma", (min_gamma, 20.0), default=default_gamma, log=True),
        )
        return space

    def _count_landmarks(self, row_count: int) -> int:
        extra_count = (
            0 if self.input_requirements.store_rows else min(row_count, MAX_EXTRA_LANDMARKS)
        )
        return min(
            row_count + extra_count, MAX_LANDMARKS, max(100, MAX_KERNEL_ENTRIES // row_count)
        )

    def estimate_min_seconds(self, params: Params, shape: Shape) -> float:
        landmark_count = self._count_landmarks(shape.row_count)
        seconds_per_entry = (
            2e-8 + (landmark_count + 2 * shape.column_count + 20 * shape.output_count) * 2e-11
        )
        entry_count = (shape.row_count + shape.validation_row_count / 3) * landmark_count
        seconds = 0.002 + 1.3 * entry_count * seconds_per_entry + landmark_count**3 * 3e-11
        if self.input_requirements.store_rows:
            return seconds
        clustered_count = min(shape.row_count, MIN_CLUSTER_SIZE * landmark_count)
        return seconds + estimate_clustering_seconds(clustered_count, shape.column_count)

    def train(self, params: Params, task: TrainingContext) -> Iterator[Checkpoint]:
        train, numbers = task.train, task.train.table.numbers
        store_rows = self.input_requirements.store_rows
        landmarks = select_landmarks(
            train, self._count_landmarks(len(train)), store_rows, task.seed
        )
        gamma_rows = (
            landmarks if store_rows else numbers[sample_row_indices(len(train), MAX_LANDMARKS)]
        )
        gamma = params["relative_gamma"] * compute_default_gamma(gamma_rows)
        root_weights = np.sqrt(train.weights)[:, None]
        kernel_function = GaussianKernel(landmarks, gamma)
        system = kernel_function(landmarks) / (2 * params["C"])
        kernel = np.empty((len(train), len(landmarks)))
        for rows in split_row_chunks(*kernel.shape):
            if rows.start and task.deadline.is_expired:
                kernel, root_weights = kernel[: rows.start], root_weights[: rows.start]
                break
            kernel[rows] = kernel_function(numbers[rows])
            kernel[rows] *= root_weights[rows]
            system += kernel[rows].T @ kernel[rows]
        system[np.diag_indices_from(system)] += 1e-10 * np.trace(system)
        factor = cho_factor(system, overwrite_a=True, check_finite=False)

        labels = train.labels[: len(kernel), None]
        if not train.is_regression:
            labels = np.where(labels == np.arange(train.n_classes), 1.0, -1.0)
        intercepts = np.average(labels, axis=0, weights=root_weights[:, 0] ** 2)
        targets, margins = labels, np.zeros_like(labels)
        for step in range(ITERATION_COUNT):
            residuals = (targets - intercepts) * root_weights
            coefficients = cho_solve(factor, (residuals.T @ kernel).T, check_finite=False)
            if train.is_regression or task.deadline.is_expired:
                break
            previous_margins, margins = margins, kernel @ coefficients / root_weights + intercepts
            # Nesterov momentum. A row beyond the margin gets its own output as target: zero loss.
            extrapolated = margins + step / (step + 3) * (margins - previous_margins)
            targets = labels * np.maximum(1, labels * extrapolated)
        predictor = KernelPredictor(
            landmarks, gamma, coefficients, intercepts, MARGIN_SCALE, store_rows
        )
        yield Checkpoint(lambda: predictor)
