import copy
import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from support import WORDS, make_blobs, make_classifier, make_mixed_frame

from metaml.learners import BUILT_IN_BY_TASK

FAMILIES = [name for name in BUILT_IN_BY_TASK["classification"] if name != "evolved"]


def fit_predict_proba(X, y, **options):
    return make_classifier(**options).fit(X, y).predict_proba(X)


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        pd.DataFrame,
        pl.DataFrame,
        lambda X: pa.Table.from_pandas(pd.DataFrame(X)),
        lambda X: X.astype(object),
        sparse.csr_matrix,
        sparse.coo_array,
    ],
)
@pytest.mark.parametrize("mostly_zero", [False, True])
def test_the_container_does_not_change_the_predictions(convert, mostly_zero):
    X, y = make_blobs(column_count=80 if mostly_zero else 4)
    if mostly_zero:
        X[:, 2:] *= np.random.default_rng(0).random((len(X), 78)) < 0.03
    np.testing.assert_array_equal(fit_predict_proba(convert(X), y), fit_predict_proba(X, y))


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda X: X.astype({"color": object, "note": object, "member": object, "day": object}),
        lambda X: X.astype({"color": "category"}),
        lambda X: X.astype(
            {"count": "Int32", "noise": "Float64", "member": "boolean", "color": "string"}
        ),
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.assign(day=X["day"].dt.strftime("%Y-%m-%d")),
        lambda X: X.astype(object).where(X.notna(), None).assign(shop=X["shop"]),
    ],
)
def test_dtypes_do_not_change_the_predictions(convert):
    X, y = make_mixed_frame()
    X["shop"] = ("s" + X["shop"].astype(str)).astype("category")
    np.testing.assert_array_equal(fit_predict_proba(convert(X), y), fit_predict_proba(X, y))


def test_a_huge_sparse_matrix_stays_sparse():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 3000)
    columns = np.column_stack([rng.integers(0, 20, 3000) + 17 * y, rng.integers(99, 10**6, 3000)])
    X = sparse.csr_array((np.ones(6000), columns.ravel(), np.arange(0, 6001, 2)), (3000, 10**6))
    X.data[1] = np.nan
    assert make_classifier().fit(X, y).score(X, y) > 0.85  # as a dense array it would take 24 GB


def make_dates(y, rng):
    return pd.Series(
        pd.Timestamp("2021-01-04") + pd.to_timedelta(7 * rng.integers(0, 99, len(y)) + 5 * y, "D")
    )


@pytest.mark.filterwarnings("ignore:.*target leakage")
@pytest.mark.parametrize(
    ("kind", "make_column"),
    [
        ("date", make_dates),
        ("date", lambda y, rng: make_dates(y, rng).dt.tz_localize("Asia/Tokyo")),
        ("date", lambda y, rng: make_dates(y, rng).dt.date),
        ("date", lambda y, rng: make_dates(y, rng).dt.to_period("D")),
        (
            "date",
            lambda y, rng: [
                "0000-00-00",
                "unknown",
                *make_dates(y, rng).dt.strftime("%Y-%m-%d")[2:],
            ],
        ),
        (
            "text",
            lambda y, rng: [
                f"2024-01-01 12:00 job {rng.integers(999)} {('ok', 'failed')[k]}" for k in y
            ],
        ),
        ("duration", lambda y, rng: pd.to_timedelta(y + rng.random(len(y)), "h")),
        ("duration", lambda y, rng: [datetime.time(9 * label, rng.integers(60)) for label in y]),
        ("text", lambda y, rng: [" ".join([*rng.choice(WORDS, 5), ("bad", "good")[k]]) for k in y]),
        ("number", lambda y, rng: 1.7e12 + 3 * y + rng.random(len(y))),
        ("number", lambda y, rng: 1e300 * (y + rng.random(len(y)))),
        ("number", lambda y, rng: 1e-200 * (y + rng.random(len(y)))),
        ("number", lambda y, rng: ["?", *(f"{v:.3f}" for v in (y + rng.random(len(y)))[1:])]),
        ("number", lambda y, rng: np.where(y, np.nan, 1.0)),
        ("category", lambda y, rng: np.array(["007", "7"])[y]),
    ],
)
def test_each_kind_of_column_is_used(kind, make_column):
    _, y = make_blobs(300)
    X = pd.DataFrame({"only": make_column(y, np.random.default_rng(0))})
    model = make_classifier().fit(X[:200], y[:200])
    assert model.column_kinds_["only"] == kind
    assert model.score(X[200:], y[200:]) > 0.93


@pytest.mark.parametrize(
    "names", [["a:b", "x[0]", "p<q", 'größe "1"'], [3, 1, 4, 0], [0, "a", 2.5, ("b", 1)]]
)
def test_unusual_column_names_are_preserved(names):
    X, y = make_blobs()
    frame = pd.DataFrame(X, columns=names)
    model = make_classifier(learners=["lightgbm", "xgboost"]).fit(frame, y)
    assert model.column_kinds_.index.tolist() == names
    assert set(model.feature_importance(frame, y).index[:2]) == set(names[:2])
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame(np.eye(6)[:, :2], columns=["a", "a"]), r"more than one column named \['a'\]"),
        (pd.DataFrame({"a": []}), "0 rows"),
        (pd.DataFrame(index=range(6)), "0 columns"),
        (np.empty((6, 0)), "0 feature"),
        (pd.DataFrame({"a": [1] * 6, "b": [None] * 6}), "constant or empty"),
        (sparse.csr_array((6, 3_000_000)), "3,000,000 columns, and the limit"),
        (np.broadcast_to(1.0, (200_000_000, 3)), "200,000,000 rows, and the limit"),
    ],
)
def test_unusable_tables_are_refused(X, message):
    with pytest.raises(ValueError, match=message):
        make_classifier().fit(X, [0, 1] * 3)


def test_uninformative_columns_are_dropped_and_use_no_memory():
    X, y = make_blobs(50_000)
    frame = pd.DataFrame(X).assign(
        same=1, word="x", empty=np.nan, id=[f"u{n}" for n in range(len(y))]
    )
    model = make_classifier(learners=["logistic_regression"], max_trials=1).fit(frame, y)
    assert model.column_kinds_.iloc[4:].tolist() == ["constant", "constant", "empty", "identifier"]
    assert len(pickle.dumps(model)) < 100_000  # the identifiers alone would take 400 kB


@pytest.mark.parametrize(
    "make_leaking_column",
    [lambda y: y * 10 + np.random.default_rng(0).random(len(y)), lambda y: np.array(list("ab"))[y]],
)
def test_target_leakage_warning_names_the_column(make_leaking_column):
    X, y = make_mixed_frame()
    with pytest.warns(UserWarning, match="Column 'outcome' predicts y.*target leakage"):
        make_classifier().fit(X.assign(outcome=make_leaking_column(y)), y)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("family", FAMILIES)
def test_infinite_and_huge_values_give_finite_probabilities(family):
    X, y = make_blobs(200)
    X[:4, 0], X[4:8, 3] = [np.inf, -np.inf, 1e300, -1e300], 1e300
    model = make_classifier(learners=[family], max_trials=1).fit(X, y)
    extreme = np.array([[np.inf] * 4, [-1e300] * 4, [np.nan] * 4, [1e300, -np.inf, 0, 1e-300]])
    np.testing.assert_allclose(model.predict_proba(extreme).sum(axis=1), 1)
    assert model.score(X, y) > 0.7


def test_inputs_are_not_mutated():
    X, y = make_mixed_frame()
    matrix = sparse.csr_matrix(
        ([0.0, np.inf, 2.0] * len(y), [1, 0, 0] * len(y), np.arange(0, 3 * len(y) + 1, 3)),
        (len(y), 99),
    )
    matrix.data[2::3], matrix.indices[2::3] = y + np.arange(len(y)) % 3, 5
    array, weights = make_blobs(len(y))[0].astype(np.float32), np.linspace(0, 2, len(y))
    arrays = (matrix.data, matrix.indices, array, y, weights)
    frame_before, arrays_before = X.copy(deep=True), copy.deepcopy(arrays)
    for table in (X, matrix, array):
        make_classifier().fit(table, y, sample_weight=weights).predict(table)
    pd.testing.assert_frame_equal(X, frame_before)
    np.testing.assert_equal(arrays, arrays_before)
