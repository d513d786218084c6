"""Nearest neighbors among centroids, or among the training rows if those may be stored."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from ConfigSpace import Categorical, ConfigurationSpace, Integer

from metaml._core.pickling import PicklableRecord
from metaml._core.trials import Params, Shape
from metaml.data import Dataset, Table, sample_stratified_indices, split_row_chunks
from metaml.learners._base import ALL_TASKS, Capabilities, Checkpoint, Learner, TrainingContext
from metaml.objectives.classification import normalize_rows
from metaml.preprocessing import (
    MIN_CLUSTER_SIZE,
    InputRequirements,
    SquaredDistances,
    cluster_rows,
    estimate_clustering_seconds,
    sample_mixing_weights,
)

MAX_STORED_ROWS = 12_000
MAX_CLUSTERED_ROWS = 24_000
DISTANCE_OFFSET = 1e-3
PRIOR_WEIGHT = 0.2


@dataclass(frozen=True)
class NeighborsPredictor(PicklableRecord):
    points: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    prior: np.ndarray  # class frequencies; empty for numeric labels
    n_neighbors: int
    distance_power: float
    distance_offset: float
    prior_weight: float  # in neighbors
    holds_training_rows: bool

    @cached_property
    def _distances(self) -> SquaredDistances:
        return SquaredDistances(self.points)

    @property
    def cost(self) -> float:
        return 1000 + 1.5 * len(self.points) + 0.03 * self.points.size

    def predict(self, table: Table) -> np.ndarray:
        return self._map_chunks(self._average_labels, table)

    def predict_proba(self, table: Table) -> np.ndarray:
        return self._map_chunks(self._count_votes, table)

    def _map_chunks(self, function: Callable[[np.ndarray], np.ndarray], table: Table) -> np.ndarray:
        chunks = split_row_chunks(len(table), 5 * len(self.points))
        return np.vstack([function(table.numbers[rows]) for rows in chunks])

    def _find_neighbors(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the row index, the label and the weight for each neighbor of each row."""
        # The offset and the rounding remove low-order bits that vary with the batch and break ties.
        distances = np.empty((len(numbers), len(self.points)), np.float32)
        np.add(self._distances(numbers), self.distance_offset, out=distances)
        radii = np.partition(distances, self.n_neighbors - 1, axis=1)[:, self.n_neighbors - 1]
        rows, neighbor_indices = np.divmod(
            np.flatnonzero(distances <= radii[:, None]), len(self.points)
        )
        distance_weights = distances[rows, neighbor_indices].astype(np.float64) ** (
            -self.distance_power / 2
        )
        weights = distance_weights * self.weights[neighbor_indices]
        return rows, self.labels[neighbor_indices], weights

    def _average_labels(self, numbers: np.ndarray) -> np.ndarray:
        rows, labels, weights = self._find_neighbors(numbers)
        return (np.bincount(rows, weights * labels) / np.bincount(rows, weights))[:, None]

    def _count_votes(self, numbers: np.ndarray) -> np.ndarray:
        rows, labels, weights = self._find_neighbors(numbers)
        class_count = len(self.prior)
        votes = np.bincount(rows * class_count + labels, weights, len(numbers) * class_count)
        vote_fractions = normalize_rows(votes.reshape(-1, class_count))
        return normalize_rows(vote_fractions * self.n_neighbors + self.prior_weight * self.prior)


class NearestNeighbors(Learner):
    name = "nearest_neighbours"
    capabilities = Capabilities(
        InputRequirements(max_columns=500), is_instance_based=True, tasks=ALL_TASKS
    )
    revision = 2

    def space(self) -> ConfigurationSpace:
        space = ConfigurationSpace()
        space.add(
            Integer("n_neighbors", (1, 200), default=15, log=True),
            Categorical("distance_power", [2, 0, 1, 4, 8]),
        )
        return space

    def estimate_min_seconds(self, params: Params, shape: Shape) -> float:
        seconds_per_point = shape.validation_row_count * (7e-9 + shape.column_count * 4e-11)
        if self.input_requirements.store_rows:
            return 0.001 + min(shape.row_count, MAX_STORED_ROWS) * seconds_per_point
        row_count = min(shape.row_count, MAX_CLUSTERED_ROWS)
        clustering_seconds = estimate_clustering_seconds(row_count, shape.column_count)
        return 0.001 + clustering_seconds + row_count / MIN_CLUSTER_SIZE * seconds_per_point

    def train(self, params: Params, task: TrainingContext) -> Iterator[Checkpoint]:
        store_rows, neighbor_count = self.input_requirements.store_rows, params["n_neighbors"]
        max_rows = MAX_STORED_ROWS if store_rows else MAX_CLUSTERED_ROWS
        subset = task.train.take(sample_stratified_indices(task.train.strata, max_rows, task.seed))
        if store_rows:
            points, labels, weights = subset.table.numbers, subset.labels, subset.weights
        else:
            aggregate = _aggregate_numeric_labels if subset.is_regression else _aggregate_rows
            points, labels, weights = aggregate(subset, task.seed)
            neighbor_count = math.ceil(neighbor_count / MIN_CLUSTER_SIZE) + 1
        predictor = NeighborsPredictor(
            points,
            labels,
            weights,
            np.empty(0) if subset.is_regression else subset.class_weights / subset.weights.sum(),
            min(neighbor_count, max(1, len(points) // 3)),
            params["distance_power"],
            DISTANCE_OFFSET,
            PRIOR_WEIGHT,
            store_rows,
        )
        yield Checkpoint(lambda: predictor)


def _aggregate_numeric_labels(
    dataset: Dataset, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the centroid, the mean label and the total weight of each cluster."""
    rng = np.random.default_rng(seed)
    clustering = cluster_rows(dataset.table.numbers, np.zeros(len(dataset), np.intp), rng)
    indices = clustering.cluster_indices
    mixing_weights = dataset.weights * sample_mixing_weights(len(dataset), rng)
    sums = np.bincount(indices, mixing_weights * dataset.labels)
    labels = sums / np.bincount(indices, mixing_weights)
    return clustering.centroids, labels, np.bincount(indices, dataset.weights)


def _aggregate_rows(dataset: Dataset, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the centroid, the label and the total weight for each class in each cluster."""
    clustering = cluster_rows(dataset.table.numbers, dataset.labels, np.random.default_rng(seed))
    pairs = clustering.cluster_indices * dataset.n_classes + dataset.labels
    pairs, pair_indices = np.unique(pairs, return_inverse=True)
    cluster_indices, labels = np.divmod(pairs, dataset.n_classes)
    return clustering.centroids[cluster_indices], labels, np.bincount(pair_indices, dataset.weights)
