import numpy as np
import pandas as pd
import pytest

from metaml.data import infer_schema, to_source


def read_table(columns):
    source = to_source(pd.DataFrame(columns))
    return infer_schema(source).read(source)


def test_date_is_encoded_as_age_and_calendar_features():
    days = pd.to_datetime(["2024-02-29 18:30", "2024-03-01 00:00", "2024-03-03 06:00", None])
    numbers = read_table({"when": days}).numbers
    # Days from the median, hour, weekday from Monday, day of month and of year from 0.
    np.testing.assert_allclose(numbers[0], [-5.5 / 24, 18.5, 3, 28, 59], rtol=1e-6)
    np.testing.assert_allclose(numbers[2], [2.25, 6, 6, 2, 62])
    assert np.isnan(numbers[3]).all()


def test_time_zone_does_not_change_the_encoding():
    times = pd.Series(pd.date_range("2024-01-01", periods=5, freq="7h", tz="UTC"))
    np.testing.assert_array_equal(
        read_table({"t": times.dt.tz_convert("America/Lima")}).numbers,
        read_table({"t": times}).numbers,
    )


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (["b", "a", None, " b"], [1, 0, -1, 1]),
        (pd.Categorical(["10", "9", "x", "9"]), [1, 0, 2, 0]),
        (pd.Categorical(["low", "high", "mid"], ["low", "mid", "high"], ordered=True), [0, 2, 1]),
    ],
)
def test_levels_are_coded_in_their_natural_order(values, codes):
    assert read_table({"c": values}).categories.ravel().tolist() == codes


def test_numbers_are_refused_in_a_duration_column():
    schema = infer_schema(pd.DataFrame({"wait": pd.to_timedelta([1, 2], "h")}))
    with pytest.raises(ValueError, match="Column 'wait' was a duration column"):
        schema.read(pd.DataFrame({"wait": [3600.0]}))
