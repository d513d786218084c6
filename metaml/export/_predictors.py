"""Converters of linear, kernel, neighbor and Gaussian models."""

import numpy as np

from metaml.export._graph import Value, take_rows
from metaml.export._registry import register_converter
from metaml.export._steps import compute_gaussian_kernel, compute_squared_distances
from metaml.export._table import GraphTable
from metaml.learners._discriminant import QuadraticPredictor
from metaml.learners._linear import LinearPredictor
from metaml.learners._naive_bayes import NaiveBayesPredictor
from metaml.learners._neighbors import NeighborsPredictor
from metaml.learners._svm import KernelPredictor
from metaml.objectives.classification import normalize_rows, softmax


@register_converter("LinearPredictor")
def _convert_linear(model: LinearPredictor, table: GraphTable, is_regression: bool) -> Value:
    scores = _compute_linear_scores(model, table)
    return scores if is_regression else softmax(scores)


def _compute_linear_scores(model: LinearPredictor, table: GraphTable) -> Value:
    features = np.hstack([table.numbers, table.sparse])
    weights, one_hot_weights = np.split(model.weights, [features.shape[1]])
    scores = features @ weights + model.intercepts
    if table.one_hot_indices is None:
        return scores
    one_hot_weights = np.pad(one_hot_weights, ((0, 1), (0, 0)))  # the index -1 selects zeros
    return scores + take_rows(one_hot_weights, table.one_hot_indices).sum(axis=1)


@register_converter("NaiveBayesPredictor")
def _convert_naive_bayes(model: NaiveBayesPredictor, table: GraphTable, _: bool) -> Value:
    scores = _compute_linear_scores(model.linear, table)
    scores = scores + np.square(table.numbers) @ model.square_weights
    return softmax(model.inverse_temperature * scores)


@register_converter("QuadraticPredictor")
def _convert_quadratic(model: QuadraticPredictor, table: GraphTable, _: bool) -> Value:
    distances = [
        np.square((table.numbers - mean) @ whitening).sum(axis=1, keepdims=True)
        for mean, whitening in zip(model.means, model.whitenings, strict=True)
    ]
    return softmax(model.inverse_temperature * (model.intercepts - np.hstack(distances) / 2))


@register_converter("KernelPredictor")
def _convert_kernel(model: KernelPredictor, table: GraphTable, is_regression: bool) -> Value:
    kernel = compute_gaussian_kernel(table.numbers, model.landmarks, model.gamma)
    margins = kernel @ model.coefficients + model.intercepts
    return margins if is_regression else softmax(model.margin_scale * margins)


@register_converter("NeighboursPredictor")
def _convert_neighbors(model: NeighborsPredictor, table: GraphTable, is_regression: bool) -> Value:
    """Every point that ties with the farthest neighbor is a neighbor too."""
    distances = compute_squared_distances(table.numbers, model.points) + model.distance_offset
    distances = distances.astype(np.float32)
    count = int(model.n_neighbors)
    nearest = distances.apply("TopK", [count], shape=(1, count), output_count=2, largest=0)
    is_neighbor = distances <= nearest.max(axis=1, keepdims=True)
    distance_weights = np.exp(np.log(distances.astype(np.float64)) * (-model.distance_power / 2))
    weights = distance_weights * is_neighbor * model.weights
    if is_regression:
        return weights @ model.labels[:, None] / weights.sum(axis=1, keepdims=True)
    indicators = weights.graph.to_tensor(model.labels[:, None]) == np.arange(len(model.prior))
    vote_fractions = normalize_rows(weights @ indicators)
    return normalize_rows(vote_fractions * count + model.prior_weight * model.prior)
