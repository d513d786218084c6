"""The eleven curve families of Domhan et al. (2015), and an overfitting term.

A family's offset and amplitude are redundant with the ensemble's intercept and the family's weight,
so they are omitted. The remaining shape has at most two bounded parameters, and is finite and
non-decreasing. Time is normalized as `u = x / last observed x`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

# Each shape is scaled to increase by exactly 1 between this time and u = 1.
RECENT_TIME = 0.25


class Family(NamedTuple):
    """A non-decreasing function of `t = ln u`, and the bounds of its positive parameters."""

    evaluate: Callable[..., np.ndarray]
    bounds: dict[str, tuple[float, float]]


def _evaluate_vapor_pressure(t: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    return np.exp(c * t - b * np.exp(-t))


def _evaluate_power(t: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    return -np.exp(-alpha * t)


def _evaluate_shifted_power(t: np.ndarray, b: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    return _evaluate_power(np.log(np.exp(t) + b), alpha)


def _evaluate_shifted_log(t: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """ln(x + 1), where x = 1 lies at u = origin."""
    return np.log(1 + np.exp(t) / origin)


def _evaluate_log_log(t: np.ndarray, origin: np.ndarray) -> np.ndarray:
    return np.log(1 + _evaluate_shifted_log(t, origin))


def _evaluate_inverse_log(t: np.ndarray, origin: np.ndarray) -> np.ndarray:
    return -1 / np.log1p(np.exp(t) / origin)


def _evaluate_sigmoid(t: np.ndarray, kappa: np.ndarray, eta: np.ndarray) -> np.ndarray:
    return -1 / (1 + kappa * np.exp(eta * t))


def _evaluate_stretched_exponential(
    t: np.ndarray, kappa: np.ndarray, delta: np.ndarray
) -> np.ndarray:
    return -np.exp(-kappa * np.exp(delta * t))


def _evaluate_overfitting(t: np.ndarray, power: np.ndarray) -> np.ndarray:
    return np.exp(power * t)


# Without offset and amplitude, three families reduce to the sigmoid and three to the stretched
# exponential. Each keeps its own parameters, weight and range of convergence rates.
FAMILIES = {
    "vapour_pressure": Family(_evaluate_vapor_pressure, {"b": (0.005, 2), "c": (0.001, 0.5)}),
    "pow3": Family(_evaluate_power, {"alpha": (0.05, 2)}),
    "log_log_linear": Family(_evaluate_log_log, {"origin": (0.001, 1)}),
    "hill3": Family(_evaluate_sigmoid, {"kappa": (0.2, 20), "eta": (0.5, 3)}),
    "log_power": Family(_evaluate_sigmoid, {"kappa": (1, 100), "eta": (0.3, 2)}),
    "pow4": Family(_evaluate_shifted_power, {"b": (0.01, 3), "alpha": (0.1, 4)}),
    "mmf": Family(_evaluate_sigmoid, {"kappa": (5, 1000), "eta": (1, 4)}),
    "exp4": Family(_evaluate_stretched_exponential, {"kappa": (0.1, 5), "delta": (0.3, 1.5)}),
    "janoschek": Family(_evaluate_stretched_exponential, {"kappa": (1, 15), "delta": (0.4, 1.5)}),
    "weibull": Family(_evaluate_stretched_exponential, {"kappa": (3, 30), "delta": (0.6, 1.5)}),
    "ilog2": Family(_evaluate_inverse_log, {"origin": (0.001, 0.3)}),
}
TERMS = {**FAMILIES, "overfitting": Family(_evaluate_overfitting, {"power": (0.2, 1.6)})}
SHAPE_PARAMETERS = [f"{name}.{key}" for name, term in TERMS.items() for key in term.bounds]

_LOG_LOWER_BOUNDS, _LOG_UPPER_BOUNDS = np.log(
    [b for term in TERMS.values() for b in term.bounds.values()]
).T[:, :, None]


def evaluate_weighted_sum(u: np.ndarray, shapes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Evaluate the weighted sum of `TERMS` at times `u`, shifted to be 0 at u = 1.

    Each column is one parameter set. `shapes` has a row of unconstrained values for each of
    `SHAPE_PARAMETERS`, `weights` a row for each of `TERMS`, and the result a row for each time.
    """
    t = np.log(np.append(u, [RECENT_TIME, 1.0]))[:, None]
    parameters = iter(
        np.exp(
            _LOG_LOWER_BOUNDS
            + (_LOG_UPPER_BOUNDS - _LOG_LOWER_BOUNDS) * (1 + np.tanh(shapes / 2)) / 2
        )
    )
    total = np.zeros((len(t), weights.shape[1]))
    for term, weight in zip(TERMS.values(), weights, strict=True):
        values = term.evaluate(t, *[next(parameters) for _ in term.bounds])
        values *= weight / (values[-1] - values[-2])
        total += values
    return total[:-2] - total[-1]
