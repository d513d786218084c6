import numpy as np
import pandas as pd
from support.export import build_feeds, open_partial_session

from metaml.data import Columns, infer_schema
from metaml.export._registry import convert_record
from metaml.learners._evolved import ProgramPredictor
from metaml.zero import EvolvedPredictor, Instruction, Program
from metaml.zero._kernels.machine import compute_memory_size
from metaml.zero._kernels.operations import OPERATIONS

FEATURE_COUNT = 3
# These make registers 2 and 3 of each kind depend on the row, and reduce register 4 to the score.
PROLOGUE = [
    ("vector_multiply", (2, 0, 2)),
    ("vector_add", (3, 0, 3)),
    ("vector_dot", (2, 2, 5)),
    ("vector_dot", (3, 3, 5)),
    ("vector_outer", (2, 2, 3)),
    ("matrix_add", (3, 2, 3)),
]
EPILOGUE = [
    ("matrix_vector_product", (1, 4, 5)),
    ("vector_add", (1, 1, 4)),
    ("vector_dot", (1, 1, 5)),
    ("scalar_add", (1, 1, 4)),
]


def create_predictor(operation, rng):
    operands = {"o": 4, "a": 2, "b": 3, "i": 1, "j": 2}
    addresses = tuple(operands[letter] for letter in operation.find_operands("oabij"))
    tested = (operation.name, addresses, (0.7, 0.4)[: len(operation.find_operands("cd"))])
    program = Program(predict=tuple(Instruction(*each) for each in (*PROLOGUE, tested, *EPILOGUE)))
    shape = (3, 2)  # models and copies
    evolved = EvolvedPredictor(
        program,
        *rng.random((2, FEATURE_COUNT)),
        rng.normal(size=(*shape, compute_memory_size(program.registers, FEATURE_COUNT))),
        *rng.random((2, *shape)),
        *rng.random((2, 3)),
        np.array([0.2, 0.3, 0.5]),
        3.0,
    )
    return ProgramPredictor(evolved, np.array([0, 1, 3]), 4)


def test_every_operation_matches_the_interpreter():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(20, FEATURE_COUNT)))
    columns = Columns.from_source(frame, infer_schema(frame))
    predictors = [create_predictor(operation, rng) for operation in OPERATIONS]
    session = open_partial_session(
        columns, lambda table: [convert_record(each, table, False) for each in predictors]
    )
    outputs, table = session.run(None, build_feeds(session, frame)), columns.schema.read(frame)
    for operation, predictor, actual in zip(OPERATIONS, predictors, outputs, strict=True):
        expected = predictor.predict_proba(table)
        np.testing.assert_allclose(actual, expected, atol=1e-7, err_msg=operation.name)
