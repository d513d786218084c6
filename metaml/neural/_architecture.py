"""Builds the layers of a network from its recipe."""

from dataclasses import dataclass

from ._constants import NetworkConstants
from ._containers import FeatureSlice, Highway, Parallel, Residual, Sequential
from ._convolution import Convolution
from ._core import Array, Layer
from ._embeddings import CategoryEmbedding, OneHot, PeriodicEmbedding, PiecewiseLinearEmbedding
from ._encoder import Encoder
from ._graph import Graph
from ._layers import ACTIVATIONS, ELU, Dense, FeatureScale
from ._normalization import BatchNorm, LayerNorm
from ._recipe import Recipe
from ._regularization import Dropout, GaussianNoise, Mixup
from ._topology import Node, build_nodes

OUTPUT_LAYER_NAME = "output"
_HIDDEN_INITIALIZATION_GAIN = 1.2


@dataclass(frozen=True)
class Architecture:
    """All that determines the layers of a network, except the number of outputs."""

    recipe: Recipe
    encoder: Encoder
    constants: NetworkConstants

    def build_layers(self, output_size: int, output_bias: float | Array = 0.0) -> Sequential:
        """Return the uninitialized layers, from the encoder's output to the output layer."""
        recipe = self.recipe
        input_embedding, input_size = self._build_input_embedding()
        layers = [input_embedding.assign_keys("embeddings")]
        if recipe.augmentation == "mixup" and recipe.augmentation_strength:
            layers.append(Mixup(recipe.augmentation_strength))
        # Grid cells must keep their common scale, so they get no per-feature scale.
        if recipe.scale_rate and not recipe.grid:
            scales = FeatureScale(input_size, rate_multiplier=recipe.scale_rate)
            layers.append(scales.assign_keys("scales"))

        nodes = build_nodes(recipe, input_size, self.constants)
        if nodes:
            blocks = [self._build_node(node).assign_keys("block", node.key) for node in nodes]
            layers.append(Graph(blocks, [node.sources for node in nodes]))
            width = sum(node.output_size for node in nodes)
        else:
            width = recipe.width
            layers.append(self._build_dense_unit(input_size, width).assign_keys("first"))
            for index in range(1, recipe.depth):
                layers.append(self._build_block(recipe.block).assign_keys("hidden", index))

        multiplier = self.constants.output_rate_multiplier * self._compute_rate_multiplier(width)
        output = Dense(width, output_size, gain=0.0, rate_multiplier=multiplier, bias=output_bias)
        # The key includes the blocks, so any change of blocks reinitializes the output layer.
        # Otherwise inherited blocks would have an advantage over new ones.
        output.assign_keys(OUTPUT_LAYER_NAME, tuple(node.key for node in nodes))
        return Sequential(*layers, output)

    def _build_node(self, node: Node) -> Layer:
        """Return the layers of one entry of `recipe.blocks`."""
        if layer := node.grid_layer:
            layers: list[Layer] = [layer]
            if not any(node.sources):  # the grid cells are the last features of the input
                grid_start = node.input_size - self.recipe.grid_cell_count
                layers.insert(0, FeatureSlice(grid_start, node.input_size))
            if isinstance(layer, Convolution):
                layers += self._build_activation()
            return Sequential(*layers)
        if node.operation == "dense":
            return self._build_dense_unit(node.input_size, node.output_size)
        block = self._build_block(node.operation)
        if node.input_size == node.output_size:
            return block
        multiplier = self._compute_rate_multiplier(node.input_size)
        projection = Dense(node.input_size, node.output_size, rate_multiplier=multiplier)
        return Sequential(projection, block)

    def _compute_rate_multiplier(self, input_size: int) -> float:
        """Return a learning rate multiplier that decreases with a layer's input size."""
        threshold = self.constants.max_full_rate_inputs
        return (threshold / max(input_size, threshold)) ** 0.5

    def _build_dense_unit(self, input_size: int, output_size: int) -> Layer:
        """Return a dense layer followed by normalization, activation and dropout."""
        gain, multiplier = _HIDDEN_INITIALIZATION_GAIN, self._compute_rate_multiplier(input_size)
        layers: list[Layer] = [
            Dense(input_size, output_size, gain=gain, rate_multiplier=multiplier)
        ]
        if self.recipe.normalization != "none":
            normalization = BatchNorm if self.recipe.normalization == "batch" else LayerNorm
            layers.append(normalization(output_size, epsilon=self.constants.normalization_epsilon))
        return Sequential(*layers, *self._build_activation())

    def _build_activation(self) -> list[Layer]:
        """Return the activation layer, followed by dropout if it is enabled."""
        name, dropout = self.recipe.activation, self.recipe.dropout
        activation = ELU(self.constants.min_elu_exponent) if name == "elu" else ACTIVATIONS[name]()
        return [activation, Dropout(dropout)] if dropout else [activation]

    def _build_block(self, operation: str) -> Layer:
        """Return a hidden block whose input and output sizes are `recipe.width`."""
        width = self.recipe.width
        if operation == "parallel" and width > 1:
            half_width = width // 2
            deep_branch = Sequential(
                self._build_dense_unit(width, half_width),
                self._build_dense_unit(half_width, half_width),
            )
            return Parallel(self._build_dense_unit(width, width - half_width), deep_branch)
        unit = self._build_dense_unit(width, width)
        if operation == "residual":
            return Residual(unit)
        return Highway(unit, width) if operation == "highway" else unit

    def _build_input_embedding(self) -> tuple[Layer, int]:
        """Return the layer that embeds the encoder's columns, and the width of its output."""
        recipe, encoder = self.recipe, self.encoder
        embedded_start = encoder.grid_start - len(encoder.embedded_level_counts)
        width = one_hot_start = embedded_start - len(encoder.one_hot_level_counts)
        numeric_layers: list[Layer] = [FeatureSlice(0, one_hot_start)]
        if recipe.augmentation == "noise":
            numeric_layers.append(GaussianNoise(recipe.augmentation_strength))
        embedded_count, max_count = len(encoder.bin_edges), self.constants.max_embedded_columns
        if recipe.numeric_embedding != "none" and 0 < embedded_count <= max_count:
            embedding = Sequential(FeatureSlice(0, embedded_count), self._build_numeric_embedding())
            numeric_layers.append(Parallel(Sequential(), embedding))
            width += embedded_count * recipe.embedding_width

        branches = [Sequential(*numeric_layers)]
        if level_counts := encoder.one_hot_level_counts:
            codes = FeatureSlice(one_hot_start, embedded_start)
            branches.append(Sequential(codes, OneHot(level_counts)))
            width += sum(level_counts)
        if level_counts := encoder.embedded_level_counts:
            codes = FeatureSlice(embedded_start, encoder.grid_start)
            category_embedding = CategoryEmbedding(
                level_counts, recipe.category_width, rate_multiplier=recipe.embedding_rate
            )
            branches.append(Sequential(codes, category_embedding))
            width += len(level_counts) * recipe.category_width
        if encoder.grid_cell_count:
            branches.append(Sequential(FeatureSlice(encoder.grid_start, encoder.width)))
            width += encoder.grid_cell_count
        return Parallel(*branches) if len(branches) > 1 else branches[0], width

    def _build_numeric_embedding(self) -> Layer:
        recipe, bin_edges = self.recipe, self.encoder.bin_edges
        if recipe.numeric_embedding == "piecewise":
            return PiecewiseLinearEmbedding(
                bin_edges,
                recipe.embedding_width,
                min_bin_width=self.constants.min_bin_width,
                rate_multiplier=recipe.embedding_rate,
            )
        return PeriodicEmbedding(
            len(bin_edges),
            recipe.embedding_basis,
            recipe.embedding_width,
            frequency=recipe.frequency,
            rate_multiplier=recipe.embedding_rate,
        )
