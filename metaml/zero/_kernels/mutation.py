"""Mutation operators. All choices are uniform and independent of the program's semantics."""

from typing import Any, NamedTuple

import numpy as np

from .jit import compile_kernel, compile_subroutine
from .operations import (
    A_KIND,
    ABSENT,
    B_KIND,
    MATRIX,
    N_CONSTANTS,
    N_ELEMENT_INDICES,
    N_INPUTS,
    OUT_KIND,
)
from .random import draw_index, draw_uniform

MUTATIONS = ("insert_or_remove", "rewrite_function", "alter_argument", "reorder", "replace")
_INSERT_OR_REMOVE, _REWRITE_FUNCTION, _ALTER_ARGUMENT, _REORDER, _REPLACE = range(len(MUTATIONS))


class SearchSpace(NamedTuple):
    """The programs that mutation can generate, and the enabled mutation operators."""

    opcodes: np.ndarray
    mutations: np.ndarray
    registers: np.ndarray
    min_lengths: np.ndarray
    max_lengths: np.ndarray
    n_features: int
    protect_inputs: bool


@compile_subroutine
def _draw_output(op: int, search_space: SearchSpace, rng_state: np.ndarray) -> int:
    kind = OUT_KIND[op]
    if kind == ABSENT:
        return 0
    first_register = 1 if search_space.protect_inputs and kind != MATRIX else 0
    return first_register + draw_index(rng_state, search_space.registers[kind] - first_register)


@compile_subroutine
def _draw_input(kind: int, search_space: SearchSpace, rng_state: np.ndarray) -> int:
    """Draw a register index, or an element index if the operand is not a register."""
    return draw_index(
        rng_state, search_space.n_features if kind == ABSENT else search_space.registers[kind]
    )


@compile_subroutine
def _draw_instruction(instruction: Any, search_space: SearchSpace, rng_state: np.ndarray) -> None:
    op = instruction.op = search_space.opcodes[draw_index(rng_state, len(search_space.opcodes))]
    instruction.out = _draw_output(op, search_space, rng_state)
    instruction.a = _draw_input(A_KIND[op], search_space, rng_state)
    instruction.b = _draw_input(B_KIND[op], search_space, rng_state)
    instruction.c = 2.0 * draw_uniform(rng_state) - 1.0
    instruction.d = draw_uniform(rng_state)


@compile_subroutine
def _perturb_constant(constant: float, rng_state: np.ndarray) -> float:
    factor = -1.0 if draw_uniform(rng_state) < 0.1 else 1.0
    perturbed = constant * factor * (0.5 + 1.5 * draw_uniform(rng_state))
    return perturbed if abs(perturbed) < np.inf else constant


@compile_subroutine
def _alter_argument(instruction: Any, search_space: SearchSpace, rng_state: np.ndarray) -> None:
    op = instruction.op
    address_count = 1 + N_INPUTS[op] + N_ELEMENT_INDICES[op]
    choice = draw_index(rng_state, address_count + N_CONSTANTS[op])
    if choice == address_count:
        instruction.c = _perturb_constant(instruction.c, rng_state)
    elif choice > address_count:
        instruction.d = _perturb_constant(instruction.d, rng_state)
    elif choice == 0:
        instruction.out = _draw_output(op, search_space, rng_state)
    elif choice == 1:
        instruction.a = _draw_input(A_KIND[op], search_space, rng_state)
    else:
        instruction.b = _draw_input(B_KIND[op], search_space, rng_state)


@compile_subroutine
def _move_instruction(instructions: np.ndarray, source: int, target: int) -> None:
    """Move an instruction and shift those in between, using the last slot as scratch space."""
    instructions[-1] = instructions[source]
    direction = 1 if target > source else -1
    for index in range(source, target, direction):
        instructions[index] = instructions[index + direction]
    instructions[target] = instructions[-1]


@compile_kernel
def rewrite_function(
    instructions: np.ndarray, length: int, search_space: SearchSpace, rng_state: np.ndarray
) -> None:
    """Fill a function with random instructions."""
    for index in range(length):
        _draw_instruction(instructions[index], search_space, rng_state)


@compile_kernel
def mutate_program(
    code: np.ndarray, lengths: np.ndarray, search_space: SearchSpace, rng_state: np.ndarray
) -> None:
    """Apply one mutation to one function, in place."""
    mutation = search_space.mutations[draw_index(rng_state, len(search_space.mutations))]
    function = draw_index(rng_state, len(lengths))
    instructions, length = code[function], lengths[function]
    index = draw_index(rng_state, length)
    if mutation == _INSERT_OR_REMOVE:
        can_grow = length < search_space.max_lengths[function]
        can_shrink = length > search_space.min_lengths[function]
        if can_grow and (not can_shrink or draw_uniform(rng_state) < 1 / 3):
            _draw_instruction(instructions[length], search_space, rng_state)
            _move_instruction(instructions, length, draw_index(rng_state, length + 1))
            lengths[function] += 1
        elif can_shrink:
            _move_instruction(instructions, index, length - 1)
            lengths[function] -= 1
    elif length == 0:
        return
    elif mutation == _REWRITE_FUNCTION:
        rewrite_function(instructions, length, search_space, rng_state)
    elif mutation == _ALTER_ARGUMENT:
        _alter_argument(instructions[index], search_space, rng_state)
    elif mutation == _REORDER:
        _move_instruction(instructions, index, draw_index(rng_state, length))
    else:
        _draw_instruction(instructions[index], search_space, rng_state)
