"""One population of the island model, with its thread-local buffers."""

from collections.abc import Sequence

import numpy as np

from metaml._core.clock import TimeBudget

from ._encoding import decode_program, encode_program, load_program, remove_dead_code
from ._kernels.evolution import (
    BEHAVIOR_ENTRY,
    BEST_SLOT,
    CACHE_SIZE,
    CODE_ENTRY,
    SCORE,
    STATE,
    Population,
    SelectionConfig,
    evolve_population,
)
from ._kernels.machine import create_machine
from ._kernels.mutation import MUTATIONS, SearchSpace, rewrite_function
from ._kernels.operations import A_KIND, B_KIND, INSTRUCTION, MATRIX, OPCODES, OUT_KIND
from ._program import Program
from ._settings import Settings
from ._tasks import Tasks, create_evaluation_data

# Work per kernel call (a few milliseconds). The hurdle and the time are checked between calls.
_OPERATIONS_PER_KERNEL_CALL = 5_000_000
_MIN_IMPROVEMENT = 0.003


def build_search_config(
    settings: Settings, tasks: Tasks, initial_programs: Sequence[Program]
) -> tuple[SearchSpace, SelectionConfig]:
    """Adapt `settings` to the tasks' feature count, with limits that admit `initial_programs`."""
    n_features, n_train = tasks.n_features, tasks.y_train.shape[1]
    max_work = settings.max_work or 500 + 100 * n_features
    registers, max_lengths = np.array(settings.registers), np.array(settings.max_lengths)
    if n_features**2 > max_work:
        registers[MATRIX] = 0
    for program in initial_programs:
        registers = np.maximum(registers, program.registers)
        max_lengths = np.maximum(max_lengths, [len(function) for function in program.functions])
        if settings.max_work is None:
            summary = load_program(program, n_features).summary[0]
            work = summary["example_work"] + summary["setup_work"] // n_train
            max_work = max(max_work, 2 * work)

    opcodes = np.array([OPCODES[name] for name in settings.operations])
    if registers[MATRIX] == 0:
        opcodes = opcodes[(np.array([OUT_KIND, A_KIND, B_KIND])[:, opcodes] != MATRIX).all(axis=0)]
    if len(opcodes) == 0:
        raise ValueError(
            "Every operation requires a matrix, but there is no matrix register, or max_work is "
            f"below the {n_features**2} elements of one."
        )
    mutations = np.array([MUTATIONS.index(name) for name in settings.mutations])
    n_tasks = min(len(tasks), settings.tasks_per_round)
    return (
        SearchSpace(
            opcodes=opcodes,
            mutations=mutations,
            registers=registers,
            min_lengths=np.array(settings.min_lengths),
            max_lengths=max_lengths,
            n_features=n_features,
            protect_inputs=bool(settings.protect_inputs),
        ),
        SelectionConfig(
            tournament_size=int(settings.tournament_size),
            hurdle_task_count=max(1, int(n_tasks) // 4),
            max_work=int(max_work),
            novelty=float(settings.novelty),
            complexity_penalty=float(settings.thrift),
            require_data=bool(settings.require_data),
        ),
    )


class Island:
    """A population of copies of `initial_programs`, or of random programs if that is empty."""

    def __init__(
        self,
        tasks: Tasks,
        settings: Settings,
        initial_programs: Sequence[Program],
        rng: np.random.Generator,
    ) -> None:
        self._settings, self._rng = settings, rng
        self._evaluation_data = create_evaluation_data(tasks)
        self._search_space, self._selection_config = build_search_config(
            settings, tasks, initial_programs
        )
        capacity = self._search_space.max_lengths.max() + 1  # Mutation needs a scratch slot.
        self._machine = create_machine(
            tuple(self._search_space.registers), tasks.n_features, capacity
        )

        self._encoded_programs = [encode_program(program, capacity) for program in initial_programs]
        slot_count = settings.population_size + 2
        self.population = Population(
            code=np.zeros((slot_count, 3, capacity), dtype=INSTRUCTION),
            lengths=np.zeros((slot_count, 3), dtype=np.int64),
            scores=np.zeros(settings.population_size, dtype=SCORE),
            task_indices=np.arange(min(len(tasks), settings.tasks_per_round)),
            code_cache=np.zeros(CACHE_SIZE, dtype=CODE_ENTRY),
            behavior_cache=np.zeros(CACHE_SIZE, dtype=BEHAVIOR_ENTRY),
            state=np.zeros(1, dtype=STATE),
            rng_state=rng.integers(2**64, size=1, dtype=np.uint64),
        )
        self.state = self.population.state[0]
        self.restart()

    def restart(self) -> None:
        """Reinitialize every member, and clear the caches."""
        code, lengths = self.population.code, self.population.lengths
        lengths[:] = self._search_space.min_lengths
        if self._encoded_programs:
            program_indices = np.resize(
                self._rng.permutation(len(self._encoded_programs)), len(code)
            )
            initial_code, initial_lengths = map(np.stack, zip(*self._encoded_programs, strict=True))
            code[:] = initial_code[program_indices]
            lengths[:] = np.maximum(lengths, initial_lengths[program_indices])
        else:
            for instructions in code.reshape(-1, code.shape[-1]):
                rewrite_function(
                    instructions, len(instructions), self._search_space, self.population.rng_state
                )
        self._clear_caches()
        self.last_improved_fitness, self.stagnant_round_count = -np.inf, 0

    def update_stagnation(self, fitness: float) -> None:
        """Count the rounds since `fitness` last improved by more than `_MIN_IMPROVEMENT`."""
        self.stagnant_round_count += 1
        if fitness > self.last_improved_fitness + _MIN_IMPROVEMENT:
            self.last_improved_fitness, self.stagnant_round_count = fitness, 0

    def run_round(self, n_programs: int, budget: TimeBudget) -> Program:
        """Generate up to `n_programs` offspring within `budget`, and return the best program."""
        population, state = self.population, self.state
        n_tasks = len(self._evaluation_data.y_train)
        if len(population.task_indices) < n_tasks:
            population.task_indices[:] = self._rng.choice(
                n_tasks, len(population.task_indices), replace=False
            )
            self._clear_caches()
        state["unscored_count"] = len(population.scores)
        state["hurdle_fitness_threshold"] = -np.inf

        program_limit = int(state["n_programs"] + n_programs)
        while (
            state["unscored_count"] or state["n_programs"] < program_limit
        ) and budget.remaining_seconds > 0:
            if not state["unscored_count"]:
                self._update_hurdle()
            work_limit = int(state["work"] + _OPERATIONS_PER_KERNEL_CALL)
            evolve_population(
                population,
                self._machine,
                self._evaluation_data,
                self._search_space,
                self._selection_config,
                program_limit,
                work_limit,
            )
        return remove_dead_code(
            decode_program(population.code[BEST_SLOT], population.lengths[BEST_SLOT])
        )

    def receive_migrant(self, neighbor: "Island") -> None:
        """Replace the youngest member with the neighbor's best, to be evaluated next round."""
        youngest_index = (self.state["oldest_index"] - 1) % len(self.population.scores)
        self.population.code[youngest_index] = neighbor.population.code[BEST_SLOT]
        self.population.lengths[youngest_index] = neighbor.population.lengths[BEST_SLOT]

    def _clear_caches(self) -> None:
        """Invalidate both caches and the best fitness."""
        self.population.code_cache["digest"] = 1  # 0 is the digest of the empty program.
        self.population.behavior_cache["behavior_hash"] = 0
        self.state["best_fitness"] = -np.inf

    def _update_hurdle(self) -> None:
        """Set both thresholds to the `hurdle` quantile of the population."""
        if self._settings.hurdle is not None:
            scores = self.population.scores
            rank = int(self._settings.hurdle * (len(scores) - 1))
            for name in ("hurdle_fitness", "fitness"):
                self.state[f"{name}_threshold"] = np.partition(scores[name], rank)[rank]
