import html

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import KFold, TimeSeriesSplit
from support import make_classifier, make_training_data

from metaml import MetaAutoClassifier, load
from metaml.data.splits._folds import create_forward_splits
from metaml.data.splits._time_order import has_serial_dependence

RNG = np.random.default_rng(0)
TIMES = pd.date_range("2024-01-01", periods=900, freq="h")
X = pd.DataFrame({"noise": RNG.normal(size=900), "when": TIMES})
AUTOCORRELATED_LABELS = np.repeat(RNG.integers(2, size=60), 15)
PERMUTATION = RNG.permutation(900)


def assert_forward_splits(data, times):
    assert data.cv.scheme == "forward"
    times = np.asarray(times)[data.source_indices]
    assert all(times[train].max() < times[valid].min() for train, valid in data.cv.splits)
    assert times[data.cv.splits[0][1]].max() == times.max()


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    "table",
    [
        X,
        X.assign(when=TIMES.strftime("%Y-%m-%d %H:%M")),
        X.assign(when=TIMES.as_unit("s").asi8),
        X.assign(when=TIMES.strftime("%Y%m%d").astype(int)),
        X.set_index("when"),
        X.assign(when=TIMES.strftime("%Y-%m-%d %H:%M")).set_index("when"),
        X.assign(when=pd.Categorical(TIMES)),
        X.assign(when=TIMES.strftime("%Y%m%d%H%M%S")),
        X[["noise"]].assign(Month=TIMES.month, Day=TIMES.day),
        np.c_[X["noise"], TIMES.as_unit("s").asi8],
    ],
    ids=[
        "datetime",
        "string",
        "epoch",
        "yyyymmdd",
        "index",
        "string index",
        "categorical",
        "digits",
        "parts",
        "array",
    ],
)
def test_sorted_rows_with_autocorrelated_labels_are_validated_forward(table, step):
    assert_forward_splits(
        make_training_data(table[::step], AUTOCORRELATED_LABELS[::step]), TIMES[::step]
    )


@pytest.mark.parametrize("sort_keys", [["when", "shop"], ["shop", "when"]])
def test_panel_is_validated_forward(sort_keys):
    panel = pd.DataFrame(
        {"when": np.tile(TIMES[:60], 15), "shop": np.arange(900) // 60, "y": AUTOCORRELATED_LABELS}
    )
    panel = panel.sort_values(sort_keys)
    assert_forward_splits(make_training_data(panel.drop(columns="y"), panel["y"]), panel["when"])


def test_other_tables_are_shuffled():
    assert make_training_data(X, AUTOCORRELATED_LABELS[PERMUTATION]).cv.scheme == "stratified"
    assert (
        make_training_data(X.iloc[PERMUTATION], AUTOCORRELATED_LABELS[PERMUTATION]).cv.scheme
        == "stratified"
    )
    assert make_training_data(X, AUTOCORRELATED_LABELS, cv=3).cv.scheme == "stratified"
    assert make_training_data(X, AUTOCORRELATED_LABELS, cv=KFold(3)).cv.scheme == "custom"


@pytest.mark.parametrize("class_fractions", [[0.5, 0.5], [0.998, 0.002], [0.1] * 10])
def test_independent_labels_are_not_serially_dependent(class_fractions):
    draws = np.random.default_rng(0).choice(len(class_fractions), (30, 5000), p=class_fractions)
    assert not any(map(has_serial_dependence, draws))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(0, 9), min_size=10, max_size=60), st.booleans())
def test_forward_splits_never_train_on_later_rows_or_the_same_group(times, has_groups):
    times = np.sort(times).astype(float)
    groups = np.arange(len(times)) % 4 if has_groups else None
    for train, valid in create_forward_splits(times, groups, 5, seed=0).splits:
        assert times[train].max() < times[valid].min()
        assert not has_groups or not np.isin(groups[valid], groups[train]).any()


@pytest.mark.parametrize(("cv", "scheme"), [("auto", "forward"), (TimeSeriesSplit(3), "custom")])
def test_time_column_orders_shuffled_rows_and_is_saved(cv, scheme, tmp_path):
    options = {"learners": ["extra_trees"], "max_trials": 1, "scoring": "roc_auc", "cv": cv}
    model = make_classifier(time_column="when", **options).fit(
        X.iloc[PERMUTATION], AUTOCORRELATED_LABELS[PERMUTATION]
    )
    assert model.validation_score_ < 0.72
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert (loaded.time_column, loaded.validation_scheme_) == ("when", scheme)
    loaded.report(tmp_path / "report.html")
    assert "along time_column='when'" in html.unescape(
        (tmp_path / "report.html").read_text("utf-8")
    )


def test_default_fit_is_trained_through_the_newest_row():
    is_new = (np.arange(900) >= 815) & (np.arange(900) % 4 > 0)
    signal = X["noise"] + AUTOCORRELATED_LABELS
    table, y = X.assign(is_new=is_new * 1.0), (signal > 1) | is_new
    model = MetaAutoClassifier(3, random_state=0).fit(table, y)
    assert model.validation_scheme_ == "forward"
    assert model.predict(table[is_new & (signal < 0.5)]).mean() > 0.9


@pytest.mark.parametrize(
    ("options", "table", "message"),
    [
        ({"cv": TimeSeriesSplit(3)}, X.iloc[PERMUTATION], "column 'when'.*time_column"),
        ({"cv": TimeSeriesSplit(3)}, X[::-1], "column 'when'.*time_column"),
        ({"time_column": "day"}, X, "time_column='day' is not a column"),
        ({"time_column": "when"}, X.assign(when=["a", "b"] * 450), "time_column must hold dates"),
        ({"time_column": "when"}, X.assign(when=1.0), "time_column"),
    ],
)
def test_unusable_time_axis_is_refused(options, table, message):
    with pytest.raises(ValueError, match=message):
        make_classifier(**options).fit(table, AUTOCORRELATED_LABELS)


def test_panel_with_few_dates_for_each_entity_is_validated_forward():
    months = np.tile(np.arange(8), 60)
    dates = pd.date_range("2020", periods=8, freq="MS")[months]
    panel = pd.DataFrame({"when": dates, "entity": np.arange(480) // 8})
    assert_forward_splits(
        make_training_data(panel, (months % 3 == 0) ^ (RNG.random(480) < 0.1)), dates
    )


@pytest.mark.parametrize("column", [TIMES, 10**9 + np.arange(900), TIMES.where(PERMUTATION < 4)])
def test_table_that_is_sorted_by_label_has_no_time_order(column):
    assert (
        make_training_data(X.assign(when=column), np.sort(AUTOCORRELATED_LABELS)).cv.scheme
        == "stratified"
    )


def test_time_series_split_accepts_a_day_number_beside_an_unrelated_date():
    table = X.assign(when=TIMES[PERMUTATION], day=np.arange(900) // 10)
    assert make_training_data(
        table, AUTOCORRELATED_LABELS, cv=TimeSeriesSplit(3)
    ).cv.is_time_ordered
