import numpy as np
import pytest

from metaml.curves import rows_needed

SIZES = 100 * 2 ** np.arange(6)


def compute_accuracy(rows):
    return 0.95 - 2 / np.sqrt(rows)


@pytest.fixture(scope="module")
def estimate():
    return rows_needed(SIZES, compute_accuracy(SIZES), compute_accuracy(8000), random_state=0)


def test_inverts_a_power_law(estimate):
    assert SIZES[-1] < estimate.low < 8000 < estimate.high
    assert estimate.rows == pytest.approx(8000, rel=0.5)


def test_forecasts_the_score_with_more_rows(estimate):
    median, low, high = estimate.score_at(12_800)
    assert low < compute_accuracy(12_800) < high
    assert median == pytest.approx(compute_accuracy(12_800), abs=0.008)
    with pytest.raises(ValueError, match="rows must be"):
        estimate.score_at(10)


def test_error_rate_and_accuracy_give_the_same_estimate(estimate):
    errors, target = 1 - compute_accuracy(SIZES), 1 - compute_accuracy(8000)
    from_errors = rows_needed(SIZES, errors, target, greater_is_better=False, random_state=0)
    assert (from_errors.rows, from_errors.low, from_errors.high) == (
        estimate.rows,
        estimate.low,
        estimate.high,
    )


def test_reached_and_unreachable_targets():
    reached = rows_needed(SIZES, compute_accuracy(SIZES), compute_accuracy(600), random_state=0)
    assert reached.rows == pytest.approx(600, rel=0.15)
    unreachable = rows_needed(SIZES, compute_accuracy(SIZES), 0.999, max_growth=10, random_state=0)
    assert unreachable.rows == np.inf
    assert unreachable.probability < 0.1


def test_plot_shows_the_points_and_the_forecast(estimate):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    lines = {line.get_label(): line for line in estimate.plot(figure.subplots()).lines}
    np.testing.assert_array_equal(lines["measured"].get_xdata(), SIZES)
    np.testing.assert_array_equal(lines["forecast"].get_ydata(), estimate.forecast)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"sizes": SIZES - 100}, "positive"),
        ({"target": np.nan}, "target"),
        ({"max_growth": 0.5}, "max_growth"),
        ({"level": 1}, "level"),
    ],
)
def test_invalid_input_raises(overrides, message):
    with pytest.raises(ValueError, match=message):
        rows_needed(
            **{"sizes": SIZES, "scores": compute_accuracy(SIZES), "target": 0.9} | overrides
        )
