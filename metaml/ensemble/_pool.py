"""The completed trials that may enter the ensemble, and a provisional ensemble of them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from metaml._core.trials import FinishedTrial
from metaml.data import ValidationSet, subsample_rows
from metaml.ensemble._config import EnsembleConfig
from metaml.ensemble._fitted import Member
from metaml.learners import FittedPipeline
from metaml.objectives import Objective, Scorer


@dataclass(frozen=True)
class Incumbent:
    """What a new trial is compared with. The arrays have an entry for each validation row."""

    ensemble_projections: np.ndarray
    best_row_losses: np.ndarray  # of the best single trial
    best_loss: float

    def compute_best_loss(self, first_rows: ValidationSet) -> float:
        """Compute the best trial's loss on a prefix of the validation rows."""
        losses = self.best_row_losses[: len(first_rows)]
        return float(np.average(losses, weights=first_rows.weights))


@dataclass
class PoolEntry:
    member: Member
    predictions: np.ndarray  # calibrated
    cross_fitted_predictions: np.ndarray | None  # not calibrated
    projections: np.ndarray
    loss: float
    score: float
    latency_seconds: float
    prediction_cost: float
    fold_pipelines: list[FittedPipeline]
    is_refitted: bool = False


class Pool:
    """With `is_time_ordered`, refits replace a member's fold models, which lack the newest rows.

    With `is_constrained`, the models are monotonic, and their ensemble must be too.
    """

    def __init__(
        self,
        rows: ValidationSet,
        objective: Objective,
        scorer: Scorer,
        config: EnsembleConfig = EnsembleConfig(),
        is_time_ordered: bool = False,
        is_expired: Callable[[], bool] = lambda: False,
        is_constrained: bool = False,
    ) -> None:
        self.rows, self.objective, self.scorer, self.config = rows, objective, scorer, config
        self.is_constrained = is_constrained
        self.entries: dict[int, PoolEntry] = {}  # by trial number, as are the weights
        self.greedy_weights: dict[int, float] = {}
        self.incumbent: Incumbent | None = None
        self._is_time_ordered, self._is_expired = is_time_ordered, is_expired
        self._decision_weights: np.ndarray | float = 1.0
        self._expected_weights: dict[int, float] | None = {}

    @property
    def eligible_entries(self) -> list[PoolEntry]:
        """The entries that the final ensemble may use."""
        entries = [entry for entry in self.entries.values() if entry.member.pipelines]
        refitted = [entry for entry in entries if entry.is_refitted]
        return refitted if self._is_time_ordered and refitted else entries

    @property
    def expected_weights(self) -> dict[int, float]:
        """The nonzero weights that the final ensemble would have."""
        if self._expected_weights is None:
            strata, entries = self.objective.get_strata(self.rows.labels), self.entries.values()
            max_rows = self.config.max_provisional_rows
            indices, row_weights = subsample_rows(strata, self.rows.weights, max_rows)
            weights = self.objective.fit_regularized_weights(
                np.array([entry.projections[indices] for entry in entries]),
                row_weights,
                np.array([entry.member.learner for entry in entries]),
                np.array([entry.prediction_cost for entry in entries]),
            )
            self._expected_weights = _drop_zero_weights(list(self.entries), weights)
        return self._expected_weights

    def add_trial(self, finished: FinishedTrial) -> PoolEntry:
        """Calibrate and score a trial's out-of-fold predictions. This may evict a trial."""
        assert finished.predictions is not None
        rows, trial, pipelines = self.rows, finished.trial, finished.pipelines
        calibrator = self.objective.fit_calibrator(finished.predictions, rows)
        if len(rows) >= self.config.small_validation_rows:
            predictions = calibrator.apply(finished.predictions)
        else:
            predictions = self._cross_calibrate(finished.predictions)
        loss = self.objective.compute_loss(predictions, rows)
        if self.incumbent is None or loss < self.incumbent.best_loss:
            # Predictions are calibrated, so one decision rule serves until a better trial arrives.
            self._decision_weights = self.scorer.cross_fit_decision_weights(
                predictions, rows, self._is_expired
            )
        learner, params = trial.candidate.learner, trial.candidate.params
        pipeline_weights = [1 / len(pipelines) for _ in pipelines]
        entry = self.entries[trial.number] = PoolEntry(
            Member(trial.number, learner, 0.0, params, pipelines, pipeline_weights, calibrator),
            predictions,
            finished.cross_fitted_predictions,
            self.objective.project(predictions, rows.labels).astype(np.float32),
            loss,
            self.scorer(predictions, rows, self._decision_weights),
            finished.latency_seconds,
            finished.prediction_cost or pipelines[-1].prediction_cost,
            pipelines,
        )
        self._update_incumbent([*self.greedy_weights, trial.number])
        if len(self.entries) > self.config.max_pool_size:
            del self.entries[self._choose_trial_to_evict()]
        self._expected_weights = None
        return entry

    def set_refits(self, number: int, refits: list[FittedPipeline], refit_weight: float) -> None:
        """Give each refit `refit_weight` within its member, where a fold's model has 1."""
        if refits and (entry := self.entries.get(number)):
            folds = [] if self._is_time_ordered else entry.fold_pipelines
            weights = np.r_[np.ones(len(folds)), np.full(len(refits), refit_weight)]
            entry.is_refitted = True
            entry.member = replace(
                entry.member,
                pipelines=[*folds, *refits],
                pipeline_weights=(weights / weights.sum()).tolist(),
            )

    def get_cross_fitted_predictions(self, entry: PoolEntry) -> np.ndarray:
        """Return calibrated predictions, from checkpoints that other rows selected if available."""
        cross_fitted = entry.cross_fitted_predictions
        return entry.predictions if cross_fitted is None else self._cross_calibrate(cross_fitted)

    def _choose_trial_to_evict(self) -> int:
        """Choose the worst trial outside the provisional ensemble, from a large family."""
        family_sizes = Counter(entry.member.learner for entry in self.entries.values())

        def rank_trial(number: int) -> tuple[int, float]:
            entry = self.entries[number]
            return min(
                family_sizes[entry.member.learner], self.config.large_family_size
            ), entry.loss

        return max((n for n in self.entries if n not in self.greedy_weights), key=rank_trial)

    def _cross_calibrate(self, predictions: np.ndarray) -> np.ndarray:
        """On few rows, in-sample calibration would bias the best of many trials."""
        calibrated = np.empty_like(predictions)
        for held_out in self.rows.split_for_cross_fitting():
            calibrator = self.objective.fit_calibrator(
                predictions[~held_out], self.rows.take(~held_out)
            )
            calibrated[held_out] = calibrator.apply(predictions[held_out])
        return calibrated

    def _update_incumbent(self, numbers: list[int]) -> None:
        projections = np.array([self.entries[number].projections for number in numbers])
        weights = self.objective.fit_greedy_weights(projections, self.rows.weights)
        self.greedy_weights = _drop_zero_weights(numbers, weights)
        best = min(self.entries.values(), key=lambda entry: entry.loss)
        best_row_losses = self.objective.compute_row_losses(best.projections)
        self.incumbent = Incumbent(weights @ projections, best_row_losses, best.loss)


def _drop_zero_weights(numbers: list[int], weights: np.ndarray) -> dict[int, float]:
    return {
        number: float(weight) for number, weight in zip(numbers, weights, strict=True) if weight
    }
