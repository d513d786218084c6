"""Every pipeline of a family that supports `monotonic_cst` is monotonic, whatever the labels."""

from copy import copy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import random as random_sparse

from metaml.data import DataOptions, FitInputs, build_training_data, take_rows
from metaml.engine import Job, run_job
from metaml.learners import BUILT_IN_BY_TASK, GrownNetwork, select_monotonic_learners
from metaml.objectives.classification import ClassificationObjective
from metaml.objectives.regression import RegressionObjective
from metaml.search import SearchSpace

ROW_COUNT, PROBE_ROW_COUNT, SEED = 240, 9, 0
GRADES = pd.CategoricalDtype(["low", "unseen", "medium", "high"], ordered=True)
EXTREMES = np.array([1e3, 1e4, 1e4 + 1, 1e6, 1e20, 1e300])
NUMBERS = np.r_[-EXTREMES[::-1], np.linspace(-3, 3, 25), EXTREMES]
GRIDS = {
    "rising": NUMBERS,
    "falling": NUMBERS,
    "count": np.arange(-2, 12).astype(str),
    "day": pd.date_range("2019-12-01", periods=40, freq="61h"),
    "grade": pd.Categorical(GRADES.categories, dtype=GRADES),
}
SIGNS = {"rising": 1, "falling": -1, "count": 1, "day": -1, "grade": 1}
LEARNERS = {task: select_monotonic_learners(base, task) for task, base in BUILT_IN_BY_TASK.items()}
SIMILAR_FAMILIES = ("extra_trees", "random_forest", "grown_network")  # to others that are tested
FAST_PARAMS = {"width": 16, "learning_rate": 0.05}
SHORT_RUN = {"distance": 5.0, "horizon": 25}  # for boosters, and for networks


def make_table():
    """Return a frame, and a score that follows each constraint only in part of its range."""
    rng = np.random.default_rng(0)
    days, counts, grades = rng.integers([[60], [6], [3]], size=(3, ROW_COUNT))
    X = pd.DataFrame(rng.normal(size=(ROW_COUNT, 4)), columns=["a", "rising", "b", "falling"])
    X["count"] = counts.astype(str)
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    X["city"] = rng.choice(list("abcde"), ROW_COUNT)
    X["grade"] = pd.Categorical(np.array(["low", "medium", "high"])[grades], dtype=GRADES)
    score = X["rising"] * (1 + X["a"]) + np.sin(3 * X["rising"]) - X["falling"] * (1 + X["b"])
    score += counts % 4 / 2 + days % 7 / 3 - days / 40 + (grades == 1) + (X["city"] == "a")
    X.loc[::11, "falling"] = np.nan
    return X, score.to_numpy()


def build_data(X, score, directions, loss):
    if loss == "log_loss":
        objective, labels = ClassificationObjective(np.arange(2)), 1 * (score > np.median(score))
    else:
        objective, labels = RegressionObjective.create_unscaled(loss), score / score.std()
    strata, weights = objective.get_strata(labels), np.ones(len(labels))
    inputs = FitInputs(X, labels, strata, objective.output_count, weights, loss=loss)
    return build_training_data(inputs, DataOptions(cv=3, directions=directions)), objective


@cache
def build_mixed_data(loss):
    X, score = make_table()
    if loss == "squared_error":
        score = -np.exp(-score / 3)  # a negative skew mirrors the logarithmic transform
    directions = {X.columns.get_loc(name): sign for name, sign in SIGNS.items()}
    data, objective = build_data(X, score, directions, loss)
    probes = {
        name: data.columns.schema.read(
            X.iloc[np.repeat(np.arange(PROBE_ROW_COUNT), len(grid))].assign(
                **{name: grid[np.tile(np.arange(len(grid)), PROBE_ROW_COUNT)]}
            )
        )
        for name, grid in GRIDS.items()
    }
    return data, objective, probes


def train_pipeline(family, params, data, objective):
    learner = copy(LEARNERS[objective.task][family])
    learner.tree_count = 4  # for forests
    params = params | {name: value for name, value in FAST_PARAMS.items() if name in params}
    if family in ("lightgbm", "xgboost"):
        params["learning_rate"] = 0.3
    job = Job(learner, params, objective, None, 0, ROW_COUNT, refit_params=SHORT_RUN)
    result = run_job(data.dataset, [], job)
    assert not result.error, (result.error, params)
    return result.pipeline


def compute_steps(pipeline, probe):
    return np.diff(pipeline.predict(probe)[:, -1].reshape(PROBE_ROW_COUNT, -1))


def list_params(family, task):
    """Sample candidates that together use every feature step, encoding and target transform."""
    space = SearchSpace({family: LEARNERS[task][family]})
    choices = {
        hyperparameter.name: hyperparameter.choices
        for hyperparameter in space.get_hyperparameters(family)
        if hyperparameter.name in ("features", "encoding", "target", "scaling")
    }
    count = len(choices["features"])
    return [
        {"share": 0.5}
        | space.candidate(family, vector, "").params
        | {name: values[(index + SEED) % len(values)] for name, values in choices.items()}
        for index, vector in enumerate(space.sample(family, count, np.random.RandomState(SEED)))
    ]


@pytest.mark.parametrize(
    ("family", "loss"),
    [(family, "log_loss") for family in LEARNERS["classification"] if family != "decision_tree"]
    + [(f, "squared_error") for f in LEARNERS["regression"] if f not in SIMILAR_FAMILIES]
    + [(family, "absolute_error") for family in ("lightgbm", "xgboost")],
)
def test_random_pipelines_are_monotonic(family, loss):
    data, objective, probes = build_mixed_data(loss)
    varying_columns = set()
    for params in list_params(family, objective.task):
        pipeline = train_pipeline(family, params, data, objective)
        for name, sign in SIGNS.items():
            steps = sign * compute_steps(pipeline, probes[name])
            assert steps.min() >= 0, (name, params)
            if steps.max() > 0:
                varying_columns.add(name)
    assert {"rising", "falling"} <= varying_columns


@pytest.mark.parametrize("family", ["lightgbm", "ridge", "neural_network"])
def test_a_sparse_column_is_constrained(family):
    X = random_sparse(ROW_COUNT, 80, 0.08, "csr", rng=0).tolil()
    X[::2, 7] = np.arange(ROW_COUNT // 2)[:, None] % 5
    X = X.tocsr()
    values = X[:, 7].toarray().ravel()
    data, objective = build_data(X, values * (5 - values), {7: 1, 30: -1}, "squared_error")
    assert data.dataset.constraints.sparse_indices.tolist() == [7, 30]
    rows = take_rows(X, np.repeat(np.arange(PROBE_ROW_COUNT), len(NUMBERS))).toarray()
    rows[:, 7] = np.tile(NUMBERS, PROBE_ROW_COUNT)
    params = SearchSpace(LEARNERS["regression"]).get_default_candidate(family).params
    pipeline = train_pipeline(family, params, data, objective)
    steps = compute_steps(pipeline, data.columns.schema.read(rows))
    assert steps.min() >= 0
    assert steps.sum(axis=1).mean() > 0.2


@pytest.mark.parametrize("family", ["lightgbm", "xgboost"])
def test_constrained_boosters_estimate_the_median_under_absolute_error(family):
    X = np.repeat([[0.0], [1.0]], ROW_COUNT // 2, axis=0)
    score = 3 * X[:, 0] + np.tile([-0.1, 0, 0, 0.1, 10], ROW_COUNT // 5)
    data, objective = build_data(X, score, {0: 1}, "absolute_error")
    params = SearchSpace(LEARNERS["regression"]).get_default_candidate(family).params
    pipeline = train_pipeline(family, params, data, objective)
    predictions = pipeline.predict(data.columns.schema.read(X[[0, -1]]))
    assert predictions[:, 0] * score.std() == pytest.approx([0, 3], abs=0.3)  # the means are 2, 5


def test_ridge_sets_a_contradicted_coefficient_to_zero():
    X = np.random.default_rng(0).normal(size=(ROW_COUNT, 3))
    score = X @ [2, 1, -1]
    data, objective = build_data(X, score, {0: 1, 1: -1}, "squared_error")
    params = SearchSpace(LEARNERS["regression"]).get_default_candidate("ridge").params
    pipeline = train_pipeline("ridge", params | {"alpha": 1e-3}, data, objective)
    predictions = pipeline.predict(data.columns.schema.read(np.eye(4, 3)))[:, 0] * score.std()
    expected = np.linalg.lstsq(np.c_[X[:, [0, 2]], np.ones(ROW_COUNT)], score)[0]
    assert predictions[:3] - predictions[3] == pytest.approx(
        [expected[0], 0, expected[1]], abs=1e-3
    )


def test_a_network_with_a_grid_is_excluded():
    with pytest.raises(ValueError, match=r"only \['grown_network'\].*monotonic_cst.*'lightgbm'"):
        select_monotonic_learners({"grown_network": GrownNetwork((4,))}, "classification")
