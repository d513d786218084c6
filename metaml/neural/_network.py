"""A stack of layers whose parameters live in one flat buffer."""

from __future__ import annotations

import math
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ._core import Layer, Parameter, allocate_aligned_zeros


class Network:
    """Binds the parameters of `root` to the flat arrays `weights` and `gradients`.

    Parameters with weight decay come first and running statistics last. Those with equal rate
    multipliers are adjacent, so that an optimizer updates them in a few NumPy calls.
    """

    def __init__(self, root: Layer, dtype: type = np.float32) -> None:
        self.root = root
        self.parameters = sorted(
            root.iterate_parameters(),
            key=lambda parameter: (not parameter.has_weight_decay, -parameter.rate_multiplier),
        )
        bounds = [0, *accumulate(math.prod(parameter.shape) for parameter in self.parameters)]
        self.slices = [slice(start, stop) for start, stop in pairwise(bounds)]
        self.weights = allocate_aligned_zeros((bounds[-1],), dtype)
        self.gradients = allocate_aligned_zeros((bounds[-1],), dtype)
        self._bind_parameters()

    def initialize(self, rng: np.random.Generator) -> Network:
        standard_normal = rng.standard_normal(len(self.weights), np.float32)
        for parameter, span in self.get_layout():
            parameter.value[...] = standard_normal[span].reshape(parameter.shape) * parameter.std
            parameter.value += parameter.mean
        return self

    def get_layout(self) -> list[tuple[Parameter, slice]]:
        """Return each parameter with its slice of the flat buffers."""
        return list(zip(self.parameters, self.slices, strict=True))

    def match_parameters(
        self, other: Network, excluded_layer: str | None
    ) -> list[tuple[slice, slice]]:
        """Return the slices, in this network and in `other`, of parameters with equal keys."""
        other_slices = {
            parameter.key: span
            for parameter, span in other.get_layout()
            if parameter.key.layer_name != excluded_layer
        }
        return [
            (span, other_slices[parameter.key])
            for parameter, span in self.get_layout()
            if parameter.key in other_slices
        ]

    def _bind_parameters(self) -> None:
        for parameter, span in self.get_layout():
            parameter.value = self.weights[span].reshape(parameter.shape)
            parameter.gradient = self.gradients[span].reshape(parameter.shape)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Copying and pickling turn views into independent arrays.
        vars(self).update(state)
        self._bind_parameters()
