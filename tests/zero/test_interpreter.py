"""Compare the compiled interpreter with NumPy executing `str(program)`."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.special import expit, ndtr
from scipy.stats import kstest

from metaml.zero import OPERATION_NAMES, Instruction, Program, simplify
from metaml.zero._encoding import load_program
from metaml.zero._kernels.interpreter import OVERFLOW_THRESHOLD, predict_rows, train_program
from metaml.zero._kernels.operations import OPCODES, OPERATIONS

N_REGISTERS = 3
DETERMINISTIC_OPERATIONS = [
    name for name in OPERATION_NAMES if "rng" not in OPERATIONS[OPCODES[name]].source
]


class SplitMix64:
    """A SplitMix64 generator with the two `numpy.random.Generator` methods that programs call."""

    def __init__(self, state):
        self.state = state

    def _draw_uniform(self):
        bits = self.state = (self.state + 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        return ((bits ^ bits >> 31) >> 11) / 2**53

    def random(self, shape=()):
        return np.reshape([self._draw_uniform() for _ in np.ndindex(shape)], shape)[()]

    def standard_normal(self, shape=()):
        pairs = self.random((*np.empty(shape).shape, 2))
        return np.sqrt(-2 * np.log(1 - pairs[..., 0])) * np.cos(2 * np.pi * pairs[..., 1])


def run_numpy(program, X_train, y_train, X_valid, is_binary):
    F = X_train.shape[1]
    namespace = {
        f"{letter}{index}": np.zeros((F,) * kind)[()]
        for kind, letter in enumerate("svm")
        for index in range(N_REGISTERS + 1)
    }
    registers = list(namespace)
    namespace.update(np=np, F=F, rng=SplitMix64(0))
    exec(str(program), namespace)

    def predict_row(x):
        namespace.update(v0=x.copy(), s0=0.0)
        namespace["predict"]()
        return namespace["s1"]

    predictions = []
    with np.errstate(all="ignore"):
        namespace["setup"]()
        for x, label in zip(X_train, y_train, strict=True):
            predictions.append(predict_row(x))
            namespace.update(s0=label, s1=expit(namespace["s1"]) if is_binary else namespace["s1"])
            namespace["learn"]()
        trained = {name: namespace[name] for name in registers}
        for x in X_valid:
            namespace.update(
                {name: np.copy(value)[()] for name, value in trained.items()}, rng=SplitMix64(1)
            )
            predictions.append(predict_row(x))
    return np.array(predictions)


def run_compiled(program, X_train, y_train, X_valid, is_binary):
    machine, n_train = load_program(program, X_train.shape[1]), len(X_train)
    predictions = np.zeros(n_train + len(X_valid))
    is_valid = train_program(machine, X_train, y_train, is_binary, predictions[:n_train])
    return (
        predictions if is_valid and predict_rows(machine, X_valid, predictions[n_train:]) else None
    )


def draw_rows(rng, n_features):
    X_train, X_valid = rng.uniform(-1, 1, (2, 3, n_features))
    return X_train, rng.random(3), X_valid


def draw_instruction(name, rng):
    operation = OPERATIONS[OPCODES[name]]
    addresses = [
        *rng.integers(N_REGISTERS, size=len(operation.find_operands("oab"))),
        *rng.integers(20, size=len(operation.find_operands("ij"))),
    ]
    return Instruction(
        name, tuple(addresses), tuple(rng.random(len(operation.find_operands("cd"))))
    )


def make_random_setup():
    lines = ["def setup():"]
    for index in range(N_REGISTERS):
        lines += [
            f"s{index} = 0.1 + 0.8 * rng.random()",
            f"v{index} = -1 + 2 * rng.random(F)",
            f"m{index} = -1 + 2 * rng.random((F, F))",
        ]
    return Program.parse("\n".join(lines)).setup


def make_readout(kind, index):
    """Return instructions that make s1 a randomly weighted sum of a register's elements."""
    lines = [
        f"s1 = s{index} + s3",
        f"v3 = 1 + 1 * rng.random(F)\ns1 = v{index} @ v3",
        f"m3 = 1 + 1 * rng.random((F, F))\nm3 = m3 * m{index}\ns1 = np.mean(m3)",
    ]
    return Program.parse("def predict():\n" + lines[kind]).predict


@pytest.mark.parametrize("name", OPERATION_NAMES[1:])
def test_each_operation_agrees_with_numpy(name):
    rng, compared_count = np.random.default_rng(OPCODES[name]), 0
    for n_features in [1, 2, 5, 19] * 3:
        instruction = draw_instruction(name, rng)
        lines = (instruction, *make_readout(*instruction.registers[0]))
        program = simplify(Program(setup=make_random_setup(), predict=lines))
        assert instruction in program.predict
        rows = draw_rows(rng, n_features)
        expected, actual = run_numpy(program, *rows, False), run_compiled(program, *rows, False)
        if (np.abs(expected) < OVERFLOW_THRESHOLD).all():
            np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-12)
            compared_count += 1
        else:
            assert actual is None
    assert compared_count >= 3


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32), st.integers(1, 9), st.booleans(), st.booleans())
def test_random_programs_agree_with_numpy(seed, n_features, is_binary, is_stochastic):
    rng = np.random.default_rng(seed)
    names = OPERATION_NAMES if is_stochastic else DETERMINISTIC_OPERATIONS
    setup, predict_instructions, learn = (
        tuple(draw_instruction(str(name), rng) for name in rng.choice(names, rng.integers(25)))
        for _ in range(3)
    )
    output_instructions = Program.parse("def predict():\ns3 = v0 @ v1\ns1 = s1 + s3").predict
    program = Program(setup, predict_instructions + output_instructions, learn)
    # The interpreter skips dead instructions, which would advance only NumPy's generator.
    reference = simplify(program) if is_stochastic else program
    X_train, y_train, X_valid = draw_rows(rng, n_features)

    expected = run_numpy(reference, X_train, y_train, X_valid, is_binary)
    actual = run_compiled(program, X_train, y_train, X_valid, is_binary)
    # Skip ill-conditioned programs, whose output depends on rounding errors.
    perturbed = run_numpy(reference, X_train * (1 + 1e-13), y_train, X_valid, is_binary)
    assume(np.allclose(perturbed, expected, rtol=1e-8, atol=1e-10, equal_nan=True))
    if (np.abs(expected) < OVERFLOW_THRESHOLD).all():
        np.testing.assert_allclose(actual, expected, rtol=1e-7, atol=1e-9)
    else:
        assert actual is None


@pytest.mark.parametrize(("method", "cdf"), [("random", "uniform"), ("standard_normal", ndtr)])
def test_draws_follow_their_distribution(method, cdf):
    program = Program.parse(f"def predict():\ns1 = 3 + 2 * rng.{method}()")
    zeros = np.zeros((2000, 1))
    draws = run_compiled(program, zeros, np.zeros(2000), zeros[:1], False)
    assert kstest((draws - 3) / 2, cdf).pvalue > 0.01
    assert kstest((draws - 3) / 2.6, cdf).pvalue < 0.01
