"""Conversion of a learner's `space()` to a ConfigurationSpace, by scikit-learn's conventions."""

from collections.abc import Mapping, Sequence, Set
from copy import deepcopy
from numbers import Integral, Real
from typing import Any

import numpy as np
from ConfigSpace import CategoricalHyperparameter, ConfigurationSpace, Float, Integer
from ConfigSpace.hyperparameters import Hyperparameter, NumericalHyperparameter
from ConfigSpace.hyperparameters.distributions import UnitUniformContinuousDistribution

# Quantiles stay this far from 0 and 1, where an unbounded distribution is infinite.
QUANTILE_MARGIN = 1e-6
# An object that has only `rvs` is represented by this many samples.
SAMPLE_COUNT = 256


def parse_space(space: Any) -> ConfigurationSpace:
    """Return a new ConfigurationSpace that shares no mutable state with `space`."""
    if isinstance(space, ConfigurationSpace):
        return deepcopy(space)  # adding its conditions to another space would renumber them
    if not isinstance(space, Mapping):
        raise ValueError(
            f"space must be a dict or a ConfigurationSpace, got {space!r}. "
            "For a list of grids, pass one learner for each grid."
        )
    parsed = ConfigurationSpace()
    parsed.add(*(_parse_hyperparameter(name, values) for name, values in space.items()))
    return parsed


def _parse_hyperparameter(name: str, values: Any) -> Hyperparameter:
    if isinstance(values, Hyperparameter):
        return deepcopy(values)
    if hasattr(values, "ppf") and hasattr(values, "cdf"):
        return DistributionHyperparameter(name, values)
    if hasattr(values, "rvs"):
        rng = np.random.RandomState(0)
        return ChoiceHyperparameter(
            name, [values.rvs(random_state=rng) for _ in range(SAMPLE_COUNT)]
        )
    if isinstance(values, tuple) and len(values) == 2 and all(map(_is_number, values)):
        return _parse_bounds(name, *values)
    if isinstance(values, range) and abs(values.step) == 1 and len(values) > 1:
        return _parse_bounds(name, *sorted((values[0], values[-1])))
    if isinstance(values, Set):
        values = sorted(values, key=repr)
    if isinstance(values, str | bytes) or not (isinstance(values, Sequence) or np.ndim(values)):
        values = [values]
    if not len(values):
        raise ValueError(f"space[{name!r}] is empty. List at least one value.")
    return ChoiceHyperparameter(name, list(values))


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _parse_bounds(name: str, low: float, high: float) -> Hyperparameter:
    if not -np.inf < low <= high < np.inf:
        raise ValueError(
            f"space[{name!r}] is ({low}, {high}), but a pair of numbers means finite bounds "
            "(low, high). Use a list for a choice between two values."
        )
    if low == high:
        return ChoiceHyperparameter(name, [low])
    if isinstance(low, Integral) and isinstance(high, Integral):
        return Integer(name, (int(low), int(high)))
    return Float(name, (float(low), float(high)))


class ChoiceHyperparameter(CategoricalHyperparameter):
    """A choice among any objects, each of which keeps its type.

    ConfigSpace converts choices to one dtype, but `max_features=1` and `1.0` differ in meaning.
    """

    def __init__(self, name: str, values: Sequence[Any]) -> None:
        choices = tuple(v.item() if isinstance(v, np.generic) else v for v in values)
        # The base class is initialized with the indices, and validates them.
        self._indices = {repr(index): index for index in range(len(choices))}
        super().__init__(name, range(len(choices)))
        self.choices, self.default_value = choices, choices[0]
        self._indices = {repr(choice): index for index, choice in enumerate(choices)}

    def to_value(self, vector: Any) -> Any:
        return self.choices[round(vector)]

    def to_vector(self, value: Any) -> Any:
        return np.float64(self._indices[repr(value)])

    def legal_value(self, value: Any) -> Any:
        return repr(value) in self._indices


class DistributionHyperparameter(NumericalHyperparameter):
    """A SciPy distribution. Its vector is the quantile, so uniform vectors sample from it."""

    def __init__(self, name: str, distribution: Any) -> None:
        transformer: Any = _QuantileTransformer(distribution)
        self.lower, self.upper = transformer.to_value(np.array([0.0, 1.0]))
        self.log = False
        super().__init__(
            name,
            default_value=transformer.to_value(np.array([0.5]))[0].item(),
            vector_dist=UnitUniformContinuousDistribution(pdf_max_density=1.0),
            transformer=transformer,
            neighborhood=None,  # type: ignore[arg-type]
            size=np.inf,
            neighborhood_size=np.inf,
            value_cast=None,
        )

    def to_uniform(self) -> Any:
        return _parse_bounds(self.name, self.lower, self.upper)


class _QuantileTransformer:
    """Implements ConfigSpace's `Transformer` protocol."""

    lower_vectorized, upper_vectorized = np.float64(0), np.float64(1)

    def __init__(self, distribution: Any) -> None:
        self._distribution = distribution
        self._is_discrete = hasattr(distribution, "pmf")
        samples = np.asarray(distribution.rvs(size=SAMPLE_COUNT, random_state=0))
        self._dtype = samples.dtype  # `ppf` returns floats even for a distribution of integers

    def to_value(self, vector: np.ndarray) -> np.ndarray:
        quantiles = np.clip(vector, QUANTILE_MARGIN, 1 - QUANTILE_MARGIN)
        return np.asarray(self._distribution.ppf(quantiles)).astype(self._dtype)

    def to_vector(self, value: np.ndarray) -> np.ndarray:
        # A discrete value maps to the midpoint of its interval of quantiles.
        offset = self._distribution.pmf(value) / 2 if self._is_discrete else 0.0
        return self._distribution.cdf(value) - offset

    def legal_value(self, value: np.ndarray) -> np.ndarray:
        density = self._distribution.pmf if self._is_discrete else self._distribution.pdf
        return density(value) > 0

    def legal_vector(self, vector: np.ndarray) -> np.ndarray:
        return (vector >= 0) & (vector <= 1)

    legal_value_single, legal_vector_single = legal_value, legal_vector
