"""Choose how many of the validation splits each trial runs."""

import math

import numpy as np

from metaml.engine._running_trial import RunningTrial
from metaml.engine._search_state import SearchState
from metaml.engine.policies._actions import SetFoldCount
from metaml.engine.policies._context import PolicyContext
from metaml.engine.policies._pruning import rank_by_ensemble_weight
from metaml.engine.policies._time_allocation import TimeAllocator


def count_required_folds(context: PolicyContext, min_rows: int) -> int:
    """Count the folds that validate on `min_rows` rows, and on enough of the rarest stratum.

    If the scorer averages over rows, all strata but the largest count as one.
    """
    strata, splits = context.data.strata, context.data.cv.splits
    counts = np.cumsum(
        [np.bincount(strata[valid], None, strata.max() + 1) for _, valid in splits], 0
    )
    if context.scorer.averages_rows:
        counts = counts.sum(axis=1, keepdims=True) - counts[:, [counts[-1].argmax()]]
    required = np.minimum(counts[-1], context.config.fold_count.min_rare_stratum_rows)
    rare_stratum_fold_count = 1 + int((counts >= required).all(axis=1).argmax())
    return min(max(rare_stratum_fold_count, math.ceil(min_rows / len(splits[0][1]))), len(splits))


class TimedFoldCountPlanner:
    """Unless a holdout suffices, trials first run one fold each, and their timings decide."""

    def __init__(self, context: PolicyContext, time: TimeAllocator) -> None:
        self._context, self._time, self._config = context, time, context.config.fold_count
        self._cv = context.data.cv
        self._min_fold_count = count_required_folds(context, self._config.min_validation_rows)

    def choose_initial_fold_count(self) -> int | None:
        config = self._config
        if self._cv.requires_all_folds:
            return len(self._cv.splits)
        is_large = len(self._cv.splits[0][1]) >= config.holdout_fold_rows
        if is_large or self._time.typical_fold_fraction > config.holdout_fold_fraction:
            return count_required_folds(self._context, config.min_holdout_rows)
        return None

    def is_first_fold_phase_over(self, state: SearchState) -> bool:
        config, budget, count = (
            self._config,
            self._context.budget,
            len(_list_evaluated_trials(state)),
        )
        is_phase_expired = budget.elapsed_seconds > config.first_fold_fraction * budget.seconds
        return count >= (
            config.min_first_fold_trial_count if is_phase_expired else config.first_fold_trial_count
        )

    def end_first_fold_phase(self, state: SearchState) -> SetFoldCount:
        evaluated, split_count = _list_evaluated_trials(state), len(self._cv.splits)
        promoted = self._select_trials_to_promote(state, evaluated)
        config = self._config
        fraction = (
            config.time_ordered_promoted_fraction
            if self._cv.is_time_ordered
            else config.promoted_fraction
        )
        slot_seconds = fraction * self._time.remaining_seconds * state.slot_count
        max_fold_count = 1 + slot_seconds / max(_sum_fold_seconds(promoted), 1e-9)
        fold_count = split_count
        if max_fold_count < split_count:  # then refits on all rows need time too
            fold_count = max(
                self._min_fold_count, int(max_fold_count - self._config.refit_fold_equivalents)
            )
        pruned = [trial for trial in evaluated if fold_count > 1 and trial not in promoted]
        return SetFoldCount(
            fold_count, *(tuple(t.number for t in part) for part in (promoted, pruned))
        )

    def _select_trials_to_promote(
        self, state: SearchState, evaluated: list[RunningTrial]
    ) -> list[RunningTrial]:
        def compute_fraction(trials: list[RunningTrial], fold_count: int) -> float:
            return self._time.compute_time_fraction(
                state, _sum_fold_seconds(trials) * (fold_count - 1)
            )

        can_promote_all = (
            compute_fraction(evaluated, len(self._cv.splits)) < self._config.promote_all_fraction
        )
        if can_promote_all or not evaluated or not self._context.allows_pruning:
            return evaluated
        promoted: list[RunningTrial] = []
        for trial in rank_by_ensemble_weight(
            evaluated, state.history, self._config.min_promoted_weight
        ):
            if compute_fraction([*promoted, trial], self._min_fold_count) < 1:
                promoted.append(trial)
        return promoted or [min(evaluated, key=lambda trial: trial.fold_seconds)]


def _list_evaluated_trials(state: SearchState) -> list[RunningTrial]:
    return [trial for trial in state.open_trials.values() if trial.is_active and trial.results]


def _sum_fold_seconds(trials: list[RunningTrial]) -> float:
    return sum(trial.fold_seconds for trial in trials)
