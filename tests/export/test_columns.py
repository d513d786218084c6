"""The encoded table is bit for bit the same in ONNX as in Python."""

import numpy as np
import pandas as pd
import pytest
from support.export import build_feeds, open_partial_session

from metaml.data import ColumnOptions, Columns, ParseOptions, infer_schema
from metaml.export._columns import create_input_names


def open_encoder(frame, **options):
    columns = Columns.from_source(frame, infer_schema(frame, ColumnOptions(**options)))
    return columns.schema, open_partial_session(columns, lambda table: [table.to_dense()])


def check_encoding(training_frame, frame, **options):
    schema, session = open_encoder(training_frame, **options)
    (actual,) = session.run(None, build_feeds(session, frame))
    np.testing.assert_equal(actual, schema.read(frame).to_dense())
    return actual


def test_numbers_are_shifted_scaled_clipped_and_masked():
    steps = np.arange(50.0)
    frame = pd.DataFrame({"time": 1.7e9 + steps, "tiny": steps * 1e-50, "price": steps})
    training_frame = frame.assign(price=[f"${step}" for step in steps])
    frame.iloc[:5] = np.array([[np.nan], [np.inf], [-1e300], [-999], [0.1]])
    actual = check_encoding(training_frame, frame, parsing=ParseOptions(("-999",)))
    np.testing.assert_equal(actual[:4, 2], np.float32([np.nan, 1e15, -1e15, np.nan]))


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_dates_and_durations(zone):
    rng = np.random.default_rng(0)
    days = [pd.date_range(f"{year}-12-25", periods=440) for year in (1899, 1969, 1999, 2023, 2099)]
    times = pd.Series(np.concatenate(days).astype("M8[us]"))
    times[::2] += pd.to_timedelta(rng.integers(0, 86_400_000_000, len(times[::2])), "us")
    times[3] = pd.NaT
    dates = times.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else times
    frame = pd.DataFrame({"day": dates, "wait": times - times[0]})
    check_encoding(frame, frame)


@pytest.mark.filterwarnings("ignore:Column")
def test_other_spellings_match_the_same_levels():
    levels = ["High", "a", "A", "New York", "Évian", "02116", "1.5", "7", "07", "True", "-3"]
    levels += ["2024-01-31", "12345678901234567891", "0:x", "nan"]
    cells = [*levels, "high", " HIGH\t", "\ta", "A ", "new\xa0 york\r\n", "ÉVIAN", "e\u0301vian"]
    cells += ["2116", "2116.0", "1.50", "7.0", "007", "true", "1", "-3.0", "+1.5", "0", "x", ""]
    cells += [" ", "2024-01-31 00:00:00", "12345678901234567891.0", "12345678901234567890", "NaN"]
    cells += ["an unseen level that has many words", "a\tb\tc\td\te\tf"]
    training_frame = pd.DataFrame({"a": levels * 2, "b": ["x", "0"] * len(levels)})
    frame = pd.DataFrame({"a": cells, "b": cells[::-1]})
    actual = check_encoding(training_frame, frame, kinds={"a": "category"})
    assert actual[cells.index(" HIGH\t"), 0] == actual[0, 0] >= 0
    for row in (0, cells.index(" ")):
        check_encoding(training_frame, frame[row : row + 1], kinds={"a": "category"})


def test_levels_that_are_numbers_or_booleans():
    frame = pd.DataFrame({"a": [1, 2, 30] * 4, "b": [True, False] * 6, "c": [0.5, 2, None] * 4})
    check_encoding(frame.astype("category"), frame)


def test_lists_are_rows_of_doubles():
    varying = [[1.0], [2.0, np.nan, -5.0], [], [np.nan, 4.0]]
    frame = pd.DataFrame({"pair": [[1, 2], [3, 4], None, [5, 6]], "varying": varying})
    schema, session = open_encoder(frame)
    feeds = {
        "pair": np.array([[1, 2], [3, 4], [np.nan] * 2, [5, 6]]),
        "varying": np.array([items + [np.nan] * (3 - len(items)) for items in varying]),
    }
    np.testing.assert_equal(session.run(None, feeds)[0], schema.read(frame).to_dense())
    (empty,) = session.run(None, feeds | {"varying": np.zeros((4, 0))})
    assert np.isnan(empty[:, 2:]).all()


def test_dropped_columns_are_inputs_of_their_own_type():
    frame = pd.DataFrame({"x": range(30), "id": [f"id{i}" for i in range(30)], "a": "US", "b": 1})
    inputs = open_encoder(frame)[1].get_inputs()
    assert [(spec.name, spec.type[7:-1], spec.shape) for spec in inputs] == [
        (name, "string" if name in ("id", "a") else "double", ["rows", 1]) for name in frame
    ]


def test_input_names_are_unique_and_differ_from_outputs():
    names = create_input_names(["label", "label_", "", 1, "1", ("a", 2), "größe"], ["label"])
    assert names == ["label__", "label_", "_", "1", "1_", "('a', 2)", "größe"]
