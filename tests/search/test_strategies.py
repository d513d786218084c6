"""The contract of every search strategy."""

import zlib
from dataclasses import replace

import numpy as np
import pytest
from ConfigSpace import ConfigurationSpace, EqualsCondition, ForbiddenEqualsClause
from ConfigSpace import OrdinalHyperparameter as Ordinal
from support import make_blobs, make_classifier
from support.learners import NearestCentroid
from support.strategies import (
    KnownOptimumLearner,
    compute_known_optimum_loss,
    make_strategy,
    make_trial,
    run_strategy,
)

from metaml.knowledge import KnowledgeBase
from metaml.search import STRATEGIES, Candidate

parametrize_strategies = pytest.mark.parametrize("name", STRATEGIES)
MODEL_BASED_STRATEGIES = ["bayesian", "evolution", "controller"]
# Progressive search reports the mutation as the origin.
ORIGINS = {"progressive": {"simplest", "grown", "retuned"}}
X, y = make_blobs()


def compute_pseudorandom_loss(candidate):
    """A quarter of the trials fail."""
    hash_value = zlib.crc32(candidate.key.encode()) % 1000
    return np.nan if hash_value % 4 == 0 else 0.3 + hash_value / 5000


def assert_unique_and_valid(name, candidates, learners=None):
    assert len({candidate.key for candidate in candidates}) == len(candidates)
    # A new space, so that the strategy's cached vectors cannot hide an invalid candidate.
    space = make_strategy(name, learners).problem.space
    assert all(candidate in space for candidate in candidates)


@parametrize_strategies
@pytest.mark.parametrize("has_knowledge_base", [False, True])
@pytest.mark.parametrize("in_flight", [5, 40])
def test_candidates_are_unique_and_valid_with_many_in_flight(name, has_knowledge_base, in_flight):
    strategy = make_strategy(name, base=KnowledgeBase.default() if has_knowledge_base else None)
    proposed = run_strategy(strategy, 45, compute_pseudorandom_loss, in_flight)
    assert len(proposed) >= (31 if name == "progressive" else 45)  # progressive stops at a plateau
    assert_unique_and_valid(name, proposed)
    assert strategy.ask(seconds=1e-6) is None


@parametrize_strategies
def test_the_seed_fixes_the_candidates(name):
    first, repeated, other = (
        run_strategy(
            make_strategy(name, seed=seed, base=KnowledgeBase.default()),
            26,
            compute_pseudorandom_loss,
            in_flight=3,
        )
        for seed in (0, 0, 1)
    )
    assert first == repeated != other


@parametrize_strategies
@pytest.mark.parametrize("loss", [np.nan, 0.0])
def test_search_continues_when_all_losses_are_equal(name, loss):
    assert len(run_strategy(make_strategy(name), 24, lambda _: loss)) == 24


@parametrize_strategies
def test_trials_that_were_not_proposed_are_recorded_and_not_repeated(name):
    earlier = run_strategy(make_strategy(name), 22, compute_pseudorandom_loss)
    inherited = replace(earlier[0], parent=-1)
    removed_family = Candidate("retired", {"size": 1})
    strategy = make_strategy(name)
    for number, candidate in enumerate(earlier):
        strategy.tell(make_trial(candidate, compute_pseudorandom_loss(candidate), 100 + number))
    strategy.tell(make_trial(inherited, 0.2, 200))
    strategy.tell(make_trial(removed_family, 0.1, 201))
    later = run_strategy(strategy, 8, compute_pseudorandom_loss)
    assert len(later) == 8
    assert_unique_and_valid(name, earlier + later)


class ConditionalSpaceLearner(NearestCentroid):
    name = "conditional_space"

    def space(self):
        space = ConfigurationSpace(
            {"fixed": "always", "count": (1, 3), "mode": list("abcdefghijkl"), "extra": (0.0, 1.0)}
        )
        space.add(
            Ordinal("size", ["small", "large"]),
            EqualsCondition(space["extra"], space["mode"], "b"),
            ForbiddenEqualsClause(space["mode"], "c"),
        )
        return space


@parametrize_strategies
def test_any_kind_of_hyperparameter_may_be_searched(name):
    strategy = make_strategy(name, [ConditionalSpaceLearner()], base=KnowledgeBase.default())
    proposed = run_strategy(strategy, 24, compute_pseudorandom_loss)
    assert len(proposed) == 24
    assert_unique_and_valid(name, proposed, [ConditionalSpaceLearner()])


@pytest.mark.parametrize("name", MODEL_BASED_STRATEGIES)
def test_search_gets_closer_to_a_known_optimum_than_random_search(name):
    def compute_mean_regret(name):
        runs = (
            run_strategy(
                make_strategy(name, [KnownOptimumLearner()], seed), 45, compute_known_optimum_loss
            )
            for seed in range(5)
        )
        return np.mean([min(map(compute_known_optimum_loss, proposed)) for proposed in runs]) - 0.3

    assert compute_mean_regret(name) < 0.7 * compute_mean_regret("random")


@parametrize_strategies
def test_leaderboard_origin_names_the_strategy(name):
    learners = STRATEGIES[name].resolve_learners_option(None) or ["logistic_regression"]
    model = make_classifier(strategy=name, learners=learners, max_trials=10, cv=2).fit(X, y)
    assert model.score(X, y) > 0.85
    assert len(model.leaderboard_) == 10
    assert ORIGINS.get(name, {name}) & set(model.leaderboard_["origin"])


@parametrize_strategies
def test_warm_start_refit_continues_from_the_earlier_model(name):
    learners = STRATEGIES[name].resolve_learners_option(None) or ["logistic_regression"]
    model = make_classifier(strategy=name, learners=learners, warm_start=True, cv=2).fit(X, y)
    model.set_params(max_trials=10).fit(*make_blobs(seed=1))
    assert len(model.leaderboard_) == 10
    assert "failed" not in set(model.leaderboard_["status"])
