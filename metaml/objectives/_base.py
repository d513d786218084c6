"""The interfaces through which the engine, the search and the ensemble see the target.

Predictions always have the shape (row_count, output_count).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np

from metaml._core.trials import Loss, Task
from metaml.data import ValidationSet

Option = TypeVar("Option")


class LabeledRows(Protocol):
    @property
    def labels(self) -> np.ndarray: ...

    @property
    def weights(self) -> np.ndarray: ...


class Calibrator(Protocol):
    def apply(self, predictions: np.ndarray) -> np.ndarray:
        """Calibrate one model's predictions."""

    def combine(self, members: Iterable[tuple[np.ndarray, float, float]]) -> np.ndarray:
        """Mix and calibrate the members' (predictions, weight, contrast)."""


class Scorer(Protocol):
    """The user's `scoring`, applied to stored predictions. Higher is better.

    Decision weights are the parameters of the rule that turns predictions into decisions.
    """

    name: str
    max_score: float | None  # None if it is unknown
    averages_rows: bool  # whether a rare stratum hardly affects the score
    tunes_mixture: bool  # whether the mixture weights should be tuned for it, not only for the loss

    def __call__(
        self, predictions: np.ndarray, rows: ValidationSet, decision_weights: Any = 1.0
    ) -> float: ...

    def check_score(self, score: float) -> None:
        """Raise if `score` is undefined."""

    def estimate_ensemble_seconds(self, row_count: int) -> float:
        """Estimate the time that its calls take while the final ensemble is built."""

    def tune_decision_weights(
        self, predictions: np.ndarray, rows: ValidationSet, is_expired: Callable[[], bool]
    ) -> np.ndarray: ...

    def cross_fit_decision_weights(
        self, predictions: np.ndarray, rows: ValidationSet, is_expired: Callable[[], bool]
    ) -> np.ndarray:
        """Return decision weights for each row, tuned on other rows."""


class Objective(ABC):
    """The loss of one kind of target, and the estimators that depend on it.

    A *projection* is one number per row that is linear in the predictions and determines the row's
    loss, such as the probability of the true class. Mixtures are fitted on projections.
    """

    task: ClassVar[Task]

    @property
    @abstractmethod
    def output_count(self) -> int: ...

    @property
    @abstractmethod
    def training_loss(self) -> Loss:
        """The loss that learners minimize, where they support it."""

    def orient_constraints(self, signs: Mapping[int, int]) -> dict[int, int]:
        """Convert the signs of `monotonic_cst`, by column, to directions of the last output."""
        return dict(signs)

    @abstractmethod
    def get_fingerprint_fields(self, labels: np.ndarray) -> dict[str, Any]:
        """Return what a resumed fit must share with its checkpoint, by the name of the argument."""

    @abstractmethod
    def is_compatible_with(self, other: "Objective") -> bool:
        """Whether models trained for `other` predict the same outputs."""

    @abstractmethod
    def encode_labels(self, y: Any) -> np.ndarray:
        """Encode the target of new rows."""

    @abstractmethod
    def get_strata(self, labels: np.ndarray) -> np.ndarray:
        """Return a small non-negative integer for each row, by which samples are stratified."""

    @abstractmethod
    def predict_baseline(self, train: LabeledRows, row_count: int) -> np.ndarray:
        """Return the best constant predictions."""

    @abstractmethod
    def get_negligible_loss(self, baseline_loss: float) -> float:
        """Return the loss below which a table counts as solved."""

    @abstractmethod
    def compute_loss(self, predictions: np.ndarray, rows: LabeledRows) -> float: ...

    @abstractmethod
    def project(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return each row's projection, as defined in the class docstring."""

    @abstractmethod
    def compute_row_losses(self, projections: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def compute_mixture_gains(
        self, projections: np.ndarray, mixture: np.ndarray, weight: float
    ) -> np.ndarray:
        """Return each row's negative loss gradient in a model's `weight` within a `mixture`."""

    @abstractmethod
    def fit_calibrator(self, predictions: np.ndarray, rows: LabeledRows) -> Calibrator: ...

    @abstractmethod
    def fit_greedy_weights(self, projections: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
        """Select mixture weights greedily. `projections` has a row for each model."""

    @abstractmethod
    def fit_regularized_weights(
        self,
        projections: np.ndarray,
        row_weights: np.ndarray,
        families: np.ndarray,
        costs: np.ndarray,
    ) -> np.ndarray:
        """Fit sparse mixture weights, with a prior that favors diverse and fast models."""

    @abstractmethod
    def fit_combiner(
        self,
        predictions: Sequence[np.ndarray],
        weights: np.ndarray,
        rows: LabeledRows,
        relative_costs: np.ndarray,
    ) -> tuple[Calibrator, np.ndarray]:
        """Fit the calibrator of a mixture, and a contrast (stacking coefficient) for each model."""

    @abstractmethod
    def compute_residuals(self, predictions: np.ndarray | None, rows: LabeledRows) -> np.ndarray:
        """Return a vector whose squared norm is the mean squared error; None is the baseline."""

    @abstractmethod
    def compute_diagnostics(
        self, predictions: np.ndarray, rows: LabeledRows, decision_weights: np.ndarray
    ) -> Any:
        """Summarize the errors for the report, without keeping any row."""

    @abstractmethod
    def create_scorer(
        self,
        scoring: Any,
        get_feature_rows: Callable[[np.ndarray], Any],
        probe: ValidationSet,
        rows: ValidationSet,
    ) -> Scorer:
        """Create a scorer, try it on the `probe` rows, and raise if it is undefined on `rows`."""


def select_best_option(
    options: Sequence[Option], score: Callable[[Option], float], is_expired: Callable[[], bool]
) -> Option:
    """Return the highest-scoring option of those tried in time; the earliest one on a tie."""
    best, best_score = options[0], -np.inf
    for option in options if len(options) > 1 else ():
        if is_expired():
            break
        if (value := score(option)) > best_score:
            best, best_score = option, value
    return best
