"""Dense layers, learned scales and activations."""

import numpy as np

from ._constants import DEFAULT_CONSTANTS
from ._core import Array, Layer, Parameter, Workspace


class Dense(Layer):
    """Wx + b. The initial standard deviation of W is `gain`/√`input_size`."""

    def __init__(
        self,
        input_size: int,
        output_size: int,
        *,
        gain: float = 1.0,
        rate_multiplier: float = 1.0,
        bias: float | Array = 0.0,
    ) -> None:
        std = gain / max(input_size, 1) ** 0.5
        self.weight = Parameter(
            (output_size, input_size),
            std=std,
            rate_multiplier=rate_multiplier,
            has_weight_decay=True,
        )
        self.bias = Parameter((output_size,), mean=bias)

    def forward(self, x: Array, workspace: Workspace) -> Array:
        workspace.saved_for_backward[self] = x
        out = workspace.get_buffer(self, "out", (self.bias.shape[0], x.shape[1]))
        np.matmul(self.weight.value, x, out=out)
        out += self.bias.value[:, None]
        return out

    def backward_to_parameters(self, gradient: Array, workspace: Workspace) -> None:
        np.matmul(gradient, workspace.saved_for_backward[self].T, out=self.weight.gradient)
        np.matmul(gradient, workspace.get_ones(gradient.shape[1]), out=self.bias.gradient)

    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        self.backward_to_parameters(gradient, workspace)
        input_gradient = workspace.get_buffer(
            self, "input_gradient", workspace.saved_for_backward[self].shape
        )
        return np.matmul(self.weight.value.T, gradient, out=input_gradient)


class FeatureScale(Layer):
    """A learned multiplier for each feature, starting at 1: a soft feature selection."""

    def __init__(self, width: int, *, rate_multiplier: float = 1.0) -> None:
        self.scale = Parameter(
            (width,), mean=1.0, rate_multiplier=rate_multiplier, has_weight_decay=True
        )

    def forward(self, x: Array, workspace: Workspace) -> Array:
        workspace.saved_for_backward[self] = x
        return np.multiply(
            x, self.scale.value[:, None], out=workspace.get_buffer(self, "out", x.shape)
        )

    def backward_to_parameters(self, gradient: Array, workspace: Workspace) -> None:
        np.vecdot(gradient, workspace.saved_for_backward[self], out=self.scale.gradient)

    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        self.backward_to_parameters(gradient, workspace)
        gradient *= self.scale.value[:, None]
        return gradient


class ReLU(Layer):
    """max(x, 0)."""

    def forward(self, x: Array, workspace: Workspace) -> Array:
        # NumPy vectorizes `maximum` with an array operand, but not with a scalar.
        zeros = workspace.get_buffer(None, "zeros", x.shape)
        out = workspace.saved_for_backward[self] = np.maximum(
            x, zeros, out=workspace.get_buffer(self, "out", x.shape)
        )
        return out

    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        active = workspace.get_buffer(None, "active", gradient.shape, bool)
        gradient *= np.greater(workspace.saved_for_backward[self], 0, out=active)
        return gradient


class ELU(Layer):
    """x where it is positive, else exp(x) − 1, with x clipped below at `min_exponent`."""

    def __init__(self, min_exponent: float = DEFAULT_CONSTANTS.min_elu_exponent) -> None:
        self.min_exponent = min_exponent

    def forward(self, x: Array, workspace: Workspace) -> Array:
        derivative = workspace.saved_for_backward[self] = workspace.get_buffer(
            self, "derivative", x.shape
        )
        np.exp(x.clip(self.min_exponent, 0.0, out=derivative), out=derivative)
        out = np.subtract(derivative, 1, out=workspace.get_buffer(self, "out", x.shape))
        return np.maximum(x, out, out=out)

    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        gradient *= workspace.saved_for_backward[self]
        return gradient


class Sigmoid(Layer):
    """1/(1 + exp(−x))."""

    def forward(self, x: Array, workspace: Workspace) -> Array:
        out = workspace.saved_for_backward[self] = _compute_sigmoid(
            x, workspace.get_buffer(self, "out", x.shape)
        )
        return out

    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        out = workspace.saved_for_backward[self]
        gradient *= out
        gradient *= np.subtract(1, out, out=workspace.get_buffer(None, "derivative", out.shape))
        return gradient


class SiLU(Layer):
    """x·sigmoid(x)."""

    def forward(self, x: Array, workspace: Workspace) -> Array:
        gate = _compute_sigmoid(x, workspace.get_buffer(self, "gate", x.shape))
        out = np.multiply(x, gate, out=workspace.get_buffer(self, "out", x.shape))
        workspace.saved_for_backward[self] = gate, out
        return out

    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        gate, out = workspace.saved_for_backward[self]
        derivative = np.subtract(1, gate, out=workspace.get_buffer(None, "derivative", out.shape))
        derivative *= out
        derivative += gate
        gradient *= derivative
        return gradient


def _compute_sigmoid(x: Array, out: Array) -> Array:
    # Computed with tanh, which can neither overflow nor return denormals.
    np.tanh(np.multiply(x, 0.5, out=out), out=out)
    out *= 0.5
    out += 0.5
    return out


ACTIVATIONS: dict[str, type[Layer]] = {"relu": ReLU, "elu": ELU, "silu": SiLU}
