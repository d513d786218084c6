"""The contract of every family, for its default and for random configurations."""

from threading import Event

import numpy as np
import pytest
from support import make_blobs, make_mixed_frame, make_training_data
from support.training import train_fold

from metaml.learners import BUILT_IN, resolve_learners
from metaml.objectives.classification import log_loss
from metaml.search import SearchSpace

FAMILIES = list(resolve_learners(None))
SPACE = SearchSpace(BUILT_IN)


def run_candidate(data, candidate, **options):
    return train_fold(BUILT_IN[candidate.learner], candidate.params, data, **options)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_default_learns_and_can_be_refitted(family, n_classes):
    data = make_training_data(*make_blobs(300, n_classes))
    candidate, rows = SPACE.get_default_candidate(family), data.get_validation_set(1)
    result = run_candidate(data, candidate)
    assert np.mean(result.predictions.argmax(axis=1) == rows.labels) > 0.8
    refit = run_candidate(data, candidate, fold=None, refit_params=result.refit_params).pipeline
    proba = refit.predict(data.dataset.table)
    assert log_loss(proba, data.dataset.labels, data.dataset.weights) < 0.5 * np.log(n_classes)


@pytest.mark.parametrize("family", FAMILIES)
def test_fitted_pipeline_reproduces_its_validation_predictions(family):
    data = make_training_data(*make_mixed_frame(100, n_classes=3))
    valid = data.dataset.table.take(data.cv.splits[0][1])
    short_training_params = {"duration": 0.2} if family == "neural_network" else {}
    for vector in SPACE.sample(family, 10, np.random.RandomState(0)):
        candidate = SPACE.candidate(family, vector, "random")
        candidate.params.update(short_training_params)
        result = run_candidate(data, candidate)
        proba = result.pipeline.predict(valid)
        np.testing.assert_allclose(proba, result.predictions, atol=1e-4, err_msg=str(candidate))
        np.testing.assert_allclose(proba.sum(axis=1), 1, rtol=1e-6)
        single_row_proba = result.pipeline.predict(valid.take(slice(3, 4)))
        np.testing.assert_allclose(single_row_proba[0], proba[3], rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("family", FAMILIES)
def test_weights_decide_between_contradictory_rows(family):
    X, y = make_blobs(300)
    weights = np.r_[np.ones(300), np.full(300, 0.02)]
    data = make_training_data(np.vstack([X, X]), np.r_[y, 1 - y], weights, np.tile(range(300), 2))
    proba = run_candidate(data, SPACE.get_default_candidate(family)).pipeline.predict(
        data.dataset.table
    )
    assert np.mean(proba[:300].argmax(axis=1) == y) > 0.85


@pytest.mark.parametrize("family", FAMILIES)
def test_a_model_is_returned_after_an_immediate_timeout(family):
    data = make_training_data(*make_blobs(300))
    result = run_candidate(data, SPACE.get_default_candidate(family), timeout_seconds=1e-9)
    assert result.is_time_limited
    assert len(result.curve.steps) == 1
    assert np.isfinite(result.predictions).all()


def test_a_cancelled_run_stops_at_its_next_step():
    cancelled = Event()
    cancelled.set()
    assert run_candidate(
        make_training_data(*make_blobs()),
        SPACE.get_default_candidate("xgboost"),
        cancelled=cancelled,
    ).curve.steps == [1]


def test_balancing_is_undone_in_the_probabilities():
    rng = np.random.default_rng(0)
    data = make_training_data(rng.normal(size=(2000, 2)), rng.random(2000) < 0.1)
    result = run_candidate(
        data, SPACE.get_default_candidate("logistic_regression", {"balancing": "weights"})
    )
    assert result.predictions[:, 1].mean() == pytest.approx(data.dataset.labels.mean(), abs=0.01)
