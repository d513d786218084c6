"""The contract that every policy meets."""

import numpy as np
import pytest
from engine.simulation import Simulation, draw_candidates, make_data

from metaml.engine import create_policy


def snapshot_state(state):
    history = state.history
    return (
        [
            (number, trial.status, trial.started_fold_count, list(trial.results))
            for number, trial in state.open_trials.items()
        ],
        dict(state.running_jobs),
        dict(state.started_refits),
        (state.max_trials, state.slot_count, state.is_strategy_exhausted),
        (len(history.trials), history.fold_count, list(history.pooled)),
    )


@pytest.mark.parametrize("scheme", ["kfold", "forward"])
@pytest.mark.parametrize("budget", [10, None])
def test_choose_action_is_a_pure_function_of_the_state_and_the_clock(budget, scheme):
    candidates = draw_candidates(np.random.default_rng(0), 12, 0.1)
    simulation = Simulation(candidates, budget, make_data(1000, scheme), 2, max_trials=12)
    choose_action, action_types = simulation.policy.choose_action, set()

    def choose_and_check_action(state):
        snapshot = snapshot_state(state)
        action = choose_action(state)
        assert choose_action(state) == action
        assert create_policy(simulation.context).choose_action(state) == action
        assert snapshot_state(state) == snapshot
        action_types.add(type(action).__name__)
        return action

    simulation.policy.choose_action = choose_and_check_action
    simulation.run()
    assert action_types >= {"StartTrial", "RunFold", "Wait", "CloseTrial"}
    assert ("RunRefit" in action_types) == (budget is not None or scheme == "forward")
