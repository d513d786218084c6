import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from metaml.neural import REGRESSION_RECIPE, NeuralClassifier, NeuralRegressor

X = np.random.default_rng(0).uniform(-2, 2, (600, 2))
Y = np.sin(2 * X[:, 0]) + X[:, 0] * X[:, 1]


def make_regressor(**options):
    return NeuralRegressor(**{"width": 32, "n_members": 1, "random_state": 0} | options)


@parametrize_with_checks(
    [make_regressor(width=16, epochs=30, n_members=2), make_regressor(epochs=30, loss="poisson")],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "Repeated rows fall in other batches."
    },
    xfail_strict=True,
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_parameters_are_those_of_the_classifier_and_loss():
    expected = NeuralClassifier().get_params() | {"loss": "squared_error"}
    assert NeuralRegressor().get_params() == expected


def test_defaults_learn_a_nonlinear_function():
    model = NeuralRegressor(random_state=0).fit(X[:400], Y[:400])
    assert model.score(X[400:], Y[400:]) > 0.99
    assert model.recipe_ == REGRESSION_RECIPE


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (3, -1e7)])
def test_scale_and_offset_of_the_target_do_not_change_the_result(scale, offset):
    expected = make_regressor(epochs=5).fit(X, Y).predict(X)
    predictions = make_regressor(epochs=5).fit(X, Y * scale + offset).predict(X)
    np.testing.assert_allclose((predictions - offset) / scale, expected, atol=0.01)


@pytest.mark.parametrize(
    ("loss", "expected"),
    [("squared_error", 3), ("absolute_error", 1), ("poisson", 3), ("tweedie", 3)],
)
def test_loss_selects_the_mean_or_the_median_of_each_category(loss, expected):
    frame = pd.DataFrame({"group": np.repeat(["a", None], 300)})
    y = np.tile([0, 1, 1, 1, 12], 120) * np.repeat([1, 4], 300)
    predictions = make_regressor(loss=loss, n_members=3).fit(frame, y).predict(frame)
    np.testing.assert_allclose(predictions[[0, -1]], [expected, 4 * expected], rtol=0.15)


def test_rows_of_zero_weight_have_no_effect():
    y, weights = np.r_[Y[:500], np.full(100, 1e30)], np.arange(600) < 500
    expected = make_regressor(epochs=3).fit(X[:500], Y[:500]).predict(X)
    np.testing.assert_array_equal(make_regressor(epochs=3).fit(X, y, weights).predict(X), expected)


@pytest.fixture(scope="module")
def start():
    return make_regressor(keep_optimizer_state=True).fit(X[:400], Y[:400]).as_start()


@pytest.mark.parametrize("row_count", [1, 8])
def test_fine_tuning_on_few_rows_keeps_what_start_learned(start, row_count):
    model = make_regressor(start=start, epochs=2, learning_rate=1e-4)
    assert model.fit(X[-row_count:], Y[-row_count:]).score(X[400:], Y[400:]) > 0.95


@pytest.mark.parametrize(("scale", "offset"), [(1e-4, 0), (1e4, 0), (1, 1e4)])
def test_start_transfers_to_a_target_in_other_units(start, scale, offset):
    y = Y * scale + offset
    assert make_regressor(start=start).fit(X[400:], y[400:]).score(X[:400], y[:400]) > 0.9


def test_start_transfers_between_regression_and_classification(start):
    classifier = NeuralClassifier(start=start, n_members=1, random_state=0).fit(X, Y > 0)
    assert classifier.score(X, Y > 0) > 0.9
    assert make_regressor(start=classifier.as_start()).fit(X, Y).score(X, Y) > 0.9


def test_meta_learning_improves_few_shot_regression():
    tasks = [(X[index:500:5], 100 * Y[index:500:5] + index) for index in range(5)]
    start = make_regressor().meta_learn(tasks, rounds=150)
    warm, cold = (
        make_regressor(start=value, epochs=5).fit(X[-10:], 100 * Y[-10:]).score(X, 100 * Y)
        for value in (start, None)
    )
    assert warm > max(cold + 0.3, 0.6)


@pytest.mark.parametrize(
    ("loss", "y", "message"),
    [
        ("log_loss", Y, "loss must be one of"),
        ("tweedie", Y, "non-negative"),
        ("squared_error", np.ones(600), "y is constant"),
        ("squared_error", np.repeat(["a", "b"], 300), "must hold numbers"),
    ],
)
def test_invalid_targets_raise_descriptive_errors(loss, y, message):
    with pytest.raises(ValueError, match=message):
        make_regressor(loss=loss).fit(X, y)
