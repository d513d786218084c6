"""The classification objective: log loss on class probabilities."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from metaml._core.trials import Loss
from metaml.data import ValidationSet, sample_row_indices
from metaml.objectives._base import LabeledRows, Objective
from metaml.objectives.classification import _mixture
from metaml.objectives.classification._calibration import Calibration, fit_calibration
from metaml.objectives.classification._diagnostics import Diagnostics, compute_diagnostics
from metaml.objectives.classification._labels import get_class_indices
from metaml.objectives.classification._probabilities import get_true_class_probabilities, log_loss
from metaml.objectives.classification._scoring import ClassificationScorer
from metaml.objectives.classification._stacking import fit_contrasts
from metaml.objectives.classification._thresholds import compute_cost_threshold

NEGLIGIBLE_LOG_LOSS = 0.05  # in nats, which have an absolute scale
MAX_RESIDUAL_CELLS, MIN_RESIDUAL_ROWS = 20_000, 500


@dataclass(frozen=True)
class ClassificationObjective(Objective):
    """Labels are indices into `classes`, and predictions have a probability for each class.

    A row's projection is the probability of its true class. `Objective` documents the methods.
    """

    classes: np.ndarray
    positive_index: int | None = None  # None unless there are two classes
    cost_matrix: np.ndarray | None = None  # indexed by [true class, predicted class]
    user_threshold: float | None = None  # from `set_decision_threshold`; it overrides the costs

    task = "classification"

    @property
    def training_loss(self) -> Loss:
        return "log_loss"

    @property
    def output_count(self) -> int:
        return len(self.classes)

    @property
    def positive_class(self) -> Any:
        return None if self.positive_index is None else self.classes.tolist()[self.positive_index]

    @property
    def has_fixed_decision_rule(self) -> bool:
        """Whether a threshold or costs determine the predicted class, and not decision weights."""
        return self.user_threshold is not None or self.cost_matrix is not None

    @property
    def fixed_threshold(self) -> float | None:
        """With two classes, the user's threshold, or else the one that minimizes expected cost."""
        costs, index = self.cost_matrix, self.positive_index
        if self.user_threshold is not None or costs is None or index is None:
            return self.user_threshold
        return compute_cost_threshold(costs, index)

    def get_threshold(self, decision_weights: np.ndarray) -> float | None:
        """Return the threshold on the positive class's probability; None unless there is one."""
        if self.positive_index is None or self.has_fixed_decision_rule:
            return self.fixed_threshold
        return float(decision_weights[1 - self.positive_index] / decision_weights.sum())

    def predict_class_indices(self, proba: np.ndarray, decision_weights: Any) -> np.ndarray:
        """Return the index of each row's predicted class."""
        index, threshold = self.positive_index, self.fixed_threshold
        if index is not None and threshold is not None:
            return np.where(proba[:, index] >= np.float64(threshold), index, 1 - index)
        if self.cost_matrix is not None:
            # Unlike a BLAS product, einsum rounds a row's sums the same way in any batch.
            return np.einsum("ij,jk->ik", proba, self.cost_matrix).argmin(axis=1)
        return (proba * decision_weights).argmax(axis=1)

    def orient_constraints(self, signs: Mapping[int, int]) -> dict[int, int]:
        if signs and self.positive_index is None:
            raise ValueError(
                f"monotonic_cst needs two classes, but y has {self.output_count}. Remove "
                "monotonic_cst, or merge the classes into two."
            )
        return {index: sign if self.positive_index else -sign for index, sign in signs.items()}

    def get_fingerprint_fields(self, labels: np.ndarray) -> dict[str, Any]:
        return {"y": (self.classes.tolist(), labels), "pos_label": self.positive_index}

    def is_compatible_with(self, other: Objective) -> bool:
        return (
            isinstance(other, ClassificationObjective)
            and other.classes.tolist() == self.classes.tolist()
        )

    def encode_labels(self, y: Any) -> np.ndarray:
        return get_class_indices(self.classes, y)

    def get_strata(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def predict_baseline(self, train: LabeledRows, row_count: int) -> np.ndarray:
        prior = np.bincount(train.labels, train.weights, self.output_count) / train.weights.sum()
        return np.tile(prior, (row_count, 1))

    def get_negligible_loss(self, baseline_loss: float) -> float:
        return NEGLIGIBLE_LOG_LOSS

    def compute_loss(self, predictions: np.ndarray, rows: LabeledRows) -> float:
        return log_loss(predictions, rows.labels, rows.weights)

    def project(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return get_true_class_probabilities(predictions, labels)

    def compute_row_losses(self, projections: np.ndarray) -> np.ndarray:
        return -np.log(projections)

    def compute_mixture_gains(
        self, projections: np.ndarray, mixture: np.ndarray, weight: float
    ) -> np.ndarray:
        relative_gains = projections / mixture - 1
        return relative_gains / (1 + weight * relative_gains)

    def fit_calibrator(self, predictions: np.ndarray, rows: LabeledRows) -> Calibration:
        return fit_calibration(predictions, rows.labels, rows.weights)

    def fit_greedy_weights(self, projections: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
        return _mixture.fit_greedy_weights(projections, row_weights)

    def fit_regularized_weights(
        self,
        projections: np.ndarray,
        row_weights: np.ndarray,
        families: np.ndarray,
        costs: np.ndarray,
    ) -> np.ndarray:
        return _mixture.fit_regularized_weights(projections, row_weights, families, costs)

    def fit_combiner(
        self,
        predictions: Sequence[np.ndarray],
        weights: np.ndarray,
        rows: LabeledRows,
        relative_costs: np.ndarray,
    ) -> tuple[Calibration, np.ndarray]:
        return fit_contrasts(predictions, weights, rows.labels, rows.weights, relative_costs)

    def compute_residuals(self, predictions: np.ndarray | None, rows: LabeledRows) -> np.ndarray:
        max_rows = max(MIN_RESIDUAL_ROWS, MAX_RESIDUAL_CELLS // self.output_count)
        indices = sample_row_indices(len(rows.labels), max_rows)
        proba = self.predict_baseline(rows, 1) if predictions is None else predictions[indices]
        scales = np.sqrt(rows.weights[indices] / rows.weights[indices].sum())[:, None]
        return ((proba - np.eye(self.output_count)[rows.labels[indices]]) * scales).ravel()

    def compute_diagnostics(
        self, predictions: np.ndarray, rows: LabeledRows, decision_weights: np.ndarray
    ) -> Diagnostics:
        predicted = self.predict_class_indices(predictions, decision_weights)
        return compute_diagnostics(
            predictions, predicted, rows.labels, rows.weights, self.positive_index
        )

    def create_scorer(
        self,
        scoring: Any,
        get_feature_rows: Callable[[np.ndarray], Any],
        probe: ValidationSet,
        rows: ValidationSet,
    ) -> ClassificationScorer:
        scorer = ClassificationScorer(scoring, self, get_feature_rows, probe)
        scorer.check_validation_rows(rows)
        return scorer
