"""The weighted ROC AUC of two classes, without the input checks that slow scikit-learn's."""

import numpy as np


def count_by_rank(
    probabilities: np.ndarray, is_positive: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's rank, highest first, and each rank's positive and negative weight."""
    ranks = np.unique(-probabilities, return_inverse=True)[1]  # tied rows share a rank
    return (
        ranks,
        np.bincount(ranks, weights * is_positive),
        np.bincount(ranks, weights * ~is_positive),
    )


def compute_roc_auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    """Take the weights from `count_by_rank`. The result is NaN unless both classes occur."""
    if not (pair_weight := positives.sum() * negatives.sum()):
        return np.nan
    return min(1.0, float(negatives @ (np.cumsum(positives) - positives / 2) / pair_weight))
