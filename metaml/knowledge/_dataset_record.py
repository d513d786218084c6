"""`PastTable`, the knowledge base's record of one dataset, and the functions that fill it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from metaml._core.trials import Candidate, Curve, Task
from metaml.objectives import LabeledRows, Objective

CURVE_FRACTIONS = np.array([1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1])
FLOAT16_MAX = float(np.finfo(np.float16).max)
LOSS_OFFSET = 0.02  # of log loss, in nats
MIN_LOSS_OFFSET = 1e-9  # for regression rows whose labels are all equal


@dataclass(frozen=True, eq=False)
class PastTable:
    """The results of some candidates on one dataset. Only `model` can contain row data."""

    name: str
    family: str
    meta_features: dict[str, float]
    candidates: list[Candidate]
    seconds: np.ndarray  # of one fold
    cost_factors: np.ndarray  # measured seconds over those of the learner's formula
    truncated: np.ndarray
    curves: np.ndarray  # a downsampled learning curve for each candidate
    # The objective's loss: on test rows in a build, and out of fold in a remembered fit.
    losses: np.ndarray
    # Mean squared errors (Brier scores, for classes), and mean squared distances between
    # predictions, with the baseline last. They give the squared error of any weighted ensemble.
    brier_scores: np.ndarray
    distances: np.ndarray
    model: Any = None  # the `FitResult`, if it was remembered with `weights=True`
    task: Task = "classification"
    loss_offset: float = LOSS_OFFSET  # see `compute_loss_offset`

    @property
    def identity(self) -> tuple[str, bytes, bool]:
        return self.name, self.losses.tobytes(), self.model is None

    def get_curve(self, index: int) -> Curve:
        """Return the learning curve of the candidate at `index`, which may be empty."""
        last_step, *losses = self.curves[index].tolist()
        return Curve((CURVE_FRACTIONS * last_step).tolist(), losses) if last_step else Curve()


def compute_loss_offset(objective: Objective, rows: LabeledRows) -> float:
    """Return the amount to add to losses before taking ratios, so that tiny ones do not dominate.

    A regression loss has no natural unit, so its offset is a fraction of the baseline's loss.
    """
    if objective.task == "classification":
        return LOSS_OFFSET
    baseline_loss = objective.compute_loss(objective.predict_baseline(rows, len(rows.labels)), rows)
    return max(objective.get_negligible_loss(baseline_loss), MIN_LOSS_OFFSET)


def downsample_curve(curve: Curve) -> np.ndarray:
    """Return the last step, then the best loss so far at `CURVE_FRACTIONS`; zeros for no curve."""
    if len(curve.steps) < 2:
        return np.zeros(1 + len(CURVE_FRACTIONS), np.float16)
    best_losses = np.interp(
        CURVE_FRACTIONS * curve.steps[-1], curve.steps, np.fmin.accumulate(curve.losses)
    )
    return np.minimum([curve.steps[-1], *best_losses], FLOAT16_MAX).astype(np.float16)


def compute_pairwise_distances(vectors: np.ndarray) -> np.ndarray:
    """Return the squared distances between the rows of `vectors`, in condensed form."""
    products = vectors @ vectors.T
    squared_norms = products.diagonal()
    distances = squared_norms[:, None] + squared_norms - 2 * products
    return np.minimum(distances[np.triu_indices(len(distances), 1)], FLOAT16_MAX).astype("f2")


def summarize_predictions(
    predictions: Sequence[np.ndarray], rows: LabeledRows, objective: Objective
) -> dict[str, Any]:
    """Return the fields of a `PastTable` that are computed from the candidates' predictions."""
    vectors = np.array([objective.compute_residuals(p, rows) for p in (*predictions, None)])
    return {
        "losses": np.array([objective.compute_loss(p, rows) for p in predictions]),
        "brier_scores": (vectors * vectors).sum(axis=1),
        "distances": compute_pairwise_distances(vectors),
        "task": objective.task,
        "loss_offset": compute_loss_offset(objective, rows),
    }
