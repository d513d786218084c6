import math

import numpy as np
from support.strategies import (
    KnownOptimumLearner,
    compute_known_optimum_loss,
    make_strategy,
    make_trial,
    run_strategy,
)

from metaml.knowledge import KNOWLEDGE_BASE_ORIGIN, KnowledgeBase
from metaml.search._evolution import MAX_INITIAL_TRIALS, MIN_INITIAL_TRIALS, POPULATION_SIZE


def test_initial_population_comes_from_the_knowledge_base():
    strategy = make_strategy("evolution", base=KnowledgeBase.default())
    origins = [
        candidate.origin
        for candidate in run_strategy(strategy, MAX_INITIAL_TRIALS + 3, lambda _: 0.5)
    ]
    assert set(origins[:MIN_INITIAL_TRIALS]) <= {KNOWLEDGE_BASE_ORIGIN, "default"}
    assert KNOWLEDGE_BASE_ORIGIN in origins
    assert origins[MAX_INITIAL_TRIALS:] == ["evolution"] * 3


def test_without_a_base_the_initial_population_is_defaults_then_random():
    strategy = make_strategy("evolution", ["svm", "lightgbm"])
    origins = [
        candidate.origin
        for candidate in run_strategy(strategy, MIN_INITIAL_TRIALS + 1, lambda _: 0.5)
    ]
    assert origins == ["default"] * 2 + ["random"] * (MIN_INITIAL_TRIALS - 2) + ["evolution"]


def test_the_oldest_is_removed_even_if_it_is_the_best():
    strategy = make_strategy("evolution", [KnownOptimumLearner()])
    best_trial = make_trial(strategy.ask(math.inf), 0.0)
    strategy.tell(best_trial)
    run_strategy(strategy, POPULATION_SIZE - 1, compute_known_optimum_loss)
    assert best_trial in strategy.population
    run_strategy(strategy, 1, compute_known_optimum_loss)
    assert best_trial not in strategy.population


def test_selection_alone_improves_the_population(monkeypatch):
    monkeypatch.setattr(
        "metaml.search._surrogate.Surrogate.predict_expected_improvement",
        lambda self, features, best: np.ones(len(features)),
    )
    losses = [
        compute_known_optimum_loss(c) - 0.3
        for c in run_strategy(
            make_strategy("evolution", [KnownOptimumLearner()]), 80, compute_known_optimum_loss
        )
    ]
    assert np.mean(losses[-20:]) < 0.5 * np.mean(losses[:MIN_INITIAL_TRIALS])
