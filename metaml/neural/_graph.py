"""A layer that connects blocks in a directed acyclic graph."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from ._core import Array, Layer, Workspace


def _compute_slices(arrays: Sequence[Array]) -> list[slice]:
    """Return the slice of each array in their concatenation."""
    return [slice(*ends) for ends in pairwise([0, *accumulate(map(len, arrays))])]


class Graph(Layer):
    """Applies each block to its concatenated `sources`: 0 is the input, n the nth block.

    The output is the concatenation of the outputs of all blocks.
    """

    def __init__(self, blocks: Sequence[Layer], sources: Sequence[Sequence[int]]) -> None:
        self.blocks = tuple(blocks)
        self.sources = list(sources)

    def forward(self, x: Array, workspace: Workspace) -> Array:
        outputs = workspace.saved_for_backward[self] = [x]
        for block, sources in zip(self.blocks, self.sources, strict=True):
            block_input = self._concatenate(
                [outputs[source] for source in sources], block, workspace
            )
            outputs.append(block.forward(block_input, workspace))
        return self._concatenate(outputs[1:], self, workspace)

    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        return self._backward(gradient, workspace, needs_input_gradient=True)

    def backward_to_parameters(self, gradient: Array, workspace: Workspace) -> None:
        self._backward(gradient, workspace, needs_input_gradient=False)

    def _backward(self, gradient: Array, workspace: Workspace, needs_input_gradient: bool) -> Array:
        outputs = workspace.saved_for_backward[self]
        input_gradient = workspace.get_buffer(self, "input_gradient", outputs[0].shape)
        input_gradient.fill(0)
        output_gradients = [
            input_gradient,
            *(gradient[span] for span in _compute_slices(outputs[1:])),
        ]
        for index, block in reversed(list(enumerate(self.blocks))):
            sources = self.sources[index]
            if not needs_input_gradient and not any(sources):
                block.backward_to_parameters(output_gradients[index + 1], workspace)
                continue
            block_gradient = block.backward(output_gradients[index + 1], workspace)
            for source, span in zip(
                sources, _compute_slices([outputs[s] for s in sources]), strict=True
            ):
                output_gradients[source] += block_gradient[span]
        return input_gradient

    @staticmethod
    def _concatenate(parts: list[Array], owner: Layer, workspace: Workspace) -> Array:
        if len(parts) == 1:
            return parts[0]
        shape = sum(map(len, parts)), parts[0].shape[1]
        return np.concatenate(parts, out=workspace.get_buffer(owner, "stacked", shape))
