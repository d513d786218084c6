"""The policy for a search with a time budget."""

import math

from metaml.engine._running_trial import RunningTrial
from metaml.engine._search_state import SearchState
from metaml.engine.policies._actions import Action, CloseTrial, RunFold, RunRefit, StartTrial, Wait
from metaml.engine.policies._base import SchedulingPolicy
from metaml.engine.policies._context import PolicyContext
from metaml.engine.policies._fold_count import TimedFoldCountPlanner
from metaml.engine.policies._time_allocation import TimeAllocator
from metaml.ensemble import Incumbent


class TimedPolicy(SchedulingPolicy):
    """Keeps every slot busy, uses results as they arrive, and reserves time for refits."""

    def __init__(self, context: PolicyContext) -> None:
        super().__init__(context)
        self._time = TimeAllocator(context)
        self._folds = TimedFoldCountPlanner(context, self._time)

    def choose_initial_fold_count(self) -> int | None:
        return self._folds.choose_initial_fold_count()

    def choose_action(self, state: SearchState) -> Action | None:
        is_first_fold_phase = state.history.fold_count is None
        if is_first_fold_phase and self._folds.is_first_fold_phase_over(state):
            return self._folds.end_first_fold_phase(state)
        for trial in () if is_first_fold_phase else state.open_trials.values():
            if trial.is_finished(state.fold_count):
                return CloseTrial(trial.number)
        if state.has_free_slot and (action := self._choose_job(state)):
            return action
        if not state.running_jobs:
            return self._folds.end_first_fold_phase(state) if is_first_fold_phase else None
        timeout = self._time.get_remaining_timeout(state)
        return Wait(min(timeout, self._config.time.poll_seconds)) if timeout > 0 else None

    def plan_fold(self, state: SearchState, trial: RunningTrial) -> RunFold:
        pending_fold_count = state.fold_count - trial.started_fold_count
        round_count: float = math.ceil(pending_fold_count / state.slot_count)
        if self._context.data.cv.is_time_ordered and not state.started_refits:
            # A promoted trial's `fold_timeout_seconds` assumed one fold, and leaves no refit time.
            round_count += self._config.time.refit_fold_equivalents
        timeout = min(trial.fold_timeout_seconds, self._time.remaining_seconds / round_count)
        if state.trial_count == 1 and not trial.started_fold_count:
            timeout = max(timeout, self._time.min_first_job_seconds)
        return RunFold(trial.number, timeout, trial.fold_seconds)

    def should_skip_ensemble_tuning(self, search_end_seconds: float) -> bool:
        # A resumed fit may start with its budget spent, and still needs a tuned threshold.
        deadline = max(self.budget.seconds, search_end_seconds + self._time.reserve_seconds)
        return self.budget.elapsed_seconds > deadline + self._config.time.ensemble_grace_seconds

    def _get_incumbent(self, state: SearchState, trial: RunningTrial) -> Incumbent | None:
        return state.history.pool.incumbent

    def _compute_time_fraction(self, state: SearchState, slot_seconds: float) -> float:
        return self._time.compute_time_fraction(state, slot_seconds)

    def _choose_job(self, state: SearchState) -> Action | None:
        remaining, config = self._time.remaining_seconds, self._config.refit
        if self._time.min_first_job_seconds and not state.trial_count and state.can_start_trial:
            timeout = self._time.compute_fold_timeout(state, reserved_slot_seconds=0.0)
            return StartTrial(max(timeout, self._time.min_first_job_seconds))
        if remaining < self._config.time.min_fold_timeout_seconds:
            return None
        if self._context.data.cv.is_time_ordered and (urgent := self._plan_first_refit(state)):
            return urgent
        if trial := state.find_trial_with_pending_fold():
            return self.plan_fold(state, trial)
        if not (due := self._refits.list_due_refits(state, remaining)):
            return self._plan_trial(state, reserved_seconds=0.0, min_timeout=0.0)
        refit = RunRefit(due[0].trial_number, remaining, due[0].seconds)
        max_reserve = self._refits.get_max_reserve_seconds(state) * state.slot_count
        reserve = min(sum(entry.seconds for entry in due), max_reserve)
        if config.urgent_fraction * remaining < refit.expected_seconds <= reserve:
            return refit
        # A trial with a much shorter timeout than the members' is unlikely to enter the ensemble.
        min_timeout = config.min_trial_timeout_ratio * refit.expected_seconds
        return self._plan_trial(state, reserve, min_timeout) or refit

    def _plan_first_refit(self, state: SearchState) -> RunRefit | None:
        """Plan a member's first refit, if none has started yet or the due ones are urgent."""
        remaining = self._time.remaining_seconds
        due = self._refits.list_due_refits(state, remaining)
        due = [refit for refit in due if not state.count_refits(refit.trial_number)]
        fraction = self._time.compute_time_fraction(state, sum(refit.seconds for refit in due))
        is_urgent = fraction > self._config.refit.time_ordered_urgent_fraction
        if due and (is_urgent or not state.started_refits):
            return RunRefit(due[0].trial_number, remaining, due[0].seconds)
        return None

    def _plan_trial(
        self, state: SearchState, reserved_seconds: float, min_timeout: float
    ) -> StartTrial | None:
        if not state.can_start_trial:
            return None
        timeout = self._time.compute_fold_timeout(state, reserved_seconds)
        is_long_enough = timeout >= max(min_timeout, self._config.time.min_fold_timeout_seconds)
        return StartTrial(timeout) if is_long_enough else None
