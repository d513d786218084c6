"""Optimizers that update a network's flat buffers."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import groupby
from typing import TypeVar

import numpy as np

from ._core import Array, Parameter, allocate_aligned_zeros
from ._network import Network

_EPSILON = 1e-8
# A moment whose gradient stays zero decays into the denormal range, where arithmetic is slow.
# Values below _FLUSH_THRESHOLD are zeroed; with β ≥ 0.5, larger ones cannot become denormal within
# _FLUSH_INTERVAL steps.
_FLUSH_THRESHOLD = 1e-24
_FLUSH_INTERVAL = 32

_Key = TypeVar("_Key")


@dataclass(frozen=True, eq=False)
class OptimizerState:
    """An optimizer's moment estimates, in arrays with the layout of the weights."""

    moments: dict[str, Array]
    steps: Array  # for each weight, the number of gradients in its moments


class Optimizer:
    """Stochastic gradient descent, θ ← θ − αg, and the base class of the other optimizers.

    Decoupled weight decay first multiplies θ by 1 − α·`weight_decay`. Moments are stored as sums,
    v/(1 − β), which saves a pass over the buffer; the step size corrects for the factor.
    """

    def __init__(
        self, network: Network, beta1: float = 0.9, beta2: float = 0.999, weight_decay: float = 0.0
    ) -> None:
        self.network = network
        self.beta1 = beta1
        self.beta2 = beta2
        self.weight_decay = weight_decay
        self.steps = 0
        self.moments: dict[str, Array] = {}
        self._restored_steps = np.zeros(len(network.weights), np.int32)
        self._frozen: Collection[Parameter] = ()
        self._group_parameters()

    def freeze(self, parameters: Collection[Parameter]) -> None:
        """Exclude `parameters` from updates and weight decay."""
        self._frozen = parameters
        self._group_parameters()

    def get_state(self) -> OptimizerState:
        moments = {name: moment.copy() for name, moment in self.moments.items()}
        return OptimizerState(moments, self._restored_steps + self.steps)

    def restore(self, state: OptimizerState, slice_pairs: list[tuple[slice, slice]]) -> None:
        """Copy `state` for each pair of slices (destination, source). Other moments stay zero."""
        for destination, source in slice_pairs:
            self._restored_steps[destination] = state.steps[source]
            for name, moment in state.moments.items():
                self._get_moment(name)[destination] = moment[source]
        self._group_parameters()

    def step(self, learning_rate: float) -> None:
        """Update the weights. The network's gradients serve as scratch memory."""
        self.steps += 1
        weights, update = self.network.weights, self.network.gradients
        direction = self._compute_direction(update)
        for span, (rate_multiplier, restored_steps) in self._step_groups:
            factor = self._compute_step_factor(restored_steps + self.steps)
            np.multiply(direction[span], learning_rate * factor * rate_multiplier, out=update[span])
        for span in self._decay_slices:
            weights[span] *= max(1 - learning_rate * self.weight_decay, 0.0)
        weights -= update
        if self.steps % _FLUSH_INTERVAL == 0:
            for array in (weights, *self.moments.values()):
                array *= np.abs(array, out=update) > _FLUSH_THRESHOLD
            update.fill(0)

    def _group_parameters(self) -> None:
        """Recompute the slices that have a common step size, and those with weight decay."""

        def get_step_key(parameter: Parameter, span: slice) -> tuple[float, int]:
            rate_multiplier = 0.0 if parameter in self._frozen else parameter.rate_multiplier
            return rate_multiplier, int(self._restored_steps[span].max(initial=0))

        self._step_groups = self._merge_adjacent(get_step_key)
        decay_groups = self._merge_adjacent(
            lambda parameter, _: parameter.has_weight_decay and parameter not in self._frozen
        )
        self._decay_slices = [
            span
            for span, has_weight_decay in decay_groups
            if has_weight_decay and self.weight_decay
        ]

    def _merge_adjacent(
        self, get_key: Callable[[Parameter, slice], _Key]
    ) -> list[tuple[slice, _Key]]:
        """Merge the slices of adjacent parameters with equal `get_key`, to save NumPy calls."""
        groups = []
        for value, group in groupby(self.network.get_layout(), lambda item: get_key(*item)):
            spans = [span for _, span in group]
            groups.append((slice(spans[0].start, spans[-1].stop), value))
        return groups

    def _compute_direction(self, gradient: Array) -> Array:
        """Return the array that, times `_compute_step_factor`, is the step at a rate of 1."""
        return gradient

    def _compute_step_factor(self, steps: int) -> float:
        return 1.0

    def _get_moment(self, name: str) -> Array:
        if name not in self.moments:
            weights = self.network.weights
            self.moments[name] = allocate_aligned_zeros(weights.shape, weights.dtype)
        return self.moments[name]

    def _accumulate(self, name: str, beta: float, value: Array) -> Array:
        moment = self._get_moment(name)
        moment *= beta
        moment += value
        return moment

    def _compute_denominator(self, squares: Array, factor: float, out: Array) -> Array:
        """Return (factor·√squares + ε)/factor."""
        np.sqrt(squares, out=out)
        out += _EPSILON / factor
        return out


class Momentum(Optimizer):
    """v ← β₁v + (1 − β₁)g; θ ← θ − αv."""

    def _compute_direction(self, gradient: Array) -> Array:
        return self._accumulate("first", self.beta1, gradient)

    def _compute_step_factor(self, steps: int) -> float:
        return 1 - self.beta1


class RMSProp(Optimizer):
    """s ← β₂s + (1 − β₂)g²; θ ← θ − αg/(√s + ε)."""

    def __init__(
        self, network: Network, beta1: float = 0.9, beta2: float = 0.9, weight_decay: float = 0.0
    ) -> None:
        super().__init__(network, beta1, beta2, weight_decay)
        self._scratch = np.zeros_like(network.weights)

    def _compute_direction(self, gradient: Array) -> Array:
        squares = self._accumulate("second", self.beta2, np.square(gradient, out=self._scratch))
        gradient /= self._compute_denominator(squares, (1 - self.beta2) ** 0.5, out=self._scratch)
        return gradient

    def _compute_step_factor(self, steps: int) -> float:
        return 1 / (1 - self.beta2) ** 0.5


class Adam(Optimizer):
    """θ ← θ − αv̂/(√ŝ + ε), where v̂ and ŝ are the bias-corrected moments."""

    def _compute_direction(self, gradient: Array) -> Array:
        first_moment = self._accumulate("first", self.beta1, gradient)
        second_moment = self._accumulate("second", self.beta2, np.square(gradient, out=gradient))
        denominator = self._compute_denominator(
            second_moment, self._compute_second_moment_factor(self.steps), out=gradient
        )
        return np.divide(first_moment, denominator, out=gradient)

    def _compute_step_factor(self, steps: int) -> float:
        return (
            (1 - self.beta1) / (1 - self.beta1**steps) / self._compute_second_moment_factor(steps)
        )

    def _compute_second_moment_factor(self, steps: int) -> float:
        return ((1 - self.beta2) / (1 - self.beta2**steps)) ** 0.5


OPTIMIZERS: dict[str, type[Optimizer]] = {
    "sgd": Optimizer,
    "momentum": Momentum,
    "rmsprop": RMSProp,
    "adam": Adam,
}
