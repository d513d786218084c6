"""Measure and extrapolate how a model's score grows with the number of training rows."""

import math
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metaml._core.threads import suppress_warnings
from metaml.curves import RowsNeeded, rows_needed
from metaml.data import TrainingData
from metaml.engine import FoldResult, Job, LocalExecutor
from metaml.learners import Learner
from metaml.objectives import Scorer
from metaml.results import FitResult

HALVING_COUNT, MIN_SIZE_COUNT = 5, 3
MIN_TRAINING_ROWS, MIN_VALIDATION_ROWS = 15, 2000


@dataclass
class SampleSizeAnalysis:
    """Holds the encoded training rows, so it is never pickled or saved."""

    result: FitResult
    data: TrainingData
    learner: Learner  # of the member with the highest weight
    scorer: Scorer
    slot_count: int

    def forecast_rows_needed(self, target_score: float) -> RowsNeeded:
        return rows_needed(
            *self._curve, target_score, perfect=self.scorer.max_score, random_state=0
        )

    @cached_property
    def _curve(self) -> tuple[np.ndarray, np.ndarray]:
        """The leading member's scores, shifted to pass through the ensemble's at the full size."""
        sizes = self.data.fold_shape.row_count // 2 ** np.arange(HALVING_COUNT + 1)[::-1]
        sizes = sizes[sizes >= max(MIN_TRAINING_ROWS, 2 * self.result.objective.output_count)]
        row_count = len(self.data.dataset)
        if len(sizes) < MIN_SIZE_COUNT:
            raise ValueError(f"{row_count} rows are too few to show how the score grows with rows.")
        scores = self._measure_scores(sizes.tolist())
        return sizes * row_count / sizes[-1], scores + self.result.validation_score - scores[-1]

    def _measure_scores(self, sizes: list[int]) -> np.ndarray:
        data, params = self.data, self.result.ensemble.members[0].params
        required_folds = math.ceil(MIN_VALIDATION_ROWS / len(data.cv.splits[0][1]))
        folds = range(min(required_folds, len(data.cv.splits)))
        with (
            suppress_warnings(),
            closing(LocalExecutor(data.dataset, data.cv.splits, self.slot_count)) as executor,
        ):
            futures = [
                [
                    executor.submit(
                        Job(self.learner, params, self.result.objective, fold, fold, size)
                    )
                    for fold in folds
                ]
                for size in sizes
            ]
            return np.array(
                [self._score_folds([future.result() for future in row]) for row in futures]
            )

    def _score_folds(self, results: list[FoldResult]) -> float:
        if errors := [result.error for result in results if result.error]:
            raise RuntimeError(f"{self.learner.name} failed on a sample of the rows: {errors[0]}")
        rows = self.data.get_validation_set(len(results))
        predictions = np.vstack([r.predictions for r in results if r.predictions is not None])
        calibrated = self.result.objective.fit_calibrator(predictions, rows).apply(predictions)
        return self.scorer(calibrated, rows, self.result.ensemble.decision_weights)
