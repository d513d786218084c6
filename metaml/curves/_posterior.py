"""The likelihood of a curve: weighted families, plus a random walk, plus white noise.

The random walk models the residual that the families cannot fit. Without it, a smooth curve
concentrates the posterior on a thin manifold, where chains mix poorly and intervals are too narrow.
The random walk and the intercept are marginalized analytically.
"""

from typing import NamedTuple

import numpy as np

from metaml.curves._families import FAMILIES, SHAPE_PARAMETERS, evaluate_weighted_sum
from metaml.curves._observations import Observations

PARAMETERS = [
    *SHAPE_PARAMETERS,
    *(f"{name}.log_weight" for name in FAMILIES),
    *("log_gain", "log_overfitting", "log_drift", "log_noise"),
]
MIN_DRIFT = 0.03
MIN_NOISE = 0.002
MIN_VOLATILITY = 0.3


class Parameters(NamedTuple):
    """Parameter sets in their natural units, one set per column."""

    shapes: np.ndarray
    weights: np.ndarray
    overfitting: np.ndarray
    drift: np.ndarray
    noise: np.ndarray

    @classmethod
    def from_rows(cls, rows: np.ndarray) -> "Parameters":
        """Decode rows of unconstrained values, ordered as `PARAMETERS`."""
        columns = np.ascontiguousarray(rows.T)
        positive = np.exp(columns[len(SHAPE_PARAMETERS) :])
        relative_weights, (gain, overfitting, drift, noise) = positive[:-4], positive[-4:]
        return cls(
            columns[: len(SHAPE_PARAMETERS)],
            relative_weights * (gain / relative_weights.sum(axis=0)),
            overfitting,
            drift + MIN_DRIFT,
            noise + MIN_NOISE,
        )

    def evaluate_trend(self, u: np.ndarray) -> np.ndarray:
        return evaluate_weighted_sum(u, self.shapes, np.vstack([self.weights, -self.overfitting]))


class Likelihood:
    """The Gaussian likelihood of a curve's differences from its last point."""

    def __init__(self, curve: Observations) -> None:
        self.curve = curve
        # The random walk's variance grows with the remaining range, which downweights early points.
        volatility = np.maximum(curve.remaining_range, MIN_VOLATILITY)
        self._log_u = np.log(curve.u)
        variance_increments = volatility[:-1] ** 2 * np.diff(self._log_u)
        self._walk_variance = np.append(np.cumsum(variance_increments[::-1])[::-1], 0.0)
        walk_covariance = np.minimum.outer(self._walk_variance[:-1], self._walk_variance[:-1])
        noise_variance = np.maximum(volatility, 1) * curve.counts.mean() / curve.counts
        self._last_noise_variance = noise_variance[-1]
        # Both covariances are diagonal in this basis, so no walker needs a factorization.
        whitening = np.linalg.inv(
            np.linalg.cholesky(np.diag(noise_variance[:-1]) + noise_variance[-1])
        )
        eigenvalues, eigenvectors = np.linalg.eigh(whitening @ walk_covariance @ whitening.T)
        self._eigenvalues = np.maximum(eigenvalues, 0)[:, None]
        self._basis = eigenvectors.T @ whitening

    def _compute_residuals(self, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
        """Return the residuals in the diagonalizing basis, and their variances."""
        residuals = self.curve.values[:-1, None] - parameters.evaluate_trend(self.curve.u[:-1])
        variances = self._eigenvalues * parameters.drift**2 + parameters.noise**2
        return self._basis @ residuals, variances

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """Return the log-likelihood of each row of unconstrained parameters, up to a constant."""
        residuals, variances = self._compute_residuals(Parameters.from_rows(rows))
        return -0.5 * (residuals**2 / variances + np.log(variances)).sum(axis=0)

    def predict_moments(
        self, parameters: Parameters, u: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return a new observation's mean and variance, of shape (len(u), parameter_sets)."""
        log_u = np.log(u)
        backward_variance = np.interp(log_u, self._log_u, self._walk_variance)
        forward_variance = MIN_VOLATILITY**2 * np.maximum(log_u, 0)
        walk_covariance = (
            np.minimum.outer(backward_variance, self._walk_variance[:-1]) @ self._basis.T
        )
        noise_covariance = self._last_noise_variance * self._basis.sum(axis=1)
        drift_squared, noise_squared = parameters.drift**2, parameters.noise**2

        residuals, variances = self._compute_residuals(parameters)
        weighted_residuals, precision = residuals / variances, 1 / variances
        mean = (
            parameters.evaluate_trend(u)
            + drift_squared * (walk_covariance @ weighted_residuals)
            + noise_squared * (noise_covariance @ weighted_residuals)
        )
        explained_variance = (
            drift_squared**2 * (walk_covariance**2 @ precision)
            + 2 * drift_squared * noise_squared * ((walk_covariance * noise_covariance) @ precision)
            + noise_squared**2 * (noise_covariance**2 @ precision)
        )
        latent_variance = (
            drift_squared * (backward_variance + forward_variance)[:, None]
            + noise_squared * self._last_noise_variance
            - explained_variance
        )
        return mean, np.maximum(latent_variance, 0) + noise_squared * self.curve.counts.mean()
