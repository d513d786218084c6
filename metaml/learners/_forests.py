"""Random forest, extra trees and a single tree: trained by scikit-learn, stored as arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from ConfigSpace import Categorical, ConfigurationSpace, Float, Integer
from scipy.sparse import csr_matrix
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from metaml._core.trials import Params, Shape
from metaml.data import Table, split_row_chunks
from metaml.learners._base import ALL_TASKS, Capabilities, Checkpoint, Learner, TrainingContext
from metaml.objectives.classification import expand_class_columns
from metaml.preprocessing import InputRequirements

MAX_NODES = 1_000_000
MIN_TREES = 12
# Tree levels traversed between checks for rows that have reached a leaf.
LEAF_CHECK_INTERVAL = 4
PRIOR_WEIGHT = 0.05
# A regression leaf averages at least this many rows, so that it does not store one row's label.
MIN_REGRESSION_LEAF_ROWS = 3


@dataclass(frozen=True)
class ForestPredictor:
    """All trees' nodes in one sequence. A leaf is its own child."""

    roots: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray  # left and right, interleaved
    leaf_values: csr_matrix  # nodes by outputs: class probabilities, or the mean label
    prior: np.ndarray
    prior_weight: float = PRIOR_WEIGHT  # in trees

    @property
    def cost(self) -> float:
        return 9 * len(self.roots) * np.log2(len(self.features) / len(self.roots))

    def predict(self, table: Table) -> np.ndarray:
        return self._sum_leaf_values(table) / len(self.roots)

    def predict_proba(self, table: Table) -> np.ndarray:
        return _smooth_votes(self._sum_leaf_values(table), self.prior, self.prior_weight)

    def _sum_leaf_values(self, table: Table) -> np.ndarray:
        tree_count = len(self.roots)
        parts = []
        for rows in split_row_chunks(len(table), 40 * tree_count):
            leaves = self._find_leaves(table.numbers[rows])
            starts = np.arange(0, leaves.size + 1, tree_count)
            shape = (len(leaves), len(self.features))
            votes = csr_matrix((np.ones(leaves.size), leaves.ravel(), starts), shape)
            parts.append(votes.astype(np.float32) @ self.leaf_values)
        return np.vstack([part.toarray() for part in parts], dtype=np.float64)

    def _find_leaves(self, numbers: np.ndarray) -> np.ndarray:
        row_count, column_count = numbers.shape
        values = numbers.ravel()
        leaves = np.repeat(self.roots, row_count)
        active_indices, nodes = np.arange(len(leaves)), leaves
        starts = active_indices % row_count * column_count
        while len(active_indices):
            for _ in range(LEAF_CHECK_INTERVAL):
                right = values.take(starts + self.features.take(nodes)) > self.thresholds.take(
                    nodes
                )
                nodes = self.children.take(2 * nodes + right)
            leaves[active_indices] = nodes
            internal_indices = np.flatnonzero(self.children.take(2 * nodes) != nodes)
            active_indices, nodes, starts = (
                active_indices.take(internal_indices),
                nodes.take(internal_indices),
                starts.take(internal_indices),
            )
        return leaves.reshape(-1, row_count).T


class RandomForest(Learner):
    name = "random_forest"
    capabilities = Capabilities(
        InputRequirements(requires_scaling=False), tasks=ALL_TASKS, supports_monotonic_cst=True
    )
    splitter = "best"
    tree_count = 50
    bootstrap = True

    def space(self) -> ConfigurationSpace:
        if self.is_regression:
            return _create_space((0.3, 0.85), (MIN_REGRESSION_LEAF_ROWS, 64, 3))
        return _create_space((0.3, 0.6), (1, 64, 2), ["gini", "entropy"])

    def estimate_min_seconds(self, params: Params, shape: Shape) -> float:
        depth = np.log2(2 + shape.row_count / params["min_samples_leaf"])
        seconds_per_value = 4e-8 if self.splitter == "best" else 1.2e-8
        value_count = shape.row_count * depth * shape.column_count ** params["feature_power"]
        tree_seconds = 4e-4 + value_count * seconds_per_value * (1 + shape.output_count / 20)
        return min(self.tree_count, MIN_TREES) * tree_seconds

    def estimate_seconds(self, params: Params, shape: Shape) -> float:
        return max(1, self.tree_count / MIN_TREES) * self.estimate_min_seconds(params, shape)

    def train(self, params: Params, task: TrainingContext) -> Iterator[Checkpoint]:
        train, numbers = task.train, task.train.table.numbers
        columns = np.asfortranarray(numbers)
        tree_class = DecisionTreeRegressor if train.is_regression else DecisionTreeClassifier
        min_leaf_rows = MIN_REGRESSION_LEAF_ROWS if train.is_regression else 1
        options = {
            "splitter": self.splitter,
            "criterion": "squared_error" if train.is_regression else params["criterion"],
            "max_features": round(numbers.shape[1] ** params["feature_power"]),
            "min_samples_leaf": min(
                params["min_samples_leaf"], max(min_leaf_rows, len(train) // 10)
            ),
            "random_state": (rng := np.random.RandomState(task.seed)),
        }
        if train.constraints and np.ptp(train.labels):  # scikit-learn needs both classes
            options["monotonic_cst"] = train.pad_directions(numbers.shape[1])
        trees: list[Any] = []
        while len(trees) < self.tree_count and sum(tree.node_count for tree in trees) < MAX_NODES:
            if trees and task.deadline.estimate_remaining_steps(len(trees)) < 1 + len(trees) / 10:
                break  # reserve the remaining time for prediction and for building the predictor
            weights = train.weights
            if self.bootstrap:
                bootstrap_indices = rng.randint(len(train), size=len(train))
                weights = weights * np.bincount(bootstrap_indices, minlength=len(train))
            with config_context(skip_parameter_validation=True, assume_finite=True):
                estimator = tree_class(**options)
                trees.append(estimator.fit(columns, train.labels, weights, check_input=False).tree_)
            if task.deadline.is_expired:
                break
        if train.is_regression:
            output_indices, prior = np.zeros(1, np.intp), np.zeros(1)
        else:
            output_indices, prior = estimator.classes_, train.class_weights / train.weights.sum()
        predictions = None
        if task.valid is not None:
            valid = np.ascontiguousarray(task.valid.numbers)
            sums = np.asarray(sum(tree.predict(valid) for tree in trees))
            if train.is_regression:
                predictions = sums / len(trees)
            else:
                votes = expand_class_columns(sums, output_indices, train.n_classes)
                predictions = _smooth_votes(votes, prior, PRIOR_WEIGHT)
        yield Checkpoint(lambda: _flatten_trees(trees, output_indices, prior), predictions)


class ExtraTrees(RandomForest):
    name = "extra_trees"
    splitter = "random"
    bootstrap = False


class DecisionTree(RandomForest):
    name = "decision_tree"
    tree_count = 1
    bootstrap = False

    def space(self) -> ConfigurationSpace:
        if self.is_regression:
            return _create_space((0.7, 1.0), (MIN_REGRESSION_LEAF_ROWS, 200, 10))
        return _create_space((0.7, 1.0), (1, 200, 10), ["entropy", "gini"])


def _create_space(
    feature_power: tuple[float, float],
    leaf_rows: tuple[int, int, int],
    criteria: list[str] | None = None,
) -> ConfigurationSpace:
    """`feature_power` is (minimum, default), and `leaf_rows` is (minimum, maximum, default)."""
    space = ConfigurationSpace()
    space.add(
        # Features tried at a split, as a power of their number: 0.5 is the square root.
        Float("feature_power", (feature_power[0], 1.0), default=feature_power[1]),
        Integer("min_samples_leaf", leaf_rows[:2], default=leaf_rows[2], log=True),
    )
    if criteria:
        space.add(Categorical("criterion", criteria))
    return space


def _smooth_votes(votes: np.ndarray, prior: np.ndarray, prior_weight: float) -> np.ndarray:
    """Add `prior_weight` votes for the prior, so that no class has probability zero."""
    return (votes + prior_weight * prior) / (votes.sum(axis=1, keepdims=True) + prior_weight)


def _flatten_trees(
    trees: list[Any], output_indices: np.ndarray, prior: np.ndarray
) -> ForestPredictor:
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    left = np.concatenate([tree.children_left for tree in trees])
    right = np.concatenate([tree.children_right for tree in trees])
    is_leaf = left < 0
    children = np.column_stack([left, right]) + np.repeat(roots, sizes)[:, None]
    children[is_leaf] = np.flatnonzero(is_leaf)[:, None]
    values = np.concatenate([tree.value[:, 0] for tree in trees], dtype=np.float32)
    nodes, outputs = np.nonzero(values * is_leaf[:, None])
    # Rounding down keeps every float32 value on its side of the threshold.
    exact = np.concatenate([tree.threshold for tree in trees])
    rounded = exact.astype(np.float32)
    return ForestPredictor(
        roots.astype(np.int32),
        np.concatenate([tree.feature for tree in trees]).clip(0).astype(np.int16),
        np.where(rounded > exact, np.nextafter(rounded, -np.inf), rounded),
        children.ravel().astype(np.int32),
        csr_matrix(
            (values[nodes, outputs], (nodes, output_indices[outputs])),
            (len(left), len(prior)),
        ),
        prior,
    )
