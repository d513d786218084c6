"""Choose the ensemble members to train again on all rows."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from metaml._core.trials import FinishedTrial
from metaml.engine._search_state import SearchState
from metaml.engine.policies._context import PolicyContext


class DueRefit(NamedTuple):
    negative_priority: float
    trial_number: int
    seconds: float


class RefitPlanner:
    def __init__(self, context: PolicyContext) -> None:
        self._budget, self._config = context.budget, context.config.refit
        self._row_count = len(context.data.dataset)
        self._fold_row_count = context.data.fold_shape.row_count
        self._is_time_ordered = context.data.cv.is_time_ordered
        self._has_latency_limit = context.max_latency_seconds is not None

    def get_max_reserve_seconds(self, state: SearchState) -> float:
        """Return how long each slot may be withheld from new trials."""
        config = self._config
        is_required = self._are_refits_required(state)
        fraction = (
            config.required_reserve_fraction if is_required else config.optional_reserve_fraction
        )
        return fraction * self._budget.seconds

    def list_due_refits(self, state: SearchState, remaining_seconds: float) -> list[DueRefit]:
        """List the refits that should still start, by descending priority."""
        refits = [
            refit
            for number, weight in state.history.pool.expected_weights.items()
            if state.history.pooled[number].pipelines
            for refit in self._plan_member(state, number, weight, remaining_seconds)
        ]
        return [r._replace(seconds=min(r.seconds, remaining_seconds)) for r in sorted(refits)]

    def _are_refits_required(self, state: SearchState) -> bool:
        # Under a latency limit a member may keep only one model, which should train on all rows.
        is_holdout = (
            len(state.history.pool.rows) <= self._config.max_holdout_coverage * self._row_count
        )
        return self._has_latency_limit or self._is_time_ordered or is_holdout

    def _plan_member(
        self, state: SearchState, number: int, weight: float, remaining_seconds: float
    ) -> Iterator[DueRefit]:
        config, budget, finished = self._config, self._budget, state.history.pooled[number]
        trial, seconds = finished.trial, self._estimate_seconds(finished)
        compression = config.max_time_compression
        if finished.resume_on_refit:
            compression = config.max_resumed_time_compression
        has_time = seconds < compression * remaining_seconds
        if self._is_time_ordered and not state.count_refits(number):
            # The ensemble takes only refitted members, so each needs one refit.
            is_first = not any(map(state.count_refits, state.history.pooled))
            is_trainable = finished.refit_params or not trial.candidate.is_inherited
            if is_trainable and (is_first or has_time):
                yield DueRefit(-1 - weight, number, seconds)
            return
        # A child's number of steps assumes its parent's weights.
        is_refittable = (
            trial.candidate.parent is None and trial.train_row_count >= self._fold_row_count
        )
        is_low_cost = (
            budget.is_timed and seconds < config.max_fraction_per_weight * weight * budget.seconds
        )
        has_min_weight = weight >= config.min_weight and (
            budget.is_timed or self._are_refits_required(state)
        )
        if is_refittable and has_time and (is_low_cost or has_min_weight):
            is_repeated = budget.is_timed and seconds < config.repeated_fraction * budget.seconds
            repeat_count = math.ceil(config.max_repeats * weight) if is_repeated else 1
            for repeat in range(state.count_refits(number), repeat_count):
                yield DueRefit(
                    -weight / (1 + config.repeat_priority_decay * repeat), number, seconds
                )

    def _estimate_seconds(self, finished: FinishedTrial) -> float:
        """Scale a fold's time: a refit has more rows, but ends at the fold's best step."""
        curve, setup_fraction = finished.trial.curve, self._config.setup_fraction
        used_fraction = setup_fraction + (1 - setup_fraction) * curve.best_step / max(
            curve.steps[-1], 1
        )
        return (
            finished.trial.fold_seconds * used_fraction * (self._row_count / self._fold_row_count)
        )
