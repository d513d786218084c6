"""Monotonic networks: ordinary networks whose weights have bounded signs.

Every feature in the network has a direction: it increases (1) or decreases (-1) as the constrained
inputs move in their directions, or does not depend on them (0). A weight's sign must carry its
input's direction to its output's. With units of both directions, a convex activation still
represents concave functions.
"""

from dataclasses import replace

import numpy as np

from ._containers import FeatureSlice, Parallel, Residual, Sequential
from ._core import Array, Layer, Parameter
from ._embeddings import CategoryEmbedding, OneHot, PeriodicEmbedding, PiecewiseLinearEmbedding
from ._encoder import Encoder
from ._graph import Graph
from ._layers import ELU, Dense, FeatureScale, ReLU
from ._network import Network
from ._recipe import Recipe
from ._regularization import Dropout, GaussianNoise, Mixup

# The directions of a hidden layer's units, repeated over its width.
UNIT_DIRECTIONS = (1, -1, 0)
# Weights with bounded signs do not cancel each other, so they start smaller.
INITIAL_WEIGHT_FACTOR = 0.1


def make_recipe_monotonic(recipe: Recipe) -> Recipe:
    """Replace the gates, normalization and SiLU of `recipe`, which are not monotonic."""

    def replace_gate(operation: str) -> str:
        return "residual" if operation == "highway" else operation

    return replace(
        recipe,
        block=replace_gate(recipe.block),
        blocks=tuple(replace(b, operation=replace_gate(b.operation)) for b in recipe.blocks),
        activation="elu" if recipe.activation == "silu" else recipe.activation,
        normalization="none",
    )


class WeightBounds:
    """The bounds within which `network` is monotonic in the first numeric columns.

    `directions` has 1 or -1 for each of those columns, and applies to the last output.
    """

    def __init__(
        self, network: Network, encoder: Encoder, directions: Array, output_size: int
    ) -> None:
        if output_size > 2 or encoder.grid_cell_count:
            raise ValueError("directions requires two classes or regression, and no grid.")
        self._lower = np.full_like(network.weights, -np.inf)
        self._upper = np.full_like(network.weights, np.inf)
        self._slices = dict(network.get_layout())
        inputs = np.zeros(encoder.width, np.intp)
        constrained = np.flatnonzero(encoder.number_columns < len(directions))
        inputs[constrained] = directions[encoder.number_columns[constrained]]
        assert isinstance(network.root, Sequential)
        *hidden_layers, output_layer = network.root.layers
        hidden = self._bound_layer(Sequential(*hidden_layers), inputs)
        self._bound_layer(output_layer, hidden, np.array([-1, 1][-output_size:]))

    def shrink_initial_weights(self, network: Network) -> None:
        for parameter, span in network.get_layout():
            if np.any(parameter.std):
                is_bounded = (self._lower[span] == 0) | (self._upper[span] == 0)
                network.weights[span][is_bounded] *= INITIAL_WEIGHT_FACTOR

    def project(self, weights: Array) -> None:
        """Clip `weights` to the bounds, in place."""
        np.minimum(np.maximum(weights, self._lower, out=weights), self._upper, out=weights)

    def _bound_layer(self, layer: Layer, inputs: Array, outputs: Array | None = None) -> Array:
        """Bound the weights, and return the outputs' directions. `outputs` may prescribe those."""
        match layer:
            case Sequential():
                for inner in layer.layers:
                    inputs = self._bound_layer(inner, inputs, outputs)
                return inputs
            case Parallel():
                return np.concatenate([self._bound_layer(b, inputs) for b in layer.branches])
            case Residual():
                return self._bound_layer(layer.inner, inputs, outputs=inputs)
            case Graph():
                nodes = [inputs]
                for block, sources in zip(layer.blocks, layer.sources, strict=True):
                    block_inputs = np.concatenate([nodes[source] for source in sources])
                    nodes.append(self._bound_layer(block, block_inputs))
                return np.concatenate(nodes[1:])
            case Dense():
                if outputs is None:
                    outputs = np.resize(UNIT_DIRECTIONS, layer.bias.shape)
                self._bound_parameter(layer.weight, inputs != 0, outputs[:, None] * inputs)
                return outputs
            case FeatureScale():
                self._bound_parameter(layer.scale, inputs != 0, 1)
                return inputs
            case PiecewiseLinearEmbedding() | PeriodicEmbedding():
                sign = int(isinstance(layer, PiecewiseLinearEmbedding))
                self._bound_parameter(layer.weight, inputs[:, None, None] != 0, sign)
                return np.repeat(sign * inputs, layer.weight.shape[1])
            case FeatureSlice():
                return inputs[layer.span]
            case OneHot():
                return np.zeros(len(layer.levels), np.intp)
            case CategoryEmbedding():
                return np.zeros(layer.offsets.size, np.intp)
            case ReLU() | ELU() | Dropout() | GaussianNoise() | Mixup():
                return inputs
        raise ValueError(f"A monotonic network cannot contain the layer {type(layer).__name__}.")

    def _bound_parameter(self, parameter: Parameter, is_bounded: Array, signs: Array | int) -> None:
        """Where `is_bounded`, require the weights to have `signs`; a sign of 0 requires zero."""
        span = self._slices[parameter]
        for bounds, mask in ((self._lower, signs >= 0), (self._upper, signs <= 0)):
            bounds[span][np.broadcast_to(is_bounded & mask, parameter.shape).ravel()] = 0
