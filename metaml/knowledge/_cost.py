"""Predicts the training time of a candidate on the current dataset and machine."""

import math
from collections import defaultdict
from collections.abc import Mapping

from metaml._core.trials import Candidate, Shape
from metaml.data import Table
from metaml.learners import Learner, estimate_pipeline_seconds

MIN_SAMPLE_ROWS = 150
# Concurrent jobs contend for memory and the interpreter, so each runs slower than alone.
CONTENTION_FACTOR = 1.3
# The fraction of the fold timeout that a learner's shortest useful run may take.
MIN_RUN_TIME_FRACTION = 0.6


class CostModel:
    """Multiplies a family's time formula by a cost factor and an observed correction.

    The cost factor comes from the knowledge base, and the correction from this fit's trials.
    """

    def __init__(
        self,
        learners: Mapping[str, Learner],
        table: Table,
        shape: Shape,
        cost_factors: Mapping[str, float],
    ) -> None:
        self.shape = shape
        self.min_row_count = min(shape.row_count, MIN_SAMPLE_ROWS + 2 * shape.output_count)
        self._learners, self._table, self._cost_factors = learners, table, cost_factors
        self._estimates: dict[tuple[str, int], tuple[float, float]] = {}
        self._log_errors: dict[str, list[float]] = defaultdict(list)

    def compute_cost_factor(self, candidate: Candidate, row_count: int, seconds: float) -> float:
        """Return measured seconds over the formula's, a ratio that transfers to other datasets."""
        return max(seconds, 1e-4) / self._evaluate_formula(candidate, row_count)[1]

    def predict_fold_seconds(self, candidate: Candidate) -> float:
        """Return the predicted seconds for one fold on one core, without a time limit."""
        all_errors = [error for errors in self._log_errors.values() for error in errors]
        pooled_error = (sum(all_errors) + 3 * math.log(CONTENTION_FACTOR)) / (len(all_errors) + 3)
        family_errors = self._log_errors[candidate.learner]
        return self._estimate_uncorrected_seconds(candidate) * math.exp(
            (sum(family_errors) + pooled_error) / (len(family_errors) + 1)
        )

    def record_seconds(self, candidate: Candidate, seconds: float, is_time_limited: bool) -> None:
        """Update the correction with the measured `seconds` of one fold."""
        # A time-limited run gives only a lower bound on the full training time.
        if not is_time_limited or seconds > self.predict_fold_seconds(candidate):
            error = math.log(max(seconds, 1e-4) / self._estimate_uncorrected_seconds(candidate))
            self._log_errors[candidate.learner].append(error)

    def find_max_row_count(self, candidate: Candidate, seconds: float) -> int:
        """Return the largest row count whose shortest useful run fits in `seconds`, or 0."""
        row_count = self.shape.row_count
        while self._evaluate_formula(candidate, row_count)[0] > seconds:
            if row_count == self.min_row_count:
                return 0
            row_count = max(self.min_row_count, int(0.7 * row_count))
        return row_count

    def choose_row_count(self, candidate: Candidate, seconds: float) -> int:
        """Return a trial's training row count, given `seconds` of one core per fold."""
        return (
            self.find_max_row_count(candidate, MIN_RUN_TIME_FRACTION * seconds)
            or self.min_row_count
        )

    def _estimate_uncorrected_seconds(self, candidate: Candidate) -> float:
        return (
            self._cost_factors.get(candidate.key, 1.0)
            * self._evaluate_formula(candidate, self.shape.row_count)[1]
        )

    def _evaluate_formula(self, candidate: Candidate, row_count: int) -> tuple[float, float]:
        """Return the learner's estimates of the minimum and the full training seconds."""
        if (key := (candidate.key, row_count)) not in self._estimates:
            learner, shape = (
                self._learners[candidate.learner],
                self.shape._replace(row_count=row_count),
            )
            self._estimates[key] = estimate_pipeline_seconds(
                learner, candidate.params, self._table, shape
            )
        return self._estimates[key]
