import itertools
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import make_blobs, make_classifier, make_mixed_frame, make_regressor

from metaml import load
from metaml.inspection import compute_reasons, compute_shapley_importance
from metaml.learners import SklearnLearner

FRAME, LABELS = make_mixed_frame()
NARROW_COLUMNS = ["a", "b", "color", "day", "note"]


def compute_exact_values(predict, row, background):
    """Enumerate all coalitions, through the public `predict` on the user's columns."""
    count = row.shape[1]
    masks = np.array(list(itertools.product([False, True], repeat=count)))
    stacked = pd.concat([row, background], ignore_index=True)
    indices = np.where(masks[:, None], 0, 1 + np.arange(len(background))[:, None])
    columns = zip(stacked.items(), indices.reshape(-1, count).T, strict=True)
    mixed = pd.DataFrame({name: column.array.take(rows) for (name, column), rows in columns})
    means = predict(mixed).reshape(len(masks), len(background), -1).mean(axis=1)
    weights = np.array([0, *(1 / count / math.comb(count - 1, size) for size in range(count)), 0])
    sizes = masks.sum(axis=1, keepdims=True)
    return np.where(masks, weights[sizes], -weights[sizes + 1]).T @ means


def compute_relative_error(values, expected):
    return abs(values - expected).mean() / abs(expected).mean()


def fit_linear_model(X, coefficients):
    """Return a ridge model, and its fitted coefficients."""
    model = make_regressor(learners=["ridge"], max_trials=1).fit(X, X @ coefficients)
    return model, model.predict(np.eye(X.shape[1])) - model.predict(np.zeros((1, X.shape[1])))


@pytest.fixture(scope="module")
def mixed_model():
    return make_classifier().fit(FRAME.assign(constant=1), LABELS)


@pytest.fixture(scope="module")
def multiclass_model():
    frame, labels = make_mixed_frame(n_classes=3)
    return make_classifier().fit(frame[NARROW_COLUMNS], labels), frame[NARROW_COLUMNS]


@pytest.fixture(scope="module")
def interaction_model():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(1500, 5)))
    y = 1000 + 50 * (X[0] + 2 * (X[[1, 2, 3]] > 0).all(axis=1) + X[3] * X[4])
    return make_regressor(learners=["lightgbm"], max_trials=1, cv=2).fit(X, y), X


@pytest.mark.parametrize("background_size", [1, 12])
def test_values_of_numbers_categories_dates_and_text_are_near_exact(
    multiclass_model, background_size
):
    model, X = multiclass_model
    background = X[10 : 10 + background_size]
    explanation = model.explain_predictions(X[:2], background)
    expected = [compute_exact_values(model.predict_proba, X[i : i + 1], background) for i in (0, 1)]
    assert explanation.values.shape == (2, 5, 3)
    assert compute_relative_error(explanation.values, np.array(expected)) < 0.05
    np.testing.assert_allclose(explanation.base_values[0], model.predict_proba(background).mean(0))
    totals = explanation.base_values + explanation.values.sum(axis=1)
    np.testing.assert_allclose(totals, model.predict_proba(X[:2]), atol=1e-6)
    np.testing.assert_allclose(explanation.values.sum(axis=2), 0, atol=1e-6)


@pytest.mark.parametrize("background_size", [40, 300])
def test_values_of_interactions_are_near_exact_in_the_units_of_y(
    interaction_model, background_size
):
    model, X = interaction_model
    background = X[-background_size:]
    explanation = model.explain_predictions(X[:2], background)
    expected = [compute_exact_values(model.predict, X[i : i + 1], background) for i in (0, 1)]
    assert compute_relative_error(explanation.values, np.array(expected)[:, :, 0]) < 0.05
    totals = explanation.base_values + explanation.values.sum(axis=1)
    np.testing.assert_allclose(totals, model.predict(X[:2]), rtol=1e-9)


def test_default_values_add_up_and_survive_saving(mixed_model, tmp_path):
    X = FRAME.assign(constant=np.arange(len(FRAME)))
    explanation = mixed_model.explain_predictions(X[:6])
    assert explanation.feature_names == X.columns.tolist()
    assert explanation.data[3, 4] == X["color"][3]
    totals = explanation.base_values + explanation.values.sum(axis=1)
    np.testing.assert_allclose(totals, mixed_model.predict_proba(X[:6])[:, 1], atol=1e-7)
    assert not explanation.values[:, -1].any()
    assert explanation.base_values[0] == pytest.approx(LABELS.mean(), abs=0.05)
    mixed_model.save(tmp_path / "model")
    loaded = load(tmp_path / "model").explain_predictions(X[:6])
    np.testing.assert_array_equal(loaded.values, explanation.values)


def test_values_do_not_depend_on_the_batch_or_on_n_jobs(mixed_model, interaction_model):
    for model, X in [(mixed_model, FRAME.assign(constant=1)), interaction_model]:
        batch = model.set_params(n_jobs=2).explain_predictions(X[:5]).values
        single = model.set_params(n_jobs=1).explain_predictions(X[3:4]).values
        np.testing.assert_allclose(single[0], batch[3], rtol=1e-4, atol=1e-6)


def test_dict_is_explained_like_its_row(mixed_model):
    row = FRAME.assign(constant=1)[2:3]
    np.testing.assert_allclose(
        mixed_model.explain_predictions(row.iloc[0].to_dict()).values,
        mixed_model.explain_predictions(row).values,
    )


def test_values_and_reasons_follow_the_positive_and_the_predicted_class():
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = np.where(X[:, 0] + X[:, 1] / 2 > 0, "bad", "good")
    model = make_classifier(pos_label="bad", learners=["logistic_regression"]).fit(X, y)
    rows = np.array([[2.0, 2.0, 0.0], [-2.0, 2.0, 0.0]])
    explanation = model.explain_predictions(rows)
    assert explanation.output_names == "bad"
    assert np.sign(explanation.values[:, :2]).tolist() == [[1, 1], [-1, 1]]
    reasons = compute_reasons(model._result, rows, 4, np.array([0, 1]))
    assert reasons["reason_1"].tolist() == ["0", "0"]
    assert reasons["reason_1_contribution"].tolist() == abs(explanation.values[:, 0]).tolist()
    assert reasons["reason_2"][0] == "1"
    assert "1" not in reasons.iloc[1].tolist()
    assert reasons[["reason_4", "reason_4_contribution"]].isna().all(axis=None)


@pytest.mark.filterwarnings("ignore:.*target leakage")
@pytest.mark.parametrize("column_count", [4, 30])
def test_column_without_a_split_gets_exactly_zero(column_count):
    X, _ = make_blobs(300, column_count=column_count)
    model = make_classifier(learners=["decision_tree"], max_trials=1).fit(X, X[:, 0] > 0)
    values = model.explain_predictions(X[:5]).values
    assert values[:, 0].all()
    assert not values[:, 1:].any()


@pytest.mark.parametrize(("column_count", "tolerance"), [(20, 0.05), (150, 0.12)])
def test_wide_linear_model_has_its_known_values(column_count, tolerance):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, column_count))
    model, coefficients = fit_linear_model(X, rng.normal(size=column_count))
    shifted = X[500:] + 1
    for background, mean in [(None, X.mean(axis=0)), (shifted, shifted.mean(axis=0))]:
        values = model.explain_predictions(X[:2], background).values
        assert compute_relative_error(values, (X[:2] - mean) * coefficients) < tolerance
    leading_column = compute_shapley_importance(model._result).index[0]
    assert abs(coefficients[leading_column]) > 0.8 * abs(coefficients).max()


def test_sparse_rows_have_the_known_values_of_a_linear_model():
    rng = np.random.default_rng(0)
    X = csr_matrix((rng.random((600, 100)) < 0.04).astype(float))
    model, coefficients = fit_linear_model(X, rng.normal(size=100))
    explanation = model.explain_predictions(X[:3], X[10:30])
    expected = (X[:3].toarray() - X[10:30].toarray().mean(axis=0)) * coefficients
    assert compute_relative_error(explanation.values, expected) < 0.03
    assert not explanation.values[expected == 0].any()
    np.testing.assert_array_equal(explanation[1].data, X[1].toarray()[0])
    expected = (X[:3].toarray() - X.toarray().mean(axis=0)) * coefficients
    assert compute_relative_error(model.explain_predictions(X[:3]).values, expected) < 0.25


def test_difference_from_one_rare_background_row_is_attributed():
    X = np.random.default_rng(0).normal(size=(200, 12))
    model, coefficients = fit_linear_model(X, np.arange(12.0))
    background = np.zeros((5000, 12))
    background[17, 3] = 2
    values = model.explain_predictions(np.zeros((1, 12)), background).values[0]
    np.testing.assert_allclose(values, -coefficients * background.mean(axis=0), rtol=0.02)


@pytest.mark.parametrize("column_count", [4, 12])
def test_signs_follow_monotonic_constraints(column_count):
    X, y = make_blobs(300, column_count=column_count)
    model = make_classifier(monotonic_cst={0: -1, 2: 1}).fit(X, y)
    rows = X[:10].copy()
    rows[:, [0, 2]] = X.max(axis=0)[[0, 2]]
    values = model.explain_predictions(rows).values
    assert (values[:, 0] < 0).all()
    assert (values[:, 2] >= 0).all()


def test_learner_that_reads_the_source_is_explained_on_it():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=90), "plan": rng.choice(["free", "pro"], 90)})
    encoder = make_column_transformer((OneHotEncoder(), ["plan"]), remainder="passthrough")
    learner = SklearnLearner(make_pipeline(encoder, LinearRegression()), preprocess=False)
    terms = np.column_stack([2 * X["size"], 5 * (X["plan"] == "pro")])
    model = make_regressor(learners=[learner], max_trials=1).fit(X, terms.sum(axis=1))
    values = model.explain_predictions(X[:3], X).values
    np.testing.assert_allclose(values, terms[:3] - terms.mean(axis=0), atol=1e-4)
    with pytest.raises(ValueError, match="background=X_train"):
        model.explain_predictions(X[:3])


def test_background_with_other_columns_raises(interaction_model):
    model, X = interaction_model
    with pytest.raises(ValueError, match="background must be rows with the columns of fit"):
        model.explain_predictions(X[:1], X[[0, 1]])


def test_model_of_format_version_1_needs_a_background():
    directory = Path(__file__).parents[1] / "storage/fixtures/version-1"
    model = load(directory / "model.metaml")
    members = [each for each in model.ensemble_.members if each.learner == "logistic_regression"]
    model._result = replace(model._result, ensemble=replace(model.ensemble_, members=members))
    X = pd.read_csv(directory / "rows.csv", parse_dates=["day"], dtype={"written": str})
    X = X.assign(wait=pd.to_timedelta(X["wait"], "s")).drop(columns="label")
    with pytest.raises(ValueError, match="format version 1 or 2"):
        model.explain_predictions(X[:1])
    explanation = model.explain_predictions(X[:1], X[1:5])
    proba = model.predict_proba(X[:5])
    np.testing.assert_allclose(explanation.base_values[0], proba[1:].mean(axis=0), atol=1e-6)
    np.testing.assert_allclose(
        explanation.values[0].sum(0), proba[0] - proba[1:].mean(0), atol=1e-6
    )
