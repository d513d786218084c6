"""Ridge regressions of targets in [0, 1] on text features, fitted for all inner folds at once."""

import numpy as np
from scipy.linalg import solve
from scipy.sparse import csr_matrix

from metaml.data import Dataset

NGRAM_PENALTY = 4.0
EMBEDDING_PENALTY = 3.0
# On TF-IDF rows, further iterations no longer change the held-out loss.
CONJUGATE_GRADIENT_ITERATIONS = 6
LOG_RATIO_SMOOTHING = 3.0
# Targets are solved in batches of this size, which bounds the size of temporary arrays.
TARGET_BATCH_SIZE = 5
EPSILON = 1e-12


def fit_ngram_ridge(
    ngrams: csr_matrix, targets: np.ndarray, dataset: Dataset
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients for new rows, and out-of-fold scores for the rows of `dataset`.

    The last row of the coefficients is the intercept. Scores have mean zero on the rows that
    their model was fitted on, so they carry no information about a fold's class frequencies.
    """
    fold_weights = (
        _build_training_fold_mask(dataset)[:, dataset.inner_fold_ids] * dataset.weights
    ).T
    # In a subsample, most of the vocabulary occurs in one row or none, and only costs time.
    columns = np.flatnonzero(ngrams.getnnz(axis=0) > 1)
    features = ngrams[:, columns]
    coefficients = np.zeros((ngrams.shape[1] + 1, targets.shape[1]), dtype=np.float32)
    scores = []
    for start in range(0, targets.shape[1], TARGET_BATCH_SIZE):
        outputs = slice(start, start + TARGET_BATCH_SIZE)
        batch = targets[:, outputs]
        # One least-squares problem for each pair of fold and target.
        weights = np.repeat(fold_weights.astype(np.float32), batch.shape[1], axis=1)
        solutions, fitted = _solve_sparse(features, np.tile(batch, fold_weights.shape[1]), weights)
        coefficients[np.r_[columns, -1], outputs] = solutions[:, -batch.shape[1] :]
        fitted = fitted.reshape(len(dataset), -1, batch.shape[1])
        scores.append(fitted[np.arange(len(dataset)), dataset.inner_fold_ids])
    return coefficients, np.hstack(scores)


def fit_embedding_ridge(
    embeddings: np.ndarray, targets: np.ndarray, dataset: Dataset
) -> tuple[np.ndarray, np.ndarray]:
    """Like `fit_ngram_ridge`, but solved exactly from the normal equations of each fold."""
    design = np.column_stack([embeddings, np.ones(len(dataset), dtype=np.float32)])
    fold_mask = _build_training_fold_mask(dataset)
    fold_rows = [
        np.flatnonzero(dataset.inner_fold_ids == fold) for fold in range(fold_mask.shape[1])
    ]
    moments = np.stack(
        [
            (design[rows].T * dataset.weights[rows]) @ np.hstack([design[rows], targets[rows]])
            for rows in fold_rows
        ]
    )
    width = design.shape[1]
    penalty = np.diag([*[EMBEDDING_PENALTY] * (width - 1), EPSILON])
    solutions = []
    for totals in np.tensordot(fold_mask, moments, axes=1):
        solution = solve(totals[:, :width] + penalty, totals[:, width:], assume_a="pos")
        solution[-1] -= totals[-1, width:] / (totals[-1, width - 1] + EPSILON)
        solutions.append(solution.astype(np.float32))
    scores = np.empty_like(targets)
    for rows, solution in zip(fold_rows, solutions, strict=False):
        scores[rows] = design[rows] @ solution
    return solutions[-1], scores


def _build_training_fold_mask(dataset: Dataset) -> np.ndarray:
    """Return a 0/1 matrix of the training folds of each inner fold, then a row of ones."""
    identity = np.eye(int(dataset.inner_fold_ids.max()) + 1)
    return np.vstack([dataset.sum_training_folds(identity), np.ones(len(identity))])


def _solve_sparse(
    features: csr_matrix, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Solve one weighted ridge problem for each column of `targets` and `weights`.

    SciPy's iterative solvers take one right-hand side, and a pass over `features` for each.
    """
    total_weights = weights.sum(axis=0) + EPSILON

    def compute_weighted_means(values: np.ndarray) -> np.ndarray:
        return _dot_columns(weights, values) / total_weights

    positive_sums, sums = features.T @ (weights * targets), features.T @ weights
    priors = compute_weighted_means(targets)
    scales = _compute_feature_scales(positive_sums, sums, priors)
    residuals = scales * (positive_sums - priors * sums)
    solutions, fitted = np.zeros_like(residuals), np.zeros_like(targets)
    directions, norms = residuals.copy(), _dot_columns(residuals, residuals)
    for _ in range(CONJUGATE_GRADIENT_ITERATIONS):
        projections = features @ (scales * directions)
        products = scales * (
            features.T @ (weights * (projections - compute_weighted_means(projections)))
        )
        products += NGRAM_PENALTY * directions
        steps = norms / (_dot_columns(directions, products) + EPSILON)
        solutions += steps * directions
        fitted += steps * projections
        residuals -= steps * products
        previous_norms, norms = norms, _dot_columns(residuals, residuals)
        directions *= norms / (previous_norms + EPSILON)
        directions += residuals
    means = compute_weighted_means(fitted)
    return np.vstack([scales * solutions, -means]), fitted - means


def _compute_feature_scales(
    positive_sums: np.ndarray, sums: np.ndarray, priors: np.ndarray
) -> np.ndarray:
    """Scale each n-gram by the root of its naive Bayes log-count ratio, to a mean square of 1."""
    positives = positive_sums + LOG_RATIO_SMOOTHING * priors + EPSILON
    negatives = np.maximum(sums - positive_sums + LOG_RATIO_SMOOTHING * (1 - priors), EPSILON)
    ratios = abs(
        np.log(positives / negatives * (negatives.sum(axis=0) / (positives.sum(axis=0) + EPSILON)))
    )
    return np.sqrt(ratios * (sums.sum(axis=0) / (_dot_columns(ratios, sums) + EPSILON)))


def _dot_columns(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", left, right)
