import html
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import (
    average_precision_score,
    balanced_accuracy_score,
    f1_score,
    make_scorer,
    mean_absolute_error,
    recall_score,
)
from support import (
    make_classifier,
    make_logistic_table,
    make_mixed_frame,
)
from support.strategies import make_trial

from metaml import load
from metaml._core.trials import Candidate, FinishedTrial
from metaml.data import ValidationSet
from metaml.ensemble import EnsembleBuilder, Pool
from metaml.objectives.classification import ClassificationObjective

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3000, 3))
NOISE = RNG.normal(size=3000)
IS_FRAUD = X[:, 0] + NOISE > 2
LABELS = np.where(IS_FRAUD, "fraud", "ok")
LINEAR_OPTIONS = {"learners": ["logistic_regression"], "max_trials": 1}


@pytest.mark.parametrize(
    "scoring", ["f1", "recall", "precision", "average_precision", make_scorer(recall_score)]
)
def test_majority_class_is_not_silently_positive(scoring):
    with pytest.raises(ValueError, match="pos_label='fraud'"):
        make_classifier(scoring=scoring).fit(X, LABELS)


@pytest.mark.parametrize("scoring", ["f1", make_scorer(f1_score)])
def test_pos_label_chooses_the_class_that_is_scored(scoring, tmp_path):
    model = make_classifier(scoring=scoring, pos_label="fraud", **LINEAR_OPTIONS).fit(X, LABELS)
    expected = f1_score(LABELS, model.predict(X), pos_label="fraud")
    assert model.validation_score_ == pytest.approx(expected, abs=0.04)
    assert recall_score(LABELS, model.predict(X), pos_label="fraud") > 0.35
    model.save(tmp_path / "model")
    load(tmp_path / "model").report(tmp_path / "report.html", X[:300], LABELS[:300])
    assert "positive class, “fraud”" in html.unescape((tmp_path / "report.html").read_text("utf-8"))


def test_pos_label_applies_to_scorers_of_probabilities():
    model = make_classifier(scoring="average_precision", pos_label="fraud", **LINEAR_OPTIONS).fit(
        X, LABELS
    )
    expected = average_precision_score(IS_FRAUD, model.predict_proba(X)[:, 0])
    assert model.validation_score_ == pytest.approx(expected, abs=0.03)


def test_label_1_is_positive_wherever_it_sorts():
    y = np.where(IS_FRAUD, 1, 2)
    model = make_classifier(scoring="f1", **LINEAR_OPTIONS).fit(X, y)
    assert model.validation_score_ == pytest.approx(f1_score(y, model.predict(X)), abs=0.04)


def test_leaderboard_uses_a_tuned_threshold_too():
    model = make_classifier(scoring="f1", **LINEAR_OPTIONS).fit(X, IS_FRAUD)
    untuned = f1_score(IS_FRAUD, model.predict_proba(X)[:, 1] > 0.5)
    assert model.leaderboard_["score"].max() == pytest.approx(model.validation_score_, abs=0.03)
    assert model.leaderboard_["score"].max() > untuned + 0.05


def test_numeric_labels_are_scored_by_value():
    y = np.array([10, 20, 50])[np.digitize(X[:, 0] + NOISE, [-0.5, 0.5])]
    model = make_classifier(scoring="neg_mean_absolute_error", **LINEAR_OPTIONS).fit(X, y)
    assert -model.validation_score_ == pytest.approx(mean_absolute_error(y, model.predict(X)), 0.05)


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"scoring": "roc_auc"}, np.arange(3000) == 0, "only one class"),
        ({"scoring": lambda estimator, X, y: np.nan}, IS_FRAUD, "returns NaN"),
        ({"scoring": f1_score}, IS_FRAUD, r"make_scorer\(f1_score\)"),
        ({"scoring": "log_loss"}, IS_FRAUD, "'neg_log_loss'"),
        ({"pos_label": "Fraud"}, LABELS, "not among the labels"),
        ({"pos_label": 1}, np.arange(3000) % 3, "needs two classes"),
        ({"pos_label": "ok", "scoring": make_scorer(f1_score, pos_label="fraud")}, LABELS, "but"),
        ({}, "target", r"frame\['target'\]"),
    ],
)
def test_undefined_score_is_refused_before_training(options, y, message, monkeypatch):
    monkeypatch.setattr("metaml.engine.Scheduler.run", lambda *_: pytest.fail("training began"))
    with pytest.raises(ValueError, match=message):
        make_classifier(**options).fit(X, y)


@pytest.mark.parametrize(
    ("scoring", "metric"), [("f1", f1_score), ("balanced_accuracy", balanced_accuracy_score)]
)
def test_threshold_is_tuned_for_scorers_of_labels(scoring, metric):
    X, y, _ = make_logistic_table(8000, seed=0, intercept=-4)
    model = make_classifier(scoring=scoring).fit(X[:3000], y[:3000])
    untuned = model.predict_proba(X[3000:]).argmax(axis=1)
    assert metric(y[3000:], model.predict(X[3000:])) > metric(y[3000:], untuned) + 0.08


def test_callable_scorer_receives_the_original_rows_and_labels():
    X, codes = make_mixed_frame()
    y = np.array(["stay", "leave"])[codes]

    def compute_profit(estimator, X, y):
        return float(np.mean(X["count"] * (estimator.predict(X) == y)))

    assert make_classifier(scoring=compute_profit).fit(X, y).validation_score_ == pytest.approx(
        2.4, abs=0.3
    )


def test_score_describes_weights_that_the_scorer_moved():
    """Log loss prefers trial 0, and the scorer prefers trial 1, which alone uses column 1."""
    rows = ValidationSet(np.arange(3000), IS_FRAUD.astype(int), np.ones(3000), np.arange(3000) % 5)
    objective = ClassificationObjective(np.arange(2))

    def compute_correlation(estimator, X, y):
        return np.corrcoef(estimator.predict_proba(X)[:, 1], X[:, 1])[0, 1]

    def create_predictor(signal):
        positive = expit(1.7 * signal - 3.5)
        proba = np.column_stack([1 - positive, positive])
        return SimpleNamespace(predict=lambda _: proba, prediction_cost=1.0)

    def build_ensemble(scoring):
        pool = Pool(rows, objective, objective.create_scorer(scoring, X.__getitem__, rows, rows))
        for number, signal in enumerate([X[:, 0], X[:, 0] + X[:, 1]]):
            trial = make_trial(Candidate(str(number), {}), 0.5, number)
            predictor = create_predictor(signal)
            pool.add_trial(FinishedTrial(trial, 1, 0.0, [predictor], predictor.predict(X)))
        ensemble, score, *_ = EnsembleBuilder(pool, lambda: False).build()
        return ensemble, score, np.corrcoef(ensemble.predict(X)[:, 1], X[:, 1])[0, 1]

    *_, correlation_before_move = build_ensemble("neg_log_loss")
    ensemble, score, correlation = build_ensemble(compute_correlation)
    assert {member.trial: member.weight for member in ensemble.members}[1] >= 0.5
    assert correlation > correlation_before_move + 0.1
    assert score == pytest.approx(correlation, abs=0.02)


@pytest.mark.parametrize("pos_label", ["fraud", "ok"])
def test_pos_label_of_a_scorer_object_is_used(pos_label):
    """The classes are imbalanced, so their F1 scores differ by far more than the tolerance."""
    scoring = make_scorer(f1_score, pos_label=pos_label)
    model = make_classifier(scoring=scoring, **LINEAR_OPTIONS).fit(X, LABELS)
    fraud_score, ok_score = f1_score(LABELS, model.predict(X), average=None)
    assert ok_score - fraud_score > 0.3
    expected = fraud_score if pos_label == "fraud" else ok_score
    assert model.validation_score_ == pytest.approx(expected, abs=0.04)


def test_second_class_is_positive_by_default_if_it_is_the_minority():
    y = np.where(IS_FRAUD, "stolen", "ok")
    model = make_classifier(scoring="f1", **LINEAR_OPTIONS).fit(X, y)
    ok_score, stolen_score = f1_score(y, model.predict(X), average=None)
    assert ok_score - stolen_score > 0.3
    assert model.validation_score_ == pytest.approx(stolen_score, abs=0.04)
