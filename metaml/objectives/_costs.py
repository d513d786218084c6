"""Prediction costs, as the weights and the combiner see them."""

import numpy as np

FIXED_RELATIVE_COST = 0.1


def compute_relative_costs(costs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Divide each model's cost by the mixture's weighted mean cost, and add a fixed overhead."""
    return FIXED_RELATIVE_COST + costs / (weights @ costs)
