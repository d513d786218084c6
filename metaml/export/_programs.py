"""The converter of evolved programs. A register has shape (rows or 1, copies, elements)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import logit

from metaml.export._graph import Value
from metaml.export._registry import register_converter
from metaml.export._table import GraphTable
from metaml.learners._evolved import ProgramPredictor
from metaml.objectives.classification import softmax

# `metaml.zero` is imported on use, since it loads numba.


@register_converter("ProgramPredictor", "EvolvedPredictor", "Program", "Instruction")
def _convert_program(model: ProgramPredictor, table: GraphTable, _: bool) -> Value:
    from metaml.zero._kernels.interpreter import OVERFLOW_THRESHOLD
    from metaml.zero._task_sampler import get_target_classes

    fitted = model.program
    features = (table.numbers.astype(np.float64) - fitted.feature_center) * fitted.feature_scale
    # The sum gives rows to a prediction that does not depend on the features.
    scores = _run_predict(fitted, features)[..., 0] + 0 * features[:, :1]
    centered = scores.clip(-OVERFLOW_THRESHOLD, OVERFLOW_THRESHOLD) - fitted.score_center.ravel()
    scaled = np.where(np.isnan(scores), 0.0, centered) * fitted.score_scale.ravel()
    scaled = scaled / fitted.compression_scale
    arcsinh = np.sign(scaled) * np.log(abs(scaled) + np.sqrt(np.square(scaled) + 1))
    means = fitted.compression_scale * arcsinh.reshape(-1, *fitted.score_scale.shape).mean(axis=2)
    prior_log_odds = logit(fitted.priors[get_target_classes(len(fitted.priors))])
    log_odds = means * fitted.slope + fitted.intercept + prior_log_odds
    if len(fitted.priors) == 2:
        log_odds = np.hstack([-log_odds, log_odds])
    proba = softmax(np.minimum(log_odds, 0) - np.log(1 + np.exp(-abs(log_odds))))
    return proba @ np.eye(model.n_classes)[model.class_indices]


def _run_predict(fitted: Any, features: Value) -> Value:
    """Trace the linked steps of Predict, which address the flat memory of the interpreter."""
    from metaml.zero._encoding import load_program
    from metaml.zero._kernels.machine import LABEL, PREDICTION
    from metaml.zero._kernels.operations import PREDICT, VECTOR, Loop
    from metaml.zero._kernels.random import draw_gaussian, draw_uniform

    graph, size = features.graph, features.shape[1]
    machine = load_program(fitted.program, size)
    memory = fitted.registers.reshape(1, fitted.score_scale.size, -1)
    lengths = np.repeat(machine.sizes[:3], fitted.program.registers)
    starts = np.cumsum(lengths) - lengths
    registers = {
        start: graph.to_tensor(memory[:, :, start : start + length])
        for start, length in zip(starts.tolist(), lengths, strict=True)
    }
    zeros = graph.to_tensor(np.zeros((1, memory.shape[1], 1)))
    registers |= {LABEL: zeros, machine.bases[VECTOR]: features[:, None] + zeros}
    rng_state = np.ones(1, np.uint64)  # every row starts from this state, so draws are constants
    steps = machine.steps[machine.bounds[PREDICT] : machine.bounds[PREDICT + 1]]
    for code, out, a, b, count, width, c, d in steps.tolist():
        loop = Loop(code)
        if loop == Loop.SET:
            start = int(starts[starts <= out].max())
            is_set = np.arange(registers[start].shape[2]) == out - start
            registers[start] = np.where(is_set, c, registers[start])
        elif loop in (Loop.UNIFORM, Loop.GAUSSIAN):
            draw = draw_uniform if loop == Loop.UNIFORM else draw_gaussian
            with np.errstate(over="ignore"):
                registers[out] = zeros + np.array([c + d * draw(rng_state) for _ in range(count)])
        elif loop != Loop.NOTHING:
            operations = _list_operations(registers.get(a), registers.get(b), count, width, size)
            registers[out] = operations[loop.name]()
    return registers[PREDICTION]


def _list_operations(
    a: Value, b: Value, count: int, width: int, size: int
) -> dict[str, Callable[[], Value]]:
    """Return the operations by loop name. They output `count` elements; a vector has `size`."""
    rows, columns = np.divmod(np.arange(count), size)

    def split_rows(x: Value, length: int) -> Value:
        return x.reshape(-1, x.shape[1], x.shape[2] // length, length)

    def compute_std(x: Value) -> Value:
        return np.sqrt(np.square(x - x.mean(axis=3, keepdims=True)).mean(axis=3))

    def compute_arctan(x: Value) -> Value:
        """ONNX Runtime has Atan only for float32, so one Newton step restores the precision."""
        x = np.where(abs(x) > 1e30, np.sign(x) * 1e30, x)
        angle = np.arctan(x.astype(np.float32)).astype(np.float64)
        sine, cosine = np.sin(angle), np.cos(angle)
        return angle + (x * cosine - sine) / (cosine + x * sine)

    return {
        "ADD": lambda: a + b,
        "SUBTRACT": lambda: a - b,
        "MULTIPLY": lambda: a * b,
        "SCALE": lambda: a * b,
        "DIVIDE": lambda: a / b,
        "MINIMUM": lambda: np.minimum(a, b),
        "MAXIMUM": lambda: np.maximum(a, b),
        "ABS": lambda: abs(a),
        "RECIPROCAL": lambda: 1 / a,
        "STEP": lambda: (a > 0).astype(np.float64),
        "REPEAT": lambda: a[..., rows],
        "TILE": lambda: a[..., columns],
        "TRANSPOSE": lambda: a[..., columns * size + rows],
        "OUTER": lambda: a[..., rows] * b[..., columns],
        "DOT": lambda: (split_rows(a, size) * split_rows(b, size)).sum(axis=3),
        "MATMUL": lambda: (split_rows(a, size) @ split_rows(b, size)).reshape(
            -1, a.shape[1], count
        ),
        "NORM": lambda: np.sqrt(split_rows(a * a, width).sum(axis=3)),
        "COLUMN_NORM": lambda: np.sqrt(split_rows(a * a, size).sum(axis=2)),
        "MEAN": lambda: split_rows(a, width).mean(axis=3),
        "STD": lambda: compute_std(split_rows(a, width)),
        "SIN": lambda: np.sin(a),
        "COS": lambda: np.cos(a),
        "TAN": lambda: np.sin(a) / np.cos(a),
        "ARCSIN": lambda: compute_arctan(a / np.sqrt(1 - a * a)),
        "ARCCOS": lambda: 2 * compute_arctan(np.sqrt((1 - a) / (1 + a))),
        "ARCTAN": lambda: compute_arctan(a),
        "EXP": lambda: np.exp(a),
        "LOG": lambda: np.log(a),
    }
