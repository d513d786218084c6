"""Counts of rows by predicted probability, from which curves and confusion matrices follow."""

from dataclasses import dataclass

import numpy as np


def _list_edges() -> np.ndarray:
    """List the multiples of 0.001, and two significant digits toward 0 and toward 1."""
    digits, powers = np.arange(10, 100)[:, None], 10.0 ** np.arange(4, 9)
    tails = np.concatenate([digits / powers, (powers - digits) / powers], axis=None)
    return np.union1d(np.arange(1001) / 1000, [*tails, np.inf])


EDGES = _list_edges()


@dataclass(frozen=True)
class ProbabilityHistogram:
    """The nonempty bins of one class's probability, ascending. No edge depends on the rows."""

    lower_edges: np.ndarray  # inclusive
    upper_edges: np.ndarray  # exclusive
    negative_counts: np.ndarray  # of weighted rows of the other classes
    positive_counts: np.ndarray

    def is_exact_at(self, threshold: float) -> bool:
        return not np.any((self.lower_edges < threshold) & (threshold < self.upper_edges))

    def compute_confusion(self, threshold: float, positive_index: int) -> np.ndarray:
        """Count by [true, predicted] class. A bin around `threshold` is divided in proportion."""
        widths = self.upper_edges - self.lower_edges
        below = ((threshold - self.lower_edges) / widths).clip(0, 1)
        counts = np.array([self.negative_counts, self.positive_counts])
        confusion = counts @ np.column_stack([below, 1 - below])
        return confusion if positive_index == 1 else confusion[::-1, ::-1].copy()

    def count_predicted_positives(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the false and the true positives at each lower edge, from the highest down."""
        return np.cumsum(self.negative_counts[::-1]), np.cumsum(self.positive_counts[::-1])


def build_histogram(
    probabilities: np.ndarray,
    is_positive: np.ndarray,
    weights: np.ndarray,
    threshold: float | None = None,
) -> ProbabilityHistogram:
    """`threshold` becomes an edge too, so that its confusion matrix is exact."""
    edges = EDGES if threshold is None else np.union1d(EDGES, [threshold])
    bins = np.searchsorted(edges, probabilities, side="right") - 1
    counts = np.bincount(2 * bins + is_positive, weights / weights.mean(), 2 * len(edges))
    negatives, positives = counts.reshape(-1, 2).T
    kept = np.flatnonzero(negatives + positives)
    return ProbabilityHistogram(edges[kept], edges[kept + 1], negatives[kept], positives[kept])
