"""The contract of the regression families, their known answers, and the target transforms."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from scipy.sparse import random as create_random_sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor
from support import make_mixed_frame

from metaml._core.clock import Deadline
from metaml.data import DataOptions, Dataset, FitInputs, Table, build_training_data, to_source
from metaml.engine import Job, run_job
from metaml.engine._training import _can_resume
from metaml.learners import (
    BUILT_IN_BY_TASK,
    Capabilities,
    Checkpoint,
    FittedPipeline,
    Learner,
    SklearnLearner,
    TrainingContext,
    holds_training_rows,
    is_built_in,
    resolve_learners,
    select_learner_params,
)
from metaml.objectives.regression import RegressionObjective
from metaml.preprocessing import TargetTransform, fit_preprocessing
from metaml.preprocessing._target_transform import fit_target_transform
from metaml.search import SearchSpace

LEARNERS = resolve_learners(None, task="regression")
SPACE = SearchSpace(LEARNERS)
OBJECTIVE = RegressionObjective.create_unscaled("squared_error")


def make_data(X, y, weights=None, loss="squared_error"):
    """Labels keep the units of `y`. The second half of the rows is the validation set."""
    weights = np.ones(len(y)) if weights is None else weights
    inputs = FitInputs(to_source(X), y, OBJECTIVE.get_strata(y), 1, weights, loss=loss)
    dataset = build_training_data(inputs, DataOptions("auto")).dataset
    return dataset, [tuple(np.array_split(np.arange(len(dataset)), 2))]


def make_dataset(numbers, labels, weights=None, sparse=None):
    table = Table(numbers.astype(np.float32), np.empty((len(labels), 0), np.int32), (), sparse)
    weights = np.ones(len(labels)) if weights is None else weights
    fold_ids, bins = np.arange(len(labels)) % 5, OBJECTIVE.get_strata(labels)
    return Dataset(table, labels, weights, 0, fold_ids, loss="squared_error", label_bins=bins)


def make_linear(row_count=300, column_count=3):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, column_count)).astype(np.float32)
    return X, 0.8 * X[:, 0] - 0.5 * X[:, 1] + 0.1 * rng.normal(size=row_count)


def train_pipeline(learner, data, overrides=None, fold=0, **options):
    learner = LEARNERS.get(learner, learner)
    params = SearchSpace({"": learner}).get_default_candidate("", overrides).params
    objective = RegressionObjective.create_unscaled(data[0].loss)
    result = run_job(*data, Job(learner, params, objective, fold, 0, len(data[0]), **options))
    assert not result.error, (result.error, params)
    return result


def train_predictor(learner, dataset, **params):
    context = TrainingContext(dataset, None, 0, 1, Deadline(None))
    return list(learner.train(params, context))[-1].freeze()


def test_families_are_filtered_by_task_and_bound_to_it():
    assert "ridge" not in resolve_learners(None)
    assert not {"logistic_regression", "naive_bayes", "discriminant_analysis"} & set(LEARNERS)
    assert all(learner.is_regression and is_built_in(learner) for learner in LEARNERS.values())
    assert LEARNERS["lightgbm"] is BUILT_IN_BY_TASK["regression"]["lightgbm"]
    assert not resolve_learners(None)["lightgbm"].is_regression
    params = SPACE.get_default_candidate("lightgbm").params
    assert params["target"] == "none"
    assert "balancing" not in params


@pytest.mark.parametrize(
    ("entry", "task", "name"),
    [
        ("naive_bayes", "regression", "naive_bayes"),
        ("evolved", "regression", "evolved"),
        ("ridge", "classification", "ridge"),
        (SklearnLearner(LogisticRegression()), "regression", "LogisticRegression"),
        (SklearnLearner(Ridge(), name="linear"), "classification", "Ridge"),
    ],
)
def test_a_family_of_the_other_task_is_rejected_by_name(entry, task, name):
    with pytest.raises(ValueError, match=f"{name}.*does not support {task}"):
        resolve_learners([entry], task=task)


def test_target_is_not_a_reserved_name_in_classification():
    assert select_learner_params({"target": 1, "share": 0.5}) == {"target": 1}


@pytest.mark.parametrize("family", LEARNERS)
def test_the_default_learns_and_can_be_refitted(family):
    data = dataset, [(_, valid)] = make_data(*make_linear(400))
    result = train_pipeline(family, data)
    assert r2_score(dataset.labels[valid], result.predictions) > 0.65
    assert not holds_training_rows(result.pipeline)
    refit = train_pipeline(family, data, fold=None, refit_params=result.refit_params).pipeline
    assert r2_score(dataset.labels, refit.predict(dataset.table)) > 0.75


@pytest.mark.parametrize("family", LEARNERS)
def test_fitted_pipeline_reproduces_its_validation_predictions(family):
    X, classes = make_mixed_frame(120, n_classes=3)
    y = np.exp(pd.factorize(classes)[0] + np.random.default_rng(0).normal(0, 0.3, 120)) / 3 - 1
    data = dataset, [(_, rows)] = make_data(X, y)
    valid = dataset.table.take(rows)
    short_training_params = {"duration": 0.2} if family == "neural_network" else {}
    for vector in SPACE.sample(family, 8, np.random.RandomState(0)):
        params = SPACE.candidate(family, vector, "random").params | short_training_params
        result = train_pipeline(family, data, params)
        predictions = result.pipeline.predict(valid)
        assert predictions.shape == (len(rows), 1)
        np.testing.assert_allclose(predictions, result.predictions, atol=1e-3, err_msg=str(params))
        single_row = result.pipeline.predict(valid.take(slice(3, 4)))
        np.testing.assert_allclose(single_row[0], predictions[3], atol=1e-6)


@pytest.mark.parametrize("family", LEARNERS)
def test_weights_decide_between_contradictory_rows(family):
    X, y = make_linear()
    weights = np.r_[np.ones(300), np.full(300, 0.02)]
    data = make_data(np.vstack([X, X]), np.r_[y, -y], weights)
    pipeline = train_pipeline(family, data, fold=None, refit_params={"distance": 5.0}).pipeline
    assert r2_score(y, pipeline.predict(data[0].table)[:300]) > 0.7


@pytest.mark.parametrize("is_sparse", [False, True])
def test_ridge_solves_the_weighted_normal_equations(is_sparse):
    X, y = make_linear(80)
    sparse = create_random_sparse(80, 6, 0.3, "csr", np.float32, 0) if is_sparse else None
    weights = np.linspace(0.5, 1.5, 80)
    dataset = make_dataset(X, y + 2, weights, sparse)
    design = np.column_stack([np.ones(80), X, *([sparse.toarray()] if is_sparse else [])])
    penalty = np.diag(np.r_[0, np.full(design.shape[1] - 1, 3.0)])
    solution = np.linalg.solve(design.T * weights @ design + penalty, design.T * weights @ (y + 2))
    predictions = train_predictor(LEARNERS["ridge"], dataset, alpha=3.0).predict(dataset.table)
    np.testing.assert_allclose(predictions[:, 0], design @ solution, atol=2e-3)


def test_svm_on_stored_rows_is_kernel_ridge():
    X, y = make_linear(80)
    dataset, learner = make_dataset(X, y), resolve_learners(["svm"], task="regression")["svm"]
    predictor = train_predictor(learner, dataset, C=2.0, relative_gamma=1.0)
    reference = KernelRidge(alpha=0.25, kernel="rbf", gamma=predictor.gamma).fit(X, y - y.mean())
    expected = reference.predict(X) + y.mean()
    np.testing.assert_allclose(predictor.predict(dataset.table)[:, 0], expected, atol=1e-3)


def test_neighbors_on_stored_rows_match_scikit_learn():
    X, y = make_linear(80)
    (learner,) = resolve_learners(["nearest_neighbours"], task="regression").values()
    dataset = make_dataset(X, y)
    predictor = train_predictor(learner, dataset, n_neighbors=4, distance_power=0)
    expected = KNeighborsRegressor(4).fit(X, y).predict(X)
    np.testing.assert_allclose(predictor.predict(dataset.table)[:, 0], expected)
    assert predictor.holds_training_rows


def test_a_tree_matches_scikit_learn():
    X, y = make_linear(200)
    dataset = make_dataset(X, y)
    params = {"feature_power": 1.0, "min_samples_leaf": 12}
    predictor = train_predictor(LEARNERS["decision_tree"], dataset, **params)
    expected = DecisionTreeRegressor(min_samples_leaf=12).fit(X, y).predict(X)
    np.testing.assert_allclose(predictor.predict(dataset.table)[:, 0], expected, atol=1e-6)


@pytest.mark.parametrize("row_count", [12, 100])
def test_leaves_and_centroids_reproduce_no_row(row_count):
    X, y = make_linear(row_count)
    dataset = make_dataset(X, y)
    neighbors = train_predictor(
        LEARNERS["nearest_neighbours"], dataset, n_neighbors=1, distance_power=2
    )
    assert np.linalg.norm(neighbors.points[:, None] - X, axis=2).min() > 0.01
    assert not np.isin(np.float32(neighbors.labels), np.float32(y)).any()
    for family in ("random_forest", "extra_trees", "decision_tree"):
        (leaf_rows,) = (h for h in SPACE.get_hyperparameters(family) if "leaf" in h.name)
        params = {"feature_power": 1.0, "min_samples_leaf": leaf_rows.lower}
        forest = train_predictor(LEARNERS[family], dataset, **params)
        assert not np.isin(forest.leaf_values.data, np.float32(y)).any()


def test_a_wrapped_regressor_and_a_custom_family_are_trained():
    class MeanPredictor:
        def __init__(self, mean):
            self.mean = mean

        def predict(self, table):
            return np.full((len(table), 1), self.mean)

    class Mean(Learner):
        name = "mean"
        capabilities = Capabilities(tasks=("regression",))

        def space(self):
            return {}

        def train(self, params, task):
            yield Checkpoint(lambda: MeanPredictor(task.train.labels.mean()))

    X, y = make_linear()
    data = dataset, [(train, valid)] = make_data(X, y)
    X, y = dataset.table.numbers, dataset.labels
    wrapped, custom = resolve_learners(
        [SklearnLearner(LinearRegression()), Mean()], task="regression"
    ).values()
    expected = LinearRegression().fit(X[train], y[train]).predict(X[valid])
    np.testing.assert_allclose(train_pipeline(wrapped, data).predictions[:, 0], expected, atol=1e-4)
    np.testing.assert_allclose(train_pipeline(custom, data).predictions, y[train].mean(), atol=1e-6)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "poisson"])
@pytest.mark.parametrize(
    ("family", "target"),
    [
        ("ridge", "log"),
        ("lightgbm", "log"),
        ("lightgbm", "none"),
        ("lightgbm", "tweedie"),
        ("xgboost", "none"),
        ("xgboost", "poisson"),
    ],
)
def test_the_loss_decides_between_mean_and_median_for_every_target(family, target, loss):
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=4000)
    data = dataset, [(_, valid)] = make_data(
        x[:, None], np.exp(x + rng.normal(size=4000)), loss=loss
    )
    result = train_pipeline(
        family,
        data,
        {"target": target, "learning_rate": 0.3} if family != "ridge" else {"target": target},
    )
    medians = np.exp(dataset.table.to_dense()[valid])
    expected = medians * (1 if loss == "absolute_error" else np.exp(0.5))
    np.testing.assert_allclose(result.predictions, expected, rtol=0.2)


def test_validation_labels_do_not_influence_smearing():
    X, y = make_linear()
    dataset, splits = make_data(X, np.exp(y))
    changed = replace(dataset, labels=dataset.labels * np.repeat([1, 5], 150))
    first, second = (
        train_pipeline("ridge", (each, splits), {"target": "log"}) for each in (dataset, changed)
    )
    np.testing.assert_array_equal(first.predictions, second.predictions)


@pytest.mark.parametrize("kind", ["log", "poisson", "tweedie"])
@pytest.mark.parametrize("seed", range(6))
def test_transforms_are_invertible_and_invariant_to_scale_and_offset(kind, seed):
    rng = np.random.default_rng(seed)
    y = rng.lognormal(size=60)
    y = [y, -y, y * (rng.random(60) < 0.3), np.round(y), np.log(y), 1.0 * (y > 2)][seed]
    transform, dataset = fit_target_transform(make_dataset(y[:, None], y), kind)
    np.testing.assert_allclose(transform.invert(dataset.labels)[:, 0], y, atol=1e-9)
    _, shifted = fit_target_transform(make_dataset(y[:, None], 300 * y - 7), kind)
    np.testing.assert_allclose(shifted.labels, dataset.labels, atol=1e-6)
    if kind == "log":
        assert np.abs(transform.invert(np.array([-1e30, 1e30]))).max() < 20 * np.ptp(y)
    else:
        assert (dataset.loss, dataset.labels.min()) == (kind, 0)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_logarithm_recovers_a_lognormal_exponent(sign):
    exponents = np.random.default_rng(0).normal(size=2000)
    dataset = make_dataset(exponents[:, None], sign * np.exp(exponents))
    assert np.corrcoef(fit_target_transform(dataset, "log")[1].labels, exponents)[0, 1] > 0.995


def test_a_pipeline_with_a_target_transform_does_not_resume():
    learner = resolve_learners(["ridge"], store_rows=True, task="regression")["ridge"]
    learner.capabilities = replace(learner.capabilities, supports_resuming=True)
    assert _can_resume(learner, FittedPipeline([], None, None, TargetTransform()))
    assert not _can_resume(learner, FittedPipeline([], None, None, TargetTransform(1.0, 2.0)))


def fit_family_preprocessing(dataset, family, **overrides):
    params = SPACE.get_default_candidate(family, overrides).params
    return fit_preprocessing(dataset, LEARNERS[family].input_requirements, params, 0)


def test_target_encoding_stores_shrunken_label_means_and_does_not_leak():
    rng = np.random.default_rng(0)
    codes = np.column_stack([np.arange(200) // 50, np.arange(200)]).astype(np.int32)
    y = codes[:, 0] + rng.normal(size=200)
    table = Table(np.empty((200, 0), np.float32), codes, (4, 200))
    result = fit_family_preprocessing(
        make_dataset(codes, y).with_table(table), "lightgbm", encoding="target"
    )
    expected = (y.reshape(4, 50).mean(axis=1) - y.mean()) * 50 / (50 + 8)
    encoded = result.steps[0].transform(table).numbers
    np.testing.assert_allclose(encoded[::50, 2], expected, atol=1e-6)
    assert not result.table.numbers[:, 0].any()  # the column of unique levels


def test_selection_and_arithmetic_find_the_informative_columns():
    X, y = make_linear(300, 200)
    selector = fit_family_preprocessing(
        make_dataset(X[:, ::-1], y), "ridge", features="select", share=0.05
    )
    assert {198, 199} <= set(selector.steps[0].column_indices)
    product = X[:, 2] * X[:, 4]
    result = fit_family_preprocessing(
        make_dataset(X[:, :8], product), "lightgbm", features="arithmetic"
    )
    assert (result.table.numbers == product[:, None]).all(axis=0).any()


@pytest.mark.parametrize("family", ["lightgbm", "ridge"])
@pytest.mark.parametrize("kind", ["text", "sparse"])
def test_text_and_sparse_columns_predict_a_number(family, kind):
    rng = np.random.default_rng(0)
    words = rng.integers(60, size=(800, 8))
    y = rng.normal(size=60)[words].sum(axis=1) / 3
    X = pd.DataFrame({"text": [" ".join(f"word{word}" for word in row) for row in words]})
    if kind == "sparse":
        X = csr_matrix(
            (np.ones(words.size), (np.arange(800).repeat(8), words.ravel())), (800, 3000)
        )
    data = dataset, [(_, valid)] = make_data(X, y)
    assert dataset.table.sparse is not None
    assert r2_score(dataset.labels[valid], train_pipeline(family, data).predictions) > 0.55
