"""The adapter for user-defined strategies."""

from contextlib import suppress
from dataclasses import replace

from metaml._core.trials import Candidate, Strategy, Trial
from metaml.search._strategy import Problem, Search


class CustomStrategyAdapter:
    """Wraps a user's strategy, and validates its candidates and fills in their defaults."""

    def __init__(self, strategy: Strategy, problem: Problem) -> None:
        self._strategy, self._space = strategy, problem.space
        self._initial_candidates = (
            [] if isinstance(strategy, Search) else list(problem.initial_candidates)
        )
        self._name = type(strategy).__name__

    def ask(self, seconds: float) -> Candidate | None:
        if self._initial_candidates:
            return self._initial_candidates.pop(0)
        candidate = self._strategy.ask(seconds)
        if candidate is None:
            return None
        if not isinstance(candidate, Candidate):
            raise TypeError(f"{self._name}.ask must return a Candidate or None, got {candidate!r}.")
        return replace(self._complete_candidate(candidate), origin=candidate.origin or self._name)

    def tell(self, trial: Trial) -> None:
        self._initial_candidates = [
            c for c in self._initial_candidates if c.key != trial.candidate.key
        ]
        self._strategy.tell(trial)

    def _complete_candidate(self, candidate: Candidate) -> Candidate:
        """Return `candidate` with defaults filled in. Raise `ValueError` if it is invalid."""
        space, family = self._space, candidate.learner
        if family not in space.families:
            raise ValueError(
                f"{self._name} proposed the family {family!r}, which is not among "
                f"{space.families}. Add it to learners."
            )
        with suppress(KeyError, ValueError, TypeError):  # raised for an invalid value
            completed = replace(
                candidate, params=space.get_default_candidate(family, candidate.params).params
            )
            if completed in space:
                return completed
        options = "\n".join(map(str, space.get_hyperparameters(family)))
        raise ValueError(
            f"{self._name} proposed {candidate.params} for {family!r}, which takes:\n{options}"
        )
