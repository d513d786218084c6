"""The result of a fit, as plain data."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from metaml._core.resources import get_cpu_count
from metaml._core.trials import Trial
from metaml.background import BackgroundSummary
from metaml.data import Columns, Table, ValidationSet
from metaml.ensemble import Ensemble, IntervalModel
from metaml.knowledge import PastTable
from metaml.objectives import Objective
from metaml.objectives.evaluation import Evaluation
from metaml.objectives.regression import RegressionObjective

ObjectiveType = TypeVar("ObjectiveType", bound=Objective)

MIN_THREADED_ROWS = 200
# Rows are predicted in chunks, so that memory does not grow with the batch.
MAX_CHUNK_ROWS, MAX_CHUNK_CELLS = 20_000, 400_000


@dataclass(frozen=True)
class OutOfFoldPredictions:
    """The ensemble's encoded, cross-fitted predictions. They are row data, and are never stored."""

    rows: ValidationSet
    predictions: np.ndarray


@dataclass(frozen=True)
class FitSummary:
    """What the report states about the arguments of `fit` and the out-of-fold predictions."""

    target_name: str | None
    row_count: int
    used_row_count: int  # those of nonzero weight, or a sample of them
    validated_row_count: int
    is_weighted: bool
    monotonic_signs: dict[int, int]  # by column index, for the constrained columns
    evaluation: Evaluation


@dataclass(frozen=True)
class DecisionOutcome:
    """The out-of-fold results that depend on a classifier's threshold."""

    validation_score: float
    confusion: np.ndarray


@dataclass(frozen=True)
class FitResult(Generic[ObjectiveType]):
    columns: Columns
    objective: ObjectiveType
    ensemble: Ensemble
    scoring: str  # the scorer's name
    validation_score: float
    diagnostics: Any  # the objective's summary of the out-of-fold predictions
    trials: list[Trial]
    nearest_tables: dict[str, float]
    dataset_record: PastTable
    seconds: float
    validation_scheme: str | None  # None in a file of format version 1
    validation_reason: str
    time_column: Any  # the name of the column that ordered the validation splits, or None
    # Hashes of the rows and groups that the models were trained on; only with `warm_start`.
    training_row_hashes: np.ndarray | None = None
    cell_widths: np.ndarray | None = None  # of the grid behind the approximate hashes
    intervals: IntervalModel | None = None  # only for regression
    summary: FitSummary | None = None  # None in a file of format version 1 or 2
    # While a threshold is set, the results without it, which removing the threshold restores.
    default_outcome: DecisionOutcome | None = None
    background: BackgroundSummary | None = None  # None if it is unusable, or before version 3

    @property
    def reads_source(self) -> bool:
        """Whether a member reads the user's rows, including columns that the schema dropped."""
        return any(
            getattr(member.pipelines[0].predictor, "uses_source", False)
            for member in self.ensemble.members
        )

    def predict(self, X: object, n_jobs: int | None) -> np.ndarray:
        """Return encoded predictions of shape (row_count, output_count)."""
        return np.vstack([predictions for _, predictions in self._predict_chunks(X, n_jobs)])

    def predict_quantiles(
        self: "FitResult[RegressionObjective]", X: object, levels: np.ndarray, n_jobs: int | None
    ) -> np.ndarray:
        """Return quantiles in the units of y, of shape (row_count, level_count)."""
        objective, intervals = self.objective, self.intervals
        assert intervals is not None
        chunks = [
            intervals.predict_quantiles(table, objective.clip_predictions(predictions), levels)
            for table, predictions in self._predict_chunks(X, n_jobs)
        ]
        return objective.scaler.decode_predictions(np.vstack(chunks))

    def _predict_chunks(self, X: object, n_jobs: int | None) -> Iterator[tuple[Table, np.ndarray]]:
        """Yield each chunk of encoded rows with its predictions."""
        size = min(MAX_CHUNK_ROWS, MAX_CHUNK_CELLS // self.objective.output_count)
        for table in self.columns.read_chunks(X, size, self.reads_source):
            thread_count = get_cpu_count(n_jobs) if len(table) >= MIN_THREADED_ROWS else 1
            yield table, self.ensemble.predict(table, thread_count)
