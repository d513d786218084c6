import warnings
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from metaml.data import ColumnOptions, Columns, ParseOptions, infer_schema

ROW_COUNT = 60
STEPS = np.arange(ROW_COUNT)
DAYS = pd.date_range("2023-01-13", periods=ROW_COUNT, freq="37h")
LARGE_CODE = 2**60 + 1
FRAME = pd.DataFrame(
    {
        "age": STEPS * 1.5,
        "price": [f"${step * 101:,}.50" for step in STEPS],
        "rate": [f"{step}.5%" for step in STEPS],
        "plan": ["pro", "Free", "", "3"] * 15,
        "code": [LARGE_CODE, LARGE_CODE + 2] * 30,
        "flag": pd.Categorical([True, False] * 30),
        "day": DAYS,
        "written": DAYS.strftime("%d/%m/%Y"),
        "zoned": DAYS.tz_localize("Asia/Tokyo"),
        "wait": pd.to_timedelta(STEPS, "m"),
        "pair": [[step, 1.0] for step in STEPS],
        "note": [f"the order {step} was late by {step % 7} days" for step in STEPS],
        "constant": 1,
    }
)
ROW = FRAME.to_dict("records")[5]
CELLS = {
    "age": [np.nan, pd.NA, "n/a", "3.0", True, "false", np.float32(0.1), Decimal("2.5"), np.inf],
    "price": [-999, "-999", "1,234", "1.234", "1,5", "1e3", "$1,200.5", "45%", "pro", [1, 2]],
    "rate": ["45%", 0.45, "45", 0],
    "plan": [np.nan, "", "pro", " FREE ", "unseen", 3, 3.0, "3.0", np.int64(3)],
    "code": [LARGE_CODE, str(LARGE_CODE), float(LARGE_CODE)],
    "flag": [True, "false", 1, np.False_],
    "day": [
        *(pd.NaT, "", "2024-02-29", "2024-13-01", "1969-12-31T23:59:59.9995", "01/02/2024"),
        *("2024-01-31 10:00Z", 20240131, date(2024, 1, 31), np.datetime64("2024-01-31")),
    ],
    "written": ["01/02/2024", "2024-02-01", datetime(2024, 1, 31, 9), "31 Jan 2024 10:00 EST"],
    "zoned": ["2024-01-31T10:00:00+02:00", "2024-01-31", datetime(2024, 1, 31, tzinfo=UTC)],
    "wait": [timedelta(hours=2), pd.Timedelta(1500, "ns"), "1:30:00", 5],
    "pair": [[1, 2], [1, 2, 3], "[4, 5]"],
    "note": ["late order", 3.0, ["late", "order"], np.datetime64("2024-01-31")],
}


def fit_columns(frame, options=None):
    return Columns.from_source(frame, infer_schema(frame, options))


@pytest.fixture(scope="module")
def columns():
    return fit_columns(FRAME)


def read_arrays(columns, X):
    """Return the encoded table as one array, or the error's message."""
    try:
        (table,) = columns.read_chunks(X, 1000)
    except ValueError as error:
        return str(error)
    matrix = table.to_matrix()
    return matrix if table.sparse is None else matrix.toarray()


@pytest.mark.parametrize(
    ("name", "missing"),
    [*((name, ()) for name in CELLS), ("price", ("-999", "pro")), ("plan", ("pro",))],
)
def test_dict_gives_the_values_or_the_error_of_a_data_frame(name, missing):
    columns = fit_columns(FRAME[[name]], ColumnOptions(parsing=ParseOptions(missing)))
    for cell in [None, *CELLS[name]]:
        expected = read_arrays(columns, pd.DataFrame([{name: cell}]))
        np.testing.assert_equal(read_arrays(columns, [{name: cell}]), expected, err_msg=repr(cell))


@pytest.mark.parametrize("row_count", [3, 25])
def test_list_of_dicts_and_dict_of_columns_equal_the_data_frame(columns, row_count):
    frame = FRAME[:row_count]
    shuffled = frame[frame.columns[::-1]].assign(extra="ignored")
    for orientation in ("records", "series"):
        actual = read_arrays(columns, shuffled.to_dict(orientation))
        np.testing.assert_equal(actual, read_arrays(columns, frame))


@pytest.mark.parametrize("repeats", [1, 10])
def test_rows_of_mixed_types_do_not_depend_on_their_batch(columns, repeats):
    rows = [
        ROW | {"age": "41", "plan": 3, "day": "2024-01-31", "wait": "1:30:00"},
        ROW | {"age": 41, "plan": None, "code": None, "day": datetime(2024, 1, 31)},
        dict.fromkeys(ROW),
    ]
    expected = np.vstack([read_arrays(columns, row) for row in rows] * repeats)
    np.testing.assert_equal(read_arrays(columns, rows * repeats), expected)
    assert expected[0, 0] == 41


def test_one_row_needs_no_data_frame(columns, monkeypatch):
    expected = read_arrays(columns, FRAME[5:6])
    monkeypatch.setattr(pd.DataFrame, "__init__", None)
    np.testing.assert_equal(read_arrays(columns, ROW), expected)


def test_error_names_the_missing_keys_and_the_row(columns):
    row = {name: value for name, value in ROW.items() if name not in ("age", "plan")}
    assert "X is missing the keys 'age', 'plan'." in read_arrays(columns, defaultdict(int, row))
    assert "X[1] is missing the key 'plan'." in read_arrays(columns, [ROW, row | {"age": 1}])
    assert "X[1] is a list" in read_arrays(columns, [ROW, [1, 2]])
    assert "X['plan'] is empty or differs" in read_arrays(
        columns, FRAME.to_dict("list") | {"plan": ["pro"]}
    )


def test_unnamed_columns_match_their_index_as_a_number_or_a_string():
    columns = fit_columns(np.arange(20.0).reshape(10, 2))
    with warnings.catch_warnings(action="error"):
        assert read_arrays(columns, [{1: 5, 0: 4}, {"1": 7, "0": 6}]).tolist() == [[4, 5], [6, 7]]
        assert columns.to_checked_source({1: 5, 0: 4}).to_numpy().tolist() == [[4, 5]]
