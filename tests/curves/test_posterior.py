"""Test the curve families, the likelihood and the sampler against independent references."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from metaml.curves._families import FAMILIES, SHAPE_PARAMETERS, TERMS, evaluate_weighted_sum
from metaml.curves._observations import Observations
from metaml.curves._posterior import MIN_VOLATILITY, PARAMETERS, Likelihood, Parameters
from metaml.curves._sampler import initialize_walkers, run_chain

PUBLISHED_FORMULAS = {
    "vapour_pressure": lambda x, b, c: np.exp(0.3 - b / x + c * np.log(x)),
    "pow3": lambda x, alpha: 0.9 - 0.4 * x**-alpha,
    "log_log_linear": lambda x, origin: np.log(2 * np.log(x / origin + 1) + 2),
    "hill3": lambda x, kappa, eta: 0.8 * x**eta / (1 / kappa + x**eta),
    "log_power": lambda x, kappa, eta: 0.8 / (1 + (x / kappa ** (-1 / eta)) ** -eta),
    "pow4": lambda x, b, alpha: 0.9 - (3 * x + 3 * b) ** -alpha,
    "mmf": lambda x, kappa, eta: 0.9 - 0.7 / (1 + (kappa ** (1 / eta) * x) ** eta),
    "exp4": lambda x, kappa, delta: 0.9 - np.exp(-kappa * x**delta + 0.2),
    "janoschek": lambda x, kappa, delta: 0.9 - 0.7 * np.exp(-kappa * x**delta),
    "weibull": lambda x, kappa, delta: 0.9 - 0.7 * np.exp(-((kappa ** (1 / delta) * x) ** delta)),
    "ilog2": lambda x, origin: 0.9 - 0.3 / np.log(x / origin + 1),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_family_matches_published_formula_up_to_offset_and_amplitude(name):
    u = np.array([0.05, 0.25, 0.6, 1, 5])
    weights = np.array([[float(term == name)] for term in TERMS])
    actual = evaluate_weighted_sum(u, np.zeros((len(SHAPE_PARAMETERS), 1)), weights)[:, 0]
    published = PUBLISHED_FORMULAS[name](
        u, *(np.sqrt(low * high) for low, high in FAMILIES[name].bounds.values())
    )
    np.testing.assert_allclose(
        actual, (published - published[3]) / (published[3] - published[1]), atol=1e-9
    )


def test_families_are_non_decreasing_for_any_parameters():
    rng = np.random.default_rng(0)
    shapes = rng.normal(0, 10, (len(SHAPE_PARAMETERS), 500))
    weights = np.vstack([rng.random((len(FAMILIES), 500)), np.zeros(500)])
    assert (
        np.diff(evaluate_weighted_sum(np.geomspace(1e-3, 1e6, 50), shapes, weights), axis=0) >= 0
    ).all()


def test_likelihood_and_forecast_equal_a_dense_gaussian_process():
    rng = np.random.default_rng(0)
    x = np.arange(1.0, 9)
    curve = Observations(x, np.log(x) + rng.normal(0, 0.05, 8), True)
    rows = rng.normal(size=(2, len(PARAMETERS)))
    parameters, likelihood = Parameters.from_rows(rows), Likelihood(curve)
    u = np.append(curve.u, 3.0)
    volatility = np.maximum(curve.remaining_range, MIN_VOLATILITY)
    walk_variance = np.append(0, np.cumsum(volatility**2 * np.diff(np.log(u))))
    noise_covariance = np.diag(np.append(np.maximum(volatility, 1), 1))
    mean, variance = likelihood.predict_moments(parameters, u[-1:])

    densities = []
    for index, trend in enumerate(parameters.evaluate_trend(u).T):
        walk_covariance = parameters.drift[index] ** 2 * np.minimum.outer(
            walk_variance, walk_variance
        )
        # A large constant covariance approximates the intercept's flat prior.
        covariance = 1e6 + walk_covariance + parameters.noise[index] ** 2 * noise_covariance
        coefficients, residuals = (
            np.linalg.solve(covariance[:-1, :-1], covariance[:-1, -1]),
            curve.values - trend[:-1],
        )
        assert mean[0, index] == pytest.approx(trend[-1] + coefficients @ residuals, rel=1e-4)
        assert variance[0, index] == pytest.approx(
            covariance[-1, -1] - coefficients @ covariance[:-1, -1], rel=1e-4
        )
        densities.append(multivariate_normal(cov=covariance[:-1, :-1]).logpdf(residuals))
    assert np.diff(likelihood(rows)) == pytest.approx(np.diff(densities), abs=1e-3)


def test_sampler_recovers_a_known_gaussian_posterior():
    precision = np.array([400, 25, 1, *np.zeros(20)])

    def compute_log_likelihood(rows):
        return -0.5 * (rows - 1.5) ** 2 @ precision

    rng = np.random.default_rng(0)
    initial_chain = initialize_walkers(compute_log_likelihood, (128, len(precision)), 18, rng)
    samples = run_chain(
        compute_log_likelihood, initial_chain.positions[-1], initial_chain.flat_positions, 300, rng
    ).flat_positions
    standardized = (samples - 1.5 * precision / (precision + 1)) * np.sqrt(precision + 1)
    np.testing.assert_allclose(standardized.mean(axis=0), 0, atol=0.12)
    np.testing.assert_allclose(standardized.std(axis=0), 1, atol=0.08)
