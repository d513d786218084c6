import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from sklearn.metrics import roc_auc_score
from support import make_classifier, make_logistic_table


def test_informative_columns_have_the_highest_importance():
    X, y, _ = make_logistic_table(2000, seed=0)
    importance = make_classifier().fit(X[:1000], y[:1000]).feature_importance(X[1000:], y[1000:])
    assert importance.index[:2].tolist() == [0, 1]
    assert importance.iloc[2:].abs().max() < 0.01 < importance.iloc[1]


@pytest.fixture(scope="module")
def model():
    X, y, _ = make_logistic_table(2000, seed=0, intercept=-4)
    return make_classifier(learners=["logistic_regression"], max_trials=1).fit(X, y)


def test_sample_with_a_rare_class_estimates_the_importance_on_all_rows(model):
    X, y, _ = make_logistic_table(40_000, seed=1, intercept=-6)
    model.set_params(scoring="roc_auc")
    expected = model.feature_importance(X, y, max_rows=len(y))
    importance = model.feature_importance(X, y, max_rows=600, return_std=True)
    assert importance.columns.tolist() == ["importance", "standard_error"]
    # A proportional sample would have 7 positive rows.
    assert importance["standard_error"][0] < 0.03
    deviations = (importance["importance"] - expected) / importance["standard_error"]
    assert deviations.abs().max() < 3


def test_oversampling_is_undone_by_weights(model):
    X, y, _ = make_logistic_table(40_000, seed=1, intercept=-4)
    model.set_params(scoring="neg_log_loss")
    expected = model.feature_importance(X, y, max_rows=len(y))
    assert model.feature_importance(X, y)[0] == pytest.approx(expected[0], rel=0.15)


def test_standard_error_matches_the_spread_between_samples(model):
    model.set_params(scoring="neg_log_loss")
    tables = [make_logistic_table(300, seed)[:2] for seed in range(25)]
    results = pd.DataFrame(
        [model.feature_importance(*table, n_repeats=1, return_std=True).loc[0] for table in tables]
    )
    assert results["standard_error"].mean() == pytest.approx(results["importance"].std(), rel=0.35)


def test_scorer_without_sample_weight_gets_a_proportional_sample(model):
    X, y, _ = make_logistic_table(5000, seed=1, intercept=-4)
    model.set_params(
        scoring=lambda estimator, X, y: roc_auc_score(y, estimator.predict_proba(X)[:, 1])
    )
    assert model.feature_importance(X, y).index[:2].tolist() == [0, 1]


def test_sparse_rows_have_the_importance_of_dense_rows(model):
    X, y, _ = make_logistic_table(200, seed=1)
    model.set_params(scoring="neg_log_loss")
    pd.testing.assert_series_equal(
        model.feature_importance(csr_matrix(X), y), model.feature_importance(X, y)
    )


@pytest.mark.parametrize("options", [{"max_rows": 0}, {"n_repeats": 1.5}, {"n_repeats": True}])
def test_invalid_count_raises(model, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be an integer"):
        model.feature_importance(*make_logistic_table(50, seed=1)[:2], **options)
