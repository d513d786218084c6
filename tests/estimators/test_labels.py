import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import make_blobs, make_classifier

from metaml import MetaAutoClassifier, load
from metaml.learners import BUILT_IN_BY_TASK
from metaml.objectives.classification import encode_labels


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc_ovr", "f1_macro"])
@pytest.mark.parametrize("rare_count", [1, 2])
def test_class_with_fewer_rows_than_folds_is_predicted(rare_count, scoring):
    X, _ = make_blobs(40 + rare_count)
    y = np.array([0] * 20 + [1] * 20 + [2] * rare_count)
    model = make_classifier(cv="auto", scoring=scoring).fit(X, y)
    assert model.classes_.tolist() == [0, 1, 2]
    assert (model.predict_proba(X)[:, 2] > 0).all()
    assert np.isfinite(model.validation_score_)


@pytest.mark.parametrize(
    "family", [name for name in BUILT_IN_BY_TASK["classification"] if name != "evolved"]
)
def test_fold_that_trains_without_a_class_gives_normalized_probabilities(family):
    X, y = make_blobs(90, n_classes=3)
    split = (np.flatnonzero(y != 1)[:40], np.setdiff1d(range(90), np.flatnonzero(y != 1)[:40]))
    model = make_classifier(learners=[family], cv=[split], max_trials=1).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_no_class_is_lost_when_rows_are_sampled(monkeypatch):
    monkeypatch.setattr("metaml.data._training_data.get_memory_limit", lambda: 1)
    X, y = make_blobs(5000)
    y[[7, 4000]] = 2, 3
    model = make_classifier().fit(X, y)
    assert model.meta_features_["rows"] == 500
    assert model.predict_proba(X).shape == (5000, 4)
    assert set(model._sample_size_analysis.data.dataset.labels) == {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("convert_labels", "classes", "kind"),
    [
        (lambda y: y.astype(bool), [False, True], "b"),
        (lambda y: pd.Series(y.astype(bool), dtype="boolean"), [False, True], "b"),
        (lambda y: pd.Series(y.astype(bool), dtype=object), [False, True], "b"),
        (lambda y: np.array(["yes", "no"])[y], ["no", "yes"], "U"),
        (lambda y: pd.Series(np.array(["yes", "no"])[y]), ["no", "yes"], "O"),
        (lambda y: pl.Series(np.array(["yes", "no"])[y]), ["no", "yes"], "U"),
        (lambda y: pd.Series(7 - y, dtype="Int64"), [6, 7], "i"),
        (lambda y: pd.Categorical.from_codes(2 * y, ["z", "unused", "a"]), ["a", "z"], "O"),
        (lambda y: pd.Series(pd.Categorical.from_codes(2 * y, [5, 1, 3])), [3, 5], "i"),
    ],
)
def test_predictions_have_the_type_of_the_labels(convert_labels, classes, kind):
    X, codes = make_blobs()
    y = convert_labels(codes)
    model = make_classifier().fit(X, y)
    predicted = model.predict(X)
    assert model.classes_.tolist() == classes
    assert predicted.dtype.kind == kind
    assert np.mean(predicted == np.array(list(y))) > 0.9
    np.testing.assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], predicted)


def test_twelve_integer_classes_sort_as_numbers():
    X, y = make_blobs(360, n_classes=12)
    model = make_classifier().fit(X, y)
    assert model.classes_.tolist() == list(range(12))
    assert np.mean(model.predict_proba(X).argmax(axis=1) == y) > 0.9


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1] * 20, "only one class"),
        ([0, 1] * 9 + [1, np.nan], "1 missing"),
        (["a", "b"] * 9 + [None, "a"], "1 missing"),
        (["a", "b"] * 9 + [np.nan, "a"], "1 missing"),
        (pd.array([0, 1] * 9 + [pd.NA] * 2, "Int64"), "2 missing"),
        (np.linspace(0, 1, 20), "continuous"),
        (np.array([1, "a"] * 10, dtype=object), "Unknown label type"),
        (np.arange(20), "only 1 sample"),
        ([0, 1] * 5, "X has 20 rows, but y"),
    ],
)
def test_invalid_labels_are_rejected(y, message):
    with pytest.raises(ValueError, match=message):
        make_classifier().fit(make_blobs(20)[0], y)


def test_too_many_classes_are_refused():
    with pytest.raises(ValueError, match="1,001 classes, and the limit is 1,000"):
        make_classifier().fit(np.ones((2002, 1)), np.arange(2002) // 2)


def test_timed_fit_learns_100_classes():
    rng = np.random.default_rng(0)
    y = np.arange(1500) % 100
    X = 2 * rng.normal(size=(100, 20))[y] + rng.normal(size=(1500, 20))
    model = MetaAutoClassifier(time_budget=3, random_state=0).fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > 0.5


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("yes ", "'yes' and 'yes ', which differ only in spacing"),
        ("\xa0no", "differ only in spacing"),
        ("YES", "'YES' and 'yes', which differ only in case"),
        ("", "'' in 1 of 41 rows, a missing value"),
        ("#N/A", "'#N/A' in 1 of 41 rows, a missing value"),
        ("NA", "'NA' in 1 of 41 rows, probably a missing value"),
        ("outcome", "'outcome' .* repeated header"),
    ],
)
def test_a_malformed_label_does_not_become_a_class(label, message):
    with pytest.raises(ValueError, match=message):
        make_classifier().fit(
            make_blobs(41)[0], pd.Series(["yes", "no"] * 20 + [label], name="outcome")
        )


@pytest.mark.parametrize(
    "y",
    [
        pd.Series([" <=50K", " >50K"]),
        pd.Series(["spam"] + ["ham"] * 200, name="spam"),
        pd.Series(["None", "Mild", "Severe"]),
        pd.Series(["had", "hAd", "hid", "hId"]),
        pd.Series(list("abcdefABCDEF")),
        pd.Series(["Aa", "AA", "NA"], dtype="category"),
        pl.Series(["Aa", "AA", "NA"], dtype=pl.Categorical),
    ],
)
def test_unusual_but_distinct_labels_are_kept(y):
    assert encode_labels(y)[0].tolist() == sorted(set(y))


def test_numpy_string_labels_are_saved(tmp_path):
    X, codes = make_blobs()
    y = np.array(["no", "yes"], dtype=np.dtypes.StringDType())[codes]
    make_classifier().fit(X, y).save(tmp_path / "model")
    assert np.mean(load(tmp_path / "model").predict(X) == y.astype(object)) > 0.9


def test_masked_labels_are_missing():
    with pytest.raises(ValueError, match="1 missing"):
        encode_labels(np.ma.masked_equal([0, 1, -1], -1))


def test_a_column_name_is_not_labels():
    with pytest.raises(ValueError, match=r"frame\['target'\]"):
        encode_labels("target")


@pytest.mark.parametrize("seed", range(5))
def test_an_integer_quantity_is_refused_unless_declared_categorical(seed):
    rng = np.random.default_rng(seed)
    for y in (rng.integers(0, 600, 700), rng.normal(500, 70, 20_000), rng.exponential(60, 5000)):
        with pytest.raises(ValueError, match="looks like a quantity"):
            encode_labels(y.astype(int))
        assert len(encode_labels(pd.Categorical(y.astype(int)))[0]) > 200


@pytest.mark.parametrize("seed", range(5))
def test_many_integer_classes_are_accepted(seed):
    rng = np.random.default_rng(seed)
    long_tail = 2000 // np.arange(1, 422)
    for codes, counts in [
        (np.arange(421), 3),
        (np.arange(1, 422), long_tail),
        (rng.choice(99_999, 421, replace=False), long_tail),
        (np.arange(1000, 1421), rng.poisson(12, 421) + 1),
    ]:
        assert len(encode_labels(np.repeat(codes, counts))[0]) == 421
