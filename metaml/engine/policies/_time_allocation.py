"""Divide the remaining seconds of a budget among folds and trials."""

import math

from metaml.data.splits import estimate_fold_seconds
from metaml.engine._search_state import SearchState
from metaml.engine.policies._context import PolicyContext


class TimeAllocator:
    def __init__(self, context: PolicyContext) -> None:
        self._budget, self._config = budget, config = context.budget, context.config.time
        self._is_time_ordered, shape = context.data.cv.is_time_ordered, context.data.fold_shape
        # A first fold can serve as the model, unless the user's splits must all run.
        cv = context.data.cv
        self._can_use_one_fold = not cv.requires_all_folds or len(cv.splits) == 1
        self.min_first_job_seconds = config.min_first_job_seconds if self._can_use_one_fold else 0.0
        scoring_seconds = context.scorer.estimate_ensemble_seconds(
            min(shape.row_count, config.max_scored_rows)
        )
        # The time that building the ensemble takes.
        self.reserve_seconds = (
            config.base_reserve_seconds
            + min(config.reserve_fraction * budget.seconds, config.max_proportional_reserve_seconds)
            + min(scoring_seconds, config.max_scoring_reserve_seconds)
        )
        # The fraction of the budget that one fold of a typical model takes.
        self.typical_fold_fraction = estimate_fold_seconds(shape) / (
            budget.seconds * context.threads_per_job
        )

    @property
    def remaining_seconds(self) -> float:
        """The time until training should have ended."""
        return self._budget.remaining_seconds - self.reserve_seconds

    def get_remaining_timeout(self, state: SearchState) -> float:
        """Return the time until running jobs are abandoned."""
        config, budget = self._config, self._budget
        has_first_fold = any(t.is_active and t.results for t in state.open_trials.values())
        if state.history.pooled or (has_first_fold and self._can_use_one_fold):
            return self.remaining_seconds + config.grace_seconds
        end_seconds = max(budget.seconds, state.first_job_deadline_seconds)
        return end_seconds + config.first_model_grace_seconds - budget.elapsed_seconds

    def compute_time_fraction(self, state: SearchState, slot_seconds: float) -> float:
        return slot_seconds / max(self.remaining_seconds * state.slot_count, 1e-9)

    def compute_fold_timeout(self, state: SearchState, reserved_slot_seconds: float) -> float:
        """Return the timeout for each fold of a new trial."""
        config, fold_count, slot_count = self._config, state.fold_count, state.slot_count
        is_expensive = self.typical_fold_fraction > config.expensive_fold_fraction
        max_fraction = 1.0 if is_expensive else config.max_fold_fraction
        if fold_count > 1:
            max_fraction = config.max_fold_fraction if is_expensive else config.max_trial_fraction
            max_fraction *= min(slot_count, fold_count) / fold_count
        committed = self._compute_committed_seconds(state) + reserved_slot_seconds
        uncommitted = (self.remaining_seconds * slot_count - committed) / fold_count
        # The first fold runs alone, and the others in parallel after it.
        round_count: float = 1 + math.ceil((fold_count - 1) / slot_count)
        round_count += config.refit_fold_equivalents if self._is_time_ordered else 0
        # With many folds, `max_fraction` alone must not prevent every trial from starting.
        max_seconds = max(max_fraction * self._budget.seconds, config.min_fold_timeout_seconds)
        return min(max_seconds, uncommitted, self.remaining_seconds / round_count)

    def _compute_committed_seconds(self, state: SearchState) -> float:
        """Sum the slot-seconds of running jobs, and of the unstarted folds of open trials."""
        now = self._budget.elapsed_seconds
        running = sum(max(job.expected_end_seconds - now, 0) for job in state.running_jobs.values())
        return running + sum(
            (state.fold_count - trial.started_fold_count) * trial.fold_seconds
            for trial in state.open_trials.values()
            if trial.is_active
        )
