"""Posterior samples for one curve, their predictive distribution and MCMC diagnostics."""

from dataclasses import dataclass

import numpy as np

from metaml.curves._observations import Observations
from metaml.curves._posterior import PARAMETERS, Likelihood, Parameters
from metaml.curves._prior import Prior, compute_curve_features, compute_extrapolation_weight
from metaml.curves._sampler import Chain, initialize_walkers, reweight_walkers, run_chain

RETAINED_STEP_COUNT = 16
DIAGNOSTIC_TIME = 4.0


@dataclass(frozen=True)
class Diagnostics:
    """MCMC convergence diagnostics for the forecast at four times the last observed x.

    Attributes
    ----------
    acceptance : float
        Fraction of proposals accepted.
    effective_samples : float
        Effective sample size, estimated from the variance of the walkers' means.
    r_hat : float
        Split R-hat over four groups of walkers; 1 when all groups and both halves agree.
    """

    acceptance: float
    effective_samples: float
    r_hat: float

    @property
    def converged(self) -> bool:
        return self.r_hat < 1.05 and self.effective_samples >= 100


class Forecast:
    """Posterior samples for `curve`, warm-started from the chain of `previous` if possible."""

    def __init__(
        self,
        curve: Observations,
        prior: Prior,
        walker_count: int,
        step_count: int,
        rng: np.random.Generator,
        previous: "Forecast | None" = None,
    ) -> None:
        self.curve, self.prior, self.likelihood = curve, prior, Likelihood(curve)
        log_likelihood = self._compute_log_likelihood
        walkers = None
        if previous:
            walkers = reweight_walkers(
                previous._compute_log_likelihood, log_likelihood, previous.chain, rng
            )
        if previous and walkers is not None:
            reference_positions, step_count = previous.chain.flat_positions, max(step_count // 3, 2)
        else:
            initial_chain = initialize_walkers(
                log_likelihood, (walker_count, len(PARAMETERS)), max(step_count // 6, 2), rng
            )
            walkers, reference_positions = initial_chain.positions[-1], initial_chain.flat_positions
        chain = run_chain(log_likelihood, walkers, reference_positions, step_count, rng)
        retained_steps = np.linspace(step_count // 4, step_count - 1, RETAINED_STEP_COUNT).astype(
            int
        )
        self.chain: Chain = Chain(chain.positions[retained_steps], chain.acceptance)
        self.parameters = Parameters.from_rows(prior.decode(self.chain.flat_positions))
        # Drawn once, so that repeated calls return the same samples and paths are smooth in x.
        sample_count = len(self.chain.flat_positions)
        self._scale_draws, self._residual_draws = rng.standard_normal((2, sample_count))

    def _compute_log_likelihood(self, standardized: np.ndarray) -> np.ndarray:
        return self.likelihood(self.prior.decode(standardized))

    def compute_moments(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the score's mean and standard deviation, each of shape (len(x), samples)."""
        u = self.curve.normalize_time(x)
        mean, variance = self.likelihood.predict_moments(self.parameters, u)
        features = compute_curve_features(self.curve, self.parameters, u, mean)
        shift, discrepancy_std = self.prior.predict_discrepancy(features, u, self._scale_draws)
        std = abs(self.curve.scale) * np.sqrt(variance + discrepancy_std**2)
        return self.curve.denormalize_values(mean + shift), std

    def sample_paths(self, x: np.ndarray) -> np.ndarray:
        """Return posterior predictive scores of shape (len(x), samples)."""
        mean, std = self.compute_moments(x)
        samples = mean + np.sign(self.curve.scale) * std * self._residual_draws
        u = self.curve.normalize_time(x)
        inflation = self.prior.interval_inflation * compute_extrapolation_weight(u)
        return samples + inflation * (samples - np.median(samples, axis=1, keepdims=True))

    def compute_diagnostics(self) -> Diagnostics:
        trend = self.parameters.evaluate_trend(np.array([DIAGNOSTIC_TIME]))[0]
        # Rank normalization keeps a single outlier from dominating the variances.
        ranks = trend.argsort().argsort().reshape(RETAINED_STEP_COUNT, -1)
        groups = [part for half in np.split(ranks, 2) for part in np.array_split(half, 4, axis=1)]
        return Diagnostics(
            self.chain.acceptance,
            float(ranks.shape[1] * ranks.var() / ranks.mean(axis=0).var()),
            float(np.sqrt(ranks.var() / np.mean([group.var() for group in groups]))),
        )
