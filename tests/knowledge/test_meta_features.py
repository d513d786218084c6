import numpy as np
import pandas as pd
import pytest
from scipy import stats

from metaml.knowledge import (
    meta_features,
)


def test_meta_features_match_known_values():
    numbers = np.array([1.0, 2, 3, 10, 5, 6, 7, np.nan])
    X = pd.DataFrame({"n": numbers, "c": list("aabbccaa"), "d": ["x", "y"] * 3 + ["x", None]})
    features = meta_features(X, [0, 0, 0, 0, 1, 1, 2, 2])
    expected = {
        "rows": 8, "columns": 3, "classes": 3, "class_entropy": 1.5, "class_share_max": 0.5,
        "rows_with_missing": 1, "columns_with_missing": 2, "missing_cells_share": 2 / 24,
        "categorical_per_numeric": 2, "levels_sum": 5, "levels_max": 3,
        "skewness_mean": stats.skew(numbers[:7]), "kurtosis_max": stats.kurtosis(numbers[:7]),
    }  # fmt: skip
    assert features[list(expected)].to_dict() == pytest.approx(expected)


def test_landmarks_distinguish_a_curved_boundary_from_a_linear_one():
    X = np.random.default_rng(0).normal(size=(600, 2))
    linear, curved = meta_features(X, X.sum(axis=1) > 0), meta_features(X, X.prod(axis=1) > 0)
    assert min(linear["landmark_linear"], curved["landmark_nearest"]) > 0.85
    assert curved["landmark_linear"] < 0.25
