"""The fitted ensemble, which predicts without any of the search's code."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np

from metaml._core.threads import limit_blas_to_one_thread
from metaml._core.trials import Params
from metaml.data import Table
from metaml.learners import FittedPipeline
from metaml.objectives import Calibrator


@dataclass(frozen=True)
class Member:
    """The models of one trial: those of its folds, and any that were refitted on all rows."""

    trial: int
    learner: str
    weight: float
    params: Params = field(repr=False)
    pipelines: list[FittedPipeline] = field(repr=False)
    pipeline_weights: list[float] = field(repr=False)
    calibration: Calibrator = field(repr=False)
    contrast: float = 0.0  # its stacking coefficient

    @property
    def influence(self) -> float:
        """The approximate sensitivity of the ensemble's prediction to this member's."""
        return self.weight + abs(self.contrast)

    def limit_pipelines(self, count: int) -> "Member":
        """Return a copy with only the `count` pipelines of highest weight."""
        # Ties start at a different fold for each member, so that together they cover all rows.
        size = len(self.pipelines)
        tie_ranks = (np.arange(size) - self.trial) % size
        kept = np.lexsort((tie_ranks, np.negative(self.pipeline_weights)))[:count]
        weights = np.take(self.pipeline_weights, kept)
        pipelines = [self.pipelines[index] for index in kept]
        return replace(
            self, pipelines=pipelines, pipeline_weights=(weights / weights.sum()).tolist()
        )

    def average_predictions(self, predictions: Iterator[np.ndarray]) -> np.ndarray:
        """Consume one prediction for each pipeline, and return their calibrated average."""
        average = sum(weight * next(predictions) for weight in self.pipeline_weights)
        return self.calibration.apply(np.asarray(average, dtype=np.float64))


@dataclass(frozen=True)
class Ensemble:
    members: list[Member]
    calibration: Calibrator = field(repr=False)
    decision_weights: np.ndarray = field(repr=False)  # see `Scorer`

    @property
    def weights(self) -> np.ndarray:
        return np.array([member.weight for member in self.members])

    def predict(self, table: Table, thread_count: int = 1) -> np.ndarray:
        pipelines = [pipeline for member in self.members for pipeline in member.pipelines]
        with limit_blas_to_one_thread(), ThreadPoolExecutor(thread_count) as executor:
            map_all: Callable[..., Iterator[np.ndarray]] = executor.map if thread_count > 1 else map
            predictions = map_all(lambda pipeline: pipeline.predict(table), pipelines)
            return self.calibration.combine(
                (member.average_predictions(predictions), member.weight, member.contrast)
                for member in self.members
            )
