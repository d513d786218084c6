"""Turn a policy's decisions into jobs."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from metaml._core.trials import Candidate, Curve, Trial
from metaml.curves import FinishedRun
from metaml.data import TrainingData
from metaml.engine._config import EngineConfig
from metaml.engine._history import TrialHistory
from metaml.engine._job import EarlyStopping, Initialization, Job
from metaml.engine._running_trial import RunningTrial
from metaml.engine.policies import RunFold, RunRefit, compute_loss_threshold
from metaml.knowledge import KNOWLEDGE_BASE_ORIGIN
from metaml.learners import FittedPipeline, Learner


@dataclass(frozen=True)
class SearchSettings:
    learners: Mapping[str, Learner]
    encode_candidate: Callable[[Candidate], Sequence[float]]
    seed: int = 0
    max_trials: int | None = None
    stopping: str | None = "auto"
    max_latency_seconds: float | None = None  # of one model, for one row
    stores_optimizer_state: bool = False
    # The models of an earlier fit's members, by the negative `parent` of their candidates.
    inherited_pipelines: Mapping[int, Sequence[FittedPipeline]] = field(default_factory=dict)
    # Returns a family's curves on past tables, scaled to its best loss on this one.
    get_past_curves: Callable[[str, float], list[tuple[Candidate, Curve]]] | None = None


@dataclass(frozen=True)
class JobFactory:
    data: TrainingData
    history: TrialHistory
    settings: SearchSettings
    threads_per_job: int = 1
    config: EngineConfig = EngineConfig()

    def get_parent_pipelines(self, candidate: Candidate) -> Sequence[FittedPipeline]:
        if candidate.parent is None:
            return ()
        if candidate.is_inherited:
            return self.settings.inherited_pipelines[candidate.parent]
        # Only the parent's model of the same fold was not trained on its validation rows.
        parent = self.history.pooled.get(candidate.parent)
        has_every_fold = parent and len(parent.pipelines) == (self.history.fold_count or 1)
        return parent.pipelines if parent and has_every_fold else ()

    def create_fold_job(self, trial: RunningTrial, fold: int, action: RunFold) -> Job:
        early_stopping = EarlyStopping(self.settings.stopping, action.expected_seconds)
        if fold == 0:
            early_stopping = self._add_reference_losses(early_stopping, trial)
        initialization = None
        if parents := trial.parent_pipelines:
            initialization = Initialization(
                parents[fold % len(parents)], trial.candidate.is_inherited
            )
        job = self._create_job(trial, fold, [fold + 1], trial.max_rows, action.timeout_seconds)
        return replace(
            job,
            early_stopping=early_stopping,
            initialization=initialization,
            measures_latency=self.settings.max_latency_seconds is not None,
        )

    def create_refit_job(self, action: RunRefit, repeat: int) -> Job:
        finished = self.history.pooled[action.trial_number]
        trial = finished.trial
        is_subsampled = trial.train_row_count < self.data.fold_shape.row_count
        max_rows = trial.train_row_count if is_subsampled else len(self.data.dataset)
        should_resume = finished.resume_on_refit or trial.candidate.parent is not None
        return replace(
            self._create_job(trial, None, [0, repeat], max_rows, action.timeout_seconds),
            refit_params=finished.refit_params,
            initialization=Initialization(finished.pipelines[-1]) if should_resume else None,
        )

    def _create_job(
        self,
        trial: RunningTrial | Trial,
        fold: int | None,
        seed_key: list[int],
        max_rows: int,
        timeout_seconds: float,
    ) -> Job:
        seeds = np.random.SeedSequence([self.settings.seed, trial.number, *seed_key])
        return Job(
            self.settings.learners[trial.candidate.learner],
            trial.candidate.params,
            self.history.objective,
            fold,
            int(seeds.generate_state(1)[0] >> 1),
            max_rows,
            None if math.isinf(timeout_seconds) else timeout_seconds,
            thread_count=self.threads_per_job,
            stores_optimizer_state=self.settings.stores_optimizer_state,
            config=self.config.job,
        )

    def _add_reference_losses(self, options: EarlyStopping, trial: RunningTrial) -> EarlyStopping:
        """Let the stopping rule compare a first fold with earlier trials."""
        config, history = self.config.pruning, self.history
        is_short_run = (
            options.rule == "auto" and options.expected_seconds < config.min_stoppable_seconds
        )
        if trial.incumbent is not None and not is_short_run:
            best_loss = trial.incumbent.compute_best_loss(history.first_fold)
            threshold = compute_loss_threshold(best_loss, history.baseline_loss, config)
            options = replace(
                options, loss_threshold=threshold, screens_samples=self._should_screen(trial)
            )
        if options.rule in ("regression", "halving"):
            runs = self._list_finished_runs(trial.candidate.learner)
            encoded_params = self.settings.encode_candidate(trial.candidate)
            options = replace(options, finished_runs=runs, encoded_params=encoded_params)
        return options

    def _should_screen(self, trial: RunningTrial) -> bool:
        """Whether this is a long run on many rows, of a candidate untested on past tables."""
        config = self.config.pruning
        return (
            trial.max_rows >= config.min_screened_rows
            and trial.expected_seconds >= config.min_screened_seconds
            and trial.candidate.origin not in (KNOWLEDGE_BASE_ORIGIN, "default")
            and self.settings.stopping in ("auto", "curve_ensemble")
        )

    def _list_finished_runs(self, family: str) -> list[FinishedRun]:
        settings = self.settings
        runs = [
            (trial.candidate, trial.curve)
            for trial in self.history.trials
            if trial.candidate.learner == family and trial.status in ("complete", "pruned")
        ]
        # Halving compares losses directly, so only the regression can learn from other tables.
        if runs and settings.get_past_curves and settings.stopping == "regression":
            best_loss = min(np.nanmin(curve.losses) for _, curve in runs)
            runs += settings.get_past_curves(family, best_loss)
        return [
            FinishedRun(curve.steps, curve.losses, settings.encode_candidate(candidate))
            for candidate, curve in runs
        ]
