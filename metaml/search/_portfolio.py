"""Initial candidates, for when there are too few trials to fit a surrogate."""

import math
from collections.abc import Iterator

import numpy as np

from metaml._core.trials import Candidate
from metaml.search._acquisition import rank_by_gain_per_second
from metaml.search._strategy import Search

MIN_EXPECTED_GAIN = 2e-4


def propose_unknown_families(search: Search) -> Iterator[Candidate]:
    """Return defaults of untried families that the knowledge base lacks, such as the user's."""
    space, prior = search.problem.space, search.problem.prior
    covered_families = {c.learner for c in (*prior.candidates, *search.asked.values())}
    return (
        space.get_default_candidate(family)
        for family in space.families
        if family not in covered_families
    )


def propose_portfolio(search: Search, seconds: float) -> Iterator[Candidate]:
    """Yield the knowledge base's candidates in order of expected ensemble gain per second."""
    prior = search.problem.prior
    if not prior.candidates:
        return
    failed_keys = {trial.candidate.key for trial in search.trials if math.isnan(trial.loss)}
    gains = prior.predict_gains([c for key, c in search.asked.items() if key not in failed_keys])
    order = rank_by_gain_per_second(search, gains, prior.candidates, seconds)
    if math.isinf(seconds) and not search.asked:
        # Without a time budget, the first candidate need not be a fast one.
        order = iter(np.argsort(-gains, kind="stable"))
    for index in order:
        if gains[index] > MIN_EXPECTED_GAIN:
            yield prior.candidates[index]
