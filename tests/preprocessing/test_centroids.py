from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from support import make_training_data

from metaml.preprocessing import cluster_rows, compute_class_mean_weights
from metaml.preprocessing._features import fit_projection
from metaml.preprocessing._target_encoding import fit_target_encoding


@pytest.mark.parametrize("seed", range(12))
def test_every_centroid_averages_five_distinct_rows_and_equals_none(seed):
    rng = np.random.default_rng(seed)
    row_count = int(rng.choice([30, 200, 1500]))
    rows = rng.integers(-3, 4, (row_count, 5)) if seed % 2 else rng.normal(size=(row_count, 5))
    labels = rng.geometric(0.5, row_count) - 1  # the last classes have one or two rows
    indices = np.repeat(np.arange(row_count), rng.choice([1, 1, 8], row_count))
    rows, labels = rows[indices].astype(np.float32), labels[indices]
    clustering = cluster_rows(rows, labels, rng)
    for index, centroid in enumerate(clustering.centroids):
        members = np.unique(rows[clustering.cluster_indices == index], axis=0)
        assert len(members) >= 5
        assert (members.min(axis=0) - 1e-5 <= centroid).all()
        assert (centroid <= members.max(axis=0) + 1e-5).all()
    assert cdist(clustering.centroids, rows).min() > 0.01


def test_separated_groups_become_clusters():
    rng = np.random.default_rng(0)
    groups = rng.permutation(50) % 10
    rows = (10 * np.eye(10)[groups] + rng.normal(0, 0.1, (50, 10))).astype(np.float32)
    clustering = cluster_rows(rows, np.zeros(50, int), rng)
    np.testing.assert_allclose(
        clustering.centroids[clustering.cluster_indices], 10 * np.eye(10)[groups], atol=0.3
    )


def test_an_outlier_barely_moves_its_centroid():
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal(0, 0.1, (4, 3)), [10, 10, 10]]).astype(np.float32)
    assert np.abs(cluster_rows(rows, np.zeros(5, int), rng).centroids).max() < 0.4


def test_fewer_than_five_distinct_rows_give_only_the_origin():
    rows = np.tile(np.eye(4, dtype=np.float32), (10, 1))
    clustering = cluster_rows(rows, np.arange(40) % 2, np.random.default_rng(0))
    np.testing.assert_array_equal(clustering.centroids, np.zeros((1, 4)))


def test_class_means_are_exact_only_for_large_classes():
    X, y = np.random.default_rng(0).normal(size=(113, 6)), np.repeat([0, 1, 2], [100, 10, 3])
    dataset = make_training_data(X, y).dataset
    dataset = dataset.take(np.arange(111))
    weights = compute_class_mean_weights(dataset).toarray()
    np.testing.assert_allclose(weights[0], (dataset.labels == 0) / 100, rtol=1e-5)
    np.testing.assert_allclose(weights.sum(axis=1), 1, rtol=1e-5)
    assert np.count_nonzero(weights[2]) == 5

    # With equal weights, this difference would be row 100.
    reduced = dataset.take(np.delete(np.arange(111), 100))
    reduced_mean = (compute_class_mean_weights(reduced) @ reduced.table.numbers)[1]
    difference = 10 * weights[1] @ dataset.table.numbers - 9 * reduced_mean
    assert np.linalg.norm(difference - X[100]) > 1


def test_principal_components_of_a_wide_table_span_no_row():
    X = np.random.default_rng(0).normal(size=(20, 200))
    basis = fit_projection(
        make_training_data(X, np.arange(20) % 2).dataset.table, "pca", 1.0, 0
    ).matrix
    centered = X - X.mean(axis=0)
    explained = np.square(centered @ basis).sum(axis=1) / np.square(centered).sum(axis=1)
    assert explained.max() < 0.95


def test_crosses_store_no_pair_that_only_one_row_has():
    frame = pd.DataFrame({"a": list("pq" * 20 + "p"), "b": list("xy" * 20 + "y")})
    dataset = make_training_data(frame, np.arange(41) % 2).dataset
    step, _ = fit_target_encoding(replace(dataset, inner_fold_ids=np.arange(41) % 5), crosses=True)
    assert len(step.keys) == 2
    encoded = step.transform(dataset.table).numbers
    assert encoded[:40].all()
    assert not encoded[40].any()
