from itertools import chain, repeat

import numpy as np
import pytest
from engine.simulation import draw_candidates, make_candidate, make_data, run_simulation
from support import make_classifier

from metaml.engine import EngineConfig
from metaml.engine._search_state import SearchState
from metaml.engine.policies._refits import RefitPlanner


def create_planner(fold_seconds):
    """Return a planner with a budget of 100 s, and a state with one member and no refit."""
    candidate = make_candidate(fold_seconds, failing_fold=None)
    simulation = run_simulation([candidate], 100, make_data(scheme="holdout"))
    return RefitPlanner(simulation.context), SearchState(simulation.history, None)


def test_spare_time_repeats_the_refit_of_a_single_member():
    planner, state = create_planner(4)
    due = planner.list_due_refits(state, 100)
    assert [(refit.trial_number, refit.seconds) for refit in due] == [(0, 5)] * 5
    assert planner.list_due_refits(state, 1e-6) == []
    state.started_refits[0] = 4
    assert len(planner.list_due_refits(state, 100)) == 1


@pytest.mark.parametrize(("fold_seconds", "expected_count"), [(0.7, 1), (0.9, 0)])
def test_a_member_of_low_weight_is_refitted_only_at_low_cost(fold_seconds, expected_count):
    planner, state = create_planner(fold_seconds)
    state.history.pool.expected_weights[0] = 0.05  # which allows 1 s
    assert len(planner.list_due_refits(state, 100)) == expected_count


@pytest.mark.parametrize(("fold_seconds", "expected_count"), [(11, 5), (13, 1)])
def test_only_a_fast_refit_is_repeated_with_new_seeds(fold_seconds, expected_count):
    simulation = run_simulation([make_candidate(fold_seconds)], 100, make_data(scheme="holdout"))
    assert len({refit.job.seed for refit in simulation.refits}) == expected_count
    assert {refit.job.max_rows for refit in simulation.refits} == {2000}
    assert len(simulation.history.pooled[0].refits) == expected_count


@pytest.mark.parametrize(
    ("scheme", "max_latency_seconds", "expected_count"),
    [("kfold", None, 0), ("kfold", 1.0, 1), ("holdout", None, 1), ("forward", None, 1)],
)
def test_untimed_search_runs_only_required_refits(scheme, max_latency_seconds, expected_count):
    simulation = run_simulation(
        [make_candidate()],
        None,
        make_data(scheme=scheme),
        max_trials=1,
        max_latency_seconds=max_latency_seconds,
    )
    assert len(simulation.refits) == expected_count


@pytest.mark.parametrize(("scheme", "expected_rows"), [("holdout", []), ("forward", [500])])
def test_a_subsampled_member_is_refitted_only_in_time_order(scheme, expected_rows):
    simulation = run_simulation([make_candidate(row_count=500)], 100, make_data(scheme=scheme))
    assert [refit.job.max_rows for refit in simulation.refits] == expected_rows


def test_an_urgent_refit_precedes_new_trials():
    """The refit takes 30 s, which is over 65% of the remaining time from 52.8 s on."""
    data = make_data(12_500)
    candidates = chain([make_candidate(24)], repeat(make_candidate(4, failing_fold=0)))
    simulation = run_simulation(candidates, 100, data, slot_count=2, max_trials=999)
    assert [refit.start_seconds for refit in simulation.refits] == [56]


def test_in_time_order_the_first_member_is_refitted_before_the_next_trial():
    simulation = run_simulation([make_candidate()] * 2, 100, make_data(scheme="fixed_forward"))
    assert simulation.schedule[4:7] == [(0, 4), (0, None), (1, 0)]


@pytest.mark.parametrize("slot_count", [1, 2])
def test_in_time_order_the_folds_of_a_promoted_trial_leave_time_for_its_refit(slot_count):
    """Each fold would take 40 s, and a table this small needs all five."""
    data = make_data(300, "forward")
    simulation = run_simulation([make_candidate(40)], 100, data, slot_count)
    assert simulation.schedule[:6] == [(0, 0), (0, 1), (0, 2), (0, 3), (0, 4), (0, None)]
    assert simulation.refits[0].job.timeout_seconds > 15


@pytest.mark.parametrize("seed", range(30))
def test_in_time_order_a_completed_trial_implies_a_refitted_ensemble(seed):
    rng = np.random.default_rng(seed)
    budget = 10 ** rng.uniform(0, 1.5)
    simulation = run_simulation(
        draw_candidates(rng, 15, budget * 10 ** rng.uniform(-2, 0.5)),
        budget,
        make_data(rng.choice([300, 2000]), ["forward", "fixed_forward"][seed % 2]),
        slot_count=rng.choice([1, 2, 4, 16]),
        config=EngineConfig(),
    )
    entries = simulation.history.pool.eligible_entries
    folds = {pipeline.predictor[0] for entry in entries for pipeline in entry.member.pipelines}
    assert folds == {None}


@pytest.mark.parametrize(
    ("error", "is_reported"), [("MemoryError: simulated", True), ("TimeoutError: simulated", False)]
)
def test_a_failed_refit_leaves_the_fold_model(error, is_reported):
    candidate = make_candidate(failing_fold=None, error=error)
    history = run_simulation([candidate], 100, make_data(scheme="holdout")).history
    assert history.refit_errors == ({0: error} if is_reported else {})
    assert history.pool.entries[0].member.pipeline_weights == [1]


@pytest.mark.parametrize("is_learnable", [True, False])
def test_a_network_resumes_training_only_if_it_was_still_improving(is_learnable):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 4))
    y = np.sin(3 * X[:, 0]) * np.sin(3 * X[:, 1]) > 0 if is_learnable else rng.random(2000) < 0.5
    holdout = [(np.arange(500, 2000), np.arange(500))]
    model = make_classifier(max_trials=1, learners=["neural_network"], cv=holdout).fit(X, y)
    (member,) = model.ensemble_.members
    refit, fold = (pipeline.predictor.network for pipeline in member.pipelines)
    assert (refit.encoder is fold.encoder) == is_learnable
    if is_learnable:
        assert 0.8 <= member.pipeline_weights[0] <= 20 / 21
    else:
        assert member.pipeline_weights == pytest.approx([0.6, 0.4])
