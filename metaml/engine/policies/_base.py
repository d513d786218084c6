"""The interface of a scheduling policy."""

from abc import ABC, abstractmethod

import numpy as np

from metaml.engine._running_trial import RunningTrial
from metaml.engine._search_state import SearchState
from metaml.engine.policies._actions import Action, RunFold
from metaml.engine.policies._context import PolicyContext
from metaml.engine.policies._pruning import PruningDecision, compare_with_incumbent
from metaml.engine.policies._refits import RefitPlanner
from metaml.ensemble import Incumbent


class SchedulingPolicy(ABC):
    """Decides what runs next. No method changes the state or the policy."""

    def __init__(self, context: PolicyContext) -> None:
        self.budget, self._context, self._config = context.budget, context, context.config
        self._refits = RefitPlanner(context)

    @abstractmethod
    def choose_initial_fold_count(self) -> int | None:
        """Return how many splits each trial runs; None to decide after timing some first folds."""

    @abstractmethod
    def choose_action(self, state: SearchState) -> Action | None:
        """Return the next action; None ends the search."""

    @abstractmethod
    def plan_fold(self, state: SearchState, trial: RunningTrial) -> RunFold:
        """Set the timeout of the next fold of `trial`."""

    @abstractmethod
    def should_skip_ensemble_tuning(self, search_end_seconds: float) -> bool:
        """Whether the ensemble, started at `search_end_seconds`, must skip its optional tuning."""

    @abstractmethod
    def _get_incumbent(self, state: SearchState, trial: RunningTrial) -> Incumbent | None:
        """Return the current incumbent, or the one at the time that `trial` was proposed."""

    @abstractmethod
    def _compute_time_fraction(self, state: SearchState, slot_seconds: float) -> float:
        """Express `slot_seconds` as a fraction of the time that all slots have left."""

    def decide_first_fold_pruning(self, state: SearchState, trial: RunningTrial) -> PruningDecision:
        """Decide whether `trial` runs its other folds."""
        result, time_fraction = trial.results[0], None
        if state.fold_count > 1 and self._context.allows_pruning:
            time_fraction = self._compute_time_fraction(
                state, (state.fold_count - 1) * result.seconds
            )
        incumbent = self._get_incumbent(state, trial)
        decision = compare_with_incumbent(
            result, incumbent, state.history, time_fraction, self._config.pruning
        )
        limit = self._context.max_latency_seconds
        if limit is None or result.latency_seconds <= limit:
            return decision
        # With estimated_loss=NaN, the strategy does not search for similar candidates.
        if decision.status != "complete":
            return decision._replace(estimated_loss=np.nan)
        return PruningDecision(
            "pruned",
            f"latency of {1000 * result.latency_seconds:.2g} ms per row exceeds the "
            f"{1000 * limit:.2g} ms available under max_latency_ms",
        )
