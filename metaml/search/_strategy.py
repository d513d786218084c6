"""`Problem`, the input of a strategy, and `Search`, the base of all strategies."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from metaml._core.trials import Candidate, Trial
from metaml.knowledge import CostModel, MetaLearningPrior
from metaml.search._space import SearchSpace

RANDOM_CANDIDATE_COUNT = 30


@dataclass(frozen=True)
class Problem:
    """The input from which a strategy is created.

    Attributes
    ----------
    space : SearchSpace
        The families and their hyperparameters.
    prior : MetaLearningPrior
        The knowledge base's candidates and their expected gains on this dataset.
    cost_model : CostModel
        Predicts a candidate's training time.
    seed : int
        The seed for the strategy's random choices.
    meta_features : mapping of str to float
        The meta-features of the dataset.
    initial_candidates : sequence of Candidate
        Candidates from an earlier fit, which are evaluated before any proposal.
    """

    space: SearchSpace
    prior: MetaLearningPrior
    cost_model: CostModel
    seed: int
    meta_features: Mapping[str, float]
    initial_candidates: Sequence[Candidate] = ()


class Search(ABC):
    """Base of search strategies. Override `proposals`.

    It records the history, and skips a proposal that is a duplicate or too slow for the timeout.

    Parameters
    ----------
    problem : Problem

    Attributes
    ----------
    problem : Problem
    rng : numpy.random.RandomState
        Seeded with ``problem.seed``. Use it for all random choices.
    asked : dict of str to Candidate
        The candidates that are running or finished, by ``Candidate.key``.
    trials : list of Trial
        The finished trials, oldest first, including those that failed.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.rng = np.random.RandomState(problem.seed)
        self.asked: dict[str, Candidate] = {}
        self.trials: list[Trial] = []

    @staticmethod
    def resolve_learners_option(option: Any) -> Any:
        """Return the families to search, given the estimator's `learners` option."""
        return option

    @abstractmethod
    def proposals(self, seconds: float) -> Iterable[Candidate]:
        """Yield candidates in order of priority. `ask` takes the first that is eligible.

        Parameters
        ----------
        seconds : float
            The time available to train one fold; infinite without a time budget.

        Yields
        ------
        Candidate
        """

    def ask(self, seconds: float) -> Candidate | None:
        """Return the next candidate to evaluate.

        Parameters
        ----------
        seconds : float
            The time available to train one fold; infinite without a time budget.

        Returns
        -------
        Candidate or None
            None if no proposal is both untried and fast enough.
        """
        for candidate in chain(self.problem.initial_candidates, self.proposals(seconds)):
            if candidate.key not in self.asked and self.problem.cost_model.find_max_row_count(
                candidate, seconds
            ):
                self.asked[candidate.key] = candidate
                return candidate
        return None

    def tell(self, trial: Trial) -> None:
        """Record a finished trial.

        Parameters
        ----------
        trial : Trial
            Its ``loss`` is NaN if it failed. After a resume, it may not have come from `ask`.
        """
        self.asked[trial.candidate.key] = trial.candidate
        self.trials.append(trial)
        self.problem.prior.record_loss(trial.candidate, trial.loss)

    @property
    def judged(self) -> list[Trial]:
        """The trials that have a finite loss and a candidate in the space, oldest first."""
        return [t for t in self.trials if np.isfinite(t.loss) and t.candidate in self.problem.space]

    def sample_random_points(self, count: int) -> tuple[str, np.ndarray]:
        """Return a random family and up to `count` random points of it."""
        space = self.problem.space
        family = space.families[self.rng.randint(len(space.families))]
        return family, space.sample(family, count, self.rng)

    def random_candidates(self) -> Iterable[Candidate]:
        """Yield up to 30 random candidates, each from a random family."""
        for _ in range(RANDOM_CANDIDATE_COUNT):
            family, vectors = self.sample_random_points(1)
            for vector in vectors:
                yield self.problem.space.candidate(family, vector, "random")
