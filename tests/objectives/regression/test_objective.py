from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metaml.objectives.regression import RegressionObjective

RNG = np.random.default_rng(0)
SQUARED, ABSOLUTE = map(RegressionObjective.create_unscaled, ("squared_error", "absolute_error"))


def make_rows(labels):
    return SimpleNamespace(labels=np.asarray(labels, float), weights=np.ones(len(labels)))


def test_losses_and_baselines_have_known_values():
    rows = make_rows([0, 1, 8])
    assert SQUARED.predict_baseline(rows, 1).item() == 3
    assert ABSOLUTE.predict_baseline(rows, 1).item() == 1
    assert SQUARED.compute_loss(np.ones((3, 1)), rows) == pytest.approx(50 / 3)
    assert ABSOLUTE.compute_loss(np.ones((3, 1)), rows) == pytest.approx(8 / 3)


@pytest.mark.parametrize(("objective", "intercept"), [(SQUARED, 4.0), (ABSOLUTE, 3 + np.log(2))])
def test_calibration_recovers_slope_and_mean_or_median(objective, intercept):
    predictions = RNG.normal(size=(20_000, 1))
    labels = 3 + 1.2 * predictions[:, 0] + RNG.exponential(size=20_000)
    calibration = objective.fit_calibrator(predictions, make_rows(labels))
    assert calibration.intercept == pytest.approx(intercept, abs=0.03)
    assert calibration.slope == pytest.approx(1.2, abs=0.03)


@pytest.mark.parametrize("objective", [SQUARED, ABSOLUTE])
def test_weights_are_inverse_to_the_variances_of_independent_errors(objective):
    residuals = (RNG.normal(size=(3, 20_000)) * [[1], [3**0.5], [30]]).astype(np.float32)
    arguments = (residuals, np.ones(20_000), np.array(list("abc")), np.ones(3))
    np.testing.assert_allclose(
        objective.fit_regularized_weights(*arguments), [0.75, 0.25, 0], atol=0.03
    )


def test_contrast_extrapolates_away_from_a_weak_model():
    signal, error = RNG.normal(size=(2, 5000))
    labels = signal + 0.1 * RNG.normal(size=5000)
    predictions = [(signal + 0.3 * error)[:, None], (signal + 0.9 * error)[:, None]]
    weights = np.array([1.0, 0.0])
    calibration, contrasts = SQUARED.fit_combiner(
        predictions, weights, make_rows(labels), np.ones(2)
    )
    assert contrasts[1] == pytest.approx(-0.5, abs=0.02)
    combined = calibration.combine(zip(predictions, weights, contrasts, strict=True))
    assert np.std(combined[:, 0] - labels) == pytest.approx(0.1, abs=0.01)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.integers(0, 6), min_size=2, max_size=300).filter(lambda y: len(set(y)) > 1))
def test_strata_are_consecutive_and_follow_the_labels(values):
    labels = np.sort(values).astype(float)
    strata = SQUARED.get_strata(labels)
    assert strata[0] == 0
    assert strata[-1] >= 1
    assert set(np.diff(strata)) <= {0, 1}
    assert not np.diff(strata)[np.diff(labels) == 0].any()
