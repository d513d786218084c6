import itertools
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import chisquare

from metaml.zero import (
    OPERATION_NAMES,
    Program,
    Settings,
    _budget,
    evaluate,
    evolve,
    linear_regression_tasks,
    save_discoveries,
)
from metaml.zero._encoding import decode_program, encode_program
from metaml.zero._island import Island, build_search_config
from metaml.zero._kernels.mutation import mutate_program
from metaml.zero._search import _migrate_or_restart_islands

SHORT_ROUNDS = Settings(round_size=500, migration_interval=3, patience=2)
UNLIMITED_BUDGET = _budget.start_budget(None)


def generate_mutants(program, tasks, mutant_count=600, **options):
    settings = Settings(min_lengths=(0, 0, 0), **options)
    search_space, _ = build_search_config(settings, tasks, [program])
    rng_state = np.zeros(1, dtype=np.uint64)
    for _ in range(mutant_count):
        code, lengths = encode_program(program, search_space.max_lengths.max() + 1)
        mutate_program(code, lengths, search_space, rng_state)
        yield decode_program(code, lengths)


def decode_members(island):
    return list(map(decode_program, island.population.code, island.population.lengths))[:-2]


def test_removal_is_twice_as_likely_as_insertion(gradient_descent, binary_tasks):
    changes = Counter(
        mutant.n_instructions - gradient_descent.n_instructions
        for mutant in generate_mutants(
            gradient_descent, binary_tasks, mutations=("insert_or_remove",)
        )
    )
    assert set(changes) == {-1, 1}
    assert changes[-1] / changes.total() == pytest.approx(2 / 3, abs=0.06)


def test_reorder_preserves_the_instructions(gradient_descent, binary_tasks):
    orders = {
        mutant.learn
        for mutant in generate_mutants(gradient_descent, binary_tasks, mutations=("reorder",))
    }
    assert len(orders) == 10  # One of four lines moved: 1 + (4 - 1) ** 2 orders.
    assert all(Counter(order) == Counter(gradient_descent.learn) for order in orders)


def test_altering_changes_one_argument(gradient_descent, binary_tasks):
    def get_operands(program):
        lines = itertools.chain(*program.functions)
        return np.concatenate([line.addresses + line.constants for line in lines])

    changed = list(generate_mutants(gradient_descent, binary_tasks, mutations=("alter_argument",)))
    assert (
        max((get_operands(mutant) != get_operands(gradient_descent)).sum() for mutant in changed)
        == 1
    )
    factors = np.array([mutant.setup[0].constants[0] / 0.1 for mutant in changed])
    assert (np.abs(factors) >= 0.5).all()
    assert 1.5 < np.abs(factors).max() <= 2
    assert 0 < (factors < 0).sum() < 0.25 * (factors != 1).sum()


def test_rewrite_samples_operations_uniformly(gradient_descent, binary_tasks):
    options = {"mutations": ("rewrite_function",), "registers": (4, 4, 2), "protect_inputs": True}
    lines = [
        line
        for mutant in generate_mutants(gradient_descent, binary_tasks, 2000, **options)
        if mutant.learn != gradient_descent.learn
        for line in mutant.learn
    ]
    counts = Counter(line.operation for line in lines)
    assert chisquare([counts[name] for name in OPERATION_NAMES]).pvalue > 0.01
    assert not {(0, 0), (1, 0)} & {output for line in lines for output in line.registers[:1]}


def test_empty_start_contains_only_no_ops(binary_tasks):
    island = Island(binary_tasks, Settings(), [Program()], np.random.default_rng(0))
    lines = [
        line for member in decode_members(island) for part in member.functions for line in part
    ]
    assert {line.operation for line in lines} == {"no_op"}


def test_a_learner_evolves_from_empty_programs(binary_tasks):
    search = evolve(binary_tasks, max_programs=600_000, random_state=0)
    assert search.records[0].fitness == 0.5
    assert search.fitness == evaluate(search.program, binary_tasks) > 0.65
    assert search.n_programs == 600_000
    assert search.n_completed < search.n_run < search.n_programs / 2


def test_evolution_improves_an_initial_program(gradient_descent):
    tasks = linear_regression_tasks(random_state=0)
    low_learning_rate = Program.parse(str(gradient_descent).replace("0.1", "0.001"))
    search = evolve(
        tasks, start=low_learning_rate, settings=SHORT_ROUNDS, max_programs=10_000, random_state=0
    )
    assert search.records[0].fitness < 0.5
    assert search.fitness > 0.99


def test_starts_from_a_file(tmp_path, gradient_descent, binary_tasks):
    save_discoveries([Program(), gradient_descent], tmp_path / "programs.json")
    search = evolve(binary_tasks, start=tmp_path / "programs.json", max_programs=0)
    assert search.program == gradient_descent


def test_seeded_search_is_independent_of_n_jobs(binary_tasks):
    def run_search(n_jobs, seed):
        search = evolve(
            binary_tasks,
            start="random",
            settings=SHORT_ROUNDS,
            max_programs=15_001,
            n_jobs=n_jobs,
            random_state=seed,
        )
        return [(record.program, record.fitness) for record in search.records]

    assert run_search(1, seed=0) == run_search(3, seed=0) != run_search(1, seed=1)


def test_hurdle_reduces_full_evaluations(binary_tasks):
    with_hurdle, without_hurdle = (
        evolve(binary_tasks, settings=Settings(hurdle=hurdle), max_programs=40_000, random_state=0)
        for hurdle in (0.75, None)
    )
    assert with_hurdle.n_completed / with_hurdle.n_run < 0.6
    assert without_hurdle.n_completed / without_hurdle.n_run > 0.9


def test_equivalent_programs_are_run_once(gradient_descent, binary_tasks):
    equivalent = Program.parse(str(gradient_descent).replace("v2", "v3"))
    other = Program.parse(str(gradient_descent).replace("0.1", "0.2"))
    island = Island(
        binary_tasks, SHORT_ROUNDS, [gradient_descent, equivalent, other], np.random.default_rng(0)
    )
    island.run_round(0, UNLIMITED_BUDGET)
    assert island.state["n_run"] == 2


def test_novelty_bonus_decays_with_repeated_behavior(gradient_descent, binary_tasks):
    settings = Settings(novelty=0.5, thrift=0.0, population_size=4)
    island = Island(binary_tasks, settings, [gradient_descent], np.random.default_rng(0))
    island.run_round(0, UNLIMITED_BUDGET)
    scores = island.population.scores
    bonuses = scores["selection_score"] - scores["fitness"]
    np.testing.assert_allclose(bonuses, [0.5, 0.3536, 0.2887, 0.25], atol=1e-4)


def test_program_above_max_work_is_not_evaluated(gradient_descent, binary_tasks):
    island = Island(
        binary_tasks, Settings(max_work=50), [gradient_descent], np.random.default_rng(0)
    )
    island.run_round(0, UNLIMITED_BUDGET)
    assert island.state["n_run"] == 0
    assert not island.population.scores["fitness"].any()


def test_oldest_member_is_replaced_even_if_it_is_the_best(gradient_descent, binary_tasks):
    island = Island(
        binary_tasks, Settings(tournament_size=1), [Program()], np.random.default_rng(0)
    )
    island.population.code[0], island.population.lengths[0] = encode_program(gradient_descent, 17)
    assert island.run_round(1, UNLIMITED_BUDGET) == gradient_descent
    assert gradient_descent not in decode_members(island)


def test_best_program_migrates_and_stagnant_populations_restart(gradient_descent, binary_tasks):
    settings = replace(SHORT_ROUNDS, min_lengths=(0, 0, 0))
    strong, weak = islands = [
        Island(binary_tasks, settings, [start], np.random.default_rng(0))
        for start in (gradient_descent, Program())
    ]
    for island in islands * 3:
        island.update_stagnation(evaluate(island.run_round(0, UNLIMITED_BUDGET), binary_tasks))
    _migrate_or_restart_islands(islands, settings.migration_interval, settings)
    assert gradient_descent in decode_members(weak)
    _migrate_or_restart_islands(islands, settings.migration_interval + 1, settings)
    assert set(decode_members(weak)) == {Program()}
    assert Program() in decode_members(strong)


def test_search_stops_at_time_budget(monkeypatch, binary_tasks):
    monkeypatch.setattr(_budget, "perf_counter", itertools.count().__next__)
    search = evolve(binary_tasks, time_budget=20, random_state=0)
    assert search.n_programs > 0
    assert 20 <= search.seconds < 30


def test_progress_and_plot(capsys, monkeypatch, binary_tasks):
    search = evolve(binary_tasks, start="discoveries", max_programs=100, verbose=True)
    assert f"fitness={search.fitness:.4f}" in capsys.readouterr().err
    ax = search.plot(Figure().subplots())
    assert ax.get_xlabel() == "programs"
    assert tuple(ax.lines[0].get_xydata()[-1]) == (100, search.fitness)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="`plot` extra"):
        search.plot()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "never end"),
        ({"time_budget": 0}, "time_budget"),
        ({"max_programs": -1}, "max_programs"),
        ({"max_programs": 1, "start": "emtpy"}, "start must be"),
        ({"max_programs": 1, "start": []}, "start must be"),
        (
            {"max_programs": 1, "settings": Settings(operations=("matrix_add",))},
            "requires a matrix",
        ),
    ],
)
def test_invalid_arguments_raise(options, message, binary_tasks):
    with pytest.raises(ValueError, match=message):
        evolve(binary_tasks, **options)


@pytest.mark.parametrize(
    "option",
    [
        {"operations": ("gradient",)},
        {"mutations": ()},
        {"registers": (4, 21, 0)},
        {"registers": (4, 4)},
        {"max_lengths": (1, 1, 1)},
        {"population_size": 0},
        {"patience": 0},
        {"hurdle": 75},
        {"novelty": np.nan},
    ],
)
def test_invalid_setting_is_named_in_the_error(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        Settings(**option)
