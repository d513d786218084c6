import numpy as np
import pandas as pd
import pytest
from support import make_classifier, make_mixed_frame

X, y = make_mixed_frame(n_classes=3)


@pytest.fixture(scope="module")
def model():
    return make_classifier(
        learners=["lightgbm", "xgboost", "logistic_regression"], max_trials=3
    ).fit(X, y)


def test_levels_are_matched_by_value(model):
    reordered = pd.Categorical(X["color"], ["new", "pink", "gray", "blue", "green", "red"])
    np.testing.assert_array_equal(
        model.predict_proba(X.assign(color=reordered)), model.predict_proba(X)
    )
    red = X[X["color"] == "red"]
    with_one_level = red.astype({"color": "category"})
    np.testing.assert_array_equal(model.predict_proba(with_one_level), model.predict_proba(red))


def test_an_unseen_level_is_missing(model):
    unseen, missing = X.assign(color="mauve"), X.assign(color=np.nan)
    np.testing.assert_array_equal(model.predict_proba(unseen), model.predict_proba(missing))
    assert not np.allclose(model.predict_proba(missing), model.predict_proba(X))


def test_column_of_only_unseen_levels_warns(model):
    with pytest.warns(UserWarning, match="Column 'color' has none of the levels"):
        model.predict(X.assign(color="new " + X["color"]))


def test_integers_may_be_passed_as_floats_or_strings(model):
    for changed in (
        X.astype({"count": float, "shop": float}),
        X.astype({"shop": str}),
        X.astype({"shop": float}).astype({"shop": str}),
    ):
        np.testing.assert_array_equal(model.predict_proba(changed), model.predict_proba(X))


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA, pd.NaT])
def test_every_column_accepts_every_missing_value(model, missing):
    empty = pd.DataFrame({name: [missing] for name in X})
    expected = model.predict_proba(X[:1].where(X[:1].isna()))
    np.testing.assert_array_equal(model.predict_proba(empty), expected)
    assert expected.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        (X.drop(columns="b"), "yet now missing:\n- b"),
        (X.assign(extra=1), "unseen at fit time:\n- extra"),
        (X.iloc[:, ::-1], "same order"),
        (X.assign(a="tall"), "column 'a': 'tall' is not a number"),
        (X.assign(a=X["day"]), "Column 'a' was a number column"),
        (X.assign(day="01/02/2024"), "column 'day': '01/02/2024' may be"),
        (X.assign(day=45293), "Column 'day' was a date column"),
    ],
)
def test_column_mismatch_raises_with_the_column_name(model, changed, message):
    with pytest.raises(ValueError, match=message):
        model.predict(changed)


def test_prediction_is_independent_of_batch_size_and_n_jobs(model, monkeypatch):
    batch = model.predict_proba(X)
    row_by_row = np.vstack([model.predict_proba(X[index : index + 1]) for index in range(20)])
    np.testing.assert_allclose(row_by_row, batch[:20], rtol=1e-12)
    monkeypatch.setattr("metaml.results.MAX_CHUNK_ROWS", 70)
    monkeypatch.setattr(model, "n_jobs", 2)
    np.testing.assert_allclose(model.predict_proba(X), batch, rtol=1e-12)
