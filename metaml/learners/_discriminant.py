"""Linear and quadratic discriminant analysis, with shrinkage."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from ConfigSpace import Categorical, ConfigurationSpace, EqualsCondition, Float
from scipy.linalg import cholesky, solve, solve_triangular

from metaml._core.trials import Params, Shape
from metaml.data import Dataset, Table
from metaml.learners._base import Checkpoint, Learner, TrainingContext
from metaml.learners._linear import LinearPredictor
from metaml.objectives.classification import softmax
from metaml.preprocessing import MIN_CLUSTER_SIZE, compute_class_mean_weights

# Above this many weights, per-class covariances are too costly and cannot be estimated.
MAX_QUADRATIC_WEIGHTS = 1_000_000


@dataclass(frozen=True)
class QuadraticPredictor:
    means: np.ndarray
    whitenings: np.ndarray
    intercepts: np.ndarray
    inverse_temperature: float

    def predict_proba(self, table: Table) -> np.ndarray:
        distances = [
            np.square((table.numbers - mean) @ whitening).sum(axis=1)
            for mean, whitening in zip(self.means, self.whitenings, strict=True)
        ]
        return softmax(
            self.inverse_temperature * (self.intercepts - np.column_stack(distances) / 2)
        )


def compute_inverse_temperature(table: Table) -> float:
    """Return an inverse temperature that offsets overconfidence in high dimensions."""
    return min(1.0, 3 / np.sqrt(1 + table.numbers.shape[1]))


def compute_class_means(dataset: Dataset, numbers: np.ndarray) -> np.ndarray:
    return (compute_class_mean_weights(dataset) @ numbers).astype(np.float64)


def compute_log_priors(dataset: Dataset) -> np.ndarray:
    return np.log(dataset.class_weights + 1e-9)


def _is_quadratic(params: Params, shape: Shape) -> bool:
    return params["boundary"] == "quadratic" and (
        shape.output_count * shape.column_count**2 <= MAX_QUADRATIC_WEIGHTS
    )


class DiscriminantAnalysis(Learner):
    name = "discriminant_analysis"
    revision = 2

    def space(self) -> ConfigurationSpace:
        boundary = Categorical("boundary", ["linear", "quadratic"])
        pooling = Float("pooling", (0.01, 0.9), default=0.2, log=True)
        space = ConfigurationSpace()
        space.add(boundary, pooling, EqualsCondition(pooling, boundary, "quadratic"))
        space.add(Float("shrinkage", (1e-4, 0.9), default=0.05, log=True))
        return space

    def estimate_min_seconds(self, params: Params, shape: Shape) -> float:
        matrix_count = shape.output_count if _is_quadratic(params, shape) else 1
        operation_count = (
            shape.row_count + matrix_count * (shape.column_count + shape.row_count / 4)
        ) * shape.column_count**2
        return (
            0.001
            + operation_count * 3e-11
            + shape.row_count * shape.column_count * (1.5e-8 + matrix_count * 1e-9)
        )

    def train(self, params: Params, task: TrainingContext) -> Iterator[Checkpoint]:
        train = task.train
        mean_weights = compute_class_mean_weights(train)
        means = (mean_weights @ train.table.numbers).astype(np.float64)
        # Covariances use the weights of the means, so that no single row determines them either.
        entries = mean_weights.tocoo()
        labels, root_weights = entries.row, np.sqrt(entries.data * train.class_weights[entries.row])
        residuals = (train.table.numbers[entries.col] - means[labels]) * root_weights[:, None]
        pooled = residuals.T @ residuals / train.weights.sum()
        identity = np.eye(len(pooled))
        ridge = identity * (params["shrinkage"] * np.trace(pooled) / len(pooled) + 1e-6)
        if not _is_quadratic(params, train.shape):
            weights = solve(pooled + ridge, means.T, assume_a="pos", check_finite=False)
            intercepts = compute_log_priors(train) - np.einsum("kj,jk->k", means, weights) / 2
            factor = compute_inverse_temperature(train.table)
            yield Checkpoint(partial(LinearPredictor, factor * weights, factor * intercepts))
            return
        whitenings = np.empty((train.n_classes, *pooled.shape))
        for label, weight in enumerate(train.class_weights):
            class_residuals = residuals[labels == label]
            # The covariance and the mean of a few rows could determine those rows.
            if len(class_residuals) <= MIN_CLUSTER_SIZE:
                covariance = pooled.copy()
            else:
                covariance = class_residuals.T @ class_residuals / max(weight, 1.0)
            covariance += params["pooling"] * (pooled - covariance) + ridge
            whitenings[label] = solve_triangular(cholesky(covariance), identity)
        intercepts = compute_log_priors(train) + np.log(whitenings.diagonal(axis1=1, axis2=2)).sum(
            axis=1
        )
        yield Checkpoint(
            partial(
                QuadraticPredictor,
                means,
                whitenings,
                intercepts,
                compute_inverse_temperature(train.table),
            )
        )
