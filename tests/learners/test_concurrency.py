import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lightgbm
import numpy as np
import pytest
from support import make_mixed_frame, make_training_data
from support.training import train_fold

from metaml.learners import BUILT_IN, resolve_learners
from metaml.learners._lightgbm import LightGBMPredictor
from metaml.search import SearchSpace


def predict_concurrently(predict, tables):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(predict, tables))


@pytest.mark.parametrize("family", resolve_learners(None))
def test_concurrent_first_predictions_equal_serial_ones(family):
    data = make_training_data(*make_mixed_frame(150))
    params = SearchSpace(BUILT_IN).get_default_candidate(family).params
    pipeline = train_fold(BUILT_IN[family], params, data).pipeline
    tables = [data.dataset.table.take(slice(start, None)) for start in range(0, 150, 10)]
    uncached = pickle.loads(pickle.dumps(pipeline))
    for table, actual in zip(tables, predict_concurrently(uncached.predict, tables), strict=True):
        np.testing.assert_allclose(actual, pipeline.predict(table), atol=1e-9)


@pytest.mark.parametrize("class_count", [2, 3])
def test_large_lightgbm_model_predicts_as_lightgbm_does_from_any_thread(class_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 4)).astype(np.float32)
    options = {"objective": "multiclass", "num_class": 3} if class_count > 2 else {}
    options = {"objective": "binary", "num_threads": 1, "verbosity": -1} | options
    booster = lightgbm.train(options, lightgbm.Dataset(X, rng.integers(class_count, size=1000)))
    predictor = LightGBMPredictor(booster.model_to_string().encode())
    assert len(predictor.model) > 300_000
    table = make_training_data(X, np.arange(1000) % 2).dataset.table
    tables = [table.take(slice(row_count)) for row_count in (1, 200, 20, 300) * 10]
    for rows, actual in zip(
        tables, predict_concurrently(predictor.predict_proba, tables), strict=True
    ):
        expected = booster.predict(rows.to_dense(), num_threads=1)
        np.testing.assert_allclose(actual[:, 1] if class_count == 2 else actual, expected)


FORKED_POOL_SCRIPT = """
import multiprocessing, sys
import lightgbm, metaml, numpy as np, threadpoolctl, xgboost
from support import make_blobs, make_classifier

def check_forked_prediction(model, expected):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(model.predict_proba, [X]).get(30), expected)

X, y = make_blobs(600)
families = ("xgboost", "lightgbm")
models = [make_classifier(learners=[name], max_trials=1).fit(X, y) for name in families]
threadpoolctl.threadpool_limits(4, "openmp")
for model in models:
    check_forked_prediction(model, expected := model.predict_proba(X))
    model.save(sys.argv[1])
    loaded = metaml.load(sys.argv[1])
    loaded.predict_proba(X[:1])
    check_forked_prediction(loaded, expected)
pools = threadpoolctl.ThreadpoolController().select(user_api="openmp").info()
assert {pool["num_threads"] for pool in pools} == {4}

# The application's own use of OpenMP before the fork does not block prediction either.
lightgbm.train({"num_threads": 2, "verbosity": -1}, lightgbm.Dataset(X, y), 2)
xgboost.train({"nthread": 2}, xgboost.DMatrix(X, y), 2)
for model in models:
    check_forked_prediction(model, model.predict_proba(X))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
def test_boosters_predict_in_a_forked_pool_after_predicting_in_the_parent(tmp_path):
    command = [sys.executable, "-c", FORKED_POOL_SCRIPT, tmp_path / "model"]
    result = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
