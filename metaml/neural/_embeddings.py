"""Embeddings of numbers and of category codes."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from ._constants import DEFAULT_CONSTANTS
from ._core import Array, Layer, Parameter, Workspace


class _NumericEmbedding(Layer):
    """Expands each numeric feature in a basis, then maps that linearly to `width` values."""

    def __init__(
        self, feature_count: int, basis_size: int, width: int, std: float, rate_multiplier: float
    ) -> None:
        self.weight = Parameter(
            (feature_count, width, basis_size),
            std=std,
            rate_multiplier=rate_multiplier,
            has_weight_decay=True,
        )

    @abstractmethod
    def _expand(self, x: Array, basis: Array, workspace: Workspace) -> None:
        """Fill `basis`, of shape (features, basis functions, rows)."""

    def forward(self, x: Array, workspace: Workspace) -> Array:
        feature_count, width, basis_size = self.weight.shape
        row_count = x.shape[1]
        basis = workspace.saved_for_backward[self] = workspace.get_buffer(
            self, "basis", (feature_count, basis_size, row_count)
        )
        self._expand(x, basis, workspace)
        out = workspace.get_buffer(self, "out", (feature_count, width, row_count))
        return np.matmul(self.weight.value, basis, out=out).reshape(-1, row_count)

    def backward_to_parameters(self, gradient: Array, workspace: Workspace) -> None:
        np.matmul(
            self._group_by_feature(gradient),
            workspace.saved_for_backward[self].mT,
            out=self.weight.gradient,
        )

    def _compute_basis_gradient(self, gradient: Array, workspace: Workspace) -> Array:
        out = workspace.get_buffer(self, "basis_gradient", workspace.saved_for_backward[self].shape)
        return np.matmul(self.weight.value.mT, self._group_by_feature(gradient), out=out)

    def _group_by_feature(self, gradient: Array) -> Array:
        return gradient.reshape(*self.weight.shape[:2], -1)

    def _apply_affine(
        self, coefficients: Array, x: Array, out: Array, workspace: Workspace
    ) -> Array:
        """Write slope·x + intercept to `out` as one matrix product, which is the fastest way."""
        design = self._get_design_buffer(x.shape, workspace)
        design[:, 0] = x
        design[:, 1] = 1
        return np.matmul(coefficients, design, out=out)

    def _get_design_buffer(self, shape: tuple[int, ...], workspace: Workspace) -> Array:
        """Return the buffer for the pairs (x, 1), of shape (features, 2, rows)."""
        return workspace.get_buffer(self, "design", (shape[0], 2, shape[-1]))


class PeriodicEmbedding(_NumericEmbedding):
    """A learned basis cos(2πwx + b), where w has the initial standard deviation `frequency`."""

    def __init__(
        self,
        feature_count: int,
        basis_size: int,
        width: int,
        *,
        frequency: float = 0.1,
        rate_multiplier: float = 1.0,
    ) -> None:
        super().__init__(feature_count, basis_size, width, basis_size**-0.5, rate_multiplier)
        std = np.array([2 * np.pi * frequency, np.pi])
        self.coefficients = Parameter(
            (feature_count, basis_size, 2), std=std, rate_multiplier=rate_multiplier
        )

    def _expand(self, x: Array, basis: Array, workspace: Workspace) -> None:
        phase = workspace.get_buffer(self, "phase", basis.shape)
        np.cos(self._apply_affine(self.coefficients.value, x, phase, workspace), out=basis)

    def backward_to_parameters(self, gradient: Array, workspace: Workspace) -> None:
        super().backward_to_parameters(gradient, workspace)
        basis_gradient = self._compute_basis_gradient(gradient, workspace)
        phase = workspace.get_buffer(self, "phase", basis_gradient.shape)
        basis_gradient *= np.sin(phase, out=phase)
        np.matmul(
            basis_gradient,
            self._get_design_buffer(basis_gradient.shape, workspace).mT,
            out=self.coefficients.gradient,
        )
        np.negative(self.coefficients.gradient, out=self.coefficients.gradient)

    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        self.backward_to_parameters(gradient, workspace)
        basis_gradient = workspace.get_buffer(
            self, "basis_gradient", workspace.saved_for_backward[self].shape
        )
        return -(self.coefficients.value[:, :, :1] * basis_gradient).sum(axis=1)


class PiecewiseLinearEmbedding(_NumericEmbedding):
    """Learned piecewise linear functions of each feature, initially zero.

    `bin_edges` has shape (features, bins + 1) and sorted rows. Bins no wider than
    `min_bin_width` are unused.
    """

    def __init__(
        self,
        bin_edges: Array,
        width: int,
        *,
        min_bin_width: float = DEFAULT_CONSTANTS.min_bin_width,
        rate_multiplier: float = 1.0,
    ) -> None:
        super().__init__(len(bin_edges), bin_edges.shape[1] - 1, width, 0.0, rate_multiplier)
        bin_widths = np.diff(bin_edges)
        is_used = bin_widths > min_bin_width
        slopes = np.divide(1, bin_widths, out=np.zeros_like(bin_widths), where=is_used)
        bin_centers = bin_edges[:, :-1] + bin_widths / 2
        # Each basis function rises linearly from -1/2 to 1/2 across its bin.
        self.coefficients = np.stack([slopes, -slopes * bin_centers], axis=-1).astype(np.float32)

    def _expand(self, x: Array, basis: Array, workspace: Workspace) -> None:
        self._apply_affine(self.coefficients, x, basis, workspace).clip(-0.5, 0.5, out=basis)

    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        self.backward_to_parameters(gradient, workspace)
        basis_gradient = self._compute_basis_gradient(gradient, workspace) * (
            np.abs(workspace.saved_for_backward[self]) < 0.5
        )
        return (self.coefficients[:, :, :1] * basis_gradient).sum(axis=1)


class _CategoricalLayer(Layer):
    """Base of layers whose inputs are category codes: 0 for unknown, 1 to n for the levels."""

    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        self.backward_to_parameters(gradient, workspace)
        return np.zeros(workspace.saved_for_backward[self].shape, workspace.dtype)

    def _cast_codes(self, x: Array, workspace: Workspace) -> Array:
        codes = workspace.saved_for_backward[self] = workspace.get_buffer(
            self, "codes", x.shape, np.intp
        )
        np.copyto(codes, x, casting="unsafe")
        return codes


class OneHot(_CategoricalLayer):
    """An indicator for each level; all zeros for an unknown one."""

    def __init__(self, level_counts: Sequence[int]) -> None:
        self.columns = np.repeat(np.arange(len(level_counts)), level_counts)
        self.levels = np.concatenate([np.arange(1, count + 1) for count in level_counts])

    def forward(self, x: Array, workspace: Workspace) -> Array:
        workspace.saved_for_backward[self] = x
        out = workspace.get_buffer(self, "out", (len(self.columns), x.shape[1]))
        x.take(self.columns, axis=0, out=out, mode="clip")
        return np.equal(out, self.levels.astype(workspace.dtype)[:, None], out=out)


class CategoryEmbedding(_CategoricalLayer):
    """A learned vector of `width` values for each level, and one for an unknown level."""

    def __init__(
        self, level_counts: Sequence[int], width: int, *, rate_multiplier: float = 1.0
    ) -> None:
        offsets = np.cumsum([0, *(count + 1 for count in level_counts)])
        size = int(offsets[-1])
        self.table = Parameter(
            (width * size,), std=0.1, rate_multiplier=rate_multiplier, has_weight_decay=True
        )
        self.offsets = (offsets[:-1, None] + size * np.arange(width))[:, :, None]

    def forward(self, x: Array, workspace: Workspace) -> Array:
        indices = self._get_index_buffer(x.shape[1], workspace)
        np.add(self._cast_codes(x, workspace)[:, None], self.offsets, out=indices)
        out = workspace.get_buffer(self, "out", indices.shape)
        return self.table.value.take(indices, out=out, mode="clip").reshape(-1, x.shape[1])

    def backward_to_parameters(self, gradient: Array, workspace: Workspace) -> None:
        self.table.gradient.fill(0)
        indices = self._get_index_buffer(gradient.shape[1], workspace)
        np.add.at(self.table.gradient, indices.ravel(), gradient.ravel())

    def _get_index_buffer(self, row_count: int, workspace: Workspace) -> Array:
        return workspace.get_buffer(self, "indices", (*self.offsets.shape[:2], row_count), np.intp)
