"""The 65 operations of Real et al. (2020), in the paper's order."""

import re
from enum import IntEnum
from typing import NamedTuple

import numpy as np

SCALAR, VECTOR, MATRIX, ABSENT = range(4)
KIND_LETTERS = "svm"
SETUP, PREDICT, LEARN = range(3)
# A set of registers is a bit mask in one int64.
MAX_REGISTERS = 20

# `a` and `b` are input registers, or the indices of the element that the operation sets.
INSTRUCTION = np.dtype(
    [("op", "i4"), ("out", "i4"), ("a", "i4"), ("b", "i4"), ("c", "f8"), ("d", "f8")], align=True
)


class Loop(IntEnum):
    """The interpreter's element-wise loops. Each serves all register kinds of an operation."""

    NOTHING = 0
    ADD = 1
    SUBTRACT = 2
    MULTIPLY = 3
    DIVIDE = 4
    MINIMUM = 5
    MAXIMUM = 6
    ABS = 7
    RECIPROCAL = 8
    STEP = 9
    SCALE = 10
    REPEAT = 11
    TILE = 12
    DOT = 13
    OUTER = 14
    MATMUL = 15
    TRANSPOSE = 16
    NORM = 17
    COLUMN_NORM = 18
    MEAN = 19
    STD = 20
    SET = 21
    UNIFORM = 22
    # The following loops call the math library once per element.
    GAUSSIAN = 23
    SIN = 24
    COS = 25
    TAN = 26
    ARCSIN = 27
    ARCCOS = 28
    ARCTAN = 29
    EXP = 30
    LOG = 31


class Operation(NamedTuple):
    """An operation. Its NumPy form also declares its arguments.

    In `source`, `{o}` is the output register and `{a}` and `{b}` are the inputs, each after the
    letter of its kind; `{i}` and `{j}` are element indices, and `{c}` and `{d}` constants.
    """

    name: str
    loop: Loop
    source: str

    def get_operand_kind(self, argument: str) -> int:
        match = re.search(rf"([svm])\{{{argument}\}}", self.source)
        return KIND_LETTERS.index(match[1]) if match else ABSENT

    def find_operands(self, letters: str) -> list[str]:
        return [argument for argument in letters if f"{{{argument}}}" in self.source]


OPERATIONS = tuple(
    Operation(*row)
    for row in [
        ("no_op", Loop.NOTHING, "pass"),
        ("scalar_add", Loop.ADD, "s{o} = s{a} + s{b}"),
        ("scalar_subtract", Loop.SUBTRACT, "s{o} = s{a} - s{b}"),
        ("scalar_multiply", Loop.MULTIPLY, "s{o} = s{a} * s{b}"),
        ("scalar_divide", Loop.DIVIDE, "s{o} = np.divide(s{a}, s{b})"),
        ("scalar_abs", Loop.ABS, "s{o} = np.abs(s{a})"),
        ("scalar_reciprocal", Loop.RECIPROCAL, "s{o} = np.reciprocal(s{a})"),
        ("scalar_sin", Loop.SIN, "s{o} = np.sin(s{a})"),
        ("scalar_cos", Loop.COS, "s{o} = np.cos(s{a})"),
        ("scalar_tan", Loop.TAN, "s{o} = np.tan(s{a})"),
        ("scalar_arcsin", Loop.ARCSIN, "s{o} = np.arcsin(s{a})"),
        ("scalar_arccos", Loop.ARCCOS, "s{o} = np.arccos(s{a})"),
        ("scalar_arctan", Loop.ARCTAN, "s{o} = np.arctan(s{a})"),
        ("scalar_exp", Loop.EXP, "s{o} = np.exp(s{a})"),
        ("scalar_log", Loop.LOG, "s{o} = np.log(s{a})"),
        ("scalar_step", Loop.STEP, "s{o} = 1.0 * (s{a} > 0)"),
        ("vector_step", Loop.STEP, "v{o} = 1.0 * (v{a} > 0)"),
        ("matrix_step", Loop.STEP, "m{o} = 1.0 * (m{a} > 0)"),
        ("vector_scale", Loop.SCALE, "v{o} = s{a} * v{b}"),
        ("scalar_broadcast", Loop.REPEAT, "v{o} = np.full(F, s{a})"),
        ("vector_reciprocal", Loop.RECIPROCAL, "v{o} = np.reciprocal(v{a})"),
        ("vector_norm", Loop.NORM, "s{o} = np.linalg.norm(v{a})"),
        ("vector_abs", Loop.ABS, "v{o} = np.abs(v{a})"),
        ("vector_add", Loop.ADD, "v{o} = v{a} + v{b}"),
        ("vector_subtract", Loop.SUBTRACT, "v{o} = v{a} - v{b}"),
        ("vector_multiply", Loop.MULTIPLY, "v{o} = v{a} * v{b}"),
        ("vector_divide", Loop.DIVIDE, "v{o} = v{a} / v{b}"),
        ("vector_dot", Loop.DOT, "s{o} = v{a} @ v{b}"),
        ("vector_outer", Loop.OUTER, "m{o} = np.outer(v{a}, v{b})"),
        ("matrix_scale", Loop.SCALE, "m{o} = s{a} * m{b}"),
        ("matrix_reciprocal", Loop.RECIPROCAL, "m{o} = np.reciprocal(m{a})"),
        ("matrix_vector_product", Loop.DOT, "v{o} = m{a} @ v{b}"),
        ("vector_as_columns", Loop.REPEAT, "m{o} = np.tile(v{a}, (F, 1)).T"),
        ("vector_as_rows", Loop.TILE, "m{o} = np.tile(v{a}, (F, 1))"),
        ("matrix_norm", Loop.NORM, "s{o} = np.linalg.norm(m{a})"),
        ("matrix_row_norm", Loop.NORM, "v{o} = np.linalg.norm(m{a}, axis=1)"),
        ("matrix_column_norm", Loop.COLUMN_NORM, "v{o} = np.linalg.norm(m{a}, axis=0)"),
        ("matrix_transpose", Loop.TRANSPOSE, "m{o} = m{a}.T.copy()"),
        ("matrix_abs", Loop.ABS, "m{o} = np.abs(m{a})"),
        ("matrix_add", Loop.ADD, "m{o} = m{a} + m{b}"),
        ("matrix_subtract", Loop.SUBTRACT, "m{o} = m{a} - m{b}"),
        ("matrix_multiply", Loop.MULTIPLY, "m{o} = m{a} * m{b}"),
        ("matrix_divide", Loop.DIVIDE, "m{o} = m{a} / m{b}"),
        ("matrix_product", Loop.MATMUL, "m{o} = m{a} @ m{b}"),
        ("scalar_minimum", Loop.MINIMUM, "s{o} = np.minimum(s{a}, s{b})"),
        ("vector_minimum", Loop.MINIMUM, "v{o} = np.minimum(v{a}, v{b})"),
        ("matrix_minimum", Loop.MINIMUM, "m{o} = np.minimum(m{a}, m{b})"),
        ("scalar_maximum", Loop.MAXIMUM, "s{o} = np.maximum(s{a}, s{b})"),
        ("vector_maximum", Loop.MAXIMUM, "v{o} = np.maximum(v{a}, v{b})"),
        ("matrix_maximum", Loop.MAXIMUM, "m{o} = np.maximum(m{a}, m{b})"),
        ("vector_mean", Loop.MEAN, "s{o} = np.mean(v{a})"),
        ("matrix_mean", Loop.MEAN, "s{o} = np.mean(m{a})"),
        ("matrix_row_mean", Loop.MEAN, "v{o} = np.mean(m{a}, axis=1)"),
        ("matrix_row_std", Loop.STD, "v{o} = np.std(m{a}, axis=1)"),
        ("vector_std", Loop.STD, "s{o} = np.std(v{a})"),
        ("matrix_std", Loop.STD, "s{o} = np.std(m{a})"),
        ("scalar_constant", Loop.SET, "s{o} = {c}"),
        ("vector_constant", Loop.SET, "v{o}[{i} % F] = {c}"),
        ("matrix_constant", Loop.SET, "m{o}[{i} % F, {j} % F] = {c}"),
        ("scalar_uniform", Loop.UNIFORM, "s{o} = {c} + {d} * rng.random()"),
        ("vector_uniform", Loop.UNIFORM, "v{o} = {c} + {d} * rng.random(F)"),
        ("matrix_uniform", Loop.UNIFORM, "m{o} = {c} + {d} * rng.random((F, F))"),
        ("scalar_gaussian", Loop.GAUSSIAN, "s{o} = {c} + {d} * rng.standard_normal()"),
        ("vector_gaussian", Loop.GAUSSIAN, "v{o} = {c} + {d} * rng.standard_normal(F)"),
        ("matrix_gaussian", Loop.GAUSSIAN, "m{o} = {c} + {d} * rng.standard_normal((F, F))"),
    ]
)
OPCODES = {operation.name: code for code, operation in enumerate(OPERATIONS)}

# OPERATIONS as one array per column, which kernels can read.
LOOP = np.array([operation.loop for operation in OPERATIONS], dtype=np.int64)
OUT_KIND, A_KIND, B_KIND = (
    np.array([operation.get_operand_kind(argument) for operation in OPERATIONS])
    for argument in "oab"
)
N_INPUTS, N_ELEMENT_INDICES, N_CONSTANTS = (
    np.array([len(operation.find_operands(letters)) for operation in OPERATIONS])
    for letters in ("ab", "ij", "cd")
)
