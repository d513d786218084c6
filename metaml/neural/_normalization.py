"""Batch and layer normalization."""

import numpy as np

from ._constants import DEFAULT_CONSTANTS
from ._core import Array, Layer, Parameter, Workspace


class _Normalization(Layer):
    """γ(x − μ)/√(σ² + ε) + β, with μ and σ² taken along `axis`."""

    axis: int

    def __init__(
        self, width: int, *, epsilon: float = DEFAULT_CONSTANTS.normalization_epsilon
    ) -> None:
        self.epsilon = epsilon
        self.gain = Parameter((width, 1), mean=1.0)
        self.shift = Parameter((width, 1))

    def _compute_mean(self, x: Array, workspace: Workspace) -> Array:
        count = x.shape[self.axis]
        total = (
            (x @ workspace.get_ones(count))[:, None] if self.axis else workspace.get_ones(count) @ x
        )
        return total / count

    def _subtract_mean(self, x: Array, out: Array, workspace: Workspace) -> tuple[Array, Array]:
        """Write x − μ to `out`; return μ and σ²."""
        mean = self._compute_mean(x, workspace)
        np.subtract(x, mean, out=out)
        return mean, self._compute_mean(
            np.square(out, out=workspace.get_buffer(None, "product", x.shape)), workspace
        )

    def forward(self, x: Array, workspace: Workspace) -> Array:
        normalized = workspace.get_buffer(self, "normalized", x.shape)
        _, variance = self._subtract_mean(x, normalized, workspace)
        inverse_std = 1 / np.sqrt(variance + self.epsilon)
        normalized *= inverse_std
        workspace.saved_for_backward[self] = normalized, inverse_std
        out = np.multiply(
            normalized, self.gain.value, out=workspace.get_buffer(self, "out", x.shape)
        )
        out += self.shift.value
        return out

    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        normalized, inverse_std = workspace.saved_for_backward[self]
        np.vecdot(gradient, normalized, out=self.gain.gradient[:, 0])
        np.matmul(gradient, workspace.get_ones(gradient.shape[1]), out=self.shift.gradient[:, 0])
        gradient *= self.gain.value
        product = np.multiply(
            gradient, normalized, out=workspace.get_buffer(None, "product", normalized.shape)
        )
        np.multiply(normalized, self._compute_mean(product, workspace), out=product)
        gradient -= self._compute_mean(gradient, workspace)
        gradient -= product
        gradient *= inverse_std
        return gradient


class LayerNorm(_Normalization):
    """Normalizes each row over its features."""

    axis = 0


class BatchNorm(_Normalization):
    """Normalizes each feature over the batch in training, and by running statistics otherwise."""

    axis = 1

    def __init__(
        self,
        width: int,
        *,
        momentum: float = 0.9,
        epsilon: float = DEFAULT_CONSTANTS.normalization_epsilon,
    ) -> None:
        super().__init__(width, epsilon=epsilon)
        self.momentum = momentum
        self.mean = Parameter((width, 1), rate_multiplier=0.0)
        self.variance = Parameter((width, 1), mean=1.0, rate_multiplier=0.0)

    def _subtract_mean(self, x: Array, out: Array, workspace: Workspace) -> tuple[Array, Array]:
        """Use the running statistics in inference. In training, use the batch's and update them."""
        if workspace.rng is None:
            np.subtract(x, self.mean.value, out=out)
            return self.mean.value, self.variance.value
        mean, variance = super()._subtract_mean(x, out, workspace)
        self.mean.value += (1 - self.momentum) * (mean - self.mean.value)
        self.variance.value += (1 - self.momentum) * (variance - self.variance.value)
        return mean, variance
