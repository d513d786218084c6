"""The policy for a search without a time budget."""

import math

from metaml.engine._running_trial import RunningTrial
from metaml.engine._search_state import SearchState
from metaml.engine.policies._actions import (
    Action,
    CloseTrial,
    RestoreTrial,
    RunFold,
    RunRefit,
    StartTrial,
    Wait,
)
from metaml.engine.policies._base import SchedulingPolicy
from metaml.engine.policies._fold_count import count_required_folds
from metaml.ensemble import Incumbent


class DeterministicPolicy(SchedulingPolicy):
    """Gives the same model for any number of slots and any order in which jobs finish.

    Trials close in the order of their numbers, each is proposed after a fixed set of earlier ones
    has closed, and refits start after the last. No decision reads the clock.
    """

    def choose_initial_fold_count(self) -> int:
        cv = self._context.data.cv
        is_small = len(cv.splits[0][0]) <= self._config.fold_count.max_untimed_full_cv_rows
        if cv.requires_all_folds or is_small:
            return len(cv.splits)
        return count_required_folds(self._context, min_rows=1)

    def choose_action(self, state: SearchState) -> Action | None:
        if state.has_free_slot and (action := self._choose_work(state)):
            return action
        return Wait(self._config.time.poll_seconds) if state.running_jobs else None

    def plan_fold(self, state: SearchState, trial: RunningTrial) -> RunFold:
        return RunFold(trial.number, math.inf, trial.expected_seconds)

    def should_skip_ensemble_tuning(self, search_end_seconds: float) -> bool:
        return False

    def _get_incumbent(self, state: SearchState, trial: RunningTrial) -> Incumbent | None:
        return trial.incumbent

    def _compute_time_fraction(self, state: SearchState, slot_seconds: float) -> float:
        return 0.0

    def _choose_work(self, state: SearchState) -> Action | None:
        if trial := state.find_trial_with_pending_fold():
            return self.plan_fold(state, trial)
        is_restorable = state.trial_count in state.history.restored
        has_next_trial = is_restorable or state.can_start_trial
        if len(state.open_trials) > (self._config.max_open_untimed_trials if has_next_trial else 0):
            oldest = next(iter(state.open_trials.values()))
            return CloseTrial(oldest.number) if oldest.is_finished(state.fold_count) else None
        if has_next_trial:
            return RestoreTrial() if is_restorable else StartTrial(math.inf)
        due = self._refits.list_due_refits(state, math.inf)
        return RunRefit(due[0].trial_number, math.inf, due[0].seconds) if due else None
