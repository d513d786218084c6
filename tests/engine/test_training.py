import numpy as np
import pytest
from sklearn.metrics import log_loss
from support import make_blobs, make_training_data

from metaml.engine import EarlyStopping, Job, run_job
from metaml.learners import BUILT_IN
from metaml.objectives.classification import ClassificationObjective
from metaml.search import SearchSpace

SPACE, OBJECTIVE = SearchSpace(BUILT_IN), ClassificationObjective(np.arange(2), 1)


def make_noisy_data(row_count):
    X, y = make_blobs(row_count)
    return make_training_data(X + 2 * np.random.default_rng(1).normal(size=X.shape), y)


def run_first_fold(data, family, overrides=None, max_rows=10**9, **stopping_options):
    params = SPACE.get_default_candidate(family, overrides).params
    early_stopping = EarlyStopping(**stopping_options)
    job = Job(BUILT_IN[family], params, OBJECTIVE, 0, 0, max_rows, early_stopping=early_stopping)
    return run_job(data.dataset, data.cv.splits, job)


def test_an_overfitting_run_stops_and_returns_its_best_checkpoint():
    data = make_noisy_data(400)
    result = run_first_fold(data, "lightgbm", {"min_data_in_leaf": 2})
    assert result.stop.rule == "overfitting"
    loss = log_loss(data.get_validation_set(1).labels, result.predictions)
    assert loss == pytest.approx(min(result.curve.losses), rel=1e-5)
    assert min(result.curve.losses) < result.curve.losses[-1]


def test_curve_ensemble_stops_a_run_that_cannot_reach_the_loss_threshold():
    data, overrides = make_noisy_data(1500), {"learning_rate": 0.03}
    stopped, unlimited = (
        run_first_fold(data, "lightgbm", overrides, loss_threshold=threshold, expected_seconds=9.0)
        for threshold in (0.1, None)
    )
    assert stopped.stop.rule == "curve_ensemble"
    assert stopped.stop.forecast == pytest.approx(min(unlimited.curve.losses), abs=0.1)
    assert stopped.curve.steps[-1] < unlimited.curve.steps[-1]


@pytest.mark.parametrize(("loss_threshold", "is_trained"), [(0.2, False), (0.6, True)])
def test_samples_of_a_large_table_screen_a_candidate(loss_threshold, is_trained):
    result = run_first_fold(
        make_noisy_data(25_000),
        "logistic_regression",
        max_rows=20_000,
        loss_threshold=loss_threshold,
        screens_samples=True,
    )
    assert (result.pipeline is not None) == is_trained
    if not is_trained:
        assert result.stop.rule == "sample_size"
        assert result.stop.forecast == pytest.approx(0.49, abs=0.04)
