"""Resolves the inputs and sizes of the entries of `Recipe.blocks`."""

from collections.abc import Hashable
from dataclasses import dataclass

from ._constants import DEFAULT_CONSTANTS, NetworkConstants
from ._convolution import Convolution, FeatureMapShape, Pooling, WindowExtractor
from ._recipe import GRID_OPERATIONS, Recipe

_KERNEL_SIZES = {"convolution_3": 3, "convolution_5": 5}


@dataclass(frozen=True)
class Node:
    """The network's input or one of its blocks, with its sources and sizes."""

    operation: str
    sources: tuple[int, ...]
    input_size: int
    output_size: int
    # Equal in two networks for blocks that apply the same operation to the same inputs.
    key: Hashable
    grid_layer: Convolution | Pooling | None = None

    @property
    def multiplication_count(self) -> int:
        """The number of multiplications per row."""
        if isinstance(self.grid_layer, Convolution):
            return self.output_size * self.grid_layer.dense.weight.shape[1]
        if self.grid_layer:
            return self.input_size
        return self.output_size * (self.input_size + (self.operation != "dense") * self.output_size)


def build_nodes(
    recipe: Recipe, input_size: int, constants: NetworkConstants = DEFAULT_CONSTANTS
) -> list[Node]:
    """Return a node for each block. `input_size` counts the embedded columns and grid cells."""
    nodes = [Node("input", (), 0, input_size, "input")]
    for block in recipe.blocks:
        sources, layer = block.inputs, None
        if block.operation in GRID_OPERATIONS:
            source = sources[0]
            # A dense block has no spatial layout, so use its nearest ancestor that has one.
            while source and not nodes[source].grid_layer:
                source = nodes[source].sources[0]
            source_layer = nodes[source].grid_layer
            grid_shape = FeatureMapShape(1, *(1, *recipe.grid)[-2:])
            shape = source_layer.output_shape if source_layer else grid_shape
            sources = (source,)
            layer = _build_grid_layer(block.operation, shape, recipe.width, constants)
        duplicate_count = sum(
            (node.operation, node.sources) == (block.operation, sources) for node in nodes
        )
        source_keys = [nodes[source].key for source in sources]
        nodes.append(
            Node(
                block.operation,
                sources,
                input_size=sum(nodes[source].output_size for source in sources),
                output_size=layer.output_shape.size if layer else recipe.width,
                key=(block.operation, recipe.width, duplicate_count, *source_keys),
                grid_layer=layer,
            )
        )
    return nodes[1:]


def _build_grid_layer(
    operation: str, input_shape: FeatureMapShape, width: int, constants: NetworkConstants
) -> Convolution | Pooling:
    if operation not in _KERNEL_SIZES:
        return Pooling(input_shape, use_max=operation == "max_pooling")
    vertical_stride, horizontal_stride = (
        1 + (length > constants.max_unstrided_length) for length in input_shape[1:]
    )
    channel_count = max(width // constants.units_per_channel, constants.min_channel_count)
    strides = vertical_stride, horizontal_stride
    windows = WindowExtractor(input_shape, _KERNEL_SIZES[operation], strides)
    return Convolution(windows, channel_count)
