"""Each family, preprocessing step and layer, trained directly and compared with Python."""

import numpy as np
import pandas as pd
import pytest
from support import make_mixed_frame, make_training_data
from support.export import build_feeds, open_partial_session

from metaml._core.schema import RECORD_TYPES
from metaml.data import DataOptions, FitInputs, build_training_data
from metaml.engine import Job, run_job
from metaml.export._model import convert_pipeline
from metaml.export._networks import LAYER_CONVERTERS
from metaml.export._registry import CONVERTERS, REFUSALS, UNUSED_TAGS, convert_record
from metaml.learners import GrownNetwork, encode_blocks, resolve_learners
from metaml.neural import Block
from metaml.neural._core import Layer
from metaml.objectives.classification import ClassificationObjective
from metaml.objectives.regression import RegressionObjective
from metaml.preprocessing._constraints import ColumnDensifier
from metaml.search import SearchSpace

TASKS = ("classification", "regression")
FAMILIES = [(task, name) for task in TASKS for name in resolve_learners(None, task=task)]


def make_frame(row_count=75, n_classes=3):
    frame, y = make_mixed_frame(row_count, n_classes)
    return frame.drop(columns="note"), y


def perturb(frame):
    """Append copies of the rows with missing, unseen, infinite and extreme values."""
    rng, columns = np.random.default_rng(0), {}
    for name, column in frame.items():
        choices = {"M": [pd.NaT], "O": [None, "unseen"]}.get(
            column.dtype.kind, [np.nan, np.inf, -1e300, 0.0, -3.5]
        )
        draws = rng.integers(0, 7 * len(choices), len(frame))
        cells = [choices[i] if i < len(choices) else c for c, i in zip(column, draws, strict=True)]
        columns[name] = pd.Series(
            [*column, *cells], dtype=object if column.dtype.kind == "O" else None
        )
    return pd.DataFrame(columns)


def make_data(frame, y, task):
    if task == "classification":
        data = make_training_data(frame, y)
        return data, ClassificationObjective(np.arange(data.dataset.n_classes))
    objective = RegressionObjective.create_unscaled("squared_error")
    y = np.exp(y + np.random.default_rng(0).random(len(y)))
    inputs = FitInputs(frame, y, objective.get_strata(y), 1, np.ones(len(y)), loss="squared_error")
    return build_training_data(inputs, DataOptions("auto")), objective


def train_pipeline(data, objective, learner, **overrides):
    params = SearchSpace({learner.name: learner}).get_default_candidate(learner.name).params
    if learner.name in ("lightgbm", "xgboost"):
        params = params | {"learning_rate": 0.3}
    elif learner.name == "neural_network":
        params = params | {"duration": 0.2, "width": 8}
    job = Job(learner, params | overrides, objective, 0, seed=0, max_rows=len(data.dataset))
    result = run_job(data.dataset, data.cv.splits, job, None)
    assert not result.error
    return result.pipeline


def check_pipelines(data, pipelines, frame):
    rows = perturb(frame)
    session = open_partial_session(
        data.columns, lambda table: [convert_pipeline(each, table) for each in pipelines]
    )
    table = data.columns.schema.read(rows)
    outputs = session.run(None, feeds := build_feeds(session, rows))
    empty_outputs = session.run(None, {name: values[:0] for name, values in feeds.items()})
    for pipeline, actual, empty in zip(pipelines, outputs, empty_outputs, strict=True):
        expected = pipeline.predict(table)
        np.testing.assert_allclose(actual, expected, rtol=2e-5, atol=2e-5)
        assert empty.shape == (0, expected.shape[1])


def check_family(frame, y, task, name, *overrides):
    data, objective = make_data(frame, y, task)
    learner = resolve_learners(None, task=task)[name]
    pipelines = [train_pipeline(data, objective, learner, **each) for each in overrides or [{}]]
    check_pipelines(data, pipelines, frame)
    return pipelines


def test_every_record_type_has_a_converter_or_a_refusal():
    assert sorted([*CONVERTERS, *REFUSALS, *UNUSED_TAGS]) == sorted(RECORD_TYPES)


def test_every_layer_has_a_converter():
    classes = [Layer]
    for parent in classes:
        classes += parent.__subclasses__()
    public = {
        c for c in classes if c.__module__.startswith("metaml.neural") and c.__name__[0] != "_"
    }
    assert public - {Layer} == set(LAYER_CONVERTERS)


@pytest.mark.parametrize(("task", "name"), FAMILIES)
def test_family(task, name):
    check_family(*make_frame(), task, name)


@pytest.mark.parametrize(
    ("name", "n_classes"), [("lightgbm", 2), ("xgboost", 2), ("extra_trees", 12)]
)
def test_class_counts(name, n_classes):
    check_family(*make_frame(n_classes=n_classes), "classification", name)


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_splits_on_sets_of_levels(name):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 90, 700)
    frame = pd.DataFrame({"shop": [f"s{code}" if code else None for code in codes]})
    y = rng.random(90)[codes] > rng.random(700)
    overrides = {"cat_smooth": 1.0} if name == "lightgbm" else {}
    (pipeline,) = check_family(frame, y, "classification", name, overrides)
    assert name == "xgboost" or b"cat_threshold" in pipeline.predictor.model


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "neural_network"])
def test_target_transforms(name):
    targets = [{"target": kind} for kind in ("log", "poisson", "tweedie")]
    check_family(*make_frame(), "regression", name, *targets)


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "decision_tree"])
def test_trees_without_a_split(name):
    frame = pd.DataFrame({"x": np.arange(40.0) % 2})
    check_family(frame, np.arange(40) // 2 % 2, "classification", name)


def test_preprocessing_options():
    unscaled = [{"encoding": kind} for kind in ("ordinal", "one_hot", "crosses")]
    unscaled += [{"features": kind, "share": 0.5} for kind in ("pca", "arithmetic")]
    check_family(*make_frame(), "classification", "decision_tree", *unscaled)
    scaled = [{"scaling": kind} for kind in ("robust", "quantile")]
    scaled += [{"features": kind} for kind in ("polynomial", "kernel")]
    scaled += [{"features": kind, "share": 0.1} for kind in ("agglomeration", "select")]
    scaled += [{"encoding": "crosses", "balancing": "weights", "imputation": "mean"}]
    check_family(*make_frame(), "classification", "logistic_regression", *scaled)


def test_crosses_of_numbers_match_by_their_bits():
    rng = np.random.default_rng(0)
    values = [-0.0, 1.0, -2.0, 0.1, 4 - 2.0**-22, 1e-40, 2.0**-126, 2.0**40, -1e15, np.nan]
    frame = pd.DataFrame(rng.choice(values, (400, 2)), columns=["a", "b"])
    y = rng.integers(0, 2, 400)
    check_family(frame, y, "classification", "logistic_regression", {"encoding": "crosses"})


@pytest.fixture(scope="module")
def sparse_frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(-2, 4, (600, 64)) * (rng.random((600, 64)) < 0.08))
    frame = frame.add_prefix("x").assign(shop=[f"s{index // 2}" for index in range(600)])
    return frame, rng.integers(0, 2, 600)


@pytest.mark.parametrize("name", ["logistic_regression", "naive_bayes", "decision_tree"])
def test_sparse_columns_and_a_wide_one_hot_block(sparse_frame, name):
    check_family(*sparse_frame, "classification", name, {"encoding": "one_hot"})


def test_densifier_moves_sparse_columns_and_categories(sparse_frame):
    columns = make_training_data(*sparse_frame).columns
    step, rows = ColumnDensifier(np.array([5, 2]), np.array([0])), sparse_frame[0][:20]

    def convert(table):
        table = convert_record(step, table)
        return [table.numbers, table.sparse]

    session = open_partial_session(columns, convert)
    numbers, sparse = session.run(None, build_feeds(session, rows))
    expected = step.transform(columns.schema.read(rows))
    np.testing.assert_equal([numbers, sparse], [expected.numbers, expected.sparse.toarray()])


def test_network_options():
    learner = resolve_learners(None)["neural_network"]
    space = SearchSpace({learner.name: learner})
    vectors = space.sample(learner.name, 4, np.random.RandomState(0))
    samples = [space.candidate(learner.name, vector, "").params for vector in vectors]
    overrides = [params | {"duration": 0.2, "width": 8} for params in samples]
    check_family(*make_frame(), "classification", "neural_network", *overrides)


def test_network_embeds_a_column_of_many_levels():
    frame = pd.DataFrame({"shop": [f"s{index % 15}" for index in range(120)]})
    (pipeline,) = check_family(frame, np.arange(120) % 3, "classification", "neural_network")
    assert pipeline.predictor.network.encoder.embedded_level_counts


@pytest.mark.parametrize("grid", [(5, 4), (20,)])
def test_convolution_and_pooling(grid):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(40, 20))).add_prefix("x").assign(x3=0.0)
    data, objective = make_data(frame, np.arange(40) % 2, "classification")
    learner = GrownNetwork(grid).bind_columns(data.columns)
    blocks = [Block("convolution_3"), Block("max_pooling", (1,)), Block("average_pooling", (1,))]
    blocks += [Block("highway", (2, 3)), Block("parallel", (4,))]
    params = SearchSpace({learner.name: learner}).get_default_candidate(learner.name).params
    params = encode_blocks(params, blocks) | {"width": 16}
    check_pipelines(data, [train_pipeline(data, objective, learner, **params)], frame)


def test_values_next_to_a_threshold_take_the_same_branch():
    frame = pd.DataFrame({"x": np.arange(200) * 0.1})
    data, objective = make_data(frame, np.arange(200) // 20 % 2, "classification")
    learners = resolve_learners(["lightgbm", "xgboost", "decision_tree"])
    pipelines = [train_pipeline(data, objective, learner) for learner in learners.values()]
    centers = (np.arange(400) * 0.05).astype(np.float32)
    values = centers + np.spacing(centers) * np.array(
        [[-1], [-0.6], [-0.4], [0], [0.4], [0.6], [1]]
    )
    check_pipelines(data, pipelines, pd.DataFrame({"x": values.ravel()}))
