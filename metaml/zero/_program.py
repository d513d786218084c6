"""`Program` and `Instruction`, and their conversion to and from NumPy source."""

import math
import re
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from typing import Self

from ._kernels.operations import (
    KIND_LETTERS,
    MAX_REGISTERS,
    OPCODES,
    OPERATIONS,
    Operation,
)

FUNCTIONS = ("setup", "predict", "learn")
_MAX_ELEMENT_INDEX = 2**31


@dataclass(frozen=True)
class Instruction:
    """One operation and its operands.

    Attributes
    ----------
    operation : str
        A name from `OPERATION_NAMES`.
    addresses : tuple of int
        The output register, then the input registers or the index of the element to set.
    constants : tuple of float
    """

    operation: str
    addresses: tuple[int, ...] = ()
    constants: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        self.validate()

    def validate(self) -> None:
        """Raise ValueError unless the interpreter can safely run this instruction."""
        if self.operation not in OPCODES:
            raise ValueError(f"Unknown operation {self.operation!r}; see OPERATION_NAMES.")
        address_ranges, constant_count = _get_signature(self.operation)
        if len(self.addresses) != len(address_ranges) or len(self.constants) != constant_count:
            raise ValueError(
                f"{self.operation} takes {len(address_ranges)} addresses and "
                f"{constant_count} constants, got {self.addresses} and {self.constants}."
            )
        for address, address_range in zip(self.addresses, address_ranges, strict=True):
            if not isinstance(address, Integral) or int(address) not in address_range:
                raise ValueError(
                    f"Address {address!r} in {self.operation}{self.addresses} must be an integer "
                    f"from {address_range[0]} to {address_range[-1]}."
                )
        if not all(isinstance(value, Real) and math.isfinite(value) for value in self.constants):
            raise ValueError(f"Constants must be finite numbers, got {self.constants}.")

    @property
    def registers(self) -> list[tuple[int, int]]:
        """The (kind, index) of each register operand, output first."""
        operation = _get_operation(self.operation)
        kinds = map(operation.get_operand_kind, operation.find_operands("oab"))
        return list(zip(kinds, self.addresses, strict=False))

    def __str__(self) -> str:
        operation = _get_operation(self.operation)
        values = (*self.addresses, *map(float, self.constants))
        arguments = zip(operation.find_operands("oabijcd"), values, strict=True)
        return operation.source.format(**dict(arguments))


@dataclass(frozen=True)
class Program:
    """A learning algorithm: three functions over shared registers that start at zero.

    `Program()` is the empty program. `str(program)` is NumPy source, which `parse` reads back.
    """

    setup: tuple[Instruction, ...] = ()
    predict: tuple[Instruction, ...] = ()
    learn: tuple[Instruction, ...] = ()

    @property
    def functions(self) -> tuple[tuple[Instruction, ...], ...]:
        return self.setup, self.predict, self.learn

    @property
    def n_instructions(self) -> int:
        return sum(map(len, self.functions))

    @property
    def registers(self) -> tuple[int, ...]:
        """The scalar, vector and matrix register counts required, including s0, s1 and v0."""
        counts = [2, 1, 0]
        for instruction in (*self.setup, *self.predict, *self.learn):
            instruction.validate()
            for kind, index in instruction.registers:
                counts[kind] = max(counts[kind], int(index) + 1)
        return tuple(counts)

    def __str__(self) -> str:
        blocks = []
        for name, function in zip(FUNCTIONS, self.functions, strict=True):
            output_registers = sorted(
                {output for instruction in function for output in instruction.registers[:1]}
            )
            names = ", ".join(f"{KIND_LETTERS[kind]}{index}" for kind, index in output_registers)
            body = ([f"global {names}"] if names else []) + [
                str(instruction) for instruction in function
            ]
            blocks.append("\n    ".join([f"def {name}():", *(body or ["pass"])]))
        return "\n\n".join(blocks)

    @classmethod
    def parse(cls, source: str) -> Self:
        """Parse the format of `str(program)`. The source is pattern-matched, never executed.

        Comments, `global` and `pass` are ignored. An omitted function is empty.
        """
        functions: dict[str, list[Instruction]] = {}
        current_function = None
        for line_number, line in enumerate(source.splitlines(), start=1):
            text = "".join(line.partition("#")[0].split())
            if header := re.fullmatch(rf"def({'|'.join(FUNCTIONS)})\(\):", text):
                if header[1] in functions:
                    raise ValueError(f"Line {line_number} defines {header[1]} a second time.")
                current_function = functions[header[1]] = []
            elif not re.fullmatch(r"(pass|global[svm\d,]+)?", text):
                instruction = _parse_instruction(text)
                if instruction is None or current_function is None:
                    raise ValueError(
                        f"Line {line_number}, {line.strip()!r}, is not one operation inside "
                        "'def setup():', 'def predict():' or 'def learn():'."
                    )
                current_function.append(instruction)
        return cls(**{name: tuple(instructions) for name, instructions in functions.items()})


def _get_operation(name: str) -> Operation:
    return OPERATIONS[OPCODES[name]]


@cache
def _get_signature(name: str) -> tuple[list[range], int]:
    """Return the values that each address may take, and the number of constants."""
    operation = _get_operation(name)
    address_ranges = [
        *(range(MAX_REGISTERS) for _ in operation.find_operands("oab")),
        *(range(_MAX_ELEMENT_INDEX) for _ in operation.find_operands("ij")),
    ]
    return address_ranges, len(operation.find_operands("cd"))


@cache
def _compile_pattern(operation: Operation) -> re.Pattern[str]:
    pattern = re.escape(operation.source.replace(" ", ""))
    pattern = re.sub(r"\\\{([oabij])\\\}", r"(?P<\1>\\d+)", pattern)
    number_pattern = r"-?(?:\\d+(?:\\.\\d*)?|\\.\\d+)(?:[eE][-+]?\\d+)?"
    return re.compile(re.sub(r"\\\{([cd])\\\}", rf"(?P<\1>{number_pattern})", pattern))


def _parse_instruction(text: str) -> Instruction | None:
    for operation in OPERATIONS:
        if match := _compile_pattern(operation).fullmatch(text):
            return Instruction(
                operation.name,
                tuple(int(match[name]) for name in operation.find_operands("oabij")),
                tuple(float(match[name]) for name in operation.find_operands("cd")),
            )
    return None
