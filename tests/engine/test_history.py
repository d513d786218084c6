from dataclasses import replace

import numpy as np
import pytest
from engine.simulation import make_data, make_history
from scipy.special import softmax

from metaml._core.clock import TimeBudget
from metaml._core.trials import Candidate, Curve
from metaml.engine import FoldResult
from metaml.engine._running_trial import RunningTrial
from metaml.learners import FittedPipeline

PIPELINE = FittedPipeline([], None, None)


def close_trial(history, results):
    trial = RunningTrial(
        len(history.trials), Candidate("any", {}), results=dict(enumerate(results))
    )
    return history.close_trial(trial)


def make_result(logits, curve=None, **fields):
    return FoldResult(1.0, PIPELINE, softmax(logits, axis=1), curve or Curve([1], [0.5]), **fields)


def test_search_stagnates_on_random_gains_and_continues_after_a_significant_one():
    data = make_data(4000, "holdout")
    data = replace(data, cv=replace(data.cv, splits=[(np.arange(200, 4000), np.arange(200))]))
    history, logits = make_history(data, TimeBudget(9)), data.dataset.table.numbers[:200]
    for seed in range(1, 38):
        assert not history.has_stagnated
        noise = 0.02 * np.random.default_rng(seed).normal(size=logits.shape)
        close_trial(history, [make_result(logits + noise)])
    assert history.has_stagnated
    close_trial(history, [make_result(3 * np.eye(2)[history.first_fold.labels])])
    assert not history.has_stagnated


@pytest.mark.parametrize(
    ("scheme", "expected_step", "expected_model_count"), [("kfold", 30, 5), ("forward", 8, 1)]
)
def test_refit_takes_its_steps_from_the_median_fold_or_the_newest(
    scheme, expected_step, expected_model_count
):
    data = make_data(scheme=scheme)
    history, logits = make_history(data, TimeBudget(9)), data.dataset.table.numbers
    results = [
        make_result(logits[valid], Curve([step, 99], [0.4, 0.5]), refit_params={"step": step})
        for step, (_, valid) in zip([8, 90, 30, 41, 3], data.cv.splits, strict=True)
    ]
    close_trial(history, results)
    assert history.pooled[0].refit_params == {"step": expected_step}
    assert len(history.pooled[0].pipelines) == expected_model_count


@pytest.mark.parametrize(
    ("is_resumable", "loss_ratio", "expected_weights"),
    [
        (False, 4.5, [0.4, 0.6]),
        (True, 1, [0.2, 0.8]),
        (True, 4.5, [0.1, 0.9]),
        (True, 100, [1 / 21, 20 / 21]),
    ],
)
def test_weight_of_a_resumed_refit_grows_with_the_gain_on_the_baseline(
    is_resumable, loss_ratio, expected_weights
):
    data = make_data(scheme="holdout")
    history, logits = make_history(data, TimeBudget(9)), data.dataset.table.numbers[:400]
    trial = close_trial(history, [make_result(logits, is_resumable=is_resumable)])
    history.baseline_loss = loss_ratio * trial.loss
    history.add_refit(0, PIPELINE)
    assert history.pool.entries[0].member.pipeline_weights == pytest.approx(expected_weights)
