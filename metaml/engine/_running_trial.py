"""The mutable record of a trial whose folds are running."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from metaml._core.trials import Candidate, FinishedTrial, Status
from metaml.engine._job import FoldResult
from metaml.ensemble import Incumbent
from metaml.learners import FittedPipeline


@dataclass(eq=False)
class RunningTrial:
    """A trial from its proposal until it is added to the history."""

    number: int
    candidate: Candidate
    max_rows: int = 0
    fold_timeout_seconds: float = 0.0
    expected_seconds: float = 0.0  # of one fold
    incumbent: Incumbent | None = None  # when it was proposed
    parent_pipelines: Sequence[FittedPipeline] = ()  # one for each fold, in order
    restored: FinishedTrial | None = None  # from a checkpoint, in which case nothing is trained
    started_fold_count: int = 0
    results: dict[int, FoldResult] = field(default_factory=dict)
    status: Status = "complete"
    cause: str = ""
    estimated_loss: float = np.nan

    @property
    def is_active(self) -> bool:
        """Whether it may run more folds."""
        return self.status == "complete" and self.restored is None

    @property
    def fold_seconds(self) -> float:
        if not self.results:
            return min(self.expected_seconds, self.fold_timeout_seconds)
        return float(np.mean([result.seconds for result in self.results.values()]))

    def is_finished(self, fold_count: int) -> bool:
        is_idle = self.started_fold_count == len(self.results)
        return is_idle and (not self.is_active or self.started_fold_count >= fold_count)

    def terminate(self, status: Status, cause: str) -> None:
        """End the trial, unless it has ended already."""
        if self.is_active:
            self.status, self.cause = status, cause

    def record_result(self, fold: int, result: FoldResult) -> None:
        self.results[fold] = result
        if result.error:
            self.terminate("timeout" if result.timed_out else "failed", result.error)

    def discard_later_folds(self) -> None:
        self.started_fold_count = 1
        self.results = {fold: result for fold, result in self.results.items() if fold == 0}
