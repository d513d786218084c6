"""Ranks untried points with a surrogate that is fitted to the finished trials."""

from collections.abc import Iterator, Sequence

import numpy as np

from metaml._core.trials import Candidate
from metaml.search._acquisition import rank_by_gain_per_second
from metaml.search._strategy import Search
from metaml.search._surrogate import Surrogate

PRIOR_WEIGHT = 0.3
TOP_POINT_COUNT = 8


def select_by_expected_improvement(
    search: Search, groups: Sequence[tuple[str, np.ndarray]], origin: str, seconds: float
) -> Iterator[Candidate]:
    """Yield the best points by expected improvement per second.

    Each of `groups` is a family and an array with a row per point. At least one trial must have a
    finite loss.
    """
    space = search.problem.space
    features = np.vstack([space.build_features(*group) for group in groups])
    improvements = _fit_surrogate(search).predict_expected_improvement(features, best=0.0)
    points = [(family, vector) for family, vectors in groups for vector in vectors]
    best_indices = np.argsort(-improvements, kind="stable")[:TOP_POINT_COUNT]
    top_candidates = [
        space.candidate(points[index][0], points[index][1], origin) for index in best_indices
    ]
    for index in rank_by_gain_per_second(
        search, improvements[best_indices], top_candidates, seconds
    ):
        yield top_candidates[index]


def _fit_surrogate(search: Search) -> Surrogate:
    """Fit to the trials' regrets, with the prior's expected regrets as low-weight samples."""
    space, prior = search.problem.space, search.problem.prior
    trials = [trial for trial in search.trials if trial.candidate in space]
    losses = np.array([trial.loss for trial in trials])
    regrets = np.log((losses + prior.loss_offset) / (np.nanmin(losses) + prior.loss_offset))
    # Clip large regrets, which would otherwise mask the differences among good trials.
    max_regret = 2 * np.median(regrets[np.isfinite(regrets)]) + 0.01
    prior_regrets = prior.predict_regrets()
    if len(prior_regrets):
        prior_regrets *= max_regret / (2 * np.median(prior_regrets) + 0.01)
    candidates = [*(trial.candidate for trial in trials), *prior.candidates]
    return Surrogate(
        np.array([space.get_candidate_features(candidate) for candidate in candidates]),
        np.fmin(np.concatenate([regrets, prior_regrets]), max_regret),
        np.concatenate([np.ones(len(regrets)), np.full(len(prior_regrets), PRIOR_WEIGHT)]),
        search.rng,
    )
