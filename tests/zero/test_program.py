import json
import subprocess
import sys

import pytest

from metaml.zero import (
    OPERATION_NAMES,
    Instruction,
    Program,
    evaluate,
    linear_regression_tasks,
    load_discoveries,
    save_discoveries,
    simplify,
)
from metaml.zero._kernels.operations import OPERATIONS


def test_every_operation_round_trips_through_source():
    assert len(set(OPERATION_NAMES)) == 65
    lines = tuple(
        Instruction(
            operation.name,
            (12, 3, 7)[: len(operation.find_operands("oabij"))],
            (-1.25e-7, 3.0)[: len(operation.find_operands("cd"))],
        )
        for operation in OPERATIONS[1:]
    )
    program = Program(setup=lines, learn=lines[::-1])
    assert Program.parse(str(program)) == program


def test_a_program_prints_as_numpy():
    program = Program(predict=(Instruction("vector_dot", (1, 0, 1)),))
    assert str(program) == (
        "def setup():\n    pass\n\n"
        "def predict():\n    global s1\n    s1 = v0 @ v1\n\n"
        "def learn():\n    pass"
    )


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("s1 = s2 + s3", "Line 1"),
        ("def learn():\nprint(s0)", "Line 2"),
        ("def learn():\ns1 = s2 + v1", "Line 2"),
        ("def learn():\ns20 = s2 + s1", "from 0 to 19"),
        ("def learn():\ns2 = 1e999", "finite"),
        ("def learn():\ndef learn():", "second time"),
    ],
)
def test_invalid_source_raises(source, message):
    with pytest.raises(ValueError, match=message):
        Program.parse(source)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (("gradient", (1, 1)), "Unknown operation"),
        (("scalar_add", (1, 1)), "takes 3 addresses"),
        (("scalar_add", (1, -1, 1)), "from 0 to 19"),
        (("scalar_add", (1, 1.5, 1)), "integer"),
        (("vector_constant", (1, -1), (0.5,)), "from 0 to"),
    ],
)
def test_invalid_instruction_raises(fields, message):
    with pytest.raises(ValueError, match=message):
        Instruction(*fields)


def test_simplify_removes_dead_and_redundant_instructions(gradient_descent):
    redundant = Program.parse(
        "def setup():\nv3 = np.full(F, s2)\ns5 = 1e-12\ndef predict():\ns1 = s1 + s5\n"
        "def learn():\nm0 = np.outer(v1, v3)"
    )
    padded = Program(*map(tuple.__add__, gradient_descent.functions, redundant.functions))
    assert simplify(padded).n_instructions == gradient_descent.n_instructions + 2
    assert simplify(padded, linear_regression_tasks(random_state=0)) == gradient_descent


def test_simplify_keeps_dependencies_across_rows():
    delayed = Program.parse(
        "def predict():\ns1 = np.abs(s2)\n"
        "def learn():\ns2 = np.abs(s3)\ns3 = np.abs(s4)\ns4 = np.abs(s0)"
    )
    assert simplify(delayed) == delayed


def test_save_and_load_discoveries_round_trip(tmp_path, gradient_descent):
    save_discoveries([gradient_descent, Program()], tmp_path / "programs.json")
    assert load_discoveries(tmp_path / "programs.json") == [gradient_descent, Program()]


def test_failed_save_keeps_the_previous_discoveries(tmp_path, monkeypatch, gradient_descent):
    def fail_to_sync(descriptor):
        raise OSError("disk full")

    save_discoveries([gradient_descent], tmp_path / "programs.json")
    monkeypatch.setattr("os.fsync", fail_to_sync)
    with pytest.raises(OSError, match="disk full"):
        save_discoveries([Program()], tmp_path / "programs.json")
    assert load_discoveries(tmp_path / "programs.json") == [gradient_descent]


def test_load_discoveries_rejects_other_versions_and_formats(tmp_path):
    path = tmp_path / "programs.json"
    save_discoveries([Program()], path)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 2}))
    with pytest.raises(ValueError, match="it is version 2"):
        load_discoveries(path)
    path.write_text("[1, 2]")
    with pytest.raises(ValueError, match="Cannot read"):
        load_discoveries(path)


def test_bundled_discoveries_generalize_to_new_tasks(binary_tasks):
    aucs = [evaluate(program, binary_tasks) for program in load_discoveries()]
    assert min(aucs) > 0.6
    assert max(aucs) > 0.95


def test_without_numba_import_works_and_use_names_the_extra():
    script = (
        "import sys; sys.modules['numba'] = None\n"
        "from metaml.zero import EvolvedClassifier\n"
        "print('imported'); EvolvedClassifier().fit([[0], [1]], [0, 1])"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "imported"
    assert "`zero` extra" in result.stderr.splitlines()[-1]
