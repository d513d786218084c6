"""Convolution and pooling over flattened feature maps of shape (channels, height, width)."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from ._core import Array, Layer, Workspace
from ._layers import Dense


class FeatureMapShape(NamedTuple):
    channels: int
    height: int
    width: int

    @property
    def size(self) -> int:
        return math.prod(self)


class WindowExtractor(Layer):
    """Extracts sliding windows from zero-padded feature maps (the im2col transform).

    The output has shape (channels × kernel cells, windows × rows).
    """

    def __init__(
        self, input_shape: FeatureMapShape, kernel_size: int, strides: tuple[int, int]
    ) -> None:
        self.input_shape = input_shape
        vertical, horizontal = (
            _AxisLayout.from_kernel(length, kernel_size, stride)
            for length, stride in zip(input_shape[1:], strides, strict=True)
        )
        self.output_size = vertical.window_count, horizontal.window_count
        self.padded_shape = input_shape.channels, vertical.padded_length, horizontal.padded_length
        self.unpadded_slice = slice(None), vertical.unpadded_slice, horizontal.unpadded_slice
        self.kernel_slices = list(
            product([slice(None)], vertical.kernel_slices, horizontal.kernel_slices)
        )

    def forward(self, x: Array, workspace: Workspace) -> Array:
        row_count = x.shape[1]
        padded = workspace.get_buffer(self, "padded", (*self.padded_shape, row_count))
        padded[self.unpadded_slice] = x.reshape(*self.input_shape, row_count)
        out = workspace.get_buffer(
            self, "out", (len(padded), len(self.kernel_slices), *self.output_size, row_count)
        )
        for index, kernel_slice in enumerate(self.kernel_slices):
            out[:, index] = padded[kernel_slice]
        return out.reshape(len(padded) * len(self.kernel_slices), -1)

    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        gradient = gradient.reshape(
            self.input_shape.channels, len(self.kernel_slices), *self.output_size, -1
        )
        padded = workspace.get_buffer(
            self, "input_gradient", (*self.padded_shape, gradient.shape[-1])
        )
        padded.fill(0)
        for index, kernel_slice in enumerate(self.kernel_slices):
            padded[kernel_slice] += gradient[:, index]
        return padded[self.unpadded_slice].reshape(self.input_shape.size, -1)


class _AxisLayout(NamedTuple):
    """The positions of the sliding windows along one axis."""

    window_count: int
    padded_length: int
    unpadded_slice: slice
    kernel_slices: list[slice]  # for each kernel offset, its indices in all windows

    @classmethod
    def from_kernel(cls, length: int, kernel_size: int, stride: int) -> "_AxisLayout":
        # A one-dimensional signal is an image of height 1.
        kernel_size = kernel_size if length > 1 else 1
        window_count, padding = math.ceil(length / stride), (kernel_size - 1) // 2
        extent = (window_count - 1) * stride + 1
        kernel_slices = [slice(offset, offset + extent, stride) for offset in range(kernel_size)]
        return cls(
            window_count, extent + kernel_size - 1, slice(padding, padding + length), kernel_slices
        )


class Convolution(Layer):
    """Applies one dense layer to every window."""

    def __init__(self, windows: WindowExtractor, channel_count: int, *, gain: float = 1.0) -> None:
        self.windows = windows
        self.dense = Dense(
            windows.input_shape.channels * len(windows.kernel_slices), channel_count, gain=gain
        )
        self.output_shape = FeatureMapShape(channel_count, *windows.output_size)

    def forward(self, x: Array, workspace: Workspace) -> Array:
        out = self.dense.forward(self.windows.forward(x, workspace), workspace)
        return out.reshape(self.output_shape.size, -1)

    def backward_to_parameters(self, gradient: Array, workspace: Workspace) -> None:
        self.dense.backward_to_parameters(
            gradient.reshape(self.output_shape.channels, -1), workspace
        )

    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        gradient = self.dense.backward(gradient.reshape(self.output_shape.channels, -1), workspace)
        return self.windows.backward(gradient, workspace)


class Pooling(Layer):
    """Max pooling or average pooling over windows of 2 × 2 cells."""

    def __init__(self, input_shape: FeatureMapShape, *, use_max: bool) -> None:
        self.windows = WindowExtractor(input_shape, 2, (2, 2))
        self.output_shape = FeatureMapShape(input_shape.channels, *self.windows.output_size)
        self.use_max = use_max

    def forward(self, x: Array, workspace: Workspace) -> Array:
        window_values = self.windows.forward(x, workspace)
        window_values = window_values.reshape(
            self.output_shape.channels, -1, window_values.shape[1]
        )
        out = (np.max if self.use_max else np.mean)(window_values, axis=1, keepdims=True)
        workspace.saved_for_backward[self] = window_values, out
        return out.reshape(self.output_shape.size, -1)

    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        window_values, out = workspace.saved_for_backward[self]
        if self.use_max:
            np.equal(window_values, out, out=window_values)
        else:
            window_values.fill(1)
        # Tied maxima split the gradient equally.
        window_values *= gradient.reshape(out.shape) / window_values.sum(axis=1, keepdims=True)
        return self.windows.backward(window_values, workspace)
