import numpy as np
import pytest
from engine.simulation import make_candidate, make_data, run_simulation
from scipy.special import softmax

from metaml.curves import Stop
from metaml.engine import FoldResult
from metaml.engine._config import PruningConfig
from metaml.engine.policies._pruning import compare_with_incumbent, compute_loss_threshold


def run_second_trial(candidate, **options):
    """Run `candidate` after a trial without noise, on five folds."""
    data = make_data(scheme="fixed_kfold")
    simulation = run_simulation([make_candidate(noise=0), candidate], 100, data, **options)
    folds = [fold for number, fold in simulation.schedule if number == 1 and fold is not None]
    return simulation.trials[1], len(folds)


@pytest.mark.parametrize(
    ("best_loss", "margin_scale", "expected"),
    [(0.1, 1, 0.15), (0.5, 1, 0.6), (0.5, 0.5, 0.55), (1.0, 1, 1.02), (2.0, 1, 2.04)],
)
def test_loss_threshold_for_a_baseline_loss_of_one(best_loss, margin_scale, expected):
    threshold = compute_loss_threshold(best_loss, 1.0, PruningConfig(), margin_scale)
    assert threshold == pytest.approx(expected)


@pytest.mark.parametrize(
    ("noise", "time_fraction", "expected"),
    [(1.7, 0.0, "complete"), (1.7, 0.5, "pruned"), (1.0, 0.5, "complete"), (9, None, "complete")],
)
def test_required_gain_grows_with_the_cost_of_the_other_folds(noise, time_fraction, expected):
    data = make_data(15_000, "holdout")
    history = run_simulation([make_candidate(noise=0.9)], None, data, max_trials=1).history
    logits = data.dataset.table.numbers[:3000]
    logits = logits + noise * np.random.default_rng(1).normal(size=logits.shape)
    result = FoldResult(1.0, predictions=softmax(logits, axis=1))
    decision = compare_with_incumbent(
        result, history.pool.incumbent, history, time_fraction, PruningConfig()
    )
    assert decision.status == expected


@pytest.mark.parametrize(
    ("noise", "stopping", "expected"),
    [(9, "auto", ("pruned", 1)), (0.2, "auto", ("complete", 5)), (9, None, ("complete", 5))],
)
def test_a_pruned_trial_runs_only_its_first_fold(noise, stopping, expected):
    trial, fold_count = run_second_trial(make_candidate(noise=noise), stopping=stopping)
    assert (trial.status, fold_count) == expected
    assert np.isfinite(trial.loss)


@pytest.mark.parametrize(
    ("rule", "expected"), [("curve_ensemble", "stopped"), ("overfitting", "pruned")]
)
def test_a_converged_run_does_not_count_as_stopped(rule, expected):
    trial, fold_count = run_second_trial(make_candidate(noise=9, result={"stop": Stop(rule, 0.6)}))
    assert (trial.status, fold_count, trial.forecast) == (expected, 1, 0.6)


def test_a_trial_rejected_on_samples_reports_its_forecast():
    result = {"stop": Stop("sample_size", 0.6), "predictions": None, "pipeline": None}
    trial, fold_count = run_second_trial(make_candidate(result=result))
    assert (trial.status, fold_count) == ("stopped", 1)
    assert trial.cause == "stopped by sample_size, forecasting a loss of 0.6"


def test_a_trial_over_the_latency_limit_is_pruned_without_a_loss():
    candidate = make_candidate(noise=0, result={"latency_seconds": 0.003})
    trial, fold_count = run_second_trial(candidate, max_latency_seconds=0.002)
    assert (trial.status, fold_count) == ("pruned", 1)
    assert trial.cause == "latency of 3 ms per row exceeds the 2 ms available under max_latency_ms"
    assert np.isnan(trial.loss)
