"""Run exported models, and parts of them, in ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd

from metaml.export._columns import convert_columns, create_input_names
from metaml.export._graph import Graph
from metaml.export._model import create_model


def open_session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def build_feeds(session, X):
    """Convert the columns of X to the documented forms."""
    feeds = {}
    for spec, (_, column) in zip(session.get_inputs(), pd.DataFrame(X).items(), strict=True):
        if spec.type == "tensor(string)":
            values = np.array(["" if pd.isna(cell) else str(cell) for cell in column], object)
        elif column.dtype.kind in "mM":
            origin = (
                pd.Timestamp(0, tz=column.dt.tz) if column.dtype.kind == "M" else pd.Timedelta(0)
            )
            values = (column - origin).dt.total_seconds().to_numpy()
        else:
            values = column.to_numpy(float, na_value=np.nan)
        feeds[spec.name] = values.reshape(-1, 1)
    return feeds


def run_model(model, X):
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} <= {"", "ai.onnx.ml"}
    session = open_session(model)
    return session.run(None, build_feeds(session, X))


def open_partial_session(columns, convert):
    """The outputs are `convert(table)`, a list of tensors, for the encoded table."""
    names = create_input_names(columns.names, [])
    graph = Graph(names)
    outputs = convert(convert_columns(columns, graph, names))
    return open_session(create_model(graph, {f"out{i}": x for i, x in enumerate(outputs)}))
