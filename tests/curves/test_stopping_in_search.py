"""Test that the `stopping` parameter of `MetaAutoClassifier` selects the rule that stops trials."""

import numpy as np
import pytest
from scipy.special import expit

from metaml import MetaAutoClassifier
from metaml.curves import STOPPING_RULES
from metaml.learners import Checkpoint, Learner

MAX_STEPS = 100
STEPS = range(4, MAX_STEPS + 1, 4)
# Only the first feature is informative.
X = np.random.default_rng(0).standard_normal((600, 2))
Y = np.random.default_rng(1).random(600) < expit(4 * X[:, 0])


class LogisticPredictor:
    """Logistic regression with coefficients of length `norm`, at `angle` to the optimal ones."""

    def __init__(self, angle, norm):
        self.coefficients = norm * np.array([np.cos(angle), np.sin(angle)])

    def predict_proba(self, table):
        # Preprocessing may add or remove columns.
        probabilities = expit(table.numbers[:, [0, -1]] @ self.coefficients)
        return np.column_stack([1 - probabilities, probabilities])


def make_checkpoint(step, angle, norm):
    return Checkpoint(lambda: LogisticPredictor(angle, norm), step=step, horizon=MAX_STEPS)


class PowerLawLearner(Learner):
    """Improves at every step, so only a comparison with other trials can stop it."""

    name = "power_law"

    def space(self):
        return {"angle": (0.0, 1.0)}

    def estimate_min_seconds(self, params, shape):
        return 10.0  # stopping="auto" does not prune inexpensive trials.

    def train(self, params, task):
        for step in STEPS:
            yield make_checkpoint(step, params["angle"], norm=1 - step**-0.5)


class PlateauLearner(PowerLawLearner):
    """Has a constant, high loss until its last step, where it becomes optimal."""

    def train(self, params, task):
        for step in STEPS:
            yield make_checkpoint(step, angle=0 if step == MAX_STEPS else 1.2, norm=1)


@pytest.fixture(autouse=True)
def _train_in_process(monkeypatch):
    """Skip the worker process for custom learners, whose startup takes seconds per fit."""
    monkeypatch.setattr("metaml.engine.executors._local.can_run_in_process", lambda _: True)


def fit_classifier(learner, stopping, max_trials):
    return MetaAutoClassifier(
        stopping=stopping,
        learners=[learner],
        strategy="random",
        time_budget=None,
        max_trials=max_trials,
        knowledge_base=None,
        cv=2,
        n_jobs=1,
        random_state=0,
    ).fit(X, Y)


@pytest.mark.parametrize(
    ("stopping", "expected_rules"),
    [
        ("auto", {"extrapolation"}),
        ("curve_ensemble", {"curve_ensemble"}),
        ("regression", {"regression"}),
        ("halving", {"halving"}),
        ("patience", set()),
        (None, set()),
    ],
)
def test_trials_are_stopped_by_the_selected_rule(stopping, expected_rules):
    leaderboard = fit_classifier(PowerLawLearner(), stopping, max_trials=16).leaderboard_
    causes = leaderboard.loc[leaderboard["status"] == "stopped", "cause"]
    assert set(causes.str.extract(r"stopped by (\w+)", expand=False)) == expected_rules
    assert "failed" not in set(leaderboard["status"])


@pytest.mark.parametrize("stopping", [*STOPPING_RULES, None])
def test_only_stopping_none_trains_through_a_plateau(stopping):
    accuracy = fit_classifier(PlateauLearner(), stopping, max_trials=1).score(X, Y)
    assert accuracy == pytest.approx(0.87 if stopping is None else 0.61, abs=0.05)
