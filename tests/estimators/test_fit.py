import numpy as np
import pytest
from sklearn.metrics import log_loss
from sklearn.model_selection import ShuffleSplit
from sklearn.svm import LinearSVC
from support import make_blobs, make_classifier, make_logistic_table, make_mixed_frame
from support.learners import NearestCentroid

from metaml import MetaAutoClassifier
from metaml.learners import SklearnLearner


def test_timed_fit_approaches_the_optimal_log_loss():
    X, y, true_probabilities = make_logistic_table(6000, seed=0)
    model = MetaAutoClassifier(time_budget=3, random_state=0).fit(X[:2000], y[:2000])
    assert (
        log_loss(y[2000:], model.predict_proba(X[2000:]))
        < log_loss(y[2000:], true_probabilities[2000:]) + 0.02
    )
    leaderboard = model.leaderboard_
    assert leaderboard.columns.tolist() == [
        "learner",
        "params",
        "origin",
        "status",
        "cause",
        "score",
        "seconds",
        "weight",
    ]
    assert (
        leaderboard["weight"].sum()
        == pytest.approx(model.ensemble_.weights.sum())
        == pytest.approx(1)
    )
    assert leaderboard.loc[0, "origin"] == "knowledge base"
    assert model.nearest_tables_.sum() == pytest.approx(1)


@pytest.mark.parametrize("cv", ["auto", ShuffleSplit(1, random_state=0)])
def test_seeded_fit_is_identical_for_any_n_jobs(cv):
    X, y = make_mixed_frame(150)
    options = {"learners": None, "knowledge_base": "default", "max_trials": 17, "cv": cv}
    models = [make_classifier(n_jobs=n_jobs, **options).fit(X, y) for n_jobs in (1, 2, 5)]
    assert "bayesian" in set(models[0].leaderboard_["origin"])
    for other in models[1:]:
        np.testing.assert_array_equal(other.predict_proba(X), models[0].predict_proba(X))
        assert other.leaderboard_.drop(columns="seconds").equals(
            models[0].leaderboard_.drop(columns="seconds")
        )


def test_more_trials_do_not_overfit_a_small_noisy_table():
    losses = np.zeros((4, 2))
    for seed in range(len(losses)):
        X, y, _ = make_logistic_table(3120, seed, column_count=8)
        for index, max_trials in enumerate((5, 30)):
            model = make_classifier(
                learners=None, knowledge_base="default", max_trials=max_trials, cv="auto", n_jobs=2
            )
            losses[seed, index] = log_loss(
                y[120:], model.fit(X[:120], y[:120]).predict_proba(X[120:])
            )
    few_trials_loss, many_trials_loss = losses.mean(axis=0)
    assert many_trials_loss < 1.02 * few_trials_loss


def test_sample_weight_applies_to_training_and_scoring():
    X, y = make_blobs(400)
    flipped = np.arange(400) % 4 > 0  # most rows have the wrong label, and almost no weight
    weights = np.where(flipped, 1e-4, 1.0)
    model = make_classifier(scoring="accuracy").fit(
        X, np.where(flipped, 1 - y, y), sample_weight=weights
    )
    assert model.score(X, y) > 0.9
    assert model.validation_score_ > 0.85


def test_zero_weight_equals_removing_the_row():
    X, y = make_blobs(200)
    weighted = make_classifier().fit(X, y, sample_weight=np.arange(200) < 120)
    np.testing.assert_array_equal(
        weighted.predict_proba(X), make_classifier().fit(X[:120], y[:120]).predict_proba(X)
    )


def test_custom_learners_are_searched():
    X, y = make_mixed_frame(n_classes=3)
    learners = [NearestCentroid(), SklearnLearner(LinearSVC(), {"C": (0.01, 1.0)})]
    model = make_classifier(learners=learners, max_trials=4).fit(X.drop(columns="note"), y, 1 + y)
    assert set(model.leaderboard_["learner"]) == {"nearest_centroid", "LinearSVC"}
    assert "failed" not in set(model.leaderboard_["status"])
    assert model.score(X.drop(columns="note"), y) > 0.9


def test_report_is_written_with_or_without_held_out_rows(tmp_path):
    X, y = make_mixed_frame()
    model = make_classifier().fit(X[:160].rename(columns={"a": "<i>a"}), y[:160])
    model.report(tmp_path / "plain.html")
    model.report(tmp_path / "full.html", X[160:].rename(columns={"a": "<i>a"}), y[160:])
    plain, full = ((tmp_path / name).read_text("utf-8") for name in ("plain.html", "full.html"))
    assert all("&lt;i&gt;a" in page and "<i>a" not in page for page in (plain, full))
    assert ["Held-out neg_log_loss" in page for page in (plain, full)] == [False, True]
    assert "lightgbm" in model._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize("rule", ["regression", "halving"])
def test_rules_fitted_to_finished_runs_stop_trials_and_record_the_cause(rule):
    X = np.random.default_rng(0).normal(size=(500, 4))
    model = make_classifier(
        stopping=rule, learners=["lightgbm"], strategy="random", max_trials=36, cv=2
    )
    causes = model.fit(X, X[:, 0] * X[:, 1] > 0).leaderboard_.query("status == 'stopped'")["cause"]
    assert len(causes)
    assert causes.str.startswith(f"stopped by {rule}").all()
    assert causes.str.contains("forecasting").all() == (rule == "regression")
