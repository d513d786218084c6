"""Feature selection and feature construction for numeric columns."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.linalg import block_diag, cholesky, solve_triangular
from sklearn.utils.extmath import randomized_svd

from metaml.data import MAX_ABSOLUTE_VALUE, Dataset, Table, sample_row_indices
from metaml.preprocessing._centroids import find_distinct_rows, select_landmarks
from metaml.preprocessing._distances import GaussianKernel, SquaredDistances, compute_default_gamma
from metaml.preprocessing._feature_scores import (
    compute_binned_purity,
    compute_correlation_ratios,
    select_top_indices,
)
from metaml.preprocessing._scaling import Imputer, Scaler, fit_imputer, fit_scaler

MAX_COMBINED_COLUMNS = 20
MAX_ARITHMETIC_FEATURES = 40
MAX_COMPONENTS = 128
LANDMARK_COUNT = 256


@dataclass(frozen=True)
class FeatureSelector:
    column_indices: np.ndarray

    def transform(self, table: Table) -> Table:
        return table.with_numbers(table.numbers.take(self.column_indices, axis=1))


@dataclass(frozen=True)
class ArithmeticFeatures:
    """Differences, ratios, products and sums of pairs of columns."""

    # For each operation, a row of left operands and a row of right operands.
    pairs: list[np.ndarray]
    max_magnitude: float = MAX_ABSOLUTE_VALUE  # larger results become missing

    def combine_columns(self, numbers: np.ndarray) -> np.ndarray:
        operations = (np.subtract, np.divide, np.multiply, np.add)
        with np.errstate(all="ignore"):
            features = [
                operation(numbers[:, left_columns], numbers[:, right_columns])
                for operation, (left_columns, right_columns) in zip(
                    operations, self.pairs, strict=True
                )
            ]
        combined = np.hstack(features)
        combined[np.abs(combined) > self.max_magnitude] = np.nan
        return combined

    def transform(self, table: Table) -> Table:
        return table.with_numbers(table.numbers, self.combine_columns(table.numbers))


@dataclass(frozen=True)
class PolynomialFeatures:
    left_columns: np.ndarray
    right_columns: np.ndarray
    factor: float = 0.5

    def transform(self, table: Table) -> Table:
        numbers = table.numbers
        return table.with_numbers(
            numbers, numbers[:, self.left_columns] * numbers[:, self.right_columns] * self.factor
        )


@dataclass(frozen=True)
class Projection:
    """A linear map of the numeric columns, or of their kernel against landmarks."""

    matrix: np.ndarray
    landmarks: np.ndarray | None = None
    gamma: float = 0.0
    holds_training_rows: bool = False

    def transform(self, table: Table) -> Table:
        # In float64, so that the rounded result does not depend on the batch.
        values = table.numbers.astype(np.float64)
        if self.landmarks is not None:
            values = GaussianKernel(self.landmarks, self.gamma)(values)
        return table.with_numbers(values @ self.matrix)


@dataclass(frozen=True)
class ProjectionAppender:
    """Appends the projection of a scaled copy, for learners that take unscaled columns."""

    imputer: Imputer
    scaler: Scaler
    projection: Projection

    def transform(self, table: Table) -> Table:
        features = self.projection.transform(self.scaler.transform(self.imputer.transform(table)))
        return table.with_numbers(table.numbers, features.numbers)


def compute_kernel_whitening(landmarks: np.ndarray, gamma: float) -> np.ndarray:
    """The Nystroem map from kernel values to features whose products approximate the kernel."""
    gram = GaussianKernel(landmarks, gamma)(landmarks)
    gram[np.diag_indices_from(gram)] += 1e-3
    factor = cholesky(gram, check_finite=False)
    return solve_triangular(factor, np.eye(len(gram)), check_finite=False)


def fit_feature_selector(dataset: Dataset, count: int, leading_count: int = 0) -> FeatureSelector:
    """Select the first `leading_count` numeric columns, and the best `count` of the others."""
    scores = compute_correlation_ratios(dataset)
    scores[:leading_count] = np.inf
    return FeatureSelector(select_top_indices(scores, leading_count + count))


def fit_arithmetic_features(dataset: Dataset) -> ArithmeticFeatures:
    """Select the combinations with the highest purity gain over their operands."""
    subset = dataset.take(sample_row_indices(len(dataset), 1500))
    numbers = subset.table.numbers
    column_purity = compute_binned_purity(numbers.T, subset)
    pairs = _list_column_pairs(_select_operands(column_purity, dataset), offset=1)
    purity = compute_binned_purity(
        np.ascontiguousarray(ArithmeticFeatures([pairs] * 4).combine_columns(numbers).T), subset
    )
    gains = purity.reshape(4, -1) - column_purity[pairs].max(axis=0)
    is_selected = np.zeros(gains.shape, dtype=bool)
    count = min(MAX_ARITHMETIC_FEATURES, 3 * numbers.shape[1])
    is_selected.flat[select_top_indices(gains.ravel(), count)] = True
    return ArithmeticFeatures([pairs[:, mask] for mask in is_selected])


def fit_polynomial_features(dataset: Dataset) -> PolynomialFeatures:
    column_indices = _select_operands(compute_correlation_ratios(dataset), dataset)
    return PolynomialFeatures(*_list_column_pairs(column_indices, offset=0))


def fit_kernel_features(dataset: Dataset, store_rows: bool, seed: int) -> Projection:
    landmarks = select_landmarks(dataset, min(len(dataset), LANDMARK_COUNT), store_rows, seed)
    gamma = compute_default_gamma(dataset.table.numbers[sample_row_indices(len(dataset), 2000)])
    return Projection(4 * compute_kernel_whitening(landmarks, gamma), landmarks, gamma, store_rows)


def fit_projection(
    table: Table, kind: str, retained_fraction: float, seed: int, leading_count: int = 0
) -> Projection:
    """Keep the first `leading_count` numeric columns as they are, and project the others."""
    values = table.numbers[sample_row_indices(len(table), 2000), leading_count:]
    matrix = _fit_projection_matrix(values, kind, retained_fraction, seed)
    return Projection(block_diag(np.eye(leading_count), matrix) if leading_count else matrix)


def _fit_projection_matrix(
    values: np.ndarray, kind: str, retained_fraction: float, seed: int
) -> np.ndarray:
    count = max(1, round(retained_fraction * min(*values.shape, MAX_COMPONENTS)))
    if kind == "pca":
        # A basis with as many components as there are rows would span every row exactly.
        count = min(count, max(1, len(find_distinct_rows(values)[0]) // 2))
        centered = values - values.mean(axis=0)
        return randomized_svd(centered, count, n_iter=2, random_state=seed)[2].T
    distances = np.sqrt(SquaredDistances(values.T)(values.T).clip(0))
    clusters = fcluster(ward(distances[np.triu_indices_from(distances, 1)]), count, "maxclust")
    members = clusters[:, None] == np.unique(clusters)
    return members / np.sqrt(members.sum(axis=0))


def fit_projection_appender(
    table: Table, kind: str, retained_fraction: float, seed: int, leading_count: int = 0
) -> ProjectionAppender:
    """The appended features do not depend on the first `leading_count` numeric columns."""
    imputer = fit_imputer(table, "median")
    subset = imputer.transform(table.take(sample_row_indices(len(table), 2000)))
    scaler = fit_scaler(subset, "standard")
    assert isinstance(scaler, Scaler)
    scaled = scaler.transform(subset)
    matrix = fit_projection(scaled, kind, retained_fraction, seed, leading_count).matrix
    return ProjectionAppender(imputer, scaler, Projection(matrix[:, leading_count:]))


def _select_operands(scores: np.ndarray, dataset: Dataset) -> np.ndarray:
    """Select the best columns that have no monotonic constraint."""
    start = len(dataset.directions)
    return start + select_top_indices(scores[start:], MAX_COMBINED_COLUMNS)


def _list_column_pairs(columns: np.ndarray, offset: int) -> np.ndarray:
    return columns[np.array(np.triu_indices(len(columns), offset))]
