"""Regularized evolution of one population."""

from typing import Any, NamedTuple

import numpy as np

from .fitness import (
    MIN_FITNESS,
    PROBE_ROW_COUNT,
    EvaluationData,
    compute_behavior_hash,
    compute_total_fitness,
)
from .jit import compile_kernel, compile_subroutine
from .linker import link_program
from .machine import Machine
from .mutation import SearchSpace, mutate_program
from .random import draw_index, draw_uniform

# `hurdle_fitness` is the fitness on the hurdle tasks only. Tournaments compare `selection_score`:
# fitness plus the novelty bonus minus the complexity penalty.
SCORE = np.dtype(
    [("hurdle_fitness", "f8"), ("fitness", "f8"), ("selection_score", "f8")], align=True
)
# Two direct-mapped caches: from the digest of the live instructions to the behavior hash, and from
# the behavior hash to fitness (NaN if not yet evaluated on all tasks).
CODE_ENTRY = np.dtype([("digest", "u8"), ("behavior_hash", "u8")], align=True)
BEHAVIOR_ENTRY = np.dtype(
    [("behavior_hash", "u8"), ("hurdle_fitness", "f8"), ("fitness", "f8"), ("hit_count", "i8")],
    align=True,
)
CACHE_SIZE = 1 << 14
STATE = np.dtype(
    [
        ("oldest_index", "i8"),
        ("unscored_count", "i8"),
        ("n_programs", "i8"),
        ("n_run", "i8"),
        ("n_completed", "i8"),
        ("work", "i8"),
        ("hurdle_fitness_threshold", "f8"),
        ("fitness_threshold", "f8"),
        ("best_fitness", "f8"),
    ],
    align=True,
)
CHILD_SLOT, BEST_SLOT = -2, -1
_MUTATION_PROBABILITY = 0.9
_WORK_PER_OFFSPRING = 1000


class SelectionConfig(NamedTuple):
    """The parameters of evaluation and tournament selection."""

    tournament_size: int
    hurdle_task_count: int
    max_work: int
    novelty: float
    complexity_penalty: float
    require_data: bool


class Population(NamedTuple):
    """A ring buffer of programs from `state.oldest_index`, then CHILD_SLOT and BEST_SLOT."""

    code: np.ndarray
    lengths: np.ndarray
    scores: np.ndarray
    task_indices: np.ndarray
    code_cache: np.ndarray
    behavior_cache: np.ndarray
    state: np.ndarray
    rng_state: np.ndarray


@compile_subroutine
def _copy_program(code: np.ndarray, lengths: np.ndarray, source: int, target: int) -> None:
    for function in range(3):
        lengths[target, function] = lengths[source, function]
        for index in range(lengths[source, function]):
            code[target, function, index] = code[source, function, index]


@compile_subroutine
def _run_tournament(scores: np.ndarray, size: int, rng_state: np.ndarray) -> int:
    winner = draw_index(rng_state, len(scores))
    for _ in range(size - 1):
        competitor = draw_index(rng_state, len(scores))
        if scores[competitor].selection_score > scores[winner].selection_score:
            winner = competitor
    return winner


@compile_subroutine
def _score_program(
    score: Any,
    population: Population,
    machine: Machine,
    data: EvaluationData,
    config: SelectionConfig,
) -> bool:
    """Score the linked program, using both caches. Return whether it just ran on all tasks."""
    state, summary, task_indices = population.state[0], machine.summary[0], population.task_indices
    n_train, n_valid = data.y_train.shape[1], data.y_valid.shape[1]
    score.hurdle_fitness = score.fitness = score.selection_score = MIN_FITNESS
    work_fraction = (summary.example_work + summary.setup_work // n_train) / config.max_work
    if work_fraction > 1.0:
        return False
    if config.require_data and not summary.reads_data:
        return False

    slot_mask = np.uint64(CACHE_SIZE - 1)
    code_entry = population.code_cache[summary.digest & slot_mask]
    if code_entry.digest != summary.digest:
        code_entry.digest = summary.digest
        code_entry.behavior_hash = compute_behavior_hash(machine, data, task_indices[0])
        state.work += summary.setup_work + 2 * PROBE_ROW_COUNT * summary.example_work
    if code_entry.behavior_hash == 0:
        return False

    task_work = summary.setup_work + (n_train + n_valid) * summary.example_work
    if data.is_binary:
        task_work += n_valid * n_valid // 4
    hurdle_task_count = config.hurdle_task_count
    behavior_entry = population.behavior_cache[code_entry.behavior_hash & slot_mask]
    if behavior_entry.behavior_hash != code_entry.behavior_hash:
        behavior_entry.behavior_hash = code_entry.behavior_hash
        behavior_entry.fitness, behavior_entry.hit_count = np.nan, 0
        behavior_entry.hurdle_fitness = (
            compute_total_fitness(machine, data, task_indices[:hurdle_task_count])
            / hurdle_task_count
        )
        state.work += hurdle_task_count * task_work
        state.n_run += 1
    behavior_entry.hit_count += 1
    if behavior_entry.hurdle_fitness < MIN_FITNESS:
        return False

    # The comparison is strict: a tie is nearly always a rescaled copy of an existing member.
    is_completed = (
        np.isnan(behavior_entry.fitness)
        and behavior_entry.hurdle_fitness > state.hurdle_fitness_threshold
    )
    if is_completed:
        total = behavior_entry.hurdle_fitness * hurdle_task_count
        total += compute_total_fitness(machine, data, task_indices[hurdle_task_count:])
        behavior_entry.fitness = total / len(task_indices)
        state.work += (len(task_indices) - hurdle_task_count) * task_work
        state.n_completed += 1
    if behavior_entry.fitness < MIN_FITNESS:
        return False

    score.hurdle_fitness, score.fitness = behavior_entry.hurdle_fitness, behavior_entry.fitness
    if np.isnan(behavior_entry.fitness):
        # Stopped at the hurdle: assume the same deficit on all tasks as on the hurdle tasks.
        deficit = state.hurdle_fitness_threshold - behavior_entry.hurdle_fitness
        score.fitness = max(state.fitness_threshold - deficit, MIN_FITNESS)
    score.selection_score = (
        score.fitness
        + config.novelty / np.sqrt(behavior_entry.hit_count)
        - config.complexity_penalty * work_fraction
    )
    return is_completed


@compile_kernel
def evolve_population(
    population: Population,
    machine: Machine,
    data: EvaluationData,
    search_space: SearchSpace,
    config: SelectionConfig,
    program_limit: int,
    work_limit: int,
) -> None:
    """Evaluate unscored members, then generate offspring until either limit is reached."""
    code, lengths, rng_state = population.code, population.lengths, population.rng_state
    state, scores = population.state[0], population.scores
    child_slot, best_slot = len(code) + CHILD_SLOT, len(code) + BEST_SLOT
    while state.work < work_limit and (
        state.unscored_count > 0 or state.n_programs < program_limit
    ):
        slot = state.oldest_index
        if state.unscored_count > 0:
            state.unscored_count -= 1
        else:
            parent_slot = _run_tournament(scores, config.tournament_size, rng_state)
            _copy_program(code, lengths, parent_slot, child_slot)
            if draw_uniform(rng_state) < _MUTATION_PROBABILITY:
                mutate_program(code[child_slot], lengths[child_slot], search_space, rng_state)
            _copy_program(code, lengths, child_slot, slot)
            state.n_programs += 1
        state.oldest_index = (slot + 1) % len(scores)
        state.work += _WORK_PER_OFFSPRING

        link_program(code[slot], lengths[slot], machine)
        score = scores[slot]
        is_completed = _score_program(score, population, machine, data, config)
        if is_completed and score.fitness > state.best_fitness:
            state.best_fitness = score.fitness
            _copy_program(code, lengths, slot, best_slot)
