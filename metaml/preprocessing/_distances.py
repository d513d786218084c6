"""Squared distances between rows, and the Gaussian kernel of them."""

import numpy as np


class SquaredDistances:
    """Squared Euclidean distances to fixed `points`, times `scale`, in one matrix product.

    Computed in float64, so that a rounded result does not depend on the batch. A zero distance
    may be slightly positive or negative.
    """

    def __init__(self, points: np.ndarray, scale: float = 1.0) -> None:
        points = points.astype(np.float64)
        squared_norms = np.vecdot(points, points)
        self._terms = scale * np.column_stack([-2 * points, np.ones(len(points)), squared_norms])

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        rows = rows.astype(np.float64)
        return np.column_stack([rows, np.vecdot(rows, rows), np.ones(len(rows))]) @ self._terms.T


class GaussianKernel(SquaredDistances):
    def __init__(self, landmarks: np.ndarray, gamma: float) -> None:
        super().__init__(landmarks, -gamma)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        exponents = super().__call__(rows)
        # Clipping avoids subnormal numbers, which slow down later matrix products.
        return np.exp(exponents.clip(-30, 0, out=exponents), out=exponents)


def compute_default_gamma(numbers: np.ndarray) -> float:
    """Return the default kernel coefficient: 1 / (the total variance of `numbers`)."""
    return 1 / max(float(numbers.var(axis=0).sum()), 1e-9)
