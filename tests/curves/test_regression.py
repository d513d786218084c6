import pickle

import numpy as np
import pytest
from sklearn.metrics import r2_score

from metaml.curves import SequentialRegressor


def make_runs(run_count, seed):
    """Return curves whose final value depends on their prefix and on one hyperparameter."""
    rng = np.random.default_rng(seed)
    asymptote, late_gain = (
        rng.uniform(0.5, 0.9, (run_count, 1)),
        rng.uniform(0, 0.15, (run_count, 1)),
    )
    steps = np.arange(1, 21)
    return asymptote * (1 - 0.6**steps) + late_gain * (steps > 12) + rng.normal(
        0, 0.01, (run_count, 20)
    ), late_gain


CURVES, SETTINGS = make_runs(100, 0)
TEST_CURVES, TEST_SETTINGS = make_runs(300, 1)
TEST_INPUTS = TEST_CURVES[:, :5], TEST_SETTINGS


@pytest.mark.parametrize("regressor", ["svr", "forest", "least_squares"])
def test_predicts_final_scores_with_calibrated_intervals(regressor):
    model = SequentialRegressor(regressor, random_state=0).fit(CURVES, SETTINGS)
    final_scores = TEST_CURVES[:, -1]
    low, high = model.predict_interval(*TEST_INPUTS).T
    assert r2_score(final_scores, model.predict(*TEST_INPUTS)) > 0.92
    assert 0.8 < np.mean((low < final_scores) & (final_scores < high)) < 0.97
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict(*TEST_INPUTS), model.predict(*TEST_INPUTS)
    )


def test_settings_and_longer_prefixes_narrow_the_interval():
    without_settings = SequentialRegressor("least_squares").fit(CURVES)
    with_settings = SequentialRegressor("least_squares").fit(CURVES, SETTINGS)
    width = np.ptp(without_settings.predict_interval(TEST_CURVES[0, :5]))
    assert np.ptp(without_settings.predict_interval(TEST_CURVES[0, :16])) < width / 2
    assert np.ptp(with_settings.predict_interval(TEST_CURVES[0, :5], TEST_SETTINGS[0])) < width / 2


def test_partial_fit_equals_fit():
    batch_model = SequentialRegressor("least_squares").fit(CURVES, SETTINGS)
    incremental_model = SequentialRegressor("least_squares").partial_fit(CURVES[:10], SETTINGS[:10])
    initial_predictions = incremental_model.predict(*TEST_INPUTS)
    incremental_model.partial_fit(CURVES[10:], SETTINGS[10:])
    np.testing.assert_allclose(
        incremental_model.predict(*TEST_INPUTS), batch_model.predict(*TEST_INPUTS)
    )
    assert not np.allclose(initial_predictions, batch_model.predict(*TEST_INPUTS))


@pytest.mark.parametrize(
    ("greater_is_better", "expected_probability"), [(True, 0.05), (False, 0.95)]
)
def test_probability_respects_greater_is_better(greater_is_better, expected_probability):
    model = SequentialRegressor("least_squares", greater_is_better).fit(CURVES)
    ((_, high),) = model.predict_interval(TEST_CURVES[0, :5])
    assert model.probability_of_beating(high, TEST_CURVES[0, :5]) == pytest.approx(
        [expected_probability]
    )


def test_identical_runs_predict_their_final_score():
    model = SequentialRegressor(random_state=0).fit(np.tile([0.1, 0.2, 0.3], (6, 1)))
    assert model.predict([[0.1]]) == pytest.approx([0.3])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.fit([[1, 2], [1]]), "same length"),
        (lambda model: model.fit([[1, np.nan]]), "diverged"),
        (lambda model: model.fit(CURVES, SETTINGS[:3]), "100 curves but 3"),
        (lambda model: model.fit(CURVES[:3]).predict(TEST_INPUTS[0]), "requires 5 finished runs"),
        (lambda model: model.fit(CURVES).predict(np.ones(21)), "1 to 20 steps"),
        (
            lambda model: model.fit(CURVES, SETTINGS).predict(TEST_INPUTS[0]),
            "had 1 settings, got 0",
        ),
        (lambda model: model.fit(CURVES).partial_fit(TEST_INPUTS[0]), "Earlier runs"),
        (lambda model: SequentialRegressor("tree").fit(CURVES), "regressor must be"),
    ],
)
def test_invalid_input_raises(call, message):
    with pytest.raises(ValueError, match=message):
        call(SequentialRegressor())
