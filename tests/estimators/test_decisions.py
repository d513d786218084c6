"""`cost_matrix`, the decision threshold and `oof_predictions_`."""

import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import RepeatedKFold
from support import (
    make_blobs,
    make_classifier,
    make_logistic_table,
    make_regression,
    make_regressor,
)

from metaml import load
from metaml.estimators._cost_matrix import check_cost_matrix
from metaml.objectives.classification import ClassificationObjective

X, INDICES, _ = make_logistic_table(300, seed=0)
Y = np.array(["good", "bad"])[INDICES]
CLASSES = np.array(["bad", "good"])
COSTS = [[0, 4], [1, 0]]
LABELED_COSTS = pd.DataFrame([[1, 0], [0, 4]], index=["good", "bad"], columns=["bad", "good"])


def fit_classifier(X=X, y=Y, sample_weight=None, **options):
    defaults = {"max_trials": 1, "learners": ["logistic_regression"]}
    return make_classifier(**defaults | options).fit(X, y, sample_weight)


def reload_model(model, directory):
    model.save(directory / "model.metaml")
    return load(directory / "model.metaml")


def label_out_of_fold(model, threshold):
    return np.where(model.oof_predictions_["bad"] >= threshold, "bad", "good")


@pytest.mark.parametrize(
    "cost_matrix",
    [
        COSTS,
        np.array(COSTS),
        np.array(COSTS, dtype=object),
        pd.DataFrame(COSTS),
        LABELED_COSTS,
        LABELED_COSTS.to_dict("index"),
    ],
)
def test_costs_survive_saving_and_a_refit_in_every_form(cost_matrix, tmp_path):
    loaded = reload_model(fit_classifier(cost_matrix=cost_matrix, pos_label="bad"), tmp_path)
    for model in (loaded, clone(loaded).fit(X, Y)):
        assert model.decision_threshold_ == 0.2
        expected = CLASSES[(model.predict_proba(X) @ COSTS).argmin(axis=1)]
        np.testing.assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize(("class_count", "positive_index"), [(2, 0), (2, 1), (3, None), (6, None)])
def test_predictions_minimize_expected_cost_for_any_matrix(class_count, positive_index):
    rng, classes = np.random.default_rng(0), np.arange(class_count)
    for _ in range(100):
        costs = rng.normal(size=(class_count, class_count))
        costs[0, 1] = costs[0, 0] + rng.random()
        costs = costs[::-1, ::-1] if rng.random() < 0.5 else costs
        objective = ClassificationObjective(
            classes, positive_index, check_cost_matrix(costs, classes)
        )
        proba = np.vstack([np.eye(class_count), rng.dirichlet(np.ones(class_count), 50)])
        predicted = objective.predict_class_indices(proba, np.ones(class_count))
        np.testing.assert_array_equal(predicted, (proba @ costs).argmin(axis=1))


@pytest.mark.parametrize(
    ("cost_matrix", "message"),
    [
        ([1, 4], r"2 rows .* \['bad', 'good'\], but it has the shape \(2,\)"),
        ([[0, 1], [1]], "2 rows .* of 2 numbers"),
        ("balanced", "2 rows .* of 2 numbers"),
        ([[0, np.inf], [1, 0]], "inf for the true class 'bad' and the predicted class 'good'"),
        (np.eye(2), "If its entries are gains, negate them"),
        (np.zeros((2, 2)), "no error a higher cost"),
        (LABELED_COSTS.rename(index=str.title), "one row for the class 'bad', but it has 0"),
        (LABELED_COSTS.reset_index(drop=True), r"row labels are \[0, 1\]"),
        ({"bad": 4, "good": 1}, r"\{true: \{predicted: cost\}\}"),
    ],
)
def test_invalid_costs_raise(cost_matrix, message):
    with pytest.raises(ValueError, match=message):
        fit_classifier(cost_matrix=cost_matrix)


def test_a_label_scorer_scores_the_decisions_of_the_costs():
    X, y = make_blobs(n_classes=3)
    X, costs = X[:, 1:], np.array([[0, 1, 1], [9, 0, 9], [1, 1, 0]])
    model = fit_classifier(X, y, cost_matrix=costs, scoring="balanced_accuracy")
    predicted = (model.oof_predictions_.to_numpy() @ costs).argmin(axis=1)
    assert model.validation_score_ == pytest.approx(metrics.balanced_accuracy_score(y, predicted))
    np.testing.assert_array_equal(
        model._result.diagnostics.confusion, metrics.confusion_matrix(y, predicted)
    )
    np.testing.assert_array_equal(model.predict(X), (model.predict_proba(X) @ costs).argmin(axis=1))
    assert not hasattr(model, "decision_threshold_")
    with pytest.raises(ValueError, match="needs two classes, but y has 3"):
        model.set_decision_threshold(0.3)


@pytest.mark.parametrize("pos_label", ["bad", "good"])
@pytest.mark.parametrize("scoring", ["neg_log_loss", "f1"])
def test_predict_applies_the_threshold_exactly(pos_label, scoring):
    model = fit_classifier(pos_label=pos_label, scoring=scoring)
    probabilities = model.predict_proba(X)[:, CLASSES.tolist().index(pos_label)]
    original = model.decision_threshold_, model.validation_score_
    assert (original[0] == 0.5) == (scoring == "neg_log_loss")
    for threshold in (0, 1, *probabilities[:5], *np.nextafter(probabilities[:5], 1), None):
        assert model.set_decision_threshold(threshold) is model
        assert model.decision_threshold_ == (original[0] if threshold is None else threshold)
        is_positive = probabilities >= model.decision_threshold_
        np.testing.assert_array_equal(model.predict(X) == pos_label, is_positive)
    assert model.validation_score_ == original[1]


@pytest.mark.parametrize("threshold", [-0.1, 20, np.nan, "0.2", True, [0.2]])
def test_an_invalid_threshold_raises(threshold):
    with pytest.raises(ValueError, match="threshold must be a probability from 0 to 1"):
        make_classifier().set_decision_threshold(threshold)


def test_a_threshold_overrides_costs_and_survives_copies_and_refits(tmp_path):
    model = fit_classifier(cost_matrix=COSTS, pos_label="bad").set_decision_threshold(0.7)
    copies = [reload_model(model, tmp_path), pickle.loads(pickle.dumps(model))]
    for copy in copies:
        np.testing.assert_array_equal(copy.predict(X), model.predict(X))
    for copy in (*copies, clone(model)):
        assert copy.fit(X, Y).decision_threshold_ == 0.7
    assert model.set_decision_threshold(None).fit(X, Y).decision_threshold_ == 0.2


@pytest.mark.parametrize("sample_weight", [None, np.arange(1.0, 301)])
@pytest.mark.parametrize("scoring", ["f1", metrics.make_scorer(metrics.f1_score)])
def test_score_and_confusion_matrix_follow_the_threshold(scoring, sample_weight, tmp_path):
    model = fit_classifier(sample_weight=sample_weight, scoring=scoring, pos_label="bad")
    loaded = reload_model(model, tmp_path)
    weights = None if sample_weight is None else sample_weight / sample_weight.mean()
    for estimator, threshold in ((model, model.oof_predictions_["bad"][7]), (loaded, 0.125)):
        predicted = label_out_of_fold(model, threshold)
        estimator.set_decision_threshold(0.9).set_decision_threshold(threshold)
        expected = metrics.f1_score(Y, predicted, pos_label="bad", sample_weight=weights)
        assert estimator.validation_score_ == pytest.approx(expected)
        np.testing.assert_allclose(
            estimator._result.diagnostics.confusion,
            metrics.confusion_matrix(Y, predicted, sample_weight=weights),
        )


def test_a_score_that_cannot_be_recomputed_is_nan_and_not_stale(tmp_path):
    model = fit_classifier(scoring=lambda model, X, y: np.mean(model.predict(X) == y))
    loaded = reload_model(model, tmp_path)
    assert np.isnan(loaded.set_decision_threshold(0.2).validation_score_)
    assert loaded.set_decision_threshold(None).validation_score_ == model.validation_score_


def test_out_of_fold_probabilities_give_the_validation_score_and_are_never_stored(tmp_path):
    weights = np.r_[np.zeros(20), np.ones(280)]
    model = fit_classifier(pd.DataFrame(X, index=np.arange(300) + 1000), sample_weight=weights)
    frame = model.oof_predictions_
    assert (frame.index.tolist(), frame.columns.tolist()) == (list(range(20, 300)), ["bad", "good"])
    assert model.validation_score_ == pytest.approx(-metrics.log_loss(Y[20:], frame), rel=1e-5)

    loaded, pickled = reload_model(model, tmp_path), pickle.dumps(model)
    stored = pickled + zipfile.ZipFile(tmp_path / "model.metaml").read("arrays.bin")
    assert not any(value.tobytes() in stored for value in frame.to_numpy().ravel())
    for copy in (loaded, pickle.loads(pickled)):
        with pytest.raises(AttributeError, match="Read it before saving"):
            _ = copy.oof_predictions_


def test_out_of_fold_predictions_are_in_the_units_and_row_order_of_y():
    X, y, _ = make_regression()
    y, options = 1000 * y + 5e4, {"max_trials": 1, "learners": ["ridge"]}
    forward = make_regressor(time_column=3, **options).fit(X, y)
    frame = forward.oof_predictions_
    assert X[frame.index, 3].min() > np.delete(X[:, 3], frame.index).max()
    rmse = metrics.root_mean_squared_error(y[frame.index], frame["prediction"])
    assert forward.validation_score_ == pytest.approx(-rmse)

    cv = RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)
    frame = make_regressor(cv=cv, **options).fit(X, y).oof_predictions_
    assert frame.index.tolist() == list(range(len(y)))
    assert metrics.r2_score(y, frame["prediction"]) > 0.8


def test_constraints_refer_to_the_second_class_and_survive_saving(tmp_path):
    constraints = pd.Series({"a": 1, "b": -1})
    frame, y = pd.DataFrame(X, columns=list("abcd")), INDICES + 1
    loaded = reload_model(fit_classifier(frame, y, monotonic_cst=constraints), tmp_path)
    pd.testing.assert_series_equal(loaded.monotonic_cst, constraints)
    assert metrics.roc_auc_score(y == 2, loaded.fit(frame, y).predict_proba(frame)[:, 1]) > 0.8
    with pytest.raises(ValueError, match="positive class is ambiguous"):
        fit_classifier(frame, y, monotonic_cst=constraints, scoring="f1")
