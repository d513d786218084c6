"""Conversion between `Program` objects and the arrays that the compiled kernels read."""

from itertools import compress

import numpy as np

from ._kernels.linker import link_program
from ._kernels.machine import Machine, create_machine
from ._kernels.operations import INSTRUCTION, OPCODES, OPERATIONS
from ._program import Instruction, Program


def encode_program(program: Program, capacity: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the code, padded with no-ops to (3, capacity), and the functions' lengths."""
    code = np.zeros((3, capacity), dtype=INSTRUCTION)
    for instructions, function in zip(code, program.functions, strict=True):
        for index, instruction in enumerate(function):
            addresses = (*instruction.addresses, 0, 0, 0)[:3]
            constants = (*instruction.constants, 0.0, 0.0)[:2]
            instructions[index] = (OPCODES[instruction.operation], *addresses, *constants)
    return code, np.array([len(function) for function in program.functions])


def decode_program(code: np.ndarray, lengths: np.ndarray) -> Program:
    functions = (
        instructions[:length].tolist() for instructions, length in zip(code, lengths, strict=True)
    )
    return Program(
        *(
            tuple(_decode_instruction(*fields) for fields in instructions)
            for instructions in functions
        )
    )


def _decode_instruction(op: int, out: int, a: int, b: int, c: float, d: float) -> Instruction:
    operation = OPERATIONS[op]
    address_count, constant_count = (
        len(operation.find_operands("oabij")),
        len(operation.find_operands("cd")),
    )
    return Instruction(operation.name, (out, a, b)[:address_count], (c, d)[:constant_count])


def load_program(program: Program, n_features: int) -> Machine:
    """Validate a program and link it into a new machine of the minimum size."""
    capacity = max(1, *map(len, program.functions))
    machine = create_machine(program.registers, n_features, capacity)
    link_program(*encode_program(program, capacity), machine)
    return machine


def remove_dead_code(program: Program) -> Program:
    """Remove the instructions that cannot affect the prediction."""
    is_live = load_program(program, n_features=1).is_live
    return Program(
        *(
            tuple(live_instructions)
            for live_instructions in map(compress, program.functions, is_live)
        )
    )


def to_kernel_array(values: object) -> np.ndarray:
    """Convert to a writable, aligned, C-contiguous float64 array, as the kernels require."""
    return np.require(np.asarray(values, dtype=np.float64), requirements=["C", "W", "A"])
