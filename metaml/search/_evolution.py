"""Regularized evolution of pipelines, with a surrogate that selects among the offspring."""

from collections.abc import Iterator

import numpy as np

from metaml._core.trials import Candidate, Trial
from metaml.search._portfolio import propose_portfolio, propose_unknown_families
from metaml.search._screening import select_by_expected_improvement
from metaml.search._strategy import Search

# The initial population comes from defaults and the portfolio; random pipelines fill it up to
# MIN_INITIAL_TRIALS.
MIN_INITIAL_TRIALS, MAX_INITIAL_TRIALS, POPULATION_SIZE = 8, 20, 24
TOURNAMENT_COUNT, TOURNAMENT_SIZE, OFFSPRING_COUNT = 3, 12, 30


class EvolutionarySearch(Search):
    """Mutates the winners of tournaments among the most recent trials."""

    @property
    def population(self) -> list[Trial]:
        """The most recent scored trials. Even the best ages out, so noise does not persist."""
        return self.judged[-POPULATION_SIZE:]

    def proposals(self, seconds: float) -> Iterator[Candidate]:
        population = self.population
        if len(self.asked) < MAX_INITIAL_TRIALS or len(population) < 2:
            yield from propose_unknown_families(self)
            yield from propose_portfolio(self, seconds)
        if len(self.asked) >= MIN_INITIAL_TRIALS and len(population) >= 2:
            parents = [self._run_tournament(population) for _ in range(TOURNAMENT_COUNT)]
            offspring = [
                self._generate_offspring(parent)
                for parent in (*parents, self._sample_family_default())
            ]
            yield from select_by_expected_improvement(self, offspring, "evolution", seconds)
        yield from self.random_candidates()

    def _run_tournament(self, population: list[Trial]) -> Candidate:
        # Sample at most half of the population, or its best trial would always win.
        indices = self.rng.permutation(len(population))[
            : min(TOURNAMENT_SIZE, len(population) // 2)
        ]
        return min((population[index] for index in indices), key=lambda trial: trial.loss).candidate

    def _sample_family_default(self) -> Candidate:
        """Return the default of a random family, so that one outside the population can return."""
        space = self.problem.space
        return space.get_default_candidate(space.families[self.rng.randint(len(space.families))])

    def _generate_offspring(self, parent: Candidate) -> tuple[str, np.ndarray]:
        """Return the parent's family and vectors of mutations that differ from the parent."""
        space = self.problem.space
        children = space.mutate(parent, OFFSPRING_COUNT, self.rng)
        # The surrogate would rank copies of a good parent above all real mutations.
        is_copy = np.isclose(children, space.encode_candidate(parent), equal_nan=True).all(axis=1)
        return parent.learner, children[~is_copy]
