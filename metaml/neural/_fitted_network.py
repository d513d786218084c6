"""`FittedNetwork`, a trained network as plain data, and inference."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from ._architecture import Architecture
from ._constants import DEFAULT_CONSTANTS, NetworkConstants
from ._core import Array, Workspace
from ._encoder import Encoder
from ._network import Network
from ._optimizers import OptimizerState
from ._output import RegressionOutput, apply_softmax
from ._recipe import Recipe

_CHUNK_ROWS = 256
# Convolution copies each grid cell hundreds of times, so grids get smaller chunks.
_CHUNK_CELLS = 1 << 14


def predict_in_chunks(
    network: Network,
    get_inputs: Callable[[slice], Array],
    row_count: int,
    n_classes: int,
    architecture: Architecture,
    regression_output: RegressionOutput | None,
) -> Array:
    """Return predictions, computed in chunks of rows that fit in the CPU cache."""
    workspace = Workspace(network.weights.dtype)
    predictions = np.empty((row_count, max(n_classes, 1)), workspace.dtype)
    chunk_size = min(_CHUNK_ROWS, 1 + _CHUNK_CELLS // max(architecture.encoder.grid_cell_count, 1))
    for start in range(0, row_count, chunk_size):
        rows = slice(start, start + chunk_size)
        outputs = network.root.forward(get_inputs(rows).T, workspace)
        if regression_output:
            predictions[rows] = regression_output.apply(outputs).T
        else:
            predictions[rows] = apply_softmax(outputs, architecture.constants.min_logit).T
    return predictions


def check_classification(n_classes: int) -> None:
    if not n_classes:
        raise ValueError("A regression network has no probabilities. Call predict_outputs.")


@dataclass(frozen=True, eq=False)
class FittedNetwork:
    """The result of training. It holds only arrays, numbers and strings."""

    recipe: Recipe
    encoder: Encoder
    n_classes: int  # 0 for regression
    weights: Array
    optimizer_state: OptimizerState | None = None
    constants: NetworkConstants = DEFAULT_CONSTANTS
    regression_output: RegressionOutput | None = None

    @property
    def architecture(self) -> Architecture:
        return Architecture(self.recipe, self.encoder, self.constants)

    def predict_proba(self, numbers: Array, categories: Array) -> Array:
        """Return float64 probabilities of shape (rows, classes). Safe to call from threads."""
        check_classification(self.n_classes)
        return self.predict_outputs(numbers, categories)

    def predict_outputs(self, numbers: Array, categories: Array) -> Array:
        """Return the probabilities, or for regression the predictions of shape (rows, 1)."""
        self.encoder.check_inputs(numbers, categories)
        return predict_in_chunks(
            self.network,
            lambda rows: self.encoder.transform(numbers[rows], categories[rows], np.float64),
            len(numbers),
            self.n_classes,
            self.architecture,
            self.regression_output,
        )

    @cached_property
    def network(self) -> Network:
        """The layers, holding the weights in float64."""
        network = Network(self.architecture.build_layers(max(self.n_classes, 1)), np.float64)
        network.weights[:] = self.weights
        return network

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
