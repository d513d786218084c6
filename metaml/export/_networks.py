"""The converter of neural networks. Unlike in `metaml.neural`, rows are the first axis."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from metaml.export._graph import Value, take_rows
from metaml.export._registry import register_converter
from metaml.export._table import GraphTable
from metaml.learners._neural import NetworkPredictor
from metaml.neural._containers import FeatureSlice, Highway, Parallel, Residual, Sequential
from metaml.neural._convolution import Convolution, Pooling, WindowExtractor
from metaml.neural._core import Layer, Workspace
from metaml.neural._embeddings import (
    CategoryEmbedding,
    OneHot,
    PeriodicEmbedding,
    PiecewiseLinearEmbedding,
)
from metaml.neural._encoder import Encoder
from metaml.neural._graph import Graph
from metaml.neural._layers import ELU, Dense, FeatureScale, ReLU, Sigmoid, SiLU
from metaml.neural._normalization import BatchNorm, LayerNorm
from metaml.neural._regularization import Dropout, GaussianNoise, Mixup
from metaml.objectives.classification import softmax
from metaml.preprocessing import clip_smoothly


@register_converter(
    "NetworkPredictor", "FittedNetwork", "Recipe", "Block", "NetworkConstants", "RegressionOutput"
)
def _convert_network(model: NetworkPredictor, table: GraphTable, _: bool) -> Value:
    fitted = model.network
    outputs = convert_layer(fitted.network.root, _convert_encoder(fitted.encoder, table))
    if fitted.regression_output:
        return fitted.regression_output.apply(outputs)
    logits = outputs - outputs.max(axis=1, keepdims=True)
    return softmax(np.maximum(logits, fitted.constants.min_logit))


@register_converter("Encoder")
def _convert_encoder(encoder: Encoder, table: GraphTable) -> Value:
    def scale_numbers(numbers: Value, centers: Any, scales: Any) -> Value:
        z_scores = (numbers - centers) / scales
        z_scores = np.where(np.isnan(z_scores), 0, z_scores)
        clip_smoothly(z_scores, encoder.soft_clip_bound, encoder.max_z_score)
        return z_scores

    numbers, codes = table.numbers, table.categories[:, encoder.category_columns]
    blocks = [
        scale_numbers(numbers[:, encoder.number_columns], encoder.centers, encoder.scales),
        np.isnan(numbers[:, encoder.indicator_columns]),
        take_rows(encoder.lookup, codes + encoder.lookup_offsets),
        scale_numbers(numbers[:, : encoder.grid_cell_count], *encoder.grid_scale),
    ]
    return np.hstack(blocks, dtype=np.float64)


def convert_layer(layer: Layer, x: Value) -> Value:
    return LAYER_CONVERTERS[type(layer)](layer, x)


def _convert_sequence(layer: Sequential, x: Value) -> Value:
    for inner in layer.layers:
        x = convert_layer(inner, x)
    return x


def _convert_graph(layer: Graph, x: Value) -> Value:
    outputs = [x]
    for block, sources in zip(layer.blocks, layer.sources, strict=True):
        outputs.append(convert_layer(block, np.hstack([outputs[index] for index in sources])))
    return np.hstack(outputs[1:])


def _convert_highway(layer: Highway, x: Value) -> Value:
    return convert_layer(layer.gate, x) * (convert_layer(layer.inner, x) - x) + x


def _convert_normalization(layer: BatchNorm | LayerNorm, x: Value) -> Value:
    if isinstance(layer, BatchNorm):
        centered, variance = x - layer.mean.value.T, layer.variance.value.T
    else:
        centered = x - x.mean(axis=1, keepdims=True)
        variance = np.square(centered).mean(axis=1, keepdims=True)
    return centered / np.sqrt(variance + layer.epsilon) * layer.gain.value.T + layer.shift.value.T


def _convert_numeric_embedding(
    layer: PeriodicEmbedding | PiecewiseLinearEmbedding, x: Value
) -> Value:
    is_periodic = isinstance(layer, PeriodicEmbedding)
    coefficients: Any = getattr(layer.coefficients, "value", layer.coefficients)
    affine = x[:, :, None] * coefficients[:, :, 0] + coefficients[:, :, 1]
    basis = np.cos(affine) if is_periodic else affine.clip(-0.5, 0.5)
    # Not a transposition before the product: some runtimes fuse those into a float32-only kernel.
    return _flatten(basis[:, :, None] @ layer.weight.value.mT)


def _convert_category_embedding(layer: CategoryEmbedding, x: Value) -> Value:
    indices = x.astype(np.int64)[:, :, None] + layer.offsets[:, :, 0]
    return _flatten(take_rows(layer.table.value, indices))


def _extract_windows(layer: WindowExtractor, x: Value) -> Value:
    """Return shape (rows, windows, channels × kernel cells). Index 0 selects the zero padding."""
    cell_numbers = np.arange(1.0, x.shape[1] + 1)[:, None]
    indices = layer.forward(cell_numbers, Workspace(np.float64)).astype(np.int64)
    return np.hstack([0 * x[:, :1], x])[:, indices.T]


def _convert_convolution(layer: Convolution, x: Value) -> Value:
    windows = _extract_windows(layer.windows, x)
    return _flatten(convert_layer(layer.dense, windows).transpose(0, 2, 1))


def _convert_pooling(layer: Pooling, x: Value) -> Value:
    windows = _extract_windows(layer.windows, x).transpose(0, 2, 1)
    cell_count = len(layer.windows.kernel_slices)
    windows = windows.reshape(-1, layer.output_shape.channels, cell_count, windows.shape[2])
    return _flatten(windows.max(axis=2) if layer.use_max else windows.mean(axis=2))


def _flatten(x: Value) -> Value:
    return x.reshape(-1, math.prod(x.shape[1:]))


def _compute_sigmoid(x: Value) -> Value:
    return 0.5 * np.tanh(0.5 * x) + 0.5


LAYER_CONVERTERS: dict[type, Callable[[Any, Value], Value]] = {
    Sequential: _convert_sequence,
    Graph: _convert_graph,
    Highway: _convert_highway,
    Residual: lambda layer, x: convert_layer(layer.inner, x) + x,
    Parallel: lambda layer, x: np.hstack([convert_layer(branch, x) for branch in layer.branches]),
    FeatureSlice: lambda layer, x: x[:, layer.span],
    Dense: lambda layer, x: x @ layer.weight.value.T + layer.bias.value,
    FeatureScale: lambda layer, x: x * layer.scale.value,
    ReLU: lambda _, x: np.maximum(x, 0),
    ELU: lambda layer, x: np.maximum(x, np.expm1(x.clip(layer.min_exponent, 0))),
    Sigmoid: lambda _, x: _compute_sigmoid(x),
    SiLU: lambda _, x: x * _compute_sigmoid(x),
    BatchNorm: _convert_normalization,
    LayerNorm: _convert_normalization,
    PeriodicEmbedding: _convert_numeric_embedding,
    PiecewiseLinearEmbedding: _convert_numeric_embedding,
    OneHot: lambda layer, x: (x[:, layer.columns] == layer.levels).astype(np.float64),
    CategoryEmbedding: _convert_category_embedding,
    WindowExtractor: _extract_windows,
    Convolution: _convert_convolution,
    Pooling: _convert_pooling,
    **dict.fromkeys((Dropout, GaussianNoise, Mixup), lambda _, x: x),
}
