import pytest
from engine.simulation import (
    SimulatedExecutor,
    Simulation,
    make_candidate,
    make_data,
    run_simulation,
)


@pytest.mark.parametrize("budget", [100, None])
def test_a_failed_fold_ends_only_its_own_trial(budget):
    candidates = [make_candidate(failing_fold=1), make_candidate(), make_candidate()]
    simulation = run_simulation(candidates, budget, make_data(scheme="fixed_kfold"), max_trials=2)
    assert simulation.schedule[:3] == [(0, 0), (0, 1), (1, 0)]
    assert simulation.statuses == ["failed", "complete"]
    assert simulation.trials[0].cause == "ValueError: simulated"


@pytest.mark.parametrize(
    ("scheme", "expected_status", "expected_notified"),
    [("kfold", "complete", []), ("fixed_kfold", "timeout", [0])],
)
def test_without_a_model_one_fold_suffices_unless_the_user_set_the_folds(
    scheme, expected_status, expected_notified
):
    simulation = Simulation([make_candidate(0.1, hanging_fold=2)], 10, make_data(scheme=scheme))
    notified = []
    simulation.history.listeners.append(lambda finished, _: notified.append(finished.trial.number))
    assert simulation.run().statuses == [expected_status]
    assert notified == expected_notified
    assert len(simulation.history.pool.rows) == (400 if scheme == "kfold" else 2000)


def test_an_interrupt_keeps_finished_trials_and_starts_no_job():
    simulation = Simulation([make_candidate()] * 3, 100, make_data(scheme="holdout"))
    simulation.history.listeners.append(lambda *_: simulation.interrupted.set())
    assert simulation.run().schedule == [(0, 0)]
    assert simulation.statuses == ["complete"]


def test_executor_is_closed_before_unfinished_trials_are_finalized():
    candidates = [make_candidate(), make_candidate(hanging_fold=0)]
    simulation, was_closed = Simulation(candidates, 10, make_data(scheme="holdout")), []
    simulation.history.listeners.append(lambda *_: was_closed.append(simulation.executor.is_closed))
    simulation.run()
    assert was_closed == [False, True]


def test_scheduler_uses_slots_that_appear_during_the_search():
    class GrowingExecutor(SimulatedExecutor):
        def create_result(self, job, seconds):
            self.slot_count = 3
            return super().create_result(job, seconds)

    simulation = run_simulation([make_candidate()] * 4, 100, executor_type=GrowingExecutor)
    assert [entry.start_seconds for entry in simulation.executor.submissions[:4]] == [0, 1, 1, 1]


def test_a_timed_search_asks_again_after_the_strategy_had_no_candidate():
    candidates = [make_candidate(), None, make_candidate()]
    simulation = run_simulation(candidates, 100, make_data(scheme="holdout"), slot_count=2)
    assert simulation.statuses == ["complete", "complete"]
