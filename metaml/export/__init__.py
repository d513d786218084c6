"""Export of a fitted model as one ONNX file. Importing this package requires the `onnx` extra."""

try:
    import onnx  # noqa: F401
except ImportError as error:
    raise ImportError("ONNX export needs onnx. Install metaml with its `onnx` extra.") from error

from metaml.export._model import export_onnx

__all__ = ["export_onnx"]
