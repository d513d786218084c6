import numpy as np
import pandas as pd
import pytest
from support import WORDS, make_regressor

from metaml.inspection import compute_column_effects

RNG, START = np.random.default_rng(0), pd.Timestamp("2020-01-01")
X = pd.DataFrame(
    {
        "serial": 1e9 + RNG.normal(size=400),
        "plan": RNG.choice(["free", "pro"], 400, p=[0.7, 0.3]),
        "day": START + pd.to_timedelta(RNG.integers(0, 900, 400), "D"),
        "wait": pd.to_timedelta(RNG.integers(0, 10, 400), "h"),
        "note": [" ".join(RNG.choice(WORDS, 5)) for _ in range(400)],
        "constant": 1,
    }
)


@pytest.fixture(scope="module")
def result():
    y = 2 * (X["serial"] - 1e9) + 5 * (X["plan"] == "pro") + (X["day"] - START).dt.days / 100
    y += X["wait"].dt.total_seconds() / 3600
    return make_regressor(learners=["ridge"], max_trials=1).fit(X, y)._result


@pytest.mark.parametrize("rows", [None, X])
def test_effects_have_the_known_slopes_in_the_units_of_the_columns(result, rows):
    effects = compute_column_effects(result, range(6), rows)
    serial, plan, day, wait = (effect["prediction"] for effect in effects)
    assert [effect.index.name for effect in effects] == ["serial", "plan", "day", "wait"]
    assert plan.index.tolist() == ["free", "pro"]
    assert plan["pro"] - plan["free"] == pytest.approx(5, rel=0.1)
    assert np.polyfit(serial.index - 1e9, serial, 1) == pytest.approx([2, 10.5], rel=0.1)
    assert np.polyfit((day.index - START).days, day, 1) == pytest.approx([0.01, 6], rel=0.1)
    assert wait[pd.Timedelta(hours=8)] - wait[pd.Timedelta(hours=1)] == pytest.approx(7, rel=0.1)
