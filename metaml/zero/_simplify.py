"""Program simplification by dead-code elimination and instruction ablation."""

from dataclasses import replace

from ._budget import start_budget
from ._encoding import remove_dead_code
from ._program import FUNCTIONS, Program
from ._tasks import Tasks, evaluate


def simplify(
    program: Program,
    tasks: Tasks | None = None,
    *,
    tolerance: float = 1e-4,
    time_budget: float | None = None,
) -> Program:
    """Remove the instructions that cannot affect the prediction.

    If `tasks` is given, also remove other instructions one at a time, while fitness stays within
    `tolerance` of the best so far and until `time_budget` seconds have elapsed.
    """
    budget, program = start_budget(time_budget), remove_dead_code(program)
    if tasks is None:
        return program
    best_fitness = evaluate(program, tasks)
    while True:
        for ablated in _generate_ablations(program):
            if budget.remaining_seconds <= 0:
                return program
            if (fitness := evaluate(ablated, tasks)) >= best_fitness - tolerance:
                program, best_fitness = remove_dead_code(ablated), max(best_fitness, fitness)
                break
        else:
            return program


def _generate_ablations(program: Program) -> list[Program]:
    """Return every program that results from removing one instruction."""
    return [
        replace(program, **{name: instructions[:index] + instructions[index + 1 :]})
        for name, instructions in zip(FUNCTIONS, program.functions, strict=True)
        for index in range(len(instructions))
    ]
