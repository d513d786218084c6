"""An ONNX graph under construction, and tensors whose NumPy operations add nodes to it.

Tensors follow NumPy's type promotion, so a formula rounds in ONNX as it does in Python. That
matters wherever a float32 feature meets a tree's threshold. It also lets converters call the
library's own pure functions, such as a calibration, instead of repeating them.
"""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

# A `Tensor`, which NumPy's type stubs do not accept as an array.
Value: TypeAlias = Any

ML_DOMAIN = "ai.onnx.ml"
ML_OPERATORS = ("LabelEncoder", "TreeEnsemble")
MIN_NARROWED_SIZE = 16
NARROW_TYPES = {np.dtype(np.float64): np.float32, np.dtype(np.int64): np.int32}
UFUNC_OPERATORS: dict[np.ufunc, str] = {
    np.absolute: "Abs",
    np.add: "Add",
    np.arctan: "Atan",
    np.bitwise_and: "And",
    np.bitwise_or: "Or",
    np.divide: "Div",
    np.equal: "Equal",
    np.exp: "Exp",
    np.floor: "Floor",
    np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
    np.invert: "Not",
    np.isnan: "IsNaN",
    np.less: "Less",
    np.less_equal: "LessOrEqual",
    np.log: "Log",
    np.matmul: "MatMul",
    np.maximum: "Max",
    np.minimum: "Min",
    np.multiply: "Mul",
    np.negative: "Neg",
    np.power: "Pow",
    np.rint: "Round",
    np.sign: "Sign",
    np.sin: "Sin",
    np.sqrt: "Sqrt",
    np.subtract: "Sub",
    np.tanh: "Tanh",
}
UFUNC_FORMULAS: dict[np.ufunc, Callable[..., Value]] = {
    np.cos: lambda x: np.sin(x + np.pi / 2),  # more runtimes have Sin than Cos for doubles
    np.expm1: lambda x: np.exp(x) - 1,
    np.floor_divide: lambda x, y: np.floor(x / y),
    np.remainder: lambda x, y: x - x // y * y,
    np.square: lambda x: x * x,
}


def to_onnx_type(dtype: DTypeLike) -> int:
    """Strings have the dtype `object`."""
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Graph:
    """Equal nodes and constants are stored once, and those that no output needs are dropped."""

    def __init__(self, reserved_names: Iterable[str]) -> None:
        reserved = set(reserved_names)
        self._names = (name for name in map("t{}".format, count()) if name not in reserved)
        self._nodes: dict[bytes, onnx.NodeProto] = {}
        self._inputs: list[onnx.ValueInfoProto] = []

    def create_name(self) -> str:
        return next(self._names)

    def add_input(self, name: str, dtype: DTypeLike, width: int | None) -> Value:
        """A `width` of None varies between calls."""
        shape = ["rows", width]
        self._inputs.append(helper.make_tensor_value_info(name, to_onnx_type(dtype), shape))
        return Tensor(self, name, dtype, (1, width or 1))

    def add_node(
        self,
        operator: str,
        inputs: Sequence[Any],
        dtype: DTypeLike,
        shape: Sequence[int],
        output_count: int = 1,
        **attributes: Any,
    ) -> Value:
        """Return the node's first output. An input that is not a tensor becomes a constant."""
        names = [self.to_tensor(value).name for value in inputs]
        node = helper.make_node(operator, names, [], domain=ML_DOMAIN * (operator in ML_OPERATORS))
        node.attribute.extend(_create_attribute(*item) for item in attributes.items())
        digest = hashlib.sha256(node.SerializeToString()).digest()
        if digest not in self._nodes:
            node.output.extend(self.create_name() for _ in range(output_count))
            self._nodes[digest] = node
        return Tensor(self, self._nodes[digest].output[0], dtype, tuple(shape))

    def to_tensor(self, value: Any, dtype: DTypeLike | None = None) -> Value:
        if isinstance(value, Tensor):
            return value.astype(dtype or value.dtype)
        array = np.asarray(value, dtype)
        array = array.astype(object) if array.dtype.kind == "U" else array
        stored = array
        if array.size >= MIN_NARROWED_SIZE and array.dtype in NARROW_TYPES:
            with np.errstate(over="ignore"):
                narrow = array.astype(NARROW_TYPES[array.dtype])
            stored = narrow if np.array_equal(narrow, array) else array
        constant = numpy_helper.from_array(stored)
        tensor = self.add_node("Constant", [], stored.dtype, stored.shape, value=constant)
        return tensor.astype(array.dtype)

    def build(self, outputs: dict[str, Value]) -> onnx.GraphProto:
        required, nodes, output_infos = {tensor.name for tensor in outputs.values()}, [], []
        for node in reversed(self._nodes.values()):
            if node.output[0] in required:
                required.update(node.input)
                nodes.append(node)
        nodes.reverse()
        for name, tensor in outputs.items():
            nodes.append(helper.make_node("Identity", [tensor.name], [name]))
            element_type, shape = to_onnx_type(tensor.dtype), ["rows", *tensor.shape[1:]]
            output_infos.append(helper.make_tensor_value_info(name, element_type, shape))
        return helper.make_graph(nodes, "metaml", self._inputs, output_infos)

    def count_bytes(self) -> int:
        return sum(node.ByteSize() for node in self._nodes.values())


def _create_attribute(name: str, value: Any) -> onnx.AttributeProto:
    if isinstance(value, np.ndarray):  # `make_attribute` checks the type of every item
        integers = value.astype(np.int64).tolist()
        return onnx.AttributeProto(name=name, type=onnx.AttributeProto.INTS, ints=integers)
    return helper.make_attribute(name, value)


class Tensor(NDArrayOperatorsMixin):
    """A value in a graph. In `shape`, an axis whose length varies, such as rows, has length 1."""

    def __init__(self, graph: Graph, name: str, dtype: DTypeLike, shape: tuple[int, ...]) -> None:
        self.graph, self.name, self.dtype, self.shape = graph, name, np.dtype(dtype), shape

    def __bool__(self) -> bool:
        raise TypeError("The value of a tensor is unknown during export.")

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any
    ) -> Value:
        if ufunc in UFUNC_FORMULAS:
            result = UFUNC_FORMULAS[ufunc](*inputs)
        else:
            # As in NumPy, a Python number takes the type of the other operand.
            types = [type(x) if type(x) in (int, float) else x.dtype for x in inputs]
            *input_types, dtype = ufunc.resolve_dtypes((*types, None))
            operands = list(map(self.graph.to_tensor, inputs, input_types))
            shapes = [operand.shape for operand in operands]
            if ufunc is np.matmul:
                shapes = [(*shapes[0][:-1], 1), (*shapes[1][:-2], 1, shapes[1][-1])]
            shape = np.broadcast_shapes(*shapes)
            result = self.graph.add_node(UFUNC_OPERATORS[ufunc], operands, dtype, shape)
        return kwargs["out"][0].assign(result) if "out" in kwargs else result

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Value:
        implementations: dict[Any, Callable[..., Value]] = {
            np.where: self._select,
            np.hstack: self._concatenate,
            np.einsum: self._contract,
            np.clip: Tensor.clip,
        }
        return implementations[function](*args, **kwargs)

    def __getitem__(self, key: tuple[Any, ...]) -> Value:
        """Index one axis, as in `x[:, indices]`, `x[..., 1:]` or `x[:, :, None]`."""
        index, shape = key[-1], self.shape
        axis = len(shape) - (index is not None) if key[0] is Ellipsis else len(key) - 1
        if index is None:
            return self.apply("Unsqueeze", [axis], shape=(*shape[:axis], 1, *shape[axis:]))
        indices = np.arange(shape[axis])[index]
        if np.array_equal(indices, np.arange(shape[axis])):
            return self.astype(self.dtype)
        shape = (*shape[:axis], *indices.shape, *shape[axis + 1 :])
        if isinstance(index, slice):
            start, stop, step = index.indices(self.shape[axis])
            return self.apply("Slice", [start], [stop], [axis], [step], shape=shape)
        return self.apply("Gather", indices, shape=shape, axis=axis)

    def apply(
        self,
        operator: str,
        *inputs: Any,
        dtype: DTypeLike | None = None,
        shape: Sequence[int] | None = None,
        **attributes: Any,
    ) -> Value:
        """Add a node whose first input is this tensor, by default with its dtype and shape."""
        dtype, shape = dtype or self.dtype, self.shape if shape is None else shape
        return self.graph.add_node(operator, [self, *inputs], dtype, shape, **attributes)

    def assign(self, value: Value) -> Value:
        """Emulate an in-place operation."""
        self.name = value.astype(self.dtype).name
        return self

    def astype(self, dtype: DTypeLike) -> Value:
        if np.dtype(dtype) == self.dtype:
            return Tensor(self.graph, self.name, dtype, self.shape)
        return self.apply("Cast", dtype=dtype, to=to_onnx_type(dtype))

    def clip(self, low: float, high: float, out: Value = None) -> Value:
        """The result for NaN depends on the runtime."""
        result = self.apply("Clip", np.asarray(low, self.dtype), np.asarray(high, self.dtype))
        return result if out is None else out.assign(result)

    def reshape(self, *shape: int) -> Value:
        """The axis of length -1 is the one that varies."""
        return self.apply("Reshape", shape, shape=list(map(abs, shape)))

    def transpose(self, *axes: int) -> Value:
        return self.apply("Transpose", shape=[self.shape[axis] for axis in axes], perm=axes)

    def sum(self, axis: int, keepdims: bool = False) -> Value:
        return self._reduce("ReduceSum", axis, keepdims)

    def mean(self, axis: int, keepdims: bool = False) -> Value:
        return self.sum(axis, keepdims) / self.shape[axis]

    def max(self, axis: int, keepdims: bool = False) -> Value:
        return self._reduce("ReduceMax", axis, keepdims)

    def argmax(self, axis: int) -> Value:
        shape = np.delete(self.shape, axis).tolist()
        return self.apply("ArgMax", dtype=np.int64, shape=shape, axis=axis, keepdims=0)

    def argmin(self, axis: int) -> Value:
        return (-self).argmax(axis)

    def _reduce(self, operator: str, axis: int, keepdims: bool) -> Value:
        axis %= len(self.shape)
        shape = (*self.shape[:axis], *[1] * keepdims, *self.shape[axis + 1 :])
        return self.apply(operator, [axis], shape=shape, keepdims=int(keepdims))

    def _select(self, condition: Any, *choices: Any) -> Value:
        dtype = np.result_type(*(getattr(choice, "dtype", choice) for choice in choices))
        inputs = [self.graph.to_tensor(choice, dtype) for choice in choices]
        inputs.insert(0, self.graph.to_tensor(condition, bool))
        shape = np.broadcast_shapes(*(tensor.shape for tensor in inputs))
        return self.graph.add_node("Where", inputs, dtype, shape)

    def _concatenate(self, blocks: Sequence[Value], dtype: DTypeLike | None = None) -> Value:
        dtype = dtype or np.result_type(*{block.dtype for block in blocks})
        nonempty = [block for block in blocks if block.shape[1]] or blocks[:1]
        inputs = [block.astype(dtype) for block in nonempty]
        if len(inputs) == 1:
            return inputs[0]
        shape = (1, sum(block.shape[1] for block in inputs), *inputs[0].shape[2:])
        return self.graph.add_node("Concat", inputs, dtype, shape, axis=1)

    def _contract(self, subscripts: str, left: Value, right: Value) -> Value:
        if subscripts != "ij,jk->ik":
            raise NotImplementedError(f"einsum has no converter for {subscripts!r}.")
        return left @ right


def take_rows(table: Any, indices: Value) -> Value:
    """Return `table[indices]`, where `table` is an array or a tensor."""
    table = indices.graph.to_tensor(table)
    return table.apply("Gather", indices, shape=(*indices.shape, *table.shape[1:]), axis=0)


def look_up(mapping: dict[Any, Any], keys: Value, default: int | str) -> Value:
    """Return `mapping.get(key, default)` for each of `keys`."""
    dtype = object if isinstance(default, str) else np.int64
    mapping = mapping or {("" if keys.dtype == object else 0): default}  # ONNX requires one key
    arrays = {
        "keys_tensor": np.array(list(mapping), keys.dtype),
        "values_tensor": np.array(list(mapping.values()), dtype),
        "default_tensor": np.array([default], dtype),
    }
    attributes = {name: numpy_helper.from_array(array) for name, array in arrays.items()}
    return keys.apply("LabelEncoder", dtype=dtype, **attributes)
