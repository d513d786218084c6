"""Layers that act only in training: dropout and augmentation."""

import numpy as np

from ._core import Array, Layer, Workspace


class Dropout(Layer):
    """Zeroes each unit with `probability`, and rescales the others to preserve the mean."""

    def __init__(self, probability: float) -> None:
        self.probability = probability

    def forward(self, x: Array, workspace: Workspace) -> Array:
        rng = workspace.rng
        if rng is None:
            return x
        keep_probability = 1 - self.probability
        mask = workspace.saved_for_backward[self] = workspace.sample_from_pool(
            self, x, lambda size: (rng.random(size) < keep_probability) / keep_probability
        )
        return np.multiply(x, mask, out=workspace.get_buffer(self, "out", x.shape))

    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        gradient *= workspace.saved_for_backward[self]
        return gradient


class GaussianNoise(Layer):
    """Adds normal noise with the standard deviation `std`."""

    def __init__(self, std: float) -> None:
        self.std = std

    def forward(self, x: Array, workspace: Workspace) -> Array:
        rng = workspace.rng
        if rng is None:
            return x
        noise = workspace.sample_from_pool(self, x, lambda size: rng.normal(0, self.std, size))
        return np.add(x, noise, out=workspace.get_buffer(self, "out", x.shape))

    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        return gradient


class Mixup(Layer):
    """Interpolates each row and its target with another row's, by a Beta(α, α) fraction."""

    def __init__(self, alpha: float) -> None:
        self.alpha = alpha

    def forward(self, x: Array, workspace: Workspace) -> Array:
        if workspace.rng is None:
            return x
        fraction = workspace.saved_for_backward[self] = max(
            workspace.rng.beta(self.alpha, self.alpha), 1e-6
        )
        workspace.targets = self._interpolate(workspace.targets, fraction, "targets", workspace)
        return self._interpolate(x, fraction, "out", workspace)

    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        return self._interpolate(
            gradient, workspace.saved_for_backward[self], "input_gradient", workspace
        )

    def _interpolate(self, x: Array, fraction: float, name: str, workspace: Workspace) -> Array:
        # Batches are shuffled, so reversing one pairs the rows at random.
        out = np.subtract(x[:, ::-1], x, out=workspace.get_buffer(self, name, x.shape))
        out *= fraction
        out += x
        return out
