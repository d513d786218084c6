"""Ridge regression."""

from collections.abc import Iterator

import numpy as np
from ConfigSpace import ConfigurationSpace, Float
from sklearn import linear_model

from metaml._core.trials import Params, Shape
from metaml.learners._base import Capabilities, Checkpoint, Learner, TrainingContext
from metaml.learners._linear import LINEAR_INPUTS, LinearPredictor, minimize_with_signs

# The closed form is used for dense input with at most this many rows or columns.
MAX_CLOSED_FORM_SIZE = 1000
MAX_ITERATIONS, MAX_CONSTRAINED_ITERATIONS = 100, 300


class Ridge(Learner):
    name = "ridge"
    task_type = "regression"
    capabilities = Capabilities(LINEAR_INPUTS, tasks=("regression",), supports_monotonic_cst=True)

    def space(self) -> ConfigurationSpace:
        space = ConfigurationSpace()
        space.add(Float("alpha", (1e-3, 1e4), default=3.0, log=True))
        return space

    def estimate_min_seconds(self, params: Params, shape: Shape) -> float:
        size = min(shape.row_count, shape.column_count, MAX_CLOSED_FORM_SIZE)
        cell_count = shape.row_count * shape.column_count
        return 0.002 + cell_count * (1e-8 + size * 3e-11) + size**3 * 2e-11

    def train(self, params: Params, task: TrainingContext) -> Iterator[Checkpoint]:
        train = task.train
        if train.constraints:
            solution = _fit_constrained_ridge(params["alpha"], task)
            yield Checkpoint(lambda: LinearPredictor(solution[:-1, None], solution[-1:]))
            return
        matrix = train.table.to_matrix().astype(np.float64)
        is_direct = train.table.sparse is None and min(matrix.shape) <= MAX_CLOSED_FORM_SIZE
        model = linear_model.Ridge(
            params["alpha"],
            solver="cholesky" if is_direct else "lsqr",
            max_iter=MAX_ITERATIONS,
            copy_X=False,
        ).fit(matrix, train.labels, train.weights if np.ptp(train.weights) else None)
        yield Checkpoint(lambda: LinearPredictor(model.coef_[:, None], np.r_[model.intercept_]))


def _fit_constrained_ridge(alpha: float, task: TrainingContext) -> np.ndarray:
    """Return the coefficients, with the signs of the monotonic constraints, then the intercept."""
    train = task.train
    matrix = train.table.to_matrix().astype(np.float64)

    def compute_loss_and_gradient(solution: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = solution[:-1]
        residuals = matrix @ coefficients + solution[-1] - train.labels
        weighted = train.weights * residuals
        loss = (weighted @ residuals + alpha * coefficients @ coefficients) / 2
        gradient = np.r_[matrix.T @ weighted + alpha * coefficients, weighted.sum()]
        return loss / len(train), gradient / len(train)

    signs = train.pad_directions(matrix.shape[1] + 1)
    options = {"maxiter": MAX_CONSTRAINED_ITERATIONS}
    return minimize_with_signs(
        compute_loss_and_gradient, np.zeros(len(signs)), signs, task.deadline, options
    )
