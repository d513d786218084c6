"""The reference sampler of Domhan et al. (2015) at its default settings, vectorized."""

import time

import emcee
import numpy as np
from scipy.optimize import least_squares

WALKER_COUNT, STEP_COUNT, BURN_IN, THINNING = 100, 2500, 500, 10

# Each family, with the initial parameters of its least-squares fit.
FAMILIES = [
    (lambda x, a, b, c: np.exp(a + b / x + c * np.log(x)), (-0.6, -0.5, 0.04)),
    (lambda x, c, a, alpha: c - a * x**-alpha, (0.84, 0.52, 0.1)),
    (lambda x, a, b: np.log(a * np.log(x) + b), (0.1, 1.5)),
    (lambda x, top, eta, kappa: top * x**eta / (kappa**eta + x**eta), (0.8, 0.6, 2.5)),
    (lambda x, a, b, c: a / (1 + (x / np.exp(b)) ** c), (0.77, 2.98, -0.51)),
    (lambda x, c, a, b, alpha: c - (a * x + b) ** -alpha, (0.8, 200, 0, 0.1)),
    (lambda x, a, b, kappa, delta: a - (a - b) / (1 + (kappa * x) ** delta), (0.7, 0.1, 0.1, 2)),
    (lambda x, c, a, b, alpha: c - np.exp(-a * x**alpha + b), (0.7, 0.8, -0.8, 0.3)),
    (lambda x, a, b, kappa, delta: a - (a - b) * np.exp(-kappa * x**delta), (0.7, 0.1, 0.35, 0.5)),
    (
        lambda x, a, b, kappa, delta: a - (a - b) * np.exp(-((kappa * x) ** delta)),
        (0.7, 0.1, 0.1, 1),
    ),
    (lambda x, c, a: c - a / np.log(x + 1), (0.78, 0.43)),
]


def sample_forecast(
    x: np.ndarray, y: np.ndarray, future_x: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return means and standard deviations at `future_x` (times, samples), and MCMC CPU time."""
    fitted_families, fitted_parameters = [], []
    for family, initial_parameters in FAMILIES:
        fit = least_squares(
            lambda p, f=family: np.nan_to_num(f(x, *p) - y, nan=1e3), initial_parameters
        )
        if np.isfinite(family(np.append(x, future_x), *fit.x)).all():
            fitted_families.append((family, len(initial_parameters)))
            fitted_parameters.extend(fit.x)

    def evaluate_mixture(rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        columns, weights = iter(rows.T), rows[:, -1 - len(fitted_families) : -1].T
        curves = [f(times[:, None], *(next(columns) for _ in range(n))) for f, n in fitted_families]
        return np.einsum("ktw,kw->tw", curves, weights / weights.sum(axis=0))

    times = np.append(x, future_x[-1])
    recency_weights = 10 ** (np.arange(1, len(x) + 1) / len(x))

    def compute_log_prob(rows: np.ndarray) -> np.ndarray:
        curve, sigma = evaluate_mixture(rows, times), rows[:, -1]
        terms = -0.5 * ((y[:, None] - curve[:-1]) / sigma) ** 2 - np.log(sigma)
        total = recency_weights @ terms / recency_weights.mean()
        is_valid = (rows[:, -1 - len(fitted_families) :] > 0).all(axis=1) & (curve[0] < curve[-1])
        return np.where(is_valid & np.isfinite(total), total, -np.inf)

    initial_position = np.array(
        [*fitted_parameters, *np.full(len(fitted_families), 1 / len(fitted_families)), 1.0]
    )
    initial_position[-1] = max(np.std(y - evaluate_mixture(initial_position[None], x)[:, 0]), 1e-5)
    rng = np.random.RandomState(seed)
    walkers = initial_position + 1e-6 * rng.randn(WALKER_COUNT, len(initial_position))
    sampler = emcee.EnsembleSampler(
        WALKER_COUNT, len(initial_position), compute_log_prob, vectorize=True
    )
    start_time = time.process_time()
    sampler.run_mcmc(emcee.State(walkers, random_state=rng.get_state()), STEP_COUNT)
    seconds = time.process_time() - start_time
    samples = sampler.get_chain(discard=BURN_IN, thin=THINNING, flat=True)
    return evaluate_mixture(samples, future_x), np.abs(samples[:, -1]), seconds
