"""Decision weights and thresholds.

Without costs or a set threshold, the predicted class maximizes probability times decision weight.
"""

import numpy as np

THRESHOLD_COUNT, MAX_ODDS_RATIO = 11, 20
PRIOR_POWERS = (0.25, 0.5, 0.75, 1.0)


def list_decision_weights(
    proba: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> list[np.ndarray]:
    """List the decision weights to try. The first predicts the most probable class."""
    n_classes = proba.shape[1]
    prior = (np.bincount(labels, weights, n_classes) + 1) / (weights.sum() + n_classes)
    options = [np.ones(n_classes), *(prior**-power for power in PRIOR_POWERS)]
    if n_classes == 2:
        # These predict the second class from far less to far more often than it occurs.
        ratios = np.geomspace(1 / MAX_ODDS_RATIO, MAX_ODDS_RATIO, THRESHOLD_COUNT)
        odds = prior[0] / prior[1] * ratios
        thresholds = np.quantile(proba[:, 1], odds / (1 + odds)).clip(1e-6, 1 - 1e-6)
        options += [np.array([threshold, 1 - threshold]) for threshold in thresholds]
    return options


def compute_cost_threshold(cost_matrix: np.ndarray, positive_index: int) -> float:
    """Return the probability from which the positive class has the lower expected cost."""
    # For each true class, the cost of the wrong prediction beyond that of the correct one.
    regrets = np.diag(cost_matrix[:, ::-1]) - np.diag(cost_matrix)
    false_positive, false_negative = regrets[1 - positive_index], regrets[positive_index]
    if false_positive <= 0:
        return 0.0
    if false_negative < 0:
        return np.inf
    return float(false_positive / (false_positive + false_negative))
