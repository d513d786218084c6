"""The `Layer` base class, its parameters, and the scratch memory of a pass."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]


class ParameterKey(NamedTuple):
    """Identifies a parameter across networks. Parameters with equal keys can be copied."""

    layer_name: str
    identifier: Hashable
    shapes: tuple[Shape, ...]  # of all the layer's parameters, which are copied together
    parameter_index: int


class Parameter:
    """An array of a layer. `Network` binds `value` and `gradient` to its flat buffers.

    The initial value is normally distributed with `mean` and `std`. `rate_multiplier` scales the
    learning rate; zero marks a running statistic that the layer updates itself. Weight decay
    applies only if `has_weight_decay` is true.
    """

    value: Array
    gradient: Array
    key: ParameterKey

    def __init__(
        self,
        shape: Shape,
        *,
        mean: float | Array = 0.0,
        std: float | Array = 0.0,
        rate_multiplier: float = 1.0,
        has_weight_decay: bool = False,
    ) -> None:
        self.shape = shape
        self.mean = mean
        self.std = std
        self.rate_multiplier = rate_multiplier
        self.has_weight_decay = has_weight_decay


class Workspace:
    """The scratch memory of a pass, separate from the layers so that threads can share them.

    A pass is in training mode if `rng` is given, and in inference mode otherwise.
    """

    targets: Array

    def __init__(self, dtype: DTypeLike, rng: np.random.Generator | None = None) -> None:
        self.dtype = np.dtype(dtype)
        self.rng = rng
        self.saved_for_backward: dict[Layer, Any] = {}
        self._arrays: dict[Hashable, Array] = {}

    def get_buffer(
        self, owner: object, name: str, shape: Shape, dtype: DTypeLike | None = None
    ) -> Array:
        """Return the cached array for `owner`, `name` and `shape`. A new one holds zeros."""
        key = (owner, name, shape)
        array = self._arrays.get(key)
        if array is None:
            array = self._arrays[key] = allocate_aligned_zeros(shape, dtype or self.dtype)
        return array

    def get_ones(self, length: int) -> Array:
        """Return a vector of ones: a product with it is several times faster than `sum`."""
        array = self._arrays.get(length)
        if array is None:
            array = self._arrays[length] = np.ones(length, self.dtype)
        return array

    def sample_from_pool(
        self, owner: object, template: Array, sample_values: Callable[[int], Array]
    ) -> Array:
        """Return random values shaped as `template`: a random slice of a pool that is drawn once.

        Drawing new values for every unit would take as long as the matrix products.
        """
        assert self.rng is not None
        key = (owner, template.shape)
        pool = self._arrays.get(key)
        if pool is None:
            pool = self._arrays[key] = sample_values(template.size + _POOL_OFFSET_COUNT).astype(
                self.dtype
            )
        start = int(self.rng.random() * _POOL_OFFSET_COUNT)
        return pool[start : start + template.size].reshape(template.shape)


_POOL_OFFSET_COUNT = 1 << 15
_CACHE_LINE_BYTES = 64
_MIN_ALIGNED_BYTES = 4096


def allocate_aligned_zeros(shape: Shape, dtype: DTypeLike) -> Array:
    """Allocate zeros aligned to a cache line; unaligned vector stores run at half speed."""
    array = np.zeros(shape, dtype)
    if array.nbytes < _MIN_ALIGNED_BYTES:
        return array
    raw = np.zeros(array.nbytes + _CACHE_LINE_BYTES, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE_BYTES
    return raw[start : start + array.nbytes].view(dtype).reshape(shape)


class Layer(ABC):
    """A differentiable function between arrays of shape (features, rows).

    Rows are the last axis so that NumPy's inner loops are long even with few features.
    """

    @abstractmethod
    def forward(self, x: Array, workspace: Workspace) -> Array:
        """Return the output, leaving `x` unchanged."""

    @abstractmethod
    def backward(self, gradient: Array, workspace: Workspace) -> Array:
        """Store the parameters' gradients and return the input's. May overwrite `gradient`."""

    def backward_to_parameters(self, gradient: Array, workspace: Workspace) -> None:
        """Store the parameters' gradients without computing the input's, as in a first layer."""
        if self.has_parameters():
            self.backward(gradient, workspace)

    def iterate_parameters(self) -> Iterator[Parameter]:
        """Yield the parameters of this layer and of the layers that it contains."""
        for attribute in vars(self).values():
            for item in attribute if isinstance(attribute, tuple) else (attribute,):
                if isinstance(item, Parameter):
                    yield item
                elif isinstance(item, Layer):
                    yield from item.iterate_parameters()

    def assign_keys(self, layer_name: str, identifier: Hashable = None) -> Self:
        """Give each parameter a `ParameterKey`, which matches it to those of other networks."""
        parameters = list(self.iterate_parameters())
        shapes = tuple(parameter.shape for parameter in parameters)
        for index, parameter in enumerate(parameters):
            parameter.key = ParameterKey(layer_name, identifier, shapes, index)
        return self

    def has_parameters(self) -> bool:
        return next(self.iterate_parameters(), None) is not None
