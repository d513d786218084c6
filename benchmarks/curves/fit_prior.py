"""Fit the priors of `CurveEnsemble` on the training tasks, and write them into the package.

Each round samples the posteriors of curve prefixes. It then updates the prior and the discrepancy
model to maximize the importance-weighted likelihood of the curves' later values.
"""

from typing import NamedTuple

import numpy as np
from curve_data import Curve, create_parser, load_collections
from scipy.optimize import minimize
from scipy.special import logsumexp, ndtri, softmax

from metaml.curves._forecast import Forecast
from metaml.curves._observations import Observations
from metaml.curves._posterior import PARAMETERS
from metaml.curves._prior import (
    PRIOR_DIRECTORY,
    Prior,
    compute_curve_features,
    compute_extrapolation_weight,
)

ROUND_COUNT = 4
PREFIXES_PER_ROUND = 150
FINAL_PREFIX_COUNTS = {"any": 1100, "boosting": 450, "annealed": 300, "rows": 450}
KINDS = tuple(FINAL_PREFIX_COUNTS)
SAMPLE_COUNT = 96
# Weight of the prefix's marginal likelihood, relative to the predictive likelihood.
EVIDENCE_WEIGHT = 0.3
# L2 penalty on the prior update: importance weights are reliable only near the sampling prior.
PRIOR_UPDATE_PENALTY = 0.03
# L2 penalty on the discrepancy model. It is larger for kinds with few training tasks.
DISCREPANCY_PENALTIES = {"any": 0.002, "boosting": 0.02, "annealed": 0.05, "rows": 0.005}


class PosteriorBatch(NamedTuple):
    """Posterior samples for many prefixes, with axes (prefix, future point, sample, ...)."""

    standardized: np.ndarray
    features: np.ndarray
    errors: np.ndarray
    variances: np.ndarray
    scale_draws: np.ndarray
    extrapolation_weight: np.ndarray


def create_initial_prior(kind: str) -> Prior:
    mean, std = np.zeros(len(PARAMETERS)), np.full(len(PARAMETERS), 1.5)
    mean[-3:] = -2, -2, -3
    if kind == "rows":
        mean[PARAMETERS.index("log_overfitting")] = -20  # Sample-size curves do not overfit.
    return Prior(mean, std, {"constant": -1.5}, {}, {}, 1.0)


def sample_training_curves(
    groups: list[list[Curve]], count: int, rng: np.random.Generator
) -> list[Curve]:
    """Sample equally from all groups, with a random stride so that length identifies no task."""
    curves = []
    for index in range(count):
        group = groups[index % len(groups)]
        curve = group[rng.integers(len(group))]
        stride = round(max(len(curve.x) / 16, 1) ** rng.random() ** 2)
        curves.append(curve._replace(x=curve.x[::-stride][::-1], y=curve.y[::-stride][::-1]))
    return curves


def sample_posteriors(
    curves: list[Curve], prior: Prior, rng: np.random.Generator
) -> tuple[list[str], PosteriorBatch]:
    batch = []
    for curve in (curve for curve in curves if np.isfinite(curve.y).all()):
        x, y = curve.get_prefix(0.25 * 2 ** rng.triangular(-2, 0, 1.3))
        observations = Observations(x, y, curve.greater_is_better)
        forecast = Forecast(observations, prior, 32, 36, rng)
        future_indices = [*rng.integers(len(x), len(curve.x), 2), -1]
        u = observations.normalize_time(curve.x[future_indices])
        mean, variance = forecast.likelihood.predict_moments(forecast.parameters, u)
        features = compute_curve_features(observations, forecast.parameters, u, mean)
        errors = (
            curve.y[future_indices, None] - observations.denormalize_values(mean)
        ) / observations.scale
        sample_indices = rng.choice(mean.shape[1], SAMPLE_COUNT, replace=False)
        batch.append(
            PosteriorBatch(
                forecast.chain.flat_positions[None, sample_indices],
                np.stack(np.broadcast_arrays(*features.values()), axis=-1)[:, sample_indices],
                errors[:, sample_indices].clip(-100, 100),
                variance[:, sample_indices],
                rng.permutation(ndtri((np.arange(SAMPLE_COUNT) + 0.5) / SAMPLE_COUNT))[None],
                compute_extrapolation_weight(u),
            )
        )
    return list(features), PosteriorBatch(*map(np.array, zip(*batch, strict=True)))


def update_prior(
    prior: Prior,
    feature_names: list[str],
    batch: PosteriorBatch,
    l2_penalty: float,
    update_parameters: bool,
) -> Prior:
    """Return the prior that maximizes the future points' importance-weighted log-likelihood."""
    features, standardized = batch.features.reshape(-1, len(feature_names)), batch.standardized
    sufficient_statistics = np.concatenate([standardized, standardized**2 - 1], axis=-1)
    if not update_parameters:
        sufficient_statistics = sufficient_statistics[..., :0]
    split_indices = np.cumsum([len(feature_names)] * 3 + [1])
    penalties = np.repeat(
        [l2_penalty, 0, PRIOR_UPDATE_PENALTY],
        [split_indices[-2], 1, sufficient_statistics.shape[-1]],
    )
    penalties[feature_names.index("constant")] = 0

    def compute_loss_and_gradient(vector: np.ndarray) -> tuple[float, np.ndarray]:
        scale_coefficients, skew, shift, tail, tilt = np.split(vector, split_indices)
        log_scale, skews, shifts = (
            (features @ weights).reshape(batch.errors.shape)
            for weights in (scale_coefficients, skew, shift)
        )
        discrepancy_std = batch.extrapolation_weight * np.exp(
            np.clip(log_scale + tail * batch.scale_draws, -30, 30)
        )
        variance = batch.variances + discrepancy_std**2
        weighted_residuals = (
            batch.errors - skews * discrepancy_std - batch.extrapolation_weight * shifts
        ) / variance
        log_weights = sufficient_statistics @ tilt
        joint = log_weights - (weighted_residuals**2 * variance + np.log(variance)) / 2
        # The lower bound keeps one diverged run from widening every forecast.
        evidence = logsumexp(log_weights, axis=-1, keepdims=True)
        predictive = logsumexp(joint, axis=-1, keepdims=True) - evidence
        bounded_predictive = np.logaddexp(predictive, -12)
        responsibilities = np.exp(joint - evidence - bounded_predictive)
        log_scale_gradient = (
            responsibilities
            * discrepancy_std
            * (
                weighted_residuals * skews
                + discrepancy_std * (weighted_residuals**2 - 1 / variance)
            )
        )
        weights = softmax(log_weights, axis=-1)
        weight_gradient = responsibilities + weights * (
            EVIDENCE_WEIGHT - responsibilities.sum(axis=-1, keepdims=True)
        )
        gradient = np.concatenate(
            [
                log_scale_gradient.ravel() @ features,
                (responsibilities * weighted_residuals * discrepancy_std).ravel() @ features,
                (responsibilities * weighted_residuals * batch.extrapolation_weight).ravel()
                @ features,
                [np.sum(log_scale_gradient * batch.scale_draws)],
                np.tensordot(weight_gradient.sum(axis=1, keepdims=True), sufficient_statistics, 3),
            ]
        )
        # Second-order approximation of the tilted normal's log normalizing constant.
        linear, square = np.split(tilt, 2)
        log_normalizer = linear @ linear / 2 + square @ square
        gradient = gradient / bounded_predictive.size
        gradient[split_indices[-1] :] -= EVIDENCE_WEIGHT * np.concatenate([linear, 2 * square])
        objective = bounded_predictive.mean() + EVIDENCE_WEIGHT * (evidence.mean() - log_normalizer)
        return penalties @ vector**2 - objective, 2 * penalties * vector - gradient

    current_coefficients = (
        prior.discrepancy_log_scale,
        prior.discrepancy_skew,
        prior.discrepancy_shift,
    )
    initial_vector = [
        weights.get(name, 0.0) for weights in current_coefficients for name in feature_names
    ]
    initial_vector += [prior.discrepancy_tail] + [0.0] * sufficient_statistics.shape[-1]
    bounds = [(None, None)] * split_indices[-1] + [(-0.5, 0.5)] * (
        sufficient_statistics.shape[-1] // 2
    )
    bounds += [(-0.25, 0.15)] * (sufficient_statistics.shape[-1] // 2)
    options = {"maxiter": 25 if update_parameters else 80}
    solution = minimize(
        compute_loss_and_gradient,
        initial_vector,
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        options=options,
    )
    *coefficients, tail, tilt = np.split(solution.x, split_indices)
    mean, std = prior.mean, prior.std
    if update_parameters:
        linear, square = np.split(tilt, 2)
        variance = 1 / (1 - 2 * square)
        mean, std = prior.decode(linear * variance), std * np.sqrt(variance)
    print(f"loss {solution.fun:.3f}", flush=True)
    scale_coefficients, skew, shift = (
        dict(zip(feature_names, part.round(3).tolist(), strict=True)) for part in coefficients
    )
    return Prior(mean, std, scale_coefficients, skew, shift, round(tail.item(), 3))


def fit_prior(groups: list[list[Curve]], kind: str) -> Prior:
    """Fit a prior with the settings of `kind`, giving each of `groups` the same weight."""
    rng, prior = np.random.default_rng(0), create_initial_prior(kind)
    for index, count in enumerate([PREFIXES_PER_ROUND] * ROUND_COUNT + [FINAL_PREFIX_COUNTS[kind]]):
        curves = sample_training_curves([group for group in groups if group], count, rng)
        prior = update_prior(
            prior,
            *sample_posteriors(curves, prior, rng),
            DISCREPANCY_PENALTIES[kind],
            index < ROUND_COUNT,
        )
    return prior


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    args = parser.parse_args()
    training_groups = load_collections(args.published, args.recordings, is_test=False).values()
    for kind in args.kinds:
        groups = [
            [curve for curve in group if kind in ("any", curve.kind)] for group in training_groups
        ]
        fit_prior(groups, kind).save(PRIOR_DIRECTORY / f"{kind}.json")
