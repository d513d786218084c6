"""The linker: dead-code elimination, address resolution and cost estimation."""

from typing import Any

import numpy as np

from .jit import compile_kernel, compile_subroutine
from .machine import LABEL, PREDICTION, Machine
from .operations import (
    A_KIND,
    ABSENT,
    B_KIND,
    LEARN,
    LOOP,
    MAX_REGISTERS,
    N_CONSTANTS,
    N_ELEMENT_INDICES,
    OUT_KIND,
    PREDICT,
    SETUP,
    VECTOR,
    Loop,
)
from .random import update_hash

_LABEL_BIT, _PREDICTION_BIT, _FEATURES_BIT = 1 << LABEL, 1 << PREDICTION, 1 << MAX_REGISTERS
# Work is counted in additions of two elements.
_DISPATCH_WORK, _LIBRARY_CALL_WORK = 8, 32


@compile_subroutine
def _get_register_bit(kind: int, register: int) -> int:
    return 0 if kind == ABSENT else 1 << (kind * MAX_REGISTERS + register)


@compile_subroutine
def _mark_live_instructions(
    function: np.ndarray, length: int, live_registers: int, is_live: np.ndarray
) -> int:
    """Set `is_live`, and return the live registers at function entry from those at its exit."""
    for index in range(length - 1, -1, -1):
        instruction = function[index]
        op = instruction.op
        output_bit = _get_register_bit(OUT_KIND[op], instruction.out)
        is_live[index] = (live_registers & output_bit) != 0
        # Writing one element leaves the rest of the register live.
        if is_live[index] and N_ELEMENT_INDICES[op] == 0:
            live_registers &= ~output_bit
            live_registers |= _get_register_bit(A_KIND[op], instruction.a)
            live_registers |= _get_register_bit(B_KIND[op], instruction.b)
    return live_registers


@compile_subroutine
def _resolve_instruction(instruction: Any, step: Any, bases: np.ndarray, sizes: np.ndarray) -> int:
    """Write an instruction's resolved addresses to `step`, and return its work."""
    op = instruction.op
    out_kind, a_kind, b_kind = OUT_KIND[op], A_KIND[op], B_KIND[op]
    n_features, output_count, input_count = sizes[VECTOR], sizes[out_kind], sizes[a_kind]
    out = bases[out_kind] + instruction.out * output_count
    if N_ELEMENT_INDICES[op] > 0:
        element = instruction.a % n_features
        if N_ELEMENT_INDICES[op] > 1:
            element = element * n_features + instruction.b % n_features
        out, output_count = out + element, 1
    step.loop, step.out, step.n = LOOP[op], out, output_count
    step.a = bases[a_kind] + instruction.a * input_count
    step.b = bases[b_kind] + instruction.b * sizes[b_kind]
    step.width = n_features if out_kind == VECTOR else input_count
    step.c = instruction.c if N_CONSTANTS[op] > 0 else 0.0
    step.d = instruction.d if N_CONSTANTS[op] > 1 else 0.0

    work = max(output_count, input_count)
    if step.loop == Loop.MATMUL:
        work *= n_features
    elif step.loop >= Loop.GAUSSIAN:
        work *= _LIBRARY_CALL_WORK
    return _DISPATCH_WORK + work


@compile_kernel
def link_program(code: np.ndarray, lengths: np.ndarray, machine: Machine) -> None:
    """Load a program into `machine`, and write its static analysis to `machine.summary`."""
    is_live, bases, sizes = machine.is_live, machine.bases, machine.sizes
    summary = machine.summary[0]

    # Learn's outputs reach the next row's Predict, so iterate to a fixed point.
    live_across_rows, previous = 0, -1
    while live_across_rows != previous:
        previous = live_across_rows
        live_before_learn = _mark_live_instructions(
            code[LEARN], lengths[LEARN], live_across_rows, is_live[LEARN]
        )
        live_registers = (live_before_learn & ~_LABEL_BIT) | _PREDICTION_BIT
        live_across_rows = _mark_live_instructions(
            code[PREDICT], lengths[PREDICT], live_registers, is_live[PREDICT]
        )
        reads_label = (live_before_learn & _LABEL_BIT) != 0
        summary.reads_data = reads_label and (live_across_rows & _FEATURES_BIT) != 0
        live_across_rows &= ~(_LABEL_BIT | _FEATURES_BIT)
    _mark_live_instructions(code[SETUP], lengths[SETUP], live_across_rows, is_live[SETUP])

    summary.predict_has_state = False
    summary.setup_work = 0
    summary.example_work = 4 * _DISPATCH_WORK + sizes[VECTOR]
    address_limit = bases[VECTOR] + sizes[VECTOR]
    digest = np.uint64(0)
    n_steps = 0
    for function in range(3):
        for index in range(lengths[function]):
            if not is_live[function, index]:
                continue
            instruction, step = code[function, index], machine.steps[n_steps]
            op = instruction.op
            n_steps += 1
            work = _resolve_instruction(instruction, step, bases, sizes)
            if function == SETUP:
                summary.setup_work += work
            else:
                summary.example_work += work
            output_bit = _get_register_bit(OUT_KIND[op], instruction.out)
            if function == PREDICT and live_across_rows & output_bit:
                summary.predict_has_state = True
            address_limit = max(
                address_limit,
                bases[OUT_KIND[op]] + (instruction.out + 1) * sizes[OUT_KIND[op]],
                np.int64(step.a) + sizes[A_KIND[op]],
                np.int64(step.b) + sizes[B_KIND[op]],
            )
            digest = update_hash(digest, np.uint64(3 * op + function) + (step.out << np.uint64(8)))
            digest = update_hash(digest, step.a + (step.b << np.uint64(32)))
            if N_CONSTANTS[op] > 0:
                digest = update_hash(digest, np.float64(step.c).view(np.uint64))
                digest = update_hash(digest, np.float64(step.d).view(np.uint64))
        machine.bounds[function + 1] = n_steps
    summary.address_limit, summary.digest = address_limit, digest
