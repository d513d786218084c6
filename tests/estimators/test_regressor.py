import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn import metrics
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import make_mixed_frame, make_regression, make_regressor

from metaml import MetaAutoRegressor, load

X, y, _ = make_regression()
X_TEST, Y_TEST, MEANS_TEST = make_regression(3000, seed=1)
WEIGHTS_ARE_NOT_REPEATS = "Weights are not equivalent to repeating rows, as for forests."


@pytest.mark.filterwarnings("ignore:.*target leakage")
@parametrize_with_checks(
    [make_regressor(learners=["extra_trees"], max_trials=1, cv="auto")],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": WEIGHTS_ARE_NOT_REPEATS,
        "check_sample_weight_equivalence_on_sparse_data": WEIGHTS_ARE_NOT_REPEATS,
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_default_fit_recovers_the_conditional_mean_and_estimates_its_error():
    model = MetaAutoRegressor(3, random_state=0).fit(*make_regression(1500)[:2])
    assert metrics.root_mean_squared_error(MEANS_TEST, model.predict(X_TEST)) < 0.17
    assert -model.validation_score_ == pytest.approx(0.32, abs=0.04)
    assert model.validation_scheme_ == "shuffled"


@pytest.mark.parametrize(("scale", "offset"), [(2.0**-600, 0), (2.0**600, 0), (1, 1e6)])
def test_scale_and_offset_of_the_target_change_nothing(scale, offset):
    expected, model = make_regressor().fit(X, y), make_regressor().fit(X, y * scale + offset)
    for method in ("predict", "predict_interval"):
        actual = (getattr(model, method)(X_TEST[:200]) - offset) / scale
        np.testing.assert_allclose(actual, getattr(expected, method)(X_TEST[:200]), atol=1e-3)
    assert model.validation_score_ / scale == pytest.approx(expected.validation_score_, rel=1e-3)


@pytest.mark.parametrize(
    ("scoring", "expected"),
    [
        ("neg_root_mean_squared_error", 4.0),
        ("neg_mean_poisson_deviance", 4.0),
        ("neg_mean_absolute_error", 4 * np.log(2)),
        # exp(E[log(1 + y)]) - 1 for an exponential y of mean 4
        ("neg_mean_squared_log_error", 2.82),
    ],
)
def test_scoring_decides_what_is_estimated(scoring, expected):
    rng = np.random.default_rng(0)
    features = rng.integers(0, 2, (6000, 2))
    targets = rng.exponential(np.where(features[:, 0], 4.0, 1.0))
    model = make_regressor(scoring=scoring).fit(features, targets)
    assert model.predict([[1, 0]]).item() == pytest.approx(expected, rel=0.07)
    score = metrics.get_scorer(scoring)(model, features, targets)
    assert model.validation_score_ == pytest.approx(score, rel=0.02)


def test_predictions_respect_a_frequent_bound():
    model = make_regressor(learners=["ridge"], max_trials=1).fit(X, np.maximum(y, 0))
    assert model.predict(X_TEST).min() == model.predict_interval(X_TEST).min() == 0


def test_intervals_follow_the_noise_and_never_cross():
    rng = np.random.default_rng(0)
    features = rng.uniform(-1, 1, (8000, 3))
    deviations = np.where(features[:, 1] > 0, 1.0, 0.2)
    targets = 2 * features[:, 0] + deviations * rng.normal(size=8000)
    model = make_regressor().fit(features[:4000], targets[:4000])
    lower, upper = model.predict_interval(features[4000:]).T
    is_covered = (lower <= targets[4000:]) & (targets[4000:] <= upper)
    for deviation in (0.2, 1.0):
        rows = deviations[4000:] == deviation
        assert is_covered[rows].mean() == pytest.approx(0.9, abs=0.06)
        assert (upper - lower)[rows].mean() == pytest.approx(2 * norm.ppf(0.95) * deviation, 0.2)
    quantiles = model.predict_quantiles(10 * features[:500], np.linspace(0.001, 0.999, 40))
    assert (np.diff(quantiles) >= 0).all()


def test_saved_and_pickled_models_predict_the_same(tmp_path):
    frame, labels = make_mixed_frame()
    model = make_regressor().fit(frame, frame["a"] + labels * frame["b"] ** 2)
    model.save(tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert type(copy) is MetaAutoRegressor
        assert copy.get_params() == model.get_params()
        np.testing.assert_array_equal(copy.predict(frame), model.predict(frame))
        np.testing.assert_array_equal(copy.predict_interval(frame), model.predict_interval(frame))


def test_checkpoint_resumes_exactly_and_refuses_another_target(tmp_path):
    make_regressor(checkpoint=tmp_path).fit(X, y)
    resumed = make_regressor(checkpoint=tmp_path, max_trials=4).fit(X, y)
    np.testing.assert_array_equal(
        resumed.predict(X), make_regressor(max_trials=4).fit(X, y).predict(X)
    )
    with pytest.raises(ValueError, match="a different y"):
        make_regressor(checkpoint=tmp_path).fit(X, 2 * y)


def test_warm_start_inherits_models_from_more_rows():
    few = make_regression(60, seed=2)[:2]
    model = make_regressor(warm_start=True, learners=["lightgbm"]).fit(*make_regression(2000)[:2])
    assert (
        model.fit(*few).score(X_TEST, Y_TEST)
        > 0.95
        > make_regressor().fit(*few).score(X_TEST, Y_TEST)
    )


def test_random_walk_is_validated_forward():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"day": pd.date_range("2020-01-01", periods=600), "noise": rng.random(600)}
    )
    model = make_regressor(cv="auto").fit(frame, rng.normal(size=600).cumsum())
    assert model.validation_scheme_ == "forward"
    assert -model.validation_score_ > 2.5  # a shuffled split would give about 1


def test_copies_do_not_inflate_the_score():
    rows, noise = np.tile(np.arange(200), 3), np.random.default_rng(0).normal(size=200)
    model = make_regressor(learners=["extra_trees"], max_trials=1, scoring="r2").fit(
        X[rows], noise[rows]
    )
    assert (model.validation_scheme_, model.validation_score_ < 0.1) == ("grouped", True)


def test_importance_and_rows_needed():
    model = make_regressor().fit(X, y)
    assert model.feature_importance(X_TEST, Y_TEST).index[:2].tolist() == [0, 1]
    assert model.rows_needed(2 * model.validation_score_).rows < len(X)


@pytest.mark.parametrize(
    ("targets", "options", "message"),
    [
        (np.r_[np.nan, y[1:]], {}, "1 missing"),
        (pd.array([None, *range(399)], "Int64"), {}, "1 missing"),
        (np.r_[np.inf, y[1:]], {}, "1 infinite"),
        (np.full(400, 2.5), {}, r"constant \(2.5"),
        (np.where(y > 0, "yes", "no"), {}, "use a classifier"),
        (pd.to_timedelta(y, "s"), {}, "total_seconds"),
        (y, {"scoring": "neg_mean_poisson_deviance"}, "negative value"),
        (y, {"scoring": "neg_mean_squared_log_error"}, "negative value"),
        (y, {"scoring": "roc_auc"}, "cannot score a numeric target"),
        (y, {"learners": ["naive_bayes"]}, "naive_bayes"),
    ],
)
def test_invalid_target_is_refused(targets, options, message):
    with pytest.raises(ValueError, match=message):
        make_regressor(**options).fit(X, targets)


def test_invalid_levels_are_refused():
    model = make_regressor(max_trials=1).fit(X, y)
    with pytest.raises(ValueError, match="level must be between 0 and 1"):
        model.predict_interval(X, 90)
    with pytest.raises(ValueError, match="quantiles must be"):
        model.predict_quantiles(X, [0.5, 1.0])
