"""Bayesian optimization, initialized with a portfolio from the knowledge base."""

from collections.abc import Iterator

from metaml._core.trials import Candidate, Trial
from metaml.search._portfolio import propose_portfolio, propose_unknown_families
from metaml.search._screening import select_by_expected_improvement
from metaml.search._strategy import Search

# The surrogate proposes every third trial from SURROGATE_START_TRIAL, and two in three from
# SURROGATE_MAJORITY_TRIAL.
SURROGATE_START_TRIAL, SURROGATE_MAJORITY_TRIAL = 15, 36
RANDOM_TRIAL_INTERVAL = 6
# From EXTENSION_START_TRIAL, a trial within EXTENSION_LOSS_TOLERANCE of the best loss is repeated
# with EXTENSION_FACTOR times the training, if the timeout allows MIN_EXTENSION_FACTOR times.
EXTENSION_START_TRIAL, EXTENSION_LOSS_TOLERANCE = 6, 0.1
EXTENSION_FACTOR, MIN_EXTENSION_FACTOR = 3.0, 2.0
PARENT_COUNT, MUTATION_COUNT, RANDOM_POINT_COUNT = 4, 40, 40


class BayesianSearch(Search):
    """Interleaves the portfolio, the surrogate's choices, extended runs and random candidates."""

    def proposals(self, seconds: float) -> Iterator[Candidate]:
        trial_index = len(self.asked)
        if trial_index >= EXTENSION_START_TRIAL and trial_index % 2 == 0:
            yield from self._propose_extended_runs(seconds)
        if trial_index >= SURROGATE_MAJORITY_TRIAL and trial_index % RANDOM_TRIAL_INTERVAL == 1:
            yield from self.random_candidates()
        surrogate_first = (
            trial_index % 3 != 2
            if trial_index >= SURROGATE_MAJORITY_TRIAL
            else trial_index % 3 == 0
        )
        if trial_index >= SURROGATE_START_TRIAL and surrogate_first:
            yield from self._propose_with_surrogate(seconds)
        yield from propose_unknown_families(self)
        yield from propose_portfolio(self, seconds)
        if trial_index % RANDOM_TRIAL_INTERVAL != 1:
            yield from self._propose_with_surrogate(seconds)
        yield from self.random_candidates()

    def _get_best_trial_per_family(self) -> list[Trial]:
        """Return each family's best trial, best first. An ensemble gains from diverse families."""
        worst_first = sorted(self.judged, key=lambda t: -t.loss)
        return sorted({t.candidate.learner: t for t in worst_first}.values(), key=lambda t: t.loss)

    def _propose_extended_runs(self, seconds: float) -> Iterator[Candidate]:
        """Yield longer runs of the best trials. The knowledge base has only short runs."""
        best_trials = self._get_best_trial_per_family()
        for trial in best_trials:
            is_near_best = (
                trial.status == "complete"
                and trial.loss <= (1 + EXTENSION_LOSS_TOLERANCE) * best_trials[0].loss
            )
            if is_near_best and MIN_EXTENSION_FACTOR * trial.fold_seconds <= seconds:
                yield self.problem.space.extend_training(trial, EXTENSION_FACTOR, "prolonged")

    def _propose_with_surrogate(self, seconds: float) -> Iterator[Candidate]:
        """Yield the surrogate's choice among mutations of the best trials and random points."""
        space = self.problem.space
        if len(self.judged) < 2:
            return
        parents = self._get_best_trial_per_family()[:PARENT_COUNT]
        groups = [
            (t.candidate.learner, space.mutate(t.candidate, MUTATION_COUNT, self.rng))
            for t in parents
        ]
        groups.append(self.sample_random_points(RANDOM_POINT_COUNT))
        yield from select_by_expected_improvement(self, groups, "bayesian", seconds)
