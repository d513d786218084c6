"""MCMC sampling with emcee, for parameters with a standard normal prior."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

LogLikelihood = Callable[[np.ndarray], np.ndarray]

CANDIDATES_PER_WALKER = 8
MAX_TEMPERING_STAGES = 12


class CrankNicolsonMove:
    """A preconditioned Crank–Nicolson move around a Gaussian fitted to `positions`.

    Unlike the stretch move, its acceptance rate does not fall with the number of parameters that
    the data leave unconstrained. It updates all walkers in one batch.
    """

    def __init__(self, positions: np.ndarray, rng: np.random.Generator) -> None:
        self._rng = rng
        mean, std = positions.mean(axis=0), positions.std(axis=0)
        # The covariance is diagonal: correlations estimated from so few positions would be noise,
        # and the chain would collapse onto them. For the same reason, a parameter whose moments are
        # close to the prior's uses the prior's.
        is_unconstrained = (std > 0.7) & (np.abs(mean) < 0.6)
        self._mean = np.where(is_unconstrained, 0, mean)
        self._std = np.where(is_unconstrained, 1, np.maximum(1.2 * std, 0.02))

    def propose(self, model: Any, state: Any) -> tuple[Any, np.ndarray]:
        current = (state.coords - self._mean) / self._std
        # Log-uniform step sizes suit both wide and narrow posteriors without tuning.
        step_size = 0.1 ** self._rng.random((len(current), 1))
        proposed = np.sqrt(1 - step_size**2) * current + step_size * self._rng.standard_normal(
            current.shape
        )
        proposal = self._mean + proposed * self._std
        log_prob = model.log_prob_fn(proposal)
        log_ratio = (
            log_prob
            - state.log_prob
            + (_compute_squared_norms(proposed) - _compute_squared_norms(current)) / 2
        )
        accepted = log_ratio > -self._rng.standard_exponential(len(current))
        state.coords[accepted], state.log_prob[accepted] = proposal[accepted], log_prob[accepted]
        return state, accepted


@dataclass(frozen=True)
class Chain:
    """Positions of shape (steps, walkers, parameters), and the acceptance rate."""

    positions: np.ndarray
    acceptance: float

    @property
    def flat_positions(self) -> np.ndarray:
        return self.positions.reshape(-1, self.positions.shape[-1])


def _compute_squared_norms(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)


def _resample_walkers(
    log_ratio: np.ndarray, max_power: float, walker_count: int, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """Resample walkers systematically with weights `exp(power * log_ratio)`.

    Return `power` and the walker indices. `power` is the largest value up to `max_power`, on a
    geometric grid, whose effective sample size is at least half of `walker_count`.
    """
    powers = max_power * 0.7 ** np.arange(60)
    for power in powers:
        weights = np.exp(power * (log_ratio - log_ratio.max()))
        if weights.sum() ** 2 / (weights @ weights) >= walker_count / 2:
            break
    quantiles = (np.arange(walker_count) + rng.random()) / walker_count
    cumulative = np.cumsum(weights)
    return power, np.searchsorted(cumulative, quantiles * cumulative[-1])


def run_chain(
    log_likelihood: LogLikelihood,
    walkers: np.ndarray,
    reference_positions: np.ndarray,
    step_count: int,
    rng: np.random.Generator,
    inverse_temperature: float = 1.0,
) -> Chain:
    """Sample prior * likelihood ** inverse_temperature, starting at `walkers`.

    The proposal distribution is fitted to `reference_positions`.
    """
    import emcee  # Imported lazily: it loads scipy.stats, which is slower than a forecast.

    def compute_log_prob(rows: np.ndarray) -> np.ndarray:
        return inverse_temperature * log_likelihood(rows) - _compute_squared_norms(rows) / 2

    move = CrankNicolsonMove(reference_positions, rng)
    sampler = emcee.EnsembleSampler(*walkers.shape, compute_log_prob, moves=move, vectorize=True)
    initial_state = emcee.State(walkers, log_prob=compute_log_prob(walkers))
    sampler.run_mcmc(initial_state, step_count, skip_initial_state_check=True)
    return Chain(sampler.get_chain(), float(sampler.acceptance_fraction.mean()))


def initialize_walkers(
    log_likelihood: LogLikelihood, shape: tuple[int, int], step_count: int, rng: np.random.Generator
) -> Chain:
    """Move walkers from the prior to the posterior by likelihood tempering."""
    walker_count, parameter_count = shape
    candidates = rng.standard_normal((CANDIDATES_PER_WALKER * walker_count, parameter_count))
    inverse_temperature = 0.0
    for _ in range(MAX_TEMPERING_STAGES):
        increment, indices = _resample_walkers(
            log_likelihood(candidates), 1 - inverse_temperature, walker_count, rng
        )
        inverse_temperature += increment
        chain = run_chain(
            log_likelihood,
            candidates[indices],
            candidates[indices],
            step_count,
            rng,
            inverse_temperature,
        )
        if inverse_temperature > 0.999:
            break
        candidates = chain.positions[:: -max(step_count // 4, 1)].reshape(-1, parameter_count)
    return chain


def reweight_walkers(
    old_log_likelihood: LogLikelihood,
    new_log_likelihood: LogLikelihood,
    chain: Chain,
    rng: np.random.Generator,
) -> np.ndarray | None:
    """Importance-resample `chain` for a new likelihood. Return None if the weights degenerate."""
    candidates = chain.flat_positions
    power, indices = _resample_walkers(
        new_log_likelihood(candidates) - old_log_likelihood(candidates),
        1.0,
        chain.positions.shape[1],
        rng,
    )
    return candidates[indices] if power > 0.2 else None
