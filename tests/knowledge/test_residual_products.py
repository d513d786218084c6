from types import SimpleNamespace

import numpy as np
import pytest

from metaml.knowledge import compute_pairwise_distances
from metaml.knowledge._residual_products import ResidualProducts


@pytest.mark.parametrize("seed", range(5))
def test_products_equal_those_of_the_residual_vectors(seed):
    rng = np.random.default_rng(seed)
    residuals = [rng.normal(size=(count, 30)) / 6 for count in rng.integers(2, 9, size=4)]
    records = [
        SimpleNamespace(
            brier_scores=(vectors**2).sum(axis=1), distances=compute_pairwise_distances(vectors)
        )
        for vectors in residuals
    ]
    indices = np.array([rng.integers(len(vectors), size=6) for vectors in residuals])
    products = ResidualProducts(records, indices)
    for candidate_index in (0, 3, -1):
        expected = [
            vectors[row] @ vectors[row[candidate_index]]
            for vectors, row in zip(residuals, indices, strict=True)
        ]
        # Distances are stored as float16.
        np.testing.assert_allclose(products.get_products(candidate_index), expected, atol=2e-3)
