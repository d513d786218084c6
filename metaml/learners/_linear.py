"""Logistic regression, and what linear models share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from ConfigSpace import ConfigurationSpace, Float
from scipy.optimize import Bounds, minimize

from metaml._core.clock import Deadline
from metaml._core.trials import Params, Shape
from metaml.data import Table
from metaml.learners._base import Capabilities, Checkpoint, Learner, TrainingContext
from metaml.objectives.classification import softmax
from metaml.preprocessing import InputRequirements

MAX_ITERATIONS = 100
LINEAR_INPUTS = InputRequirements(supports_sparse=True, max_columns=5000)


@dataclass(frozen=True)
class LinearPredictor:
    weights: np.ndarray  # columns by outputs: the numbers, then the sparse block
    intercepts: np.ndarray

    def compute_scores(self, table: Table) -> np.ndarray:
        numeric_count = table.numbers.shape[1]
        scores = table.numbers @ self.weights[:numeric_count] + self.intercepts
        if table.sparse is not None:
            scores += table.sparse @ self.weights[numeric_count:]
        return scores

    def predict(self, table: Table) -> np.ndarray:
        return self.compute_scores(table)

    def predict_proba(self, table: Table) -> np.ndarray:
        return softmax(self.compute_scores(table))


def _multiply_transposed(table: Table, row_values: np.ndarray) -> np.ndarray:
    """Return the transposed table times `row_values`."""
    sums = table.numbers.T @ row_values
    return sums if table.sparse is None else np.vstack([sums, table.sparse.T @ row_values])


def minimize_with_signs(
    compute_loss_and_gradient: Callable[[np.ndarray], tuple[float, np.ndarray]],
    initial: np.ndarray,
    signs: np.ndarray,
    deadline: Deadline,
    options: Params,
) -> np.ndarray:
    """Minimize by L-BFGS-B. Where `signs` is nonzero, a coefficient has that sign or is 0."""

    def check_deadline(_: np.ndarray) -> None:
        if deadline.is_expired:
            raise StopIteration

    lower, upper = np.where(signs > 0, 0, -np.inf).ravel(), np.where(signs < 0, 0, np.inf).ravel()
    solution = minimize(
        compute_loss_and_gradient,
        initial.ravel(),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(lower, upper) if signs.any() else None,
        callback=check_deadline,
        options=options,
    )
    return solution.x.clip(lower, upper).reshape(initial.shape)


class LogisticRegression(Learner):
    name = "logistic_regression"
    capabilities = Capabilities(LINEAR_INPUTS, supports_monotonic_cst=True)

    def space(self) -> ConfigurationSpace:
        space = ConfigurationSpace()
        space.add(Float("C", (1e-3, 1e3), default=0.3, log=True))
        return space

    def estimate_min_seconds(self, params: Params, shape: Shape) -> float:
        row_seconds = (
            shape.column_count * (8e-10 + shape.output_count * 6e-11)
            + 3e-8
            + shape.output_count * 5e-9
        )
        return 20 * (
            1e-4 + shape.row_count * row_seconds + shape.column_count * shape.output_count * 1e-7
        )

    def estimate_seconds(self, params: Params, shape: Shape) -> float:
        return 1.5 * self.estimate_min_seconds(params, shape)

    def train(self, params: Params, task: TrainingContext) -> Iterator[Checkpoint]:
        train, table = task.train, task.train.table
        targets = train.build_class_indicators().toarray()
        row_weights = train.weights.astype(np.float32)
        column_count = table.numbers.shape[1] + (
            0 if table.sparse is None else table.sparse.shape[1]
        )

        def compute_loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
            matrix = flat.reshape(column_count + 1, -1).astype(np.float32)
            # Classes by rows, because NumPy reduces slowly along a short last axis.
            scores = LinearPredictor(matrix[:-1], matrix[-1]).compute_scores(table).T.copy()
            scores -= scores.max(axis=0)
            exponentials = np.exp(np.maximum(scores, -30))
            totals = exponentials.sum(axis=0)
            loss = np.sum(
                np.log(totals) * row_weights - (scores * targets).sum(axis=0), dtype=float
            )
            errors = exponentials * (row_weights / totals) - targets
            penalty = matrix[:-1] / params["C"]
            gradient = np.vstack(
                [_multiply_transposed(table, errors.T) + penalty, errors.sum(axis=1)]
            )
            loss += np.sum(penalty * matrix[:-1], dtype=float) / 2
            return loss / len(train), gradient.ravel().astype(float) / len(train)

        initial = np.zeros((column_count + 1, train.n_classes))
        initial[-1] = np.log(train.class_weights + 1e-3)
        options = {"maxiter": MAX_ITERATIONS, "ftol": 3e-6, "gtol": 1e-5, "maxls": 6}
        signs = np.zeros(initial.shape)
        signs[:, -2:] = np.outer(train.pad_directions(column_count + 1), [-1, 1])
        solution = minimize_with_signs(
            compute_loss_and_gradient, initial, signs, task.deadline, options
        )
        yield Checkpoint(lambda: LinearPredictor(solution[:-1], solution[-1]))
