"""From a fit result to an ONNX file: the pipelines, their ensemble, and the outputs."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto, helper

from metaml._core.atomic_write import write_atomically
from metaml._core.serialization import PathLike
from metaml.ensemble import Ensemble

# Importing these registers their converters.
from metaml.export import _networks, _predictors, _programs, _steps, _trees  # noqa: F401
from metaml.export._columns import convert_columns, create_input_names
from metaml.export._graph import ML_DOMAIN, Graph, Value, take_rows
from metaml.export._registry import (
    CUSTOM_LEARNER_REFUSAL,
    REFUSALS,
    convert_record,
    find_tag,
    register_converter,
)
from metaml.export._table import GraphTable
from metaml.learners import FittedPipeline
from metaml.learners._pipeline import undo_class_balancing
from metaml.objectives.classification import ClassificationObjective
from metaml.objectives.regression import RegressionObjective
from metaml.preprocessing import TargetTransform
from metaml.results import FitResult

OPSETS = {"": 21, ML_DOMAIN: 5}
# ONNX Runtime 1.22 evaluates splits on large sets of levels wrongly, and cannot load this version.
IR_VERSION = 11
MAX_FILE_BYTES = 2_000_000_000  # a protocol buffer holds less than 2 GiB


def export_onnx(result: FitResult[Any], path: PathLike) -> None:
    content = build_onnx_model(result).SerializeToString()
    with write_atomically(Path(path)) as temporary_path:
        temporary_path.write_bytes(content)


@register_converter("FitResult")
def build_onnx_model(result: FitResult[Any]) -> ModelProto:
    _check_exportable(result)
    is_regression = isinstance(result.objective, RegressionObjective)
    output_names = ["prediction"] if is_regression else ["label", "probabilities"]
    input_names = create_input_names(result.columns.names, output_names)
    graph = Graph([*input_names, *output_names])
    table = convert_columns(result.columns, graph, input_names)
    predictions = _convert_ensemble(result.ensemble, table)
    outputs = convert_record(result.objective, predictions, result.ensemble)
    model = create_model(graph, dict(zip(output_names, outputs, strict=True)))
    metadata = {"column_kinds": dict(zip(input_names, result.columns.schema.kinds, strict=True))}
    if not is_regression:
        metadata["classes"] = _convert_classes(result.objective.classes).tolist()
    helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    return model


def create_model(graph: Graph, outputs: dict[str, Value]) -> ModelProto:
    if (byte_count := graph.count_bytes()) > MAX_FILE_BYTES:
        raise ValueError(
            f"The model takes {byte_count / 1e9:.1f} GB, and one ONNX file holds "
            f"{MAX_FILE_BYTES / 1e9:g} GB. Fit a smaller one, with max_latency_ms."
        )
    return helper.make_model(
        graph.build(outputs),
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name="metaml",
        producer_version=version("metaml"),
    )


def _check_exportable(result: FitResult[Any]) -> None:
    """Raise one error with every reason, so that one more fit is enough."""
    reasons = [
        REFUSALS[tag].format(name=result.columns.names[index])
        for index, encoder in result.columns.schema.encoders
        if (tag := find_tag(encoder)) in REFUSALS
    ]
    reasons += [
        CUSTOM_LEARNER_REFUSAL.format(name=member.learner)
        for member in result.ensemble.members
        if any(find_tag(pipeline.predictor) is None for pipeline in member.pipelines)
    ]
    if reasons:
        raise ValueError("\n".join(dict.fromkeys(reasons)))


@register_converter("Ensemble", "Member", "Calibration", "AffineCalibration")
def _convert_ensemble(ensemble: Ensemble, table: GraphTable) -> Value:
    members = []
    for member in ensemble.members:
        pairs = zip(member.pipeline_weights, member.pipelines, strict=True)
        average: Value = sum(weight * convert_pipeline(each, table) for weight, each in pairs)
        calibrated = member.calibration.apply(average.astype(np.float64))
        members.append((calibrated, member.weight, member.contrast))
    return ensemble.calibration.combine(members)


@register_converter("FittedPipeline")
def convert_pipeline(pipeline: FittedPipeline, table: GraphTable) -> Value:
    for step in pipeline.steps:
        table = convert_record(step, table)
    outputs = convert_record(pipeline.predictor, table, pipeline.target_transform is not None)
    if pipeline.constraint_key:
        outputs = outputs.astype(np.float32).astype(np.float64)
    if pipeline.target_transform is None:
        return undo_class_balancing(outputs, pipeline.prior_correction)
    return _invert_target(pipeline.target_transform, outputs.astype(np.float64))


@register_converter("TargetTransform")
def _invert_target(transform: TargetTransform, values: Value) -> Value:
    if transform.exponent_scale:
        values = np.exp(np.minimum(transform.exponent_scale * values, transform.max_exponent))
    return transform.offset + transform.factor * values


@register_converter("RegressionObjective", "TargetScaler")
def _add_prediction(objective: RegressionObjective, predictions: Value, _: Ensemble) -> list[Value]:
    return [objective.scaler.decode_predictions(predictions[:, 0])]


@register_converter("ClassificationObjective")
def _add_label(objective: ClassificationObjective, proba: Value, ensemble: Ensemble) -> list[Value]:
    indices = objective.predict_class_indices(proba, ensemble.decision_weights)
    return [take_rows(_convert_classes(objective.classes), indices), proba]


def _convert_classes(classes: np.ndarray) -> np.ndarray:
    """Return booleans, int64 or doubles, or else strings."""
    labels = np.array(classes.tolist()) if classes.dtype.kind in "Oiuf" else classes
    if labels.dtype.kind in "biuf" and labels.tolist() == classes.tolist():
        return labels
    return np.array(list(map(str, classes)), dtype=object)
