import doctest
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metaml.curves import CurveEnsemble, _ensemble, _regression

SHORT_CHAIN = {"n_walkers": 32, "n_steps": 24}
X = np.arange(1.0, 26)
CURVES = {
    "power": lambda x: 0.9 - 0.4 / np.sqrt(x),
    "exponential": lambda x: 0.9 - 0.5 * np.exp(-x / 8),
    "hill": lambda x: 0.8 * x / (x + 5),
    "logarithm": lambda x: 0.3 + 0.1 * np.log(x),
}
Y = CURVES["power"](X) + np.random.default_rng(0).normal(0, 0.002, len(X))


@pytest.fixture(scope="module")
def model():
    return CurveEnsemble(random_state=0).fit(X, Y)


@pytest.mark.parametrize("curve", CURVES.values(), ids=CURVES)
def test_forecasts_a_known_curve(curve):
    model = CurveEnsemble(random_state=0).fit(X, curve(X))
    low, high = model.predict_interval(100)
    observed_range = curve(25) - curve(1)
    assert low < curve(100) < high
    assert high - low < observed_range
    assert model.predict(100) == pytest.approx(curve(100), abs=0.15 * observed_range)


def test_fits_the_observed_points(model):
    np.testing.assert_allclose(model.predict(X[2:]), CURVES["power"](X[2:]), atol=0.01)


def test_reports_weights_noise_and_convergence(model):
    assert len(model.weights_) == 11
    assert min(model.weights_.values()) >= 0
    assert sum(model.weights_.values()) == pytest.approx(1)
    assert model.noise_ == pytest.approx(0.002, rel=0.6)
    assert model.diagnostics_.converged
    assert (
        not CurveEnsemble(random_state=0, n_walkers=16, n_steps=4).fit(X, Y).diagnostics_.converged
    )


def test_intervals_widen_with_distance_and_level(model):
    widths = np.ptp(model.predict_interval([25, 50, 400]), axis=1)
    assert (np.diff(widths) > 0).all()
    assert np.ptp(model.predict_interval(50, level=0.5)) < widths[1]


def test_probability_agrees_with_the_interval(model):
    low, high = model.predict_interval(100, level=0.8)
    assert model.probability_of_beating(low, 100) == pytest.approx(0.9, abs=0.002)
    assert model.probability_of_beating(high, 100) == pytest.approx(0.1, abs=0.002)


def test_forecast_is_invariant_to_units_and_direction(model):
    loss = CurveEnsemble(False, random_state=0).fit(50 * X, 3000 - 1000 * Y)
    np.testing.assert_allclose((3000 - loss.predict([5000])) / 1000, model.predict([100]))
    assert loss.probability_of_beating(2150, 5000) == model.probability_of_beating(0.85, 100)


def test_seeded_forecast_is_reproducible_after_pickling(model):
    restored = pickle.loads(pickle.dumps(CurveEnsemble(random_state=0).fit(X, Y)))
    assert restored.predict(100) == model.predict(100)
    assert CurveEnsemble(random_state=1).fit(X, Y).predict(100) != model.predict(100)


@pytest.mark.parametrize("initial_count", [4, 23])
def test_partial_fit_agrees_with_fit(model, initial_count):
    continued = CurveEnsemble(random_state=1).partial_fit(X[:initial_count], Y[:initial_count])
    continued.partial_fit(X[initial_count:], Y[initial_count:])
    interval = model.predict_interval(100)
    np.testing.assert_allclose(continued.predict_interval(100), interval, atol=np.ptp(interval) / 4)


def test_a_rejected_update_leaves_the_model_usable():
    model = CurveEnsemble(random_state=0, **SHORT_CHAIN).fit(X[:-1], Y[:-1])
    with pytest.raises(ValueError, match="diverged"):
        model.partial_fit(X[-1], np.nan)
    assert model.partial_fit(X[-1], Y[-1]).predict(25) == pytest.approx(Y[-1], abs=0.01)


def test_overfitting_is_forecast_to_continue():
    def compute_loss(x):
        return 0.3 + 0.4 * np.exp(-x / 3) + 0.002 * x

    model = CurveEnsemble(False, 0, kind="boosting").fit(X, compute_loss(X))
    low, high = model.predict_interval(100)
    assert low < compute_loss(100) < high
    assert model.probability_of_beating(compute_loss(X).min(), 100) < 0.1


def test_short_flat_and_noisy_curves_give_wide_forecasts(model):
    def compute_interval_width(x, y):
        return np.ptp(CurveEnsemble(random_state=0).fit(x, y).predict_interval(100))

    baseline_width = np.ptp(model.predict_interval(100))
    assert compute_interval_width(X[:3], Y[:3]) > 2 * baseline_width
    assert (
        compute_interval_width(X, Y + np.random.default_rng(1).normal(0, 0.05, len(X)))
        > 2 * baseline_width
    )
    assert compute_interval_width(X, np.full(len(X), 0.5)) > 0.02


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(st.floats(0.01, 1e4), st.floats(-1e12, 1e12)), min_size=3, max_size=40),
    st.sampled_from(["any", "boosting", "annealed", "rows"]),
)
def test_any_finite_curve_gives_finite_ordered_intervals(points, kind):
    increments, y = np.array(points).T
    x = np.cumsum(increments) - increments[0]
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        model = CurveEnsemble(random_state=0, kind=kind, n_walkers=16, n_steps=6).fit(x, y)
        low, high = model.predict_interval([0, x[-1], 1e6 * x[-1]]).T
    assert np.isfinite([low, high]).all()
    assert (low <= high).all()


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([1, 2], [0.1, 0.2], "at least 3 points"),
        ([1, 2, 3], [0.1, 0.2], "equal length"),
        ([1, 3, 3], [0.1, 0.2, 0.3], "strictly increasing"),
        ([-1, 2, 3], [0.1, 0.2, 0.3], "non-negative"),
        ([1, 2, 3], [0.1, np.inf, 0.3], "inf at x=2.*diverged"),
    ],
)
def test_invalid_curves_raise(x, y, message):
    with pytest.raises(ValueError, match=message):
        CurveEnsemble().fit(x, y)


def test_invalid_arguments_raise(model):
    with pytest.raises(ValueError, match="kind must be one of"):
        CurveEnsemble(kind="trees").fit(X, Y)
    with pytest.raises(ValueError, match="n_walkers >= 16"):
        CurveEnsemble(n_walkers=2).fit(X, Y)
    with pytest.raises(AttributeError, match="not fitted"):
        CurveEnsemble().predict([1])
    with pytest.raises(ValueError, match="level"):
        model.predict_interval([50], level=90)
    with pytest.raises(ValueError, match="non-negative"):
        model.predict([-5])
    with pytest.raises(ValueError, match="NaN"):
        model.probability_of_beating(np.nan, 50)


@pytest.mark.parametrize("module", [_ensemble, _regression])
def test_docstring_examples_run(module):
    results = doctest.testmod(module)
    assert results.attempted
    assert not results.failed


def test_emcee_and_matplotlib_are_imported_lazily():
    code = "import sys, metaml.curves;print({'emcee', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
