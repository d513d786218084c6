"""Stacking by Bayesian linear regression on a quadratic expansion of the log likelihood.

A weighted average cannot extrapolate beyond its members. A negative coefficient (contrast) for a
weak model moves the prediction further toward the strong models.
"""

import numpy as np
from scipy.special import softmax

# Precisions of the normal prior on a contrast. Their posteriors are averaged by the evidence.
PRECISIONS, SELECTION_PRECISION, SCALE_PRECISION = (20.0, 60.0, 200.0, 2000.0), 60.0, 6.0
# Limits on the models that get a contrast although their mixture weight is zero.
MAX_ADDITIONAL_MODELS, MIN_EVIDENCE_GAIN = 3, 0.5
# The fraction of the loss that such a model must save, if its relative cost is 1.
COST_PENALTY = 1e-3


def solve_stacking_step(
    hessian: np.ndarray,
    gradient: np.ndarray,
    weights: np.ndarray,
    total_loss: float,
    relative_costs: np.ndarray,
) -> np.ndarray:
    """Return the posterior mean of the change in the mixture's scale, then of each contrast.

    `total_loss` is the sum over rows, in the units of the negative log likelihood.
    """
    penalties = np.r_[0, 2 * total_loss * COST_PENALTY * relative_costs]
    selected = _select_additional_models(hessian, gradient, np.r_[True, weights > 0], penalties)
    selected_hessian = hessian[np.ix_(selected, selected)]
    means, log_evidences = zip(
        *(_compute_posterior(selected_hessian, gradient[selected], p) for p in PRECISIONS),
        strict=True,
    )
    step = np.zeros(len(gradient))
    step[selected] = softmax(log_evidences) @ means
    return step


def _build_prior_precisions(size: int, precision: float) -> np.ndarray:
    return np.r_[SCALE_PRECISION, np.full(size - 1, precision)]


def _compute_posterior(
    hessian: np.ndarray, gradient: np.ndarray, precision: float
) -> tuple[np.ndarray, float]:
    """Return the posterior mean and the log evidence."""
    prior = _build_prior_precisions(len(gradient), precision)
    system = hessian + np.diag(prior)
    mean = np.linalg.solve(system, gradient)
    return mean, (mean @ gradient - np.linalg.slogdet(system)[1] + np.log(prior).sum()) / 2


def _select_additional_models(
    hessian: np.ndarray, gradient: np.ndarray, selected: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """Extend the mask `selected` by forward selection on the penalized evidence."""
    system = hessian + np.diag(_build_prior_precisions(len(gradient), SELECTION_PRECISION))
    for _ in range(min(MAX_ADDITIONAL_MODELS, int((~selected).sum()))):
        cross = system[np.ix_(selected, ~selected)]
        explained = np.linalg.solve(system[np.ix_(selected, selected)], cross)
        residual_gradient = gradient[~selected] - gradient[selected] @ explained
        residual_hessian = system.diagonal()[~selected] - (cross * explained).sum(axis=0)
        gains = residual_gradient**2 / residual_hessian
        gains = gains - np.log(residual_hessian / SELECTION_PRECISION) - penalties[~selected]
        if gains.max() <= MIN_EVIDENCE_GAIN:
            break
        selected[np.flatnonzero(~selected)[gains.argmax()]] = True
    return selected
