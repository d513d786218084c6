import copy
import dataclasses

import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.utils.estimator_checks import parametrize_with_checks

from metaml.zero import EvolvedClassifier, EvolvedPredictor, Program, _budget


def make_classifier(start="discoveries", max_programs=20):
    return EvolvedClassifier(start, time_budget=None, max_programs=max_programs, random_state=0)


@pytest.fixture(scope="module")
def wine():
    return train_test_split(*load_wine(return_X_y=True), test_size=0.4, random_state=0)


@pytest.fixture(scope="module")
def fitted_model(wine):
    return make_classifier(max_programs=2000).fit(wine[0], wine[2])


@parametrize_with_checks(
    [make_classifier()],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "weights change which rows are drawn"
    },
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_multiclass_accuracy(fitted_model, wine):
    assert fitted_model.score(wine[1], wine[3]) > 0.9
    assert fitted_model.program_ is fitted_model.predictor_.program


def test_probabilities_are_calibrated_for_a_rare_class():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((6000, 3))
    true_probabilities = expit(X @ [1.5, -1.0, 0.0] - 2.5)
    predicted = (
        make_classifier().fit(X, rng.random(6000) < true_probabilities).predict_proba(X)[:, 1]
    )
    assert np.abs(predicted - true_probabilities).mean() < 0.025


def test_sample_weight_resolves_conflicting_labels():
    X = np.tile(np.random.default_rng(0).standard_normal((100, 2)), (2, 1))
    y = (X[:, 0] > 0) ^ (np.arange(200) >= 100)
    for weights, rows in (([50, 1], slice(100)), ([0, 1], slice(100, None))):
        model = make_classifier().fit(X, y, sample_weight=np.repeat(weights, 100))
        assert model.score(X[rows], y[rows]) > 0.9


def test_a_class_without_weight_is_never_predicted(wine):
    X, _, y, _ = wine
    probabilities = make_classifier().fit(X, y, sample_weight=y != 1).predict_proba(X)
    assert not probabilities[:, 1].any()
    assert (probabilities.argmax(axis=1) == y)[y != 1].mean() > 0.95


@pytest.mark.filterwarnings("error")
def test_extreme_and_constant_columns(wine):
    X, _, y, _ = wine
    X = np.column_stack([X[:, :6] * 1e200, X[:, 6:] * 1e-200, np.full(len(X), 0.1), X[:, 0] * 0])
    model = make_classifier().fit(X, y)
    assert model.score(X, y) > 0.9
    np.testing.assert_allclose(model.predict_proba(np.full((1, 15), 1e300)).sum(), 1)


def test_no_clock_is_read_without_a_time_budget(monkeypatch, fitted_model, wine):
    monkeypatch.setattr(_budget, "perf_counter", lambda: pytest.fail("The clock was read."))
    refitted = make_classifier(max_programs=2000).set_params(n_jobs=2).fit(wine[0], wine[2])
    np.testing.assert_array_equal(
        refitted.predict_proba(wine[1]), fitted_model.predict_proba(wine[1])
    )


def test_expired_budget_still_fits_a_model(wine):
    model = make_classifier().set_params(time_budget=1e-9).fit(wine[0], wine[2])
    assert model.evolution_.n_programs == 0
    assert model.score(wine[1], wine[3]) > 0.8


@pytest.mark.parametrize("source", ["", "def predict():\ns1 = np.log(s2)"])
def test_failed_search_warns_and_predicts_class_priors(source, wine):
    X, _, y, _ = wine
    with pytest.warns(ConvergenceWarning, match="class frequencies"):
        model = make_classifier(Program.parse(source), max_programs=0).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X[:1])[0], np.bincount(y) / len(y))


def test_predictions_are_independent_of_the_batch(gradient_descent, wine):
    instructions = Program.parse(
        "def predict():\nv3 = 0 + 0.01 * rng.random(F)\nv3 = v3 * v0\nv1 = v1 + v3"
    ).predict
    predictor = make_classifier(gradient_descent, max_programs=0).fit(wine[0], wine[2]).predictor_
    program = dataclasses.replace(gradient_descent, predict=instructions + gradient_descent.predict)
    registers = np.pad(predictor.registers, ((0, 0), (0, 0), (0, 13)))
    predictor = dataclasses.replace(predictor, program=program, registers=registers)
    X = wine[1][:20]
    row_by_row = np.vstack([predictor.predict_proba(row[None]) for row in X])
    np.testing.assert_array_equal(predictor.predict_proba(X), row_by_row)
    assert row_by_row.dtype == np.float64


def test_the_predictor_is_plain_data(fitted_model, wine):
    def rebuild_record(value):
        if dataclasses.is_dataclass(value):
            assert value.__dataclass_params__.frozen
            fields = dataclasses.fields(value)
            return type(value)(**{f.name: rebuild_record(getattr(value, f.name)) for f in fields})
        if type(value) is tuple:
            return tuple(map(rebuild_record, value))
        if type(value) is np.ndarray:
            return np.frombuffer(value.tobytes()).reshape(value.shape)
        assert type(value) in (int, float, str)
        return value

    X = wine[1]
    np.testing.assert_array_equal(
        rebuild_record(fitted_model.predictor_).predict_proba(X), fitted_model.predict_proba(X)
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"version": 2}, "version"),
        ({"registers": np.zeros((3, 16, 2))}, "registers has shape"),
        ({"feature_scale": np.ones(3)}, "feature_scale has shape"),
        ({"program": Program.parse("def predict():\ns1 = np.mean(m19)")}, "registers has shape"),
    ],
)
def test_corrupt_predictor_raises(overrides, message, fitted_model, wine):
    with pytest.raises(ValueError, match=message):
        dataclasses.replace(fitted_model.predictor_, **overrides).predict_proba(wine[1])


def test_addresses_are_checked_even_if_the_constructor_was_bypassed(fitted_model, wine):
    predictor = copy.deepcopy(fitted_model.predictor_)
    vars(predictor.program.predict[-1]).update(operation="vector_dot", addresses=(1, -5, 0))
    with pytest.raises(ValueError, match=r"Address -5 .* from 0 to 19"):
        predictor.predict_proba(wine[1])


def test_wrong_feature_count_raises(fitted_model, wine):
    with pytest.raises(ValueError, match=r"shape \(row_count, 13\)"):
        fitted_model.predictor_.predict_proba(wine[1][:, :1])


@pytest.mark.parametrize(("compression_scale", "expected_log_odds"), [(1e9, 3), (4, np.log(16))])
def test_prediction_uses_the_stored_compression_scale(compression_scale, expected_log_odds):
    predictor = EvolvedPredictor(
        Program.parse("def predict():\ns1 = np.mean(v0)"),
        feature_center=np.zeros(1),
        feature_scale=np.ones(1),
        registers=np.zeros((1, 1, 3)),
        score_center=np.zeros((1, 1)),
        score_scale=np.ones((1, 1)),
        slope=np.ones(1),
        intercept=np.zeros(1),
        priors=np.array([0.5, 0.5]),
        compression_scale=compression_scale,
    )
    # arcsinh(3 / 4) = log(2)
    assert predictor.predict_proba([[3.0]])[0, 1] == pytest.approx(expit(expected_log_odds))


@pytest.mark.parametrize("classes", [np.array(["", "NA", "na"]), np.array([3, 7, 9], ">i4")])
def test_any_discrete_labels_are_classes(classes, wine):
    model = make_classifier(max_programs=0).fit(wine[0], classes[wine[2]])
    np.testing.assert_array_equal(model.classes_, classes)
