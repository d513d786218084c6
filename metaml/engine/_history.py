"""The finished trials of a search, and the pool of those that may enter the ensemble."""

import logging
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from metaml._core.clock import TimeBudget
from metaml._core.trials import Curve, FinishedTrial, Trial
from metaml.data import TrainingData
from metaml.engine._config import EngineConfig
from metaml.engine._job import FoldResult
from metaml.engine._running_trial import RunningTrial
from metaml.engine._stagnation import StagnationDetector
from metaml.ensemble import Pool
from metaml.learners import FittedPipeline
from metaml.objectives import Objective, Scorer

logger = logging.getLogger("metaml")

# Called with a new or refitted trial, and the numbers of the trials whose models are still needed.
Listener = Callable[[FinishedTrial, Collection[int]], None]


class TrialHistory:
    def __init__(
        self,
        data: TrainingData,
        objective: Objective,
        scorer: Scorer,
        budget: TimeBudget,
        config: EngineConfig = EngineConfig(),
    ) -> None:
        self.objective, self.scorer = objective, scorer
        self._data, self._budget, self._config = data, budget, config
        self.trials: list[Trial] = []
        self.fold_count: int | None = None  # how many of the splits each trial runs
        self.first_fold = data.get_validation_set(1)
        self.pool = self._create_pool(1)
        self.pooled: dict[int, FinishedTrial] = {}
        # Trials of a checkpoint that an untimed search has yet to reach, by number.
        self.restored: dict[int, FinishedTrial] = {}
        self.refit_errors: dict[int, str] = {}
        self.listeners: list[Listener] = []
        baseline = objective.predict_baseline(data.dataset, len(self.first_fold))
        self.baseline_loss = objective.compute_loss(baseline, self.first_fold)
        negligible_loss = objective.get_negligible_loss(self.baseline_loss)
        self._stagnation = StagnationDetector(negligible_loss, config.stagnation)

    @property
    def is_timed(self) -> bool:
        return self._budget.is_timed

    @property
    def has_stagnated(self) -> bool:
        return self._stagnation.has_stagnated(len(self.trials), len(self.pool.rows))

    def set_fold_count(self, fold_count: int | None) -> None:
        """Has no effect once a trial is in the pool, since all must validate on the same rows."""
        if fold_count and not self.pooled:
            self.fold_count, self.pool = fold_count, self._create_pool(fold_count)

    def close_trial(self, running: RunningTrial) -> Trial:
        if running.restored:
            return self.add_trial(self.restored.pop(running.number)).trial
        finished = self.add_trial(self._summarize_trial(running))
        self._notify_listeners(finished)
        trial = finished.trial
        outcome = trial.cause or f"score {trial.score:.5g}"
        logger.info(
            "Trial %d, %s, %s: %s", trial.number, trial.candidate.learner, trial.status, outcome
        )
        return trial

    def add_trial(self, finished: FinishedTrial) -> FinishedTrial:
        """Add a trial of this run or of a checkpoint, and return it with its loss and score."""
        if finished.predictions is not None:
            self.set_fold_count(finished.fold_count)
            entry = self.pool.add_trial(finished)
            finished = replace(
                finished, trial=replace(finished.trial, loss=entry.loss, score=entry.score)
            )
            self._update_refits(finished)
            pooled = self.pooled | {finished.trial.number: finished}
            self.pooled = {number: pooled[number] for number in self.pool.entries}
            self._record_progress()
        self.trials.append(finished.trial)
        return finished

    def add_refit(self, number: int, pipeline: FittedPipeline) -> None:
        if finished := self.pooled.get(number):
            refits, elapsed = [*finished.refits, pipeline], self._budget.elapsed_seconds
            self.pooled[number] = finished = replace(
                finished, refits=refits, elapsed_seconds=elapsed
            )
            self._update_refits(finished)
            self._notify_listeners(finished)

    def _create_pool(self, fold_count: int) -> Pool:
        return Pool(
            self._data.get_validation_set(fold_count),
            self.objective,
            self.scorer,
            self._config.ensemble,
            self._data.cv.is_time_ordered,
            lambda: self._budget.remaining_seconds < 0,
            is_constrained=self._data.dataset.constraints is not None,
        )

    def _summarize_trial(self, running: RunningTrial) -> FinishedTrial:
        results = [running.results[fold] for fold in sorted(running.results)]
        stop = results[0].stop if results else None
        trial = Trial(
            running.number,
            running.candidate,
            running.status,
            running.cause,
            running.estimated_loss,
            score=np.nan,
            seconds=sum(result.seconds for result in results),
            fold_seconds=running.fold_seconds
            if self._budget.is_timed
            else running.expected_seconds,
            finished_at=self._budget.elapsed_seconds,
            curve=results[0].curve if results else Curve(),
            forecast=stop.forecast if stop else None,
            train_row_count=running.max_rows,
        )
        finished = FinishedTrial(trial, len(results), trial.finished_at)
        return self._attach_models(finished, running, results) if running.is_active else finished

    def _attach_models(
        self, finished: FinishedTrial, running: RunningTrial, results: list[FoldResult]
    ) -> FinishedTrial:
        pipelines = [result.pipeline for result in results]
        if running.candidate.is_inherited:  # later folds started from the same models again
            pipelines = pipelines[-len(running.parent_pipelines) :]
        # On few rows, one fold's best step may be several times another's.
        median_result = sorted(results, key=lambda result: result.curve.best_step)[
            len(results) // 2
        ]
        last_result = results[-1]
        if self._data.cv.is_time_ordered:  # the other folds' models were trained on older rows
            last_train_rows = [train[-1] for train, _ in self._data.cv.splits[: len(results)]]
            median_result = last_result = results[int(np.argmax(last_train_rows))]
            pipelines = [last_result.pipeline]
        return replace(
            finished,
            pipelines=pipelines,
            predictions=_stack_folds([result.predictions for result in results]),
            cross_fitted_predictions=_stack_folds([r.cross_fitted_predictions for r in results]),
            refit_params=median_result.refit_params,
            latency_seconds=float(np.median([result.latency_seconds for result in results])),
            prediction_cost=last_result.pipeline.prediction_cost if last_result.pipeline else None,
            # With more folds, there was time to validate a longer run instead.
            resume_on_refit=last_result.is_resumable
            and len(results) <= self._config.refit.max_resumed_fold_count,
        )

    def _record_progress(self) -> None:
        assert self.pool.incumbent
        weights = self.pool.rows.weights
        row_losses = self.objective.compute_row_losses(self.pool.incumbent.ensemble_projections)
        self._stagnation.record_losses(row_losses * weights / weights.mean(), len(self.trials) + 1)

    def _update_refits(self, finished: FinishedTrial) -> None:
        config = self._config.refit
        weight = config.pipeline_weight
        if finished.resume_on_refit:
            # The less noise a table has, the more of a model's loss further training removes.
            loss_ratio = self.baseline_loss / max(finished.trial.loss, 1e-9)
            weight = float(
                np.clip(config.resumed_weight_scale * loss_ratio, *config.resumed_weight_range)
            )
        self.pool.set_refits(finished.trial.number, finished.refits, weight)

    def _notify_listeners(self, finished: FinishedTrial) -> None:
        for listener in self.listeners:
            listener(finished, self.pooled.keys() | self.restored.keys())


def _stack_folds(parts: list[np.ndarray | None]) -> np.ndarray | None:
    """Stack the folds' arrays; None unless every fold has one."""
    arrays = [part for part in parts if part is not None]
    return np.vstack(arrays) if len(arrays) == len(parts) else None
