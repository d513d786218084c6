"""A fit with `store_rows=False` reuses no model that holds training rows."""

import numpy as np
import pytest
from support import make_classifier

from metaml import load
from metaml.knowledge import KnowledgeBase
from metaml.learners import BUILT_IN, holds_training_rows


@pytest.fixture(autouse=True)
def _limit_default_learners(monkeypatch):
    """Naming a family in `learners` permits rows, so the default set is reduced instead."""
    learners = (BUILT_IN["nearest_neighbours"], BUILT_IN["logistic_regression"])
    monkeypatch.setattr("metaml.learners._registry.DEFAULT_LEARNERS", learners)


def make_xor_table(seed):
    """No linear model fits this table, so the nearest neighbors model gets the highest weight."""
    X = np.random.default_rng(seed).normal(size=(300, 2))
    return X, X[:, 0] * X[:, 1] > 0


def has_stored_rows(model):
    members = model.ensemble_.members
    return any(holds_training_rows(pipeline) for member in members for pipeline in member.pipelines)


@pytest.mark.parametrize("store_rows", [False, True])
@pytest.mark.parametrize("time_budget", [None, 600])
def test_resumed_fit_reuses_stored_rows_only_with_store_rows(store_rows, time_budget, tmp_path):
    X, y = make_xor_table(0)
    options = {"learners": None, "checkpoint": tmp_path, "time_budget": time_budget}
    assert has_stored_rows(make_classifier(store_rows=True, **options).fit(X, y))
    resumed = make_classifier(store_rows=store_rows, max_trials=3, **options).fit(X, y)
    assert has_stored_rows(resumed) == store_rows


@pytest.mark.parametrize("store_rows", [False, True])
@pytest.mark.parametrize("source", ["estimator", "model file", "knowledge base"])
def test_warm_start_inherits_stored_rows_only_with_store_rows(store_rows, source, tmp_path):
    model = make_classifier(learners=None, store_rows=True, warm_start=True)
    assert has_stored_rows(model.fit(*make_xor_table(0)))
    if source == "model file":
        model.save(tmp_path / "model")
        model = load(tmp_path / "model")
    elif source == "knowledge base":
        base = KnowledgeBase()
        base.remember(model, weights=True)
        model = make_classifier(learners=None, warm_start=True, knowledge_base=base)
    model.set_params(store_rows=store_rows).fit(*make_xor_table(1))
    candidates = [trial.candidate for trial in model._result.trials]
    inherited_families = {candidate.learner for candidate in candidates if candidate.is_inherited}
    assert ("nearest_neighbours" in inherited_families) == store_rows
    assert has_stored_rows(model) == store_rows
    assert model.score(*make_xor_table(2)) > 0.8
