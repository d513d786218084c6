"""Container layers, which combine other layers, and feature slicing."""

from itertools import accumulate, pairwise

import numpy as np

from ._core import Array, Layer, Workspace
from ._layers import Dense, Sigmoid


class Sequential(Layer):
    """Applies `layers` in order. With no layers it is the identity."""

    def __init__(self, *layers: Layer) -> None:
        self.layers = layers
        trainable_indices = (index for index, layer in enumerate(layers) if layer.has_parameters())
        self._first_trainable_index = next(trainable_indices, None)

    def forward(self, x: Array, workspace: Workspace) -> Array:
        for layer in self.layers:
            x = layer.forward(x, workspace)
        return x

    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        return self._backward_from(0, gradient, workspace)

    def backward_to_parameters(self, gradient: Array, workspace: Workspace) -> None:
        first_index = self._first_trainable_index
        if first_index is not None:
            gradient = self._backward_from(first_index + 1, gradient, workspace)
            self.layers[first_index].backward_to_parameters(gradient, workspace)

    def split_frozen(self, trainable_count: int | None) -> tuple["Sequential", "Sequential"]:
        """Return the frozen layers and the trainable layers.

        The second part has the last `trainable_count` layers with parameters, or all layers if
        `trainable_count` is None.
        """
        trainable_indices = [
            index for index, layer in enumerate(self.layers) if layer.has_parameters()
        ]
        split_index = (
            0
            if trainable_count is None or trainable_count >= len(trainable_indices)
            else trainable_indices[-trainable_count]
        )
        return Sequential(*self.layers[:split_index]), Sequential(*self.layers[split_index:])

    def _backward_from(self, start: int, gradient: Array, workspace: Workspace) -> Array:
        for layer in reversed(self.layers[start:]):
            gradient = layer.backward(gradient, workspace)
        return gradient


class Residual(Layer):
    """H(x) + x, where H is `inner`, whose input and output sizes are equal."""

    def __init__(self, inner: Layer) -> None:
        self.inner = inner

    def forward(self, x: Array, workspace: Workspace) -> Array:
        return np.add(
            self.inner.forward(x, workspace), x, out=workspace.get_buffer(self, "out", x.shape)
        )

    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        gradient_copy = workspace.get_buffer(self, "copy", gradient.shape)
        np.copyto(gradient_copy, gradient)
        gradient += self.inner.backward(gradient_copy, workspace)
        return gradient


class Highway(Layer):
    """G·H(x) + (1 − G)·x with G = sigmoid(Wx + b), where H is `inner`."""

    def __init__(self, inner: Layer, width: int) -> None:
        self.inner = inner
        self.gate = Sequential(Dense(width, width, bias=-1.0), Sigmoid())

    def forward(self, x: Array, workspace: Workspace) -> Array:
        gate = self.gate.forward(x, workspace)
        difference = workspace.get_buffer(self, "difference", x.shape)
        np.subtract(self.inner.forward(x, workspace), x, out=difference)
        workspace.saved_for_backward[self] = gate, difference
        out = np.multiply(gate, difference, out=workspace.get_buffer(self, "out", x.shape))
        out += x
        return out

    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        gate, difference = workspace.saved_for_backward[self]
        difference *= gradient
        inner_gradient = np.multiply(
            gradient, gate, out=workspace.get_buffer(self, "inner_gradient", gate.shape)
        )
        gradient -= inner_gradient
        gradient += self.inner.backward(inner_gradient, workspace)
        gradient += self.gate.backward(difference, workspace)
        return gradient


class Parallel(Layer):
    """Applies each branch to the same input and concatenates the outputs."""

    def __init__(self, *branches: Layer) -> None:
        self.branches = branches

    def forward(self, x: Array, workspace: Workspace) -> Array:
        outputs = [branch.forward(x, workspace) for branch in self.branches]
        bounds = [0, *accumulate(map(len, outputs))]
        workspace.saved_for_backward[self] = x.shape, bounds
        return np.concatenate(
            outputs, out=workspace.get_buffer(self, "out", (bounds[-1], x.shape[1]))
        )

    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        total = workspace.get_buffer(self, "input_gradient", workspace.saved_for_backward[self][0])
        total.fill(0)
        for branch, part in self._split_gradient(gradient, workspace):
            total += branch.backward(part, workspace)
        return total

    def backward_to_parameters(self, gradient: Array, workspace: Workspace) -> None:
        for branch, part in self._split_gradient(gradient, workspace):
            branch.backward_to_parameters(part, workspace)

    def _split_gradient(self, gradient: Array, workspace: Workspace) -> list[tuple[Layer, Array]]:
        parts = (
            gradient[start:stop] for start, stop in pairwise(workspace.saved_for_backward[self][1])
        )
        return list(zip(self.branches, parts, strict=True))


class FeatureSlice(Layer):
    """Selects the features from `start` up to, but excluding, `stop`."""

    def __init__(self, start: int, stop: int) -> None:
        self.span = slice(start, stop)

    def forward(self, x: Array, workspace: Workspace) -> Array:
        workspace.saved_for_backward[self] = x.shape
        return x[self.span]

    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        input_gradient = workspace.get_buffer(
            self, "input_gradient", workspace.saved_for_backward[self]
        )
        input_gradient.fill(0)
        input_gradient[self.span] = gradient
        return input_gradient
