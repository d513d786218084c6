import tempfile
import threading

import numpy as np
import psutil
import pytest
from support import make_blobs, make_classifier, wait_until
from support.learners import FailingLearner

from metaml import MetaAutoClassifier
from metaml.knowledge import CostModel
from metaml.learners import BUILT_IN

X, y = make_blobs()


def inject_training_failure(monkeypatch, should_fail):
    learner_type = type(BUILT_IN["logistic_regression"])
    train = learner_type.train

    def train_or_fail(self, params, task):
        if should_fail(task):
            raise MemoryError("simulated")
        return train(self, params, task)

    monkeypatch.setattr(learner_type, "train", train_or_fail)


def test_failed_refit_is_reported_with_its_cause(monkeypatch):
    inject_training_failure(monkeypatch, lambda task: task.valid is None)
    holdout = [(np.arange(50, 150), np.arange(50))]
    with pytest.warns(UserWarning, match="refit of trial 0 .* MemoryError: simulated"):
        make_classifier(learners=["logistic_regression"], max_trials=1, cv=holdout).fit(X, y)


def test_failure_of_most_trials_is_reported_with_its_cause(monkeypatch):
    calls = iter(range(99))
    inject_training_failure(monkeypatch, lambda task: next(calls) >= 3)
    with pytest.warns(UserWarning, match=r"3 of 4 trials failed:\n.*MemoryError: simulated"):
        make_classifier(learners=["logistic_regression"], max_trials=4).fit(X, y)


@pytest.mark.filterwarnings("ignore:5 of 6 trials failed")
def test_failures_are_recorded_and_the_search_continues():
    causes = {
        "exception": "ValueError: simulated",
        "exit": "exit code 3",
        "sigkill": "its process crashed",
        "out_of_memory": "MemoryError",
        "nan_predictions": "no finite predictions",
    }
    model = make_classifier(learners=[*map(FailingLearner, causes), "lightgbm"], max_trials=6).fit(
        X, y
    )
    leaderboard = model.leaderboard_.set_index("learner")
    for learner, cause in causes.items():
        assert leaderboard.loc[learner, "status"] == "failed"
        assert cause in leaderboard.loc[learner, "cause"]
    assert model.score(X, y) > 0.9


def test_hung_learner_is_killed_and_leaks_no_process_thread_or_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    children = set(psutil.Process().children(recursive=True))
    model = make_classifier(
        learners=[FailingLearner("hang"), "lightgbm"], time_budget=4, n_jobs=2
    ).fit(X, y)
    assert model.leaderboard_.set_index("learner").loc["hang", "status"] == "timeout"
    assert model.score(X, y) > 0.9
    assert set(psutil.Process().children(recursive=True)) <= children
    assert wait_until(lambda: not any(t.name.startswith("metaml") for t in threading.enumerate()))
    assert not list(tmp_path.iterdir())


def test_a_budget_shorter_than_the_set_up_still_gives_a_useful_model():
    model = MetaAutoClassifier(1e-3, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.8


def test_a_constant_model_from_too_few_rows_is_reported(monkeypatch):
    monkeypatch.setattr(CostModel, "choose_row_count", lambda *_: 20)
    model = make_classifier(time_budget=60, max_trials=1, learners=["logistic_regression"])
    # Each value has both labels equally often, so no model can beat the constant.
    rows = np.arange(400)
    with pytest.warns(UserWarning, match="better than a constant.*Raise time_budget"):
        model.set_params(cv=[(rows[:200], rows[200:])]).fit(rows[:, None] // 2 % 4, rows % 2)


def test_error_lists_the_causes_if_every_trial_fails():
    with pytest.raises(RuntimeError, match="2 × exception: ValueError: simulated"):
        make_classifier(learners=[FailingLearner("exception")]).fit(X, y)


@pytest.mark.parametrize(
    "options", [{"time_budget": 1e-3}, {"time_budget": 0.5, "learners": [FailingLearner("hang")]}]
)
def test_error_names_time_budget_if_no_trial_finishes(options):
    model = make_classifier(**options)
    with pytest.raises(RuntimeError, match="Raise time_budget"):
        model.fit(X, y)
    assert not hasattr(model, "ensemble_")
