"""Evaluating a cell (one candidate on one table), and caching the result."""

import hashlib
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from metaml._core.serialization import FileFormat
from metaml._core.threads import limit_blas_to_one_thread, suppress_warnings
from metaml._core.trials import Candidate, Curve, Shape
from metaml.data import (
    DataOptions,
    FitInputs,
    ValidationSet,
    build_training_data,
    shuffle_stratified,
    take_rows,
    to_source,
)
from metaml.data.splits import estimate_fold_seconds
from metaml.engine import EarlyStopping, Job, run_job
from metaml.knowledge import CostModel, create_objective
from metaml.knowledge_build._tables import TableSource
from metaml.learners import BUILT_IN, BUILT_IN_BY_TASK
from metaml.storage import read_if_intact

MAX_TEST_ROWS = 4000
MIN_TRAINING_ROWS = 3500
# Small tables run more folds, since one fold's estimate is too noisy.
VALIDATION_ROWS, MAX_FOLDS = 250, 3
# Rows are subsampled until a typical model trains in this fraction of cell_seconds.
TYPICAL_TIME_FRACTION = 0.3
# One file has separate results for each task.
DIGEST_SUFFIXES = {"classification": "", "regression": " regression"}


@dataclass(frozen=True)
class Cell:
    validation_predictions: np.ndarray
    test_predictions: np.ndarray  # from each fold's model
    seconds: float  # CPU time of one fold
    train_row_count: int
    truncated: bool
    curve: Curve
    error: str


FORMAT = FileFormat("metaml build cache entry", version=1)


class TableEvaluator:
    """A table split into training and test rows, with its directory in the cache."""

    def __init__(
        self, table: TableSource, cache_directory: Path, default_cell_seconds: float
    ) -> None:
        self.table = table
        self._cell_seconds = cell_seconds = table.cell_seconds or default_cell_seconds
        try:
            X, y = table.read()
        except OSError as error:  # unlike a cache error, this affects only one table
            raise ValueError(str(error)) from error
        X = to_source(X)
        objective, labels = create_objective(y, table.task)
        self.objective, self._learners = objective, BUILT_IN_BY_TASK[table.task]
        # Every stratum occurs at the start of this order, so the test rows come from the end.
        order = shuffle_stratified(objective.get_strata(labels), np.random.default_rng(0))
        test_row_count = min(len(order) // 3, MAX_TEST_ROWS)
        shape = Shape(len(order) - test_row_count, min(X.shape[1], 200), objective.output_count)
        while (
            shape.row_count > MIN_TRAINING_ROWS
            and estimate_fold_seconds(shape) > TYPICAL_TIME_FRACTION * cell_seconds
        ):
            shape = shape._replace(row_count=int(0.9 * shape.row_count))
        train, test = order[: shape.row_count], order[len(order) - test_row_count :]
        strata, weights = objective.get_strata(labels[train]), np.ones(len(train))
        inputs = FitInputs(
            take_rows(X, train),
            labels[train],
            strata,
            objective.output_count,
            weights,
            loss=objective.training_loss,
        )
        self.data = build_training_data(inputs, DataOptions())
        self.test_table = self.data.columns.schema.read(take_rows(X, test))
        self.test_rows = ValidationSet(test, labels[test], np.ones(len(test)), np.zeros(len(test)))
        max_folds = min(MAX_FOLDS, len(self.data.cv.splits))
        self.fold_count = int(
            np.clip(VALIDATION_ROWS // len(self.data.get_validation_set(1)), 1, max_folds)
        )
        self.validation = self.data.get_validation_set(self.fold_count)
        self.cost_model = CostModel(
            self._learners, self.data.dataset.table, self.data.fold_shape, {}
        )
        settings = f" {cell_seconds}{DIGEST_SUFFIXES[table.task]}"
        self.name = f"{table.name}-{_compute_digest(table.content + settings.encode())}"
        self._directory = cache_directory / self.name

    def evaluate_cell(self, candidate: Candidate) -> Cell:
        """Return the cached result, or evaluate `candidate` and cache it."""
        path = self._directory / f"{format_cell_name(candidate)}.zip"
        if cached := read_if_intact(FORMAT, path, Cell):
            return cached
        with suppress_warnings(), limit_blas_to_one_thread():
            cell = self._evaluate_candidate(candidate)
        if not cell.error:
            self._directory.mkdir(parents=True, exist_ok=True)
            FORMAT.write(path, cell)
        return cell

    def calibrate_predictions(self, cell: Cell) -> tuple[np.ndarray, np.ndarray]:
        """Return calibrated predictions for the validation rows and for the test rows."""
        calibration = self.objective.fit_calibrator(cell.validation_predictions, self.validation)
        return calibration.apply(cell.validation_predictions), calibration.apply(
            cell.test_predictions.mean(axis=0)
        )

    def _evaluate_candidate(self, candidate: Candidate) -> Cell:
        row_count = (
            self.cost_model.find_max_row_count(candidate, self._cell_seconds / 2)
            or self.cost_model.min_row_count
        )
        learner, results = self._learners[candidate.learner], []
        # CPU time, so that other load on the machine does not truncate runs.
        limits = (row_count, self._cell_seconds, time.thread_time)
        early_stopping = EarlyStopping("patience")
        for fold in range(self.fold_count):
            job = Job(
                learner,
                candidate.params,
                self.objective,
                fold,
                fold,
                *limits,
                early_stopping=early_stopping,
            )
            results.append(run_job(self.data.dataset, self.data.cv.splits, job))
            if error := results[-1].error:
                return Cell(np.empty(0), np.empty(0), 0.0, row_count, False, Curve(), error)
        seconds = max(sum(result.seconds for result in results), 1e-4) / self.fold_count
        return Cell(
            np.vstack([result.predictions for result in results if result.predictions is not None]),
            np.array(
                [r.pipeline.predict(self.test_table) for r in results if r.pipeline],
                np.float32,
            ),
            seconds,
            row_count,
            any(result.is_time_limited for result in results),
            results[0].curve,
            error="",
        )


def format_cell_name(candidate: Candidate) -> str:
    revision = BUILT_IN[candidate.learner].revision
    return f"{candidate.learner}-{revision}-{_compute_digest(candidate.key.encode())}"


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
