"""Mixture weights, for any loss. `projections` has a row for each model: see `Objective`."""

from collections.abc import Callable

import numpy as np

from metaml.objectives._costs import compute_relative_costs

GREEDY_ROUNDS = 16
# A model's prior weight falls by a factor of e over this many standard errors of loss.
PRIOR_TEMPERATURE = 3.0
PRIOR_ROWS = 12.0  # the prior's concentration, in validation rows
MAX_MEMBERS, MIN_WEIGHT, MAX_COST_DISCOUNT = 10, 0.025, 1.25


def select_greedily(
    projections: np.ndarray,
    row_weights: np.ndarray,
    compute_gains: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """Greedy selection with replacement (Caruana et al., 2004).

    `compute_gains` maps sums of projections, in place, to values that fall as the loss rises.
    """
    counts = np.zeros(len(projections))
    total = np.zeros(projections.shape[1], dtype=np.float32)
    row_weights = row_weights.astype(np.float32)
    buffer = np.empty_like(projections)
    for _ in range(GREEDY_ROUNDS):
        best = int(np.argmax(compute_gains(np.add(projections, total, out=buffer)) @ row_weights))
        counts[best] += 1
        total += projections[best]
    return counts / GREEDY_ROUNDS


def regularize_weights(
    greedy_weights: np.ndarray,
    row_gains: np.ndarray,
    row_weights: np.ndarray,
    families: np.ndarray,
    costs: np.ndarray,
    maximize_posterior: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    """Refine `greedy_weights` under a Dirichlet prior, and drop the least useful models.

    Greedy selection overfits a few hundred rows. The prior spreads weight over the models whose
    `row_gains` (negative losses) are not significantly below the best, and favors those with low
    prediction `costs`. `maximize_posterior` takes initial weights and the prior's pseudo-counts.
    """
    prior = _compute_prior_weights(row_gains, row_weights, families)
    weights = (prior + greedy_weights) / 2
    cost_discounts = 1 / np.sqrt(compute_relative_costs(costs, weights))
    prior = prior * cost_discounts / (prior @ cost_discounts)
    weights = maximize_posterior(weights, PRIOR_ROWS * prior)
    # Every member adds prediction time, so those with the least weight for their cost are dropped.
    priorities = weights * np.minimum(cost_discounts, MAX_COST_DISCOUNT)
    priorities[weights.argmax()] = np.inf
    weights[np.argsort(-priorities, kind="stable")[MAX_MEMBERS:]] = 0
    weights[priorities < MIN_WEIGHT] = 0
    return weights / weights.sum()


def _compute_prior_weights(
    row_gains: np.ndarray, row_weights: np.ndarray, families: np.ndarray
) -> np.ndarray:
    means = row_gains @ row_weights / len(row_weights)
    differences = (row_gains - row_gains[means.argmax()]) * row_weights
    standard_error = np.median(differences.std(axis=1)) / np.sqrt(len(row_weights)) + 1e-9
    prior = np.exp(np.maximum((means - means.max()) / (PRIOR_TEMPERATURE * standard_error), -30.0))
    # A family's total equals its best model's weight, however many similar models it has.
    same_family = families[:, None] == families
    prior = prior * (same_family * prior).max(axis=1) / (same_family @ prior)
    return prior / prior.sum()
