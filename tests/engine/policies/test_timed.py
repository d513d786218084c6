"""The deadline and the timeouts of a search with a time budget."""

from itertools import repeat

import numpy as np
import pytest
from engine.simulation import (
    Simulation,
    draw_candidates,
    make_candidate,
    make_data,
    run_simulation,
)

from metaml.engine import EngineConfig

SCHEMES = ["kfold", "fixed_kfold", "holdout", "forward", "fixed_forward"]


@pytest.mark.parametrize("seed", range(50))
def test_search_meets_its_deadline(seed):
    rng = np.random.default_rng(seed)
    budget = 10 ** rng.uniform(-0.5, 1.5)
    simulation = run_simulation(
        draw_candidates(rng, 20, budget * 10 ** rng.uniform(-2, 0), rng.choice([0, 0.3])),
        budget,
        make_data(rng.choice([300, 2000]), SCHEMES[seed % 5]),
        slot_count=rng.choice([1, 2, 4, 16]),
        config=EngineConfig(),
        ask_seconds=rng.choice([0, 0.002]),
    )
    training_end = 0.99 * budget - 0.08  # an upper bound, without the reserve for scoring
    assert simulation.executor.submissions
    for submission in simulation.executor.submissions:
        assert 0 < submission.job.timeout_seconds <= training_end - submission.start_seconds + 1e-6
    had_model = any(
        trial.status == "complete" and trial.finished_at <= training_end
        for trial in simulation.trials
    )
    assert simulation.clock.seconds <= (training_end + 0.15 if had_model else budget + 0.3) + 1e-6
    proposed_count = len(simulation.strategy.told_before_ask)
    assert [trial.number for trial in simulation.trials] == list(range(proposed_count))
    assert len(simulation.strategy.told) == proposed_count


@pytest.mark.parametrize(("has_model", "expected_end"), [(True, 9.15), (False, 10.3)])
def test_hanging_job_is_abandoned_after_the_grace_period(has_model, expected_end):
    candidates = [make_candidate(0.1)] * has_model + [make_candidate(hanging_fold=0)]
    simulation = run_simulation(candidates, 10, make_data(scheme="holdout"))
    assert simulation.clock.seconds == pytest.approx(expected_end)
    assert simulation.statuses == ["complete"] * has_model + ["timeout"]
    assert simulation.trials[-1].cause == "the search ended after 0 of 1 folds"


@pytest.mark.parametrize(
    ("scheme", "slot_count", "expected_timeout"),
    [
        ("holdout", 1, 45),
        ("fixed_kfold", 1, 6),  # 30 s for a trial's five folds
        ("fixed_kfold", 2, 12),
        ("fixed_kfold", 8, 30),
        ("forward", 1, 41.25),  # 99 s for one fold and a refit that takes 1.4 times as long
    ],
)
def test_timeout_of_the_first_fold(scheme, slot_count, expected_timeout):
    simulation = run_simulation([make_candidate()], 100, make_data(scheme=scheme), slot_count)
    assert simulation.executor.submissions[0].job.timeout_seconds == pytest.approx(expected_timeout)


def test_a_trial_starts_if_all_its_folds_fit_in_the_budget():
    """30% of the budget is 18 ms for each of five folds, which is below the minimum timeout."""
    data = make_data(scheme="fixed_kfold")
    simulation = run_simulation([make_candidate()], 0.3, data, config=EngineConfig())
    assert simulation.statuses == ["complete"]


def test_no_slot_is_idle_until_training_is_nearly_over():
    simulation = run_simulation(repeat(make_candidate(0.5)), 6, make_data(scheme="holdout"), 3)
    busy_seconds = sum(s.end_seconds - s.start_seconds for s in simulation.executor.submissions)
    assert 0.95 * 15 <= busy_seconds <= 15 + 1e-6


@pytest.mark.parametrize("scheme", ["kfold", "holdout", "forward"])
@pytest.mark.parametrize("spent_seconds", [8.99, 15])
def test_one_short_job_gives_a_model_if_the_budget_is_already_spent(scheme, spent_seconds):
    simulation = Simulation(repeat(make_candidate()), 10, make_data(scheme=scheme), slot_count=2)
    simulation.context.budget.add_elapsed_seconds(spent_seconds)
    assert simulation.run().schedule == [(0, 0)]
    assert simulation.statuses == ["complete"]
    assert simulation.clock.seconds == pytest.approx(0.12)


def test_no_job_starts_if_the_users_splits_cannot_all_run():
    simulation = Simulation([make_candidate()], 10, make_data(scheme="fixed_kfold"))
    simulation.context.budget.add_elapsed_seconds(8.99)
    assert simulation.run().schedule == []
    assert simulation.clock.seconds == 0


@pytest.mark.parametrize(("search_end", "deadline"), [(5, 10.1), (30, 31.1)])
def test_ensemble_has_the_rest_of_the_budget_and_at_least_its_reserve(search_end, deadline):
    simulation = Simulation([], 10)
    simulation.clock.seconds = deadline - 0.01
    assert not simulation.policy.should_skip_ensemble_tuning(search_end)
    simulation.clock.seconds = deadline + 0.01
    assert simulation.policy.should_skip_ensemble_tuning(search_end)
