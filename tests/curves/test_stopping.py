from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from metaml.curves import (
    STOPPING_RULES,
    CurveEnsemble,
    FinishedRun,
    Progress,
    Stop,
    _stopping,
    make_stopper,
)

STEPS = np.arange(4, 404, 4)
PRUNING_RULES = [name for name in STOPPING_RULES if name != "patience"]


def make_losses(asymptote):
    return asymptote + 0.5 / np.sqrt(STEPS)


FINISHED_RUNS = [
    FinishedRun(STEPS, make_losses(asymptote), [asymptote])
    for asymptote in np.linspace(0.2, 0.5, 10)
]


def simulate_run(
    name, losses, loss_threshold=None, seconds_left=100.0, annealed=False, steps=STEPS, **context
):
    """Return the step at which the run ended, and its `Stop` or None."""
    stopper = make_stopper(name, 0, **context)
    for point_count in range(1, len(steps) + 1):
        progress = Progress(
            steps[:point_count],
            losses[:point_count],
            steps[-1],
            loss_threshold,
            seconds_left,
            annealed,
        )
        if stop := stopper.check(progress):
            return steps[point_count - 1], stop
    return steps[-1], None


@pytest.mark.parametrize("name", STOPPING_RULES)
@pytest.mark.parametrize("annealed", [False, True])
def test_every_rule_stops_overfitting_soon_after_the_minimum(name, annealed):
    step, stop = simulate_run(name, 0.4 + 1e-4 * (STEPS - 60) ** 2, annealed=annealed)
    assert stop == Stop("overfitting")
    assert 60 < step <= 80


@pytest.mark.parametrize("name", STOPPING_RULES)
def test_every_rule_stops_a_diverged_run_immediately(name):
    assert simulate_run(name, np.where(STEPS < 8, 0.5, np.nan)) == (8, Stop("diverged"))


def test_patience_stops_a_converged_run_at_any_loss_scale():
    losses = 0.3 + 0.4 * np.exp(-STEPS / 10)
    step, stop = simulate_run("patience", losses)
    assert stop == Stop("patience")
    assert step < 120
    assert losses[step == STEPS] == pytest.approx(0.3, rel=1e-3)
    assert simulate_run("patience", losses / 1000) == (step, stop)


def test_annealed_run_continues_through_a_noisy_plateau():
    plateau = 0.5 + np.random.default_rng(0).normal(0, 0.01, len(STEPS))
    losses = plateau - 0.2 * np.maximum(STEPS / 400 - 0.7, 0)
    assert simulate_run("patience", losses)[0] < 200
    assert simulate_run("patience", losses, annealed=True) == (400, None)


@pytest.mark.parametrize("name", PRUNING_RULES)
def test_run_that_cannot_reach_the_threshold_is_pruned(name):
    losses = make_losses(0.48)
    step, stop = simulate_run(
        name, losses, loss_threshold=0.25, finished=FINISHED_RUNS, settings=[0.48]
    )
    assert step <= 100
    assert stop.rule == {"auto": "extrapolation"}.get(name, name)
    assert stop.forecast == (None if name == "halving" else pytest.approx(losses[-1], abs=0.08))


@pytest.mark.parametrize("name", PRUNING_RULES)
def test_best_run_is_not_pruned(name):
    assert simulate_run(name, make_losses(0.19), 0.25, finished=FINISHED_RUNS, settings=[0.19]) == (
        400,
        None,
    )


@pytest.mark.parametrize("name", ["auto", "curve_ensemble"])
def test_slowly_converging_run_is_not_pruned(name):
    assert simulate_run(name, 0.2 + 0.5 * np.exp(-STEPS / 150), loss_threshold=0.3) == (400, None)


@pytest.mark.parametrize("name", PRUNING_RULES)
def test_no_pruning_without_a_threshold_or_finished_runs(name):
    assert simulate_run(name, make_losses(0.48)) == (400, None)


def test_uneven_steps_and_diverged_finished_runs_are_accepted():
    steps = np.unique(np.geomspace(1, 400, 40).astype(int))
    finished_runs = [*FINISHED_RUNS, FinishedRun([4], [np.nan], [0.3])]
    for name in PRUNING_RULES:
        losses = 0.48 + 0.5 / np.sqrt(steps)
        step, _ = simulate_run(
            name, losses, 0.25, steps=steps, finished=finished_runs, settings=[0.48]
        )
        assert step < 200


def test_auto_runs_mcmc_only_if_enough_training_time_remains(monkeypatch):
    forecast_steps = []

    def sample_high_losses(self, progress):
        forecast_steps.append(progress.steps[-1])
        return np.ones(10)

    monkeypatch.setattr(_stopping.CurveEnsembleStopper, "_sample_best_losses", sample_high_losses)
    assert simulate_run("auto", make_losses(0.3), loss_threshold=0.33, seconds_left=0.05)[1] is None
    assert not forecast_steps
    assert (
        simulate_run("auto", make_losses(0.3), loss_threshold=0.33, seconds_left=60)[1].rule
        == "curve_ensemble"
    )


def test_stopper_is_thread_safe_and_leaves_the_global_rng_unchanged():
    def run_stopper(_):
        return simulate_run("curve_ensemble", make_losses(0.48), loss_threshold=0.25)

    expected, state = run_stopper(0), np.random.get_state()[1].copy()  # noqa: NPY002
    assert expected[1].rule == "curve_ensemble"
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run_stopper, range(4))) == [expected] * 4
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_invalid_input_raises():
    with pytest.raises(ValueError, match=r"stopping must be one of .*got 'median'"):
        make_stopper("median", 0)
    with pytest.raises(ValueError, match="2 steps but 1 losses"):
        make_stopper("auto", 0).check(Progress([1, 2], [0.5], 10))


@pytest.mark.parametrize(
    ("task", "annealed", "expected_kind"),
    [
        ("classification", False, "boosting"),
        ("classification", True, "annealed"),
        ("regression", False, "regression_boosting"),
        ("regression", True, "regression_annealed"),
    ],
)
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_forecast_uses_the_prior_of_the_task_at_any_loss_scale(
    task, annealed, expected_kind, scale
):
    steps, losses = STEPS[:30], make_losses(0.5)[:30]
    progress = Progress(steps, scale * losses, 400, 0.2 * scale, 100.0, annealed, task)
    model = CurveEnsemble(False, 0, kind=expected_kind, n_walkers=32, n_steps=24).fit(steps, losses)
    samples = model.sample(np.geomspace(steps[-1], 400, 5)[1:]).min(axis=0)
    stop = make_stopper("curve_ensemble", 0).check(progress)
    assert stop.forecast / scale == pytest.approx(np.median(samples), rel=1e-5)
    assert stop.forecast / scale == pytest.approx(make_losses(0.5)[-1], abs=0.02)


def find_auto_stop(losses, loss_threshold, annealed, task):
    stopper = make_stopper("auto", 0)
    for count in range(1, len(STEPS) + 1):
        progress = Progress(STEPS[:count], losses[:count], 400, loss_threshold, 0, annealed, task)
        if stop := stopper.check(progress):
            return stop.rule
    return None


def test_auto_waits_for_the_long_tail_of_a_squared_error():
    losses = np.exp(-STEPS / 6) + 0.15 * STEPS**-0.3
    assert find_auto_stop(losses, 0.03, False, "classification") == "extrapolation"
    assert find_auto_stop(losses, 0.03, False, "regression") is None
    assert find_auto_stop(losses, 0.005, False, "regression") == "extrapolation"


def test_auto_waits_for_the_first_quarter_of_a_regression_network():
    losses = np.minimum(0.5, 0.5 * (STEPS / 80) ** -1.0)
    assert find_auto_stop(losses, 0.2, True, "classification") == "extrapolation"
    assert find_auto_stop(losses, 0.2, True, "regression") is None
