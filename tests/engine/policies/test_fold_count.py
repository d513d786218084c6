import pytest
from engine.simulation import Simulation, make_candidate, make_data, run_simulation


@pytest.mark.parametrize(
    ("row_count", "scheme", "budget", "expected"),
    [
        (2000, "kfold", 100, None),  # the timings of first folds decide
        (2000, "kfold", 0.1, 2),  # a fold takes over a quarter of the budget: 800 validation rows
        (12_495, "kfold", 100, None),
        (12_500, "kfold", 100, 1),  # one fold has 2500 validation rows
        (12_500, "fixed_kfold", 0.1, 5),
        (25_000, "kfold", None, 5),
        (25_005, "kfold", None, 1),  # one fold has more than 20,000 training rows
        (25_005, "fixed_kfold", None, 5),
    ],
)
def test_initial_fold_count(row_count, scheme, budget, expected):
    policy = Simulation([], budget, make_data(row_count, scheme)).policy
    assert policy.choose_initial_fold_count() == expected


@pytest.mark.parametrize(("logit_offset", "expected"), [(5, 1), (7.2, 3), (10, 5)])
def test_folds_validate_on_100_rows_of_the_rare_class_or_on_all(logit_offset, expected):
    data = make_data(12_500, logit_offset=logit_offset)
    fold_count = Simulation([], 100, data).policy.choose_initial_fold_count()
    assert fold_count == expected
    rare_counts = [data.get_validation_set(count).labels.sum() for count in range(1, 6)]
    assert [count >= min(100, rare_counts[-1]) for count in rare_counts].index(True) == expected - 1


def test_ten_fast_trials_run_their_first_fold_before_any_runs_its_second():
    simulation = run_simulation([make_candidate(0.1)] * 11, 100)
    assert simulation.schedule[:11] == [*((number, 0) for number in range(10)), (0, 1)]
    assert simulation.history.fold_count == 5
    assert simulation.statuses == ["complete"] * 11


def test_first_fold_phase_ends_at_30_percent_of_the_budget():
    simulation = run_simulation([make_candidate(7, 0), *[make_candidate(7, 30)] * 9], 100)
    assert [fold for _, fold in simulation.schedule[:6]] == [0, 0, 0, 0, 0, 1]


@pytest.mark.parametrize(
    ("fold_seconds", "scheme", "expected_fold_count"),
    [(8, "kfold", 5), (16, "kfold", 3), (16, "forward", 2)],
)
def test_a_slow_trial_is_pruned_so_that_the_best_gets_more_folds(
    fold_seconds, scheme, expected_fold_count
):
    candidates = [make_candidate(fold_seconds, noise) for noise in (30, 0)]
    simulation = run_simulation(candidates, 100, make_data(10_000, scheme))
    assert simulation.schedule[:3] == [(0, 0), (1, 0), (1, 1)]
    assert simulation.history.fold_count == expected_fold_count
    assert simulation.statuses == ["pruned", "complete"]


def test_without_pruning_slow_trials_all_run_fewer_folds():
    candidates = [make_candidate(16, noise) for noise in (30, 0)]
    simulation = run_simulation(candidates, 100, stopping=None)
    assert simulation.history.fold_count == 1
    assert simulation.statuses == ["complete", "complete"]


def test_a_small_table_keeps_400_validation_rows():
    simulation = run_simulation(
        [make_candidate(16, 0), make_candidate(16, 30)], 100, make_data(500)
    )
    assert simulation.history.fold_count == 4
