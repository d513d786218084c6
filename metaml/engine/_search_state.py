"""The state of a search. The scheduler changes it, and policies only read it."""

from collections import Counter
from concurrent.futures import Future
from dataclasses import dataclass, field

from metaml.engine._history import TrialHistory
from metaml.engine._job import FoldResult
from metaml.engine._running_trial import RunningTrial


@dataclass(frozen=True)
class RunningJob:
    trial_number: int
    fold: int | None  # None for a refit
    expected_end_seconds: float  # the budget's elapsed time at which it should finish


@dataclass
class SearchState:
    history: TrialHistory
    max_trials: int | None
    slot_count: int = 1
    open_trials: dict[int, RunningTrial] = field(default_factory=dict)  # by descending priority
    running_jobs: dict[Future[FoldResult], RunningJob] = field(default_factory=dict)
    started_refits: Counter[int] = field(default_factory=Counter)  # by trial number
    first_job_deadline_seconds: float = 0.0  # the budget's elapsed time at which it times out
    is_strategy_exhausted: bool = False  # whether its last `ask` returned nothing

    @property
    def fold_count(self) -> int:
        """The folds that each trial runs; 1 until the policy has chosen."""
        return self.history.fold_count or 1

    @property
    def trial_count(self) -> int:
        return len(self.history.trials) + len(self.open_trials)

    @property
    def has_free_slot(self) -> bool:
        return len(self.running_jobs) < self.slot_count

    @property
    def can_start_trial(self) -> bool:
        if self.is_strategy_exhausted:
            return False
        if self.max_trials is None:
            return not self.history.has_stagnated
        return self.trial_count < self.max_trials

    def find_trial_with_pending_fold(self) -> RunningTrial | None:
        """Find a trial that was not pruned after its first fold, and has unstarted folds."""
        for trial in self.open_trials.values():
            if trial.is_active and trial.results and trial.started_fold_count < self.fold_count:
                return trial
        return None

    def count_refits(self, number: int) -> int:
        """Count a pooled trial's started refits, including those restored from a checkpoint."""
        return max(self.started_refits[number], len(self.history.pooled[number].refits))
