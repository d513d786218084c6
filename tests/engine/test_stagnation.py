from itertools import repeat

import numpy as np
import pytest
from engine.simulation import make_candidate, make_data, run_simulation

from metaml.engine._config import StagnationConfig
from metaml.engine._stagnation import StagnationDetector


@pytest.mark.parametrize(("row_count", "limit"), [(19, 25), (200, 35), (10**6, 200)])
def test_trial_limit_grows_with_the_validation_rows(row_count, limit):
    detector = StagnationDetector(0.05, StagnationConfig())
    assert not detector.has_stagnated(limit, row_count)
    assert detector.has_stagnated(limit + 1, row_count)


@pytest.mark.parametrize(
    ("gains", "is_significant"),
    [([0.003, 0.003], True), ([0.002, 0.002], False), ([0.11, -0.09], False)],
)
def test_a_gain_must_exceed_the_minimum_and_its_standard_error(gains, is_significant):
    detector = StagnationDetector(0.05, StagnationConfig())
    detector.record_losses(np.ones(2), trial_count=1)
    detector.record_losses(1 - np.array(gains), trial_count=20)
    assert detector.has_stagnated(27, validation_row_count=2) != is_significant


@pytest.mark.parametrize(("max_trials", "expected_count"), [(None, 37), (45, 45)])
def test_stagnation_ends_a_search_unless_max_trials_is_set(max_trials, expected_count):
    """200 validation rows allow 35 trials after the last gain; the 36th ends the search."""
    candidates, data = repeat(make_candidate(0.1, noise=0)), make_data(1000, "holdout")
    simulation = run_simulation(candidates, 100, data, max_trials=max_trials)
    assert len(simulation.trials) == expected_count
    assert simulation.clock.seconds < 10
