import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from support import make_classifier, make_training_data
from support.training import train_fold

from metaml import load
from metaml.engine._job import EarlyStopping, Initialization
from metaml.learners import GrownNetwork, can_run_in_process, decode_blocks, encode_blocks
from metaml.neural import Block, Recipe
from metaml.preprocessing import apply_steps, fit_preprocessing
from metaml.search import Candidate, SearchSpace

NAME = GrownNetwork.name


def make_bar_images(row_count=120, side=6, seed=0):
    """Return images of a short horizontal or vertical bar, which is never in the last row."""
    rng = np.random.default_rng(seed)
    y, images = np.arange(row_count) % 2, np.zeros((row_count, side, side))
    for image, is_vertical in zip(images, y, strict=True):
        top, left = rng.integers(0, side - 3, 2)
        image[top : top + 1 + 2 * is_vertical, left : left + 3 - 2 * is_vertical] = 1
    return images.reshape(row_count, -1), y


def bind_to_columns(learner, X, y):
    data = make_training_data(X, y)
    space = SearchSpace({NAME: learner})
    return learner.bind_columns(data.columns), data, space


@pytest.mark.parametrize("grid", [(), (6, 6), (36,)])
def test_fitted_pipeline_reproduces_its_validation_predictions(grid):
    learner, data, space = bind_to_columns(GrownNetwork(grid), *make_bar_images(30))
    valid = data.dataset.table.take(data.cv.splits[0][1])
    for vector in space.sample(NAME, 8, np.random.RandomState(0)):
        params = space.candidate(NAME, vector, "").params | {"width": 16}
        assert Candidate(NAME, encode_blocks(params, decode_blocks(params))) in space
        result = train_fold(learner, params, data)
        np.testing.assert_allclose(result.pipeline.predict(valid), result.predictions, atol=1e-4)


def test_random_samples_have_uniform_block_counts():
    space = SearchSpace({NAME: GrownNetwork()})
    vectors = space.sample(NAME, 1000, np.random.RandomState(0))
    sizes = Counter(len(decode_blocks(space.candidate(NAME, v, "").params)) for v in vectors)
    assert [sizes[size] for size in range(1, 6)] == pytest.approx([200] * 5, abs=40)


def test_convolution_generalizes_to_unseen_positions():
    learner, data, space = bind_to_columns(GrownNetwork((12, 12)), *make_bar_images(100, 12))
    dense = space.get_default_candidate(NAME).params
    blocks = [Block("convolution_3"), *(Block("max_pooling", (index,)) for index in (1, 2, 3))]
    losses = [
        min(train_fold(learner, p, data).curve.losses)
        for p in (dense, encode_blocks(dense, blocks))
    ]
    assert losses[1] < 0.5 * losses[0]


def test_a_child_starts_from_its_parents_blocks():
    learner, data, space = bind_to_columns(GrownNetwork(), *make_bar_images())
    params = space.get_default_candidate(NAME).params
    parent = train_fold(learner, params, data).pipeline
    child_params = encode_blocks(params, [Block("dense"), Block("highway", (1,))])

    def compute_weight_correlation(child):
        networks = (pipeline.predictor.network.network for pipeline in (parent, child.pipeline))
        first_blocks = (net.root.layers[-2].blocks[0].layers[0].weight.value for net in networks)
        return np.corrcoef(*map(np.ravel, first_blocks))[0, 1]

    child = train_fold(
        learner,
        child_params,
        data,
        initialization=Initialization(parent),
        early_stopping=EarlyStopping(loss_threshold=-1.0),
    )
    assert compute_weight_correlation(child) > compute_weight_correlation(
        train_fold(learner, child_params, data)
    )
    assert child.stop is None


@pytest.mark.parametrize("side", [6, 12, 34])
@pytest.mark.parametrize("features", ["none", "select"])
def test_grid_cells_are_the_first_columns_for_dense_and_sparse_schemas(side, features):
    images, y = make_bar_images(40, side)
    if side == 34:  # dense, and with more cells than `max_columns`
        images += np.random.default_rng(0).random(images.shape)
    cells = [f"cell {index}" for index in range(side**2)]
    X = (
        pd.DataFrame(images, columns=cells)
        .iloc[:, ::-1]
        .assign(age=np.arange(40.0), kind=["a", "b"] * 20)
    )
    learner, data, space = bind_to_columns(GrownNetwork((side, side), cells), X, y)
    assert data.columns.schema.block.is_sparse == (side == 12)
    params = space.get_default_candidate(NAME).params | {"features": features, "share": 0.1}
    table = apply_steps(
        fit_preprocessing(data.dataset, learner.input_requirements, params, 0).steps,
        data.dataset.table,
    )
    np.testing.assert_allclose(np.nan_to_num(table.numbers[:, : side**2]), images, rtol=1e-6)
    assert table.numbers.shape[1] > side**2
    assert table.level_counts == (2,)


def test_cells_shifted_by_the_schema_get_a_common_offset():
    signals = 1000 + np.random.default_rng(0).normal(size=(40, 4)) * [0.1, 0.1, 5, 5]
    learner, data, _ = bind_to_columns(GrownNetwork((4,)), signals, np.arange(40) % 2)
    assert np.ptp(data.columns.schema.block.offsets) > 900
    assert (
        np.ptp(learner.input_requirements.grid.transform(data.dataset.table).numbers - signals)
        < 1e-3
    )


@pytest.mark.parametrize(
    ("grid", "columns", "message"),
    [
        ((3, 3), None, "has 9 cells, but is given 4"),
        ((2,), ["a", "a"], "has 2 cells, but is given 1"),
        ((2,), ["a", "z"], r"\['z'\] are not among"),
        ((2, 2), None, r"\['kind'\] are not numeric"),
        ((1,), ["flat"], "constant or empty"),
        ((2, 2, 1), None, "grid must be"),
        (4, None, "grid must be"),
        ((), ["a"], "requires grid"),
    ],
)
def test_invalid_grid_raises_a_descriptive_error(grid, columns, message):
    X = pd.DataFrame({"a": range(20), "b": range(20), "flat": 1, "kind": ["x", "y"] * 10})
    with pytest.raises(ValueError, match=message):
        make_classifier(learners=[GrownNetwork(grid, columns)]).fit(X, np.arange(20) % 2)


@pytest.mark.parametrize(
    ("block", "message"),
    [(Block("max_pooling"), "need a grid"), (Block("dense", (1,)), "inputs of block 1")],
)
def test_invalid_block_raises_a_descriptive_error(block, message):
    with pytest.raises(ValueError, match=message):
        Recipe(blocks=(block,))


def test_model_round_trips_through_files_and_checkpoints(tmp_path):
    X, y = make_bar_images(40)
    options = {"strategy": "random", "cv": 2, "max_trials": 3, "checkpoint": tmp_path / "fit"}
    model = make_classifier(learners=[GrownNetwork((6, 6))], **options).fit(X, y)
    assert can_run_in_process(model.learners[0])
    model.save(tmp_path / "model")
    resumed = make_classifier(learners=[GrownNetwork((6, 6))], **options).fit(X, y)
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), resumed):
        np.testing.assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
    with pytest.raises(ValueError, match="learners"):
        make_classifier(learners=[GrownNetwork((4, 9))], **options).fit(X, y)
