import pickle

import numpy as np
import pytest
from support import make_blobs, make_classifier

from metaml import load
from metaml.search import Candidate, Search

X, y = make_blobs()


class DefaultsSearch(Search):
    def proposals(self, seconds):
        return map(self.problem.space.get_default_candidate, self.problem.space.families)


class FixedListStrategy:
    def __init__(self, *candidates):
        self.pending, self.trials = list(candidates), []

    def ask(self, seconds):
        return self.pending.pop(0) if self.pending else None

    def tell(self, trial):
        self.trials.append(trial)


def make_fixed_strategy(*values):
    return FixedListStrategy(*(Candidate("logistic_regression", {"C": value}) for value in values))


@pytest.mark.parametrize(
    ("strategy", "origin"),
    [(DefaultsSearch, "default"), (make_fixed_strategy(0.1, 1.0), "FixedListStrategy")],
)
def test_model_with_a_custom_strategy_fits_saves_and_pickles(strategy, origin, tmp_path):
    model = make_classifier(strategy=strategy, max_trials=5).fit(X, y)
    assert list(model.leaderboard_["origin"]) == [origin] * 2
    assert "failed" not in set(model.leaderboard_["status"])
    model.save(tmp_path / "model.metaml")
    for copy in (load(tmp_path / "model.metaml"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(X), model.predict_proba(X))


def test_strategy_object_is_copied_and_its_values_are_used():
    strategy = make_fixed_strategy(0.1, 1.0)
    model = make_classifier(strategy=strategy).fit(X, y)
    assert sorted(params["C"] for params in model.leaderboard_["params"]) == [0.1, 1.0]
    assert (len(strategy.pending), strategy.trials) == (2, [])


@pytest.mark.parametrize(
    ("proposal", "error", "message"),
    [
        ({"C": 1.0}, TypeError, "FixedListStrategy.ask must return a Candidate"),
        (Candidate("svm", {}), ValueError, "'svm', which is not among"),
        (Candidate("logistic_regression", {"C": -1.0}), ValueError, "which takes:\nC, Type"),
        (Candidate("logistic_regression", {"scaling": "magic"}), ValueError, "which takes"),
        (Candidate("logistic_regression", {"depth": 3}), ValueError, "which takes"),
    ],
)
def test_invalid_proposal_is_rejected_with_the_reason(proposal, error, message):
    with pytest.raises(error, match=message):
        make_classifier(strategy=FixedListStrategy(proposal)).fit(X, y)
