"""The interpreter that executes a linked program on rows. `F` is the feature count."""

import numpy as np

from .jit import compile_kernel, compile_simd_subroutine, compile_subroutine
from .machine import LABEL, PREDICTION, Machine
from .operations import LEARN, PREDICT, SETUP, VECTOR, Loop
from .random import draw_gaussian, draw_uniform

# A prediction of at least this magnitude, or NaN, is an overflow.
OVERFLOW_THRESHOLD = 1e30


@compile_simd_subroutine
def _compute_dot(memory: np.ndarray, a: int, b: int, width: int) -> float:
    total = 0.0
    for k in range(width):
        total += memory[a + k] * memory[b + k]
    return total


@compile_simd_subroutine
def _compute_mean(memory: np.ndarray, a: int, width: int) -> float:
    total = 0.0
    for k in range(width):
        total += memory[a + k]
    return total / width


@compile_subroutine
def _compute_std(memory: np.ndarray, a: int, width: int) -> float:
    mean, total = _compute_mean(memory, a, width), 0.0
    for k in range(width):
        deviation = memory[a + k] - mean
        total += deviation * deviation
    return np.sqrt(total / width)


@compile_subroutine
def copy_elements(source: np.ndarray, target: np.ndarray, start: int, n: int) -> None:
    for i in range(n):
        target[start + i] = source[i]


@compile_subroutine
def _execute_steps(
    steps: np.ndarray, memory: np.ndarray, scratch: np.ndarray, rng_state: np.ndarray, F: int
) -> None:
    """Execute one function. Operations whose output may alias their input use `scratch`."""
    for index in range(len(steps)):
        step = steps[index]
        loop, out, a, b, n, width = step.loop, step.out, step.a, step.b, step.n, step.width
        if loop == Loop.ADD:
            for i in range(n):
                memory[out + i] = memory[a + i] + memory[b + i]
        elif loop == Loop.SUBTRACT:
            for i in range(n):
                memory[out + i] = memory[a + i] - memory[b + i]
        elif loop == Loop.MULTIPLY:
            for i in range(n):
                memory[out + i] = memory[a + i] * memory[b + i]
        elif loop == Loop.DIVIDE:
            for i in range(n):
                memory[out + i] = memory[a + i] / memory[b + i]
        elif loop == Loop.MINIMUM:
            for i in range(n):
                memory[out + i] = np.minimum(memory[a + i], memory[b + i])
        elif loop == Loop.MAXIMUM:
            for i in range(n):
                memory[out + i] = np.maximum(memory[a + i], memory[b + i])
        elif loop == Loop.ABS:
            for i in range(n):
                memory[out + i] = abs(memory[a + i])
        elif loop == Loop.RECIPROCAL:
            for i in range(n):
                memory[out + i] = 1.0 / memory[a + i]
        elif loop == Loop.STEP:
            for i in range(n):
                memory[out + i] = memory[a + i] > 0.0
        elif loop == Loop.SCALE:
            factor = memory[a]
            for i in range(n):
                memory[out + i] = factor * memory[b + i]
        elif loop == Loop.REPEAT:
            for i in range(n // F):
                value = memory[a + i]
                for j in range(F):
                    memory[out + i * F + j] = value
        elif loop == Loop.TILE:
            for i in range(F):
                copy_elements(memory[a:], memory, out + i * F, F)
        elif loop == Loop.DOT:
            if n == 1:
                memory[out] = _compute_dot(memory, a, b, F)
            else:
                for i in range(n):
                    scratch[i] = _compute_dot(memory, a + i * F, b, F)
                copy_elements(scratch, memory, out, n)
        elif loop == Loop.OUTER:
            for i in range(F):
                factor = memory[a + i]
                for j in range(F):
                    memory[out + i * F + j] = factor * memory[b + j]
        elif loop == Loop.MATMUL:
            for i in range(F):
                for j in range(F):
                    total = 0.0
                    for k in range(F):
                        total += memory[a + i * F + k] * memory[b + k * F + j]
                    scratch[i * F + j] = total
            copy_elements(scratch, memory, out, n)
        elif loop == Loop.TRANSPOSE:
            for i in range(F):
                for j in range(F):
                    scratch[i * F + j] = memory[a + j * F + i]
            copy_elements(scratch, memory, out, n)
        elif loop == Loop.NORM:
            for i in range(n):
                memory[out + i] = np.sqrt(_compute_dot(memory, a + i * width, a + i * width, width))
        elif loop == Loop.COLUMN_NORM:
            for j in range(F):
                total = 0.0
                for i in range(F):
                    total += memory[a + i * F + j] * memory[a + i * F + j]
                memory[out + j] = np.sqrt(total)
        elif loop == Loop.MEAN:
            for i in range(n):
                memory[out + i] = _compute_mean(memory, a + i * width, width)
        elif loop == Loop.STD:
            for i in range(n):
                memory[out + i] = _compute_std(memory, a + i * width, width)
        elif loop == Loop.SET:
            memory[out] = step.c
        elif loop == Loop.UNIFORM:
            for i in range(n):
                memory[out + i] = step.c + step.d * draw_uniform(rng_state)
        elif loop == Loop.GAUSSIAN:
            for i in range(n):
                memory[out + i] = step.c + step.d * draw_gaussian(rng_state)
        elif loop == Loop.SIN:
            memory[out] = np.sin(memory[a])
        elif loop == Loop.COS:
            memory[out] = np.cos(memory[a])
        elif loop == Loop.TAN:
            memory[out] = np.tan(memory[a])
        elif loop == Loop.ARCSIN:
            memory[out] = np.arcsin(memory[a])
        elif loop == Loop.ARCCOS:
            memory[out] = np.arccos(memory[a])
        elif loop == Loop.ARCTAN:
            memory[out] = np.arctan(memory[a])
        elif loop == Loop.EXP:
            memory[out] = np.exp(memory[a])
        elif loop == Loop.LOG:
            memory[out] = np.log(memory[a])


@compile_subroutine
def _load_row(x: np.ndarray, memory: np.ndarray, features_address: int, F: int) -> None:
    """Write a row's features to v0 and clear the label in s0."""
    copy_elements(x, memory, features_address, F)
    memory[LABEL] = 0.0


@compile_kernel
def train_program(
    machine: Machine, X: np.ndarray, y: np.ndarray, is_binary: bool, out: np.ndarray
) -> bool:
    """Run Setup, then Predict and Learn on each row. Return False on an overflow.

    `out` receives each row's prediction from before Learn reads its label.
    """
    memory, scratch, rng_state = machine.memory, machine.scratch, machine.rng_state
    steps, bounds = machine.steps, machine.bounds
    features_address, F = np.uint64(machine.bases[VECTOR]), np.uint64(machine.sizes[VECTOR])
    predict_steps = steps[bounds[PREDICT] : bounds[PREDICT + 1]]
    learn_steps = steps[bounds[LEARN] : bounds[LEARN + 1]]

    for i in range(machine.summary[0].address_limit):
        memory[i] = 0.0
    rng_state[0] = 0
    _execute_steps(steps[: bounds[SETUP + 1]], memory, scratch, rng_state, F)
    for row in range(len(X)):
        _load_row(X[row], memory, features_address, F)
        _execute_steps(predict_steps, memory, scratch, rng_state, F)
        prediction = out[row] = memory[PREDICTION]
        if not abs(prediction) < OVERFLOW_THRESHOLD:
            return False
        if is_binary:
            memory[PREDICTION] = 1.0 / (1.0 + np.exp(-prediction))
        memory[LABEL] = y[row]
        _execute_steps(learn_steps, memory, scratch, rng_state, F)
    return True


@compile_kernel
def predict_rows(machine: Machine, X: np.ndarray, out: np.ndarray) -> bool:
    """Run Predict on each row, without labels. Return False if any row overflows.

    Every row starts from the same registers and random state, so rows are independent.
    """
    memory, scratch, rng_state = machine.memory, machine.scratch, machine.rng_state
    features_address, F = np.uint64(machine.bases[VECTOR]), np.uint64(machine.sizes[VECTOR])
    steps = machine.steps[machine.bounds[PREDICT] : machine.bounds[PREDICT + 1]]
    summary, start = machine.summary[0], np.uint64(0)
    restored_count = summary.address_limit if summary.predict_has_state else start

    copy_elements(memory, machine.snapshot, start, restored_count)
    is_valid = True
    for row in range(len(X)):
        _load_row(X[row], memory, features_address, F)
        rng_state[0] = 1
        _execute_steps(steps, memory, scratch, rng_state, F)
        out[row] = memory[PREDICTION]
        is_valid &= abs(out[row]) < OVERFLOW_THRESHOLD
        copy_elements(machine.snapshot, memory, start, restored_count)
    return is_valid
