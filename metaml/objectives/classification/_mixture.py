"""Mixture weights for log loss. A row of `likelihoods` is one model's true-class probabilities."""

import numpy as np

from metaml.objectives._mixture import regularize_weights, select_greedily

EM_STEPS = 20


def fit_greedy_weights(likelihoods: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
    return select_greedily(likelihoods, row_weights, lambda sums: np.log(sums, out=sums))


def fit_regularized_weights(
    likelihoods: np.ndarray, row_weights: np.ndarray, families: np.ndarray, costs: np.ndarray
) -> np.ndarray:
    row_weights = (row_weights / row_weights.mean()).astype(np.float32)

    def run_em(weights: np.ndarray, pseudo_counts: np.ndarray) -> np.ndarray:
        for _ in range(EM_STEPS):
            mixture = weights.astype(np.float32) @ likelihoods
            weights = weights * (likelihoods @ (row_weights / mixture)) + pseudo_counts
            weights /= weights.sum()
        return weights

    greedy = fit_greedy_weights(likelihoods, row_weights)
    return regularize_weights(greedy, np.log(likelihoods), row_weights, families, costs, run_em)
