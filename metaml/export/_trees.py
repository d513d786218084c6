"""Converters of boosters and forests, through one `TreeEnsemble` node for each model."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, starmap
from typing import Any

import numpy as np
from onnx import helper, numpy_helper
from scipy.sparse import csr_matrix
from scipy.special import logit

from metaml.export._graph import Graph, Value, take_rows
from metaml.export._registry import register_converter
from metaml.export._table import GraphTable
from metaml.learners._forests import ForestPredictor
from metaml.learners._lightgbm import LightGBMPredictor
from metaml.learners._xgboost import XGBoostPredictor
from metaml.objectives.classification import softmax

BRANCH_LEQ, BRANCH_MEMBER = 0, 6
# Some releases of ONNX Runtime read a root as a leaf if its children, a split and a leaf, have
# equal indices. With this offset, the leaf's index is always higher.
UNUSED_LEAF_COUNT = 2
# The bits of LightGBM's decision_type.
IS_CATEGORICAL, DEFAULTS_LEFT, HAS_NAN_BRANCH = 1, 2, 8
# A sparse tensor stores an int64 index beside each float32.
MAX_SPARSE_DENSITY = 1 / 3


@dataclass(frozen=True)
class Tree:
    """Arrays over nodes, with the root first. A row goes left if its value is <= the threshold."""

    children: np.ndarray  # of shape (nodes, 2); negative for a leaf
    features: np.ndarray
    thresholds: np.ndarray
    is_missing_left: np.ndarray
    values: np.ndarray
    output_index: int = 0
    # For each categorical split, the codes that go left.
    left_codes: Mapping[int, Sequence[int]] = field(default_factory=dict)


def _create_constant_tree(value: float, output_index: int) -> Tree:
    """It has one split, because `TreeEnsemble` has no root that is a leaf."""
    children, zeros = np.array([[1, 2], [-1, -1], [-1, -1]]), np.zeros(3, np.intp)
    return Tree(children, zeros, zeros, zeros, np.full(3, value), output_index)


def _sum_trees(trees: Sequence[Tree], features: Value, output_count: int) -> Value:
    """Sum the trees' values by output, in the dtype of `features`."""
    trees = [
        tree
        if tree.children[0, 0] > 0
        else _create_constant_tree(tree.values[0], tree.output_index)
        for tree in trees
    ]
    sizes = [len(tree.children) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    children, columns, thresholds, is_missing_left, values = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("children", "features", "thresholds", "is_missing_left", "values")
    )
    is_leaf = children[:, 0] < 0
    is_split = ~is_leaf
    left, right = (children + np.repeat(roots, sizes)[:, None])[is_split].T
    new_indices = np.where(is_leaf, UNUSED_LEAF_COUNT + np.cumsum(is_leaf), np.cumsum(is_split)) - 1
    leaves = np.pad(np.flatnonzero(is_leaf), (UNUSED_LEAF_COUNT, 0))
    modes = np.full(len(children), BRANCH_LEQ, np.uint8)
    members: list[float] = []
    for root, tree in zip(roots, trees, strict=True):
        for node, codes in sorted(tree.left_codes.items()):
            modes[root + node] = BRANCH_MEMBER
            members += [*(codes or [-1]), np.nan]  # NaN ends a set, which must not be empty
    floats = {"nodes_splits": thresholds[is_split], "leaf_weights": values[leaves]}
    floats |= {"membership_values": np.array(members)} if members else {}
    return features.apply(
        "TreeEnsemble",
        shape=(1, output_count),
        n_targets=output_count,
        tree_roots=new_indices[roots],
        nodes_modes=numpy_helper.from_array(modes[is_split]),
        nodes_featureids=columns[is_split],
        nodes_missing_value_tracks_true=is_missing_left[is_split],
        nodes_truenodeids=new_indices[left],
        nodes_trueleafs=is_leaf[left],
        nodes_falsenodeids=new_indices[right],
        nodes_falseleafs=is_leaf[right],
        leaf_targetids=np.repeat([tree.output_index for tree in trees], sizes)[leaves],
        **{name: numpy_helper.from_array(a.astype(features.dtype)) for name, a in floats.items()},
    )


def _apply_link(scores: Value, is_regression: bool, uses_log_link: bool) -> Value:
    if is_regression:
        return np.exp(scores) if uses_log_link else scores
    return softmax(scores if scores.shape[1] > 1 else np.hstack([0 * scores, scores]))


@register_converter("LightGBMPredictor")
def _convert_lightgbm(model: LightGBMPredictor, table: GraphTable, is_regression: bool) -> Value:
    header, *sections = (
        dict(line.split("=", 1) for line in section.splitlines() if "=" in line)
        for section in model.model.decode().partition("\nend of trees")[0].split("\nTree=")
    )
    output_count = int(header["num_tree_per_iteration"])
    trees = [_read_lightgbm_tree(s, index % output_count) for index, s in enumerate(sections)]
    features = table.to_dense().astype(np.float64)
    scores = _sum_trees(trees or [_create_constant_tree(0.0, 0)], features, output_count)
    uses_log_link = header.get("objective", "").startswith(("poisson", "tweedie"))
    return _apply_link(scores, is_regression, uses_log_link)


def _read_lightgbm_tree(fields: dict[str, str], output_index: int) -> Tree:
    def read_array(name: str, dtype: Any = np.int64) -> np.ndarray:
        return np.array(fields.get(name, "").split(), dtype)

    values, thresholds = read_array("leaf_value", float), read_array("threshold", float)
    kinds, children = (
        read_array("decision_type"),
        np.c_[read_array("left_child"), read_array("right_child")],
    )
    # Without a branch for NaN, LightGBM reads it as 0. In a categorical split it goes right.
    is_missing_left = np.where(kinds & HAS_NAN_BRANCH, kinds & DEFAULTS_LEFT > 0, thresholds >= 0)
    is_missing_left &= kinds & IS_CATEGORICAL == 0
    bitsets = np.split(read_array("cat_threshold", "<u4"), read_array("cat_boundaries")[1:])
    left_codes = {
        node: np.flatnonzero(
            np.unpackbits(bitsets[int(thresholds[node])].view(np.uint8), bitorder="little")
        ).tolist()
        for node in np.flatnonzero(kinds & IS_CATEGORICAL).tolist()
    }
    children = np.where(children < 0, len(kinds) + ~children, children)
    padding = np.zeros(len(values), np.intp)
    return Tree(
        np.vstack([children, np.full((len(values), 2), -1)]),
        np.append(read_array("split_feature"), padding),
        np.append(thresholds, padding),
        np.append(is_missing_left, padding),
        np.append(np.zeros(len(kinds)), values),
        output_index,
        left_codes,
    )


@register_converter("XGBoostPredictor")
def _convert_xgboost(model: XGBoostPredictor, table: GraphTable, is_regression: bool) -> Value:
    learner = json.loads(model._booster.save_raw("json"))["learner"]
    objective, booster = learner["objective"]["name"], learner["gradient_booster"]["model"]
    uses_log_link = objective in ("count:poisson", "reg:tweedie")
    output_count = max(1, int(learner["learner_model_param"]["num_class"]))
    intercepts = np.array(json.loads(learner["learner_model_param"]["base_score"]), np.float32)
    if uses_log_link or objective == "binary:logistic":
        intercepts = np.log(intercepts) if uses_log_link else logit(intercepts)
    # XGBoost sums in float32, starting from the intercept.
    intercepts = np.broadcast_to(intercepts, output_count)
    trees = list(map(_create_constant_tree, intercepts, range(output_count)))
    trees += map(_read_xgboost_tree, booster["trees"], booster["tree_info"])
    scores = _sum_trees(trees, table.to_dense(), output_count)
    return _apply_link(scores, is_regression, uses_log_link).astype(np.float64)


def _read_xgboost_tree(fields: dict[str, Any], output_index: int) -> Tree:
    """XGBoost goes left below the threshold, and right for the codes that a split lists."""
    values = np.array(fields["split_conditions"], np.float32)  # a leaf has its value here
    children = np.column_stack([fields["left_children"], fields["right_children"]])
    is_categorical = np.array(fields["split_type"], bool)
    segments = (fields[f"categories_{name}"] for name in ("nodes", "segments", "sizes"))
    return Tree(
        np.where(is_categorical[:, None], children[:, ::-1], children),
        np.array(fields["split_indices"]),
        np.nextafter(values, -np.inf),
        np.array(fields["default_left"], bool) ^ is_categorical,
        values,
        output_index,
        {
            node: fields["categories"][start : start + size]
            for node, start, size in zip(*segments, strict=True)
            if children[node, 0] >= 0
        },
    )


@register_converter("ForestPredictor")
def _convert_forest(model: ForestPredictor, table: GraphTable, is_regression: bool) -> Value:
    if is_regression:
        trees = _split_forest(model, model.leaf_values.toarray()[:, 0])
        return _sum_trees(trees, table.numbers, 1).astype(np.float64) / len(trees)
    # An ONNX leaf has one value, so each tree outputs the index of its leaf's probabilities.
    hashes = model.leaf_values @ np.random.default_rng(0).random(len(model.prior))
    _, distinct_nodes, value_indices = np.unique(hashes, return_index=True, return_inverse=True)
    trees = _split_forest(model, value_indices)
    trees = [replace(tree, output_index=index) for index, tree in enumerate(trees)]
    indices = _sum_trees(trees, table.numbers, len(trees)).astype(np.int64)
    probabilities = _add_matrix(indices.graph, model.leaf_values[distinct_nodes])
    votes = take_rows(probabilities, indices).sum(axis=1).astype(np.float64)
    vote_counts = votes.sum(axis=1, keepdims=True) + model.prior_weight
    return (votes + model.prior_weight * model.prior) / vote_counts


def _split_forest(model: ForestPredictor, values: np.ndarray) -> list[Tree]:
    children = model.children.reshape(-1, 2)
    children = np.where(children == np.arange(len(children))[:, None], -1, children)
    is_missing_left = np.ones(len(children), bool)
    return [
        Tree(
            children[nodes] - nodes.start,
            model.features[nodes],
            model.thresholds[nodes],
            is_missing_left[nodes],
            values[nodes],
        )
        for nodes in starmap(slice, pairwise([*model.roots, len(children)]))
    ]


def _add_matrix(graph: Graph, matrix: csr_matrix) -> Value:
    """Add a constant, which is sparse in the file if that is smaller."""
    row_count, column_count = matrix.shape
    if matrix.nnz >= MAX_SPARSE_DENSITY * row_count * column_count:
        return graph.to_tensor(matrix.toarray())
    entries = matrix.sorted_indices().tocoo()
    indices = entries.row.astype(np.int64) * column_count + entries.col
    values = numpy_helper.from_array(entries.data, graph.create_name())
    constant = helper.make_sparse_tensor(values, numpy_helper.from_array(indices), matrix.shape)
    return graph.add_node("Constant", [], matrix.dtype, matrix.shape, sparse_value=constant)
