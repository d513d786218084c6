import numpy as np
import pytest
from engine.simulation import SimulatedExecutor, make_candidate, make_data, run_simulation

CANDIDATES = [
    *(make_candidate(noise=noise) for noise in (1, 0.8, 6, 1, 0.7, 9, 0.9, 5)),
    make_candidate(failing_fold=0),
    make_candidate(failing_fold=2),
    make_candidate(noise=0.6),
]


def summarize_search(scheme, slot_count, duration_seed, max_trials):
    rng = np.random.default_rng(duration_seed)

    class RandomDurationExecutor(SimulatedExecutor):
        def compute_duration(self, job):
            return 10 ** rng.uniform(-3, 0)

    simulation = run_simulation(
        CANDIDATES,
        None,
        make_data(1000, scheme),
        slot_count,
        executor_type=RandomDurationExecutor,
        max_trials=max_trials,
    )
    assert all(entry.job.timeout_seconds is None for entry in simulation.executor.submissions)
    assert {"complete", "failed"} <= set(simulation.statuses)
    history = simulation.history
    return {
        "trials": [(t.number, t.status, t.cause, t.loss, t.fold_seconds) for t in history.trials],
        "told_before_ask": simulation.strategy.told_before_ask,
        "weights": history.pool.expected_weights,
        "models": [
            [pipeline.predictor for pipeline in entry.member.pipelines]
            for entry in history.pool.eligible_entries
        ],
    }


@pytest.mark.parametrize("scheme", ["kfold", "holdout", "forward"])
@pytest.mark.parametrize("max_trials", [10, 99])
def test_search_is_the_same_for_any_slot_count_and_completion_order(scheme, max_trials):
    expected = summarize_search(scheme, 1, 0, max_trials)
    assert len(expected["trials"]) == min(max_trials, len(CANDIDATES))
    for seed, slot_count in enumerate([2, 3, 32]):
        np.testing.assert_equal(summarize_search(scheme, slot_count, seed, max_trials), expected)


def test_a_trial_is_proposed_knowing_all_results_but_the_last_three():
    simulation = run_simulation([make_candidate()] * 7, None, slot_count=8, max_trials=7)
    assert simulation.strategy.told_before_ask == [[], [], [], [], [0], [0, 1], [0, 1, 2]]


def test_refits_start_after_the_last_fold_has_finished():
    candidates = [make_candidate(0.1), make_candidate(3)]
    simulation = run_simulation(candidates, None, make_data(scheme="holdout"), 4, max_trials=2)
    assert [refit.start_seconds for refit in simulation.refits] == [3, 3]
