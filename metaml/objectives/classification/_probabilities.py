"""Operations on matrices of class probabilities."""

import numpy as np

# One confident mistake must not outweigh a whole validation fold.
PROBABILITY_FLOOR = 1e-7


def softmax(logits: np.ndarray) -> np.ndarray:
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return exponentials / exponentials.sum(axis=1, keepdims=True)


def normalize_rows(values: np.ndarray) -> np.ndarray:
    """Scale each row of non-negative values to sum to one."""
    return values / values.sum(axis=1, keepdims=True)


def compute_log_probabilities(proba: np.ndarray, floor: float = PROBABILITY_FLOOR) -> np.ndarray:
    return np.log(np.maximum(proba, floor))


def expand_binary_probabilities(proba: np.ndarray) -> np.ndarray:
    """Give both classes a column, if `proba` has only the second class's probabilities."""
    return np.column_stack([1 - proba, proba]) if proba.ndim == 1 else proba


def expand_class_columns(
    proba: np.ndarray, class_indices: np.ndarray, n_classes: int
) -> np.ndarray:
    """Add zero columns for the classes that a model was not trained on."""
    expanded = np.zeros((len(proba), n_classes), dtype=proba.dtype)
    expanded[:, class_indices] = proba
    return expanded


def get_true_class_probabilities(proba: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.maximum(proba[np.arange(len(labels)), labels], PROBABILITY_FLOOR)


def log_loss(proba: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    losses = -np.log(get_true_class_probabilities(proba, labels))
    return float((losses * weights).sum() / weights.sum())
