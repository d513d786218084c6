"""Microaggregation: centroids that models store instead of training rows."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from metaml.data import Dataset, sample_stratified_indices, split_row_chunks
from metaml.preprocessing._distances import SquaredDistances

MIN_CLUSTER_SIZE = 5
# Scaled rows that are equal when rounded to this resolution count as one row.
DUPLICATE_RESOLUTION = 1 / 256
# Larger sets are bisected first, which keeps clustering nearly linear in the row count.
MAX_BLOCK_SIZE = 400
LANDMARK_OFFSET_FACTOR = 0.25
# From this size, a class has MIN_CLUSTER_SIZE rows in each of five folds.
MIN_EXACT_MEAN_ROWS = 25


@dataclass(frozen=True)
class Clustering:
    centroids: np.ndarray
    cluster_indices: np.ndarray  # for each row, an index into `centroids`


def find_distinct_rows(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return one row index for each distinct row, and each row's index among those."""
    # Products and sums of these integers are exact in float64, so copies get equal hashes.
    multipliers = np.random.default_rng(0).integers(2**26, size=numbers.shape[1]).astype(float)
    hashes = np.concatenate(
        [
            np.rint(numbers[rows] / DUPLICATE_RESOLUTION) @ multipliers
            for rows in split_row_chunks(*numbers.shape)
        ]
    )
    _, row_indices, distinct_indices = np.unique(hashes, return_index=True, return_inverse=True)
    return row_indices, distinct_indices


def sample_mixing_weights(count: int, rng: np.random.Generator) -> np.ndarray:
    """Return random weights near 1 for an average.

    With equal weights, the difference between two folds' averages of nearly the same rows would
    be a row, and the average of rows on a grid could be one of them.
    """
    return rng.uniform(0.6, 1.4, count)


def cluster_rows(numbers: np.ndarray, strata: np.ndarray, rng: np.random.Generator) -> Clustering:
    """Average disjoint clusters of at least MIN_CLUSTER_SIZE distinct rows of one stratum.

    Smaller strata are pooled. Rows that still have no cluster are assigned to the nearest centroid
    and do not move it. Without any cluster, the only centroid is the origin.
    """
    distinct_indices = find_distinct_rows(numbers)[1]
    stratum_sizes = np.bincount(strata[_index_pairs(strata, distinct_indices)[0]])
    strata = np.where(stratum_sizes[strata] < MIN_CLUSTER_SIZE, len(stratum_sizes), strata)
    row_indices, pair_indices = _index_pairs(strata, distinct_indices)
    points, point_strata = numbers[row_indices], strata[row_indices]

    cluster_indices, cluster_count = np.full(len(points), -1), 0
    for members in np.split(np.arange(len(points)), np.flatnonzero(np.diff(point_strata)) + 1):
        if len(members) >= MIN_CLUSTER_SIZE:
            for block in _bisect_rows(points, members):
                cluster_indices[block] = cluster_count + _cluster_block(points[block])
                cluster_count += len(block) // MIN_CLUSTER_SIZE
    if not cluster_count:
        return Clustering(np.zeros_like(numbers[:1]), np.zeros(len(numbers), np.intp))
    is_clustered = cluster_indices >= 0
    centroids = _compute_centroids(points[is_clustered], cluster_indices[is_clustered], rng)
    if not is_clustered.all():
        cluster_indices[~is_clustered] = SquaredDistances(centroids)(points[~is_clustered]).argmin(
            axis=1
        )
    return Clustering(centroids, cluster_indices[pair_indices])


def estimate_clustering_seconds(row_count: int, column_count: int) -> float:
    return 1e-3 + row_count * (4e-6 + column_count * 4e-8)


def _index_pairs(strata: np.ndarray, distinct_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return one row index for each (stratum, distinct row) pair, and each row's pair index."""
    pairs = strata.astype(np.int64) * len(strata) + distinct_indices
    return np.unique(pairs, return_index=True, return_inverse=True)[1:]


def _bisect_rows(points: np.ndarray, indices: np.ndarray) -> list[np.ndarray]:
    """Split `indices` at the median of the first principal component, down to MAX_BLOCK_SIZE."""
    if len(indices) <= MAX_BLOCK_SIZE:
        return [indices]
    centered = points[indices]
    centered -= centered.mean(axis=0)
    scores = centered @ centered[np.vecdot(centered, centered).argmax()]
    for _ in range(3):  # power iteration
        scores = centered @ (scores / np.abs(scores).max() @ centered)
    halves = np.array_split(indices[np.argsort(scores, kind="stable")], 2)
    return [block for half in halves for block in _bisect_rows(points, half)]


def _cluster_block(points: np.ndarray) -> np.ndarray:
    """Return cluster indices. From the outside in, each free row takes its nearest free rows."""
    centered = points - points.mean(axis=0)
    distances = SquaredDistances(centered)(centered)
    cluster_indices = np.full(len(points), -1)
    penalties = np.zeros(len(points))
    seeds: list[int] = []
    for seed in np.argsort(-np.vecdot(centered, centered), kind="stable").tolist():
        if penalties[seed]:
            continue
        if len(seeds) == len(points) // MIN_CLUSTER_SIZE:
            cluster_indices[seed] = distances[seed, seeds].argmin()
            continue
        distances[seed, seed] = -1.0
        members = (distances[seed] + penalties).argpartition(MIN_CLUSTER_SIZE - 1)[
            :MIN_CLUSTER_SIZE
        ]
        cluster_indices[members] = len(seeds)
        penalties[members] = np.inf
        seeds.append(seed)
    return cluster_indices


def _compute_centroids(
    points: np.ndarray, cluster_indices: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Average each cluster. Outliers are downweighted, since they would dominate a centroid."""

    def average_clusters(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        fractions = weights / np.bincount(cluster_indices, weights)[cluster_indices]
        return (
            csr_matrix((fractions, (cluster_indices, np.arange(len(points)))), dtype=np.float32)
            @ values
        )

    residuals = points - average_clusters(points, np.ones(len(points)))[cluster_indices]
    distances = np.vecdot(residuals, residuals) + 1e-12
    limits = 1.5 * np.bincount(cluster_indices, distances) / np.bincount(cluster_indices)
    weights = np.minimum(1, limits[cluster_indices] / distances) ** 3
    return average_clusters(points, weights * sample_mixing_weights(len(points), rng))


def select_landmarks(dataset: Dataset, count: int, store_rows: bool, seed: int) -> np.ndarray:
    """Return about `count` kernel landmarks: rows if `store_rows`, else points near centroids."""
    if store_rows:
        return dataset.table.numbers[sample_stratified_indices(dataset.strata, count, seed)]
    row_indices = sample_stratified_indices(dataset.strata, MIN_CLUSTER_SIZE * count, seed)
    numbers, rng = dataset.table.numbers[row_indices], np.random.default_rng(seed)
    clustering = cluster_rows(numbers, dataset.strata[row_indices], rng)
    centroids = clustering.centroids
    # A small table has too few centroids for an accurate kernel expansion. The other landmarks
    # depend on the rows only through the centroids and one standard deviation per column.
    origins = centroids[np.arange(max(0, count - len(centroids))) % len(centroids)]
    offsets = centroids[rng.integers(len(centroids), size=len(origins))] - origins
    deviations = (numbers - centroids[clustering.cluster_indices]).std(axis=0)
    offsets += deviations * rng.standard_normal(origins.shape, np.float32)
    return np.vstack([centroids, origins + LANDMARK_OFFSET_FACTOR * offsets])


def compute_class_mean_weights(dataset: Dataset) -> csr_matrix:
    """Return a (classes, rows) matrix that averages each class, without reproducing any row.

    The heaviest distinct row is limited to a fifth of its class's weight, or to as much as half
    in a class of few distinct rows. A class of one or two is averaged with its nearest other rows.
    """
    numbers, weights = dataset.table.numbers, dataset.weights.astype(float)
    row_indices, distinct_indices = find_distinct_rows(numbers)
    # With fewer distinct rows, there is nothing to average a class with.
    if len(row_indices) < MIN_CLUSTER_SIZE:
        return csr_matrix(
            dataset.build_class_indicators() / (dataset.class_weights[:, None] + 1e-9),
            dtype=np.float32,
        )
    rng = np.random.default_rng(len(dataset))
    is_small = np.bincount(dataset.labels)[dataset.labels] < MIN_EXACT_MEAN_ROWS
    weights[is_small] *= sample_mixing_weights(int(is_small.sum()), rng)
    # Construction sums the weights of a row's copies.
    matrix = csr_matrix(
        (weights, (dataset.labels, row_indices[distinct_indices])),
        (dataset.n_classes, len(dataset)),
    )
    member_indices = np.split(matrix.indices, matrix.indptr[1:-1])
    member_weights = np.split(matrix.data, matrix.indptr[1:-1])
    for label, (indices, values) in enumerate(zip(member_indices, member_weights, strict=True)):
        if len(indices) > 2:
            largest_index = values.argmax()
            limit = np.delete(values, largest_index).sum() / np.clip(len(values) / 8, 1, 4)
            values[largest_index] = min(values.max(), limit)
        elif len(indices):
            distances = SquaredDistances(numbers[indices])(numbers[row_indices]).min(axis=1)
            member_indices[label] = row_indices[
                np.argsort(distances, kind="stable")[:MIN_CLUSTER_SIZE]
            ]
            values = sample_mixing_weights(MIN_CLUSTER_SIZE, rng)
        member_weights[label] = values / max(values.sum(), 1e-300)
    starts = np.cumsum([0, *map(len, member_indices)])
    data = np.concatenate(member_weights, dtype=np.float32)
    return csr_matrix((data, np.concatenate(member_indices), starts), matrix.shape)
