from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import TimeSeriesSplit
from support import WORDS, make_training_data

from metaml.preprocessing import InputRequirements, apply_steps, fit_preprocessing
from metaml.preprocessing._distances import GaussianKernel
from metaml.preprocessing._features import compute_kernel_whitening, fit_arithmetic_features
from metaml.preprocessing._target_encoding import SMOOTHING, fit_target_encoding

TREE_REQUIREMENTS = InputRequirements(supports_missing=True, requires_scaling=False)
DEFAULT_PARAMS = {
    "encoding": "one_hot",
    "imputation": "median",
    "scaling": "standard",
    "features": "none",
    "balancing": "none",
}


def test_target_encoding_is_the_smoothed_lift_of_a_level():
    X = pd.DataFrame({"c": list("aaaabbccdd")})
    dataset = make_training_data(X, [1, 1, 1, 0, 0, 0, 0, 1, 0, 0]).dataset
    step, _ = fit_target_encoding(dataset, crosses=False)
    lifts = step.transform(dataset.table).numbers[:, 0]
    assert lifts[0] == pytest.approx((3 - 4 * 0.4) / (4 + SMOOTHING))
    assert lifts[4] == pytest.approx((0 - 2 * 0.4) / (2 + SMOOTHING))
    unseen = replace(dataset.table, categories=np.full((10, 1), -1, dtype=np.int32))
    assert not step.transform(unseen).numbers.any()


def make_frame_with_random_labels(row_count=1500):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: pd.Categorical(rng.integers(0, 400, row_count)) for name in "ab"})
    X["note"] = [
        " ".join([*rng.choice(WORDS, 3), f"rare{rng.integers(500)}"]) for _ in range(row_count)
    ]
    return X, rng.integers(0, 2, row_count)


@pytest.mark.parametrize("encoding", ["target", "crosses"])
def test_target_encoding_does_not_leak_labels(encoding):
    dataset = make_training_data(*make_frame_with_random_labels()).dataset
    result = fit_preprocessing(
        dataset, TREE_REQUIREMENTS, DEFAULT_PARAMS | {"encoding": encoding}, seed=0
    )

    def compute_max_auc_deviation(numbers):
        return max(abs(roc_auc_score(dataset.labels, column) - 0.5) for column in numbers.T)

    assert compute_max_auc_deviation(result.table.numbers) < 0.08
    assert compute_max_auc_deviation(apply_steps(result.steps, dataset.table).numbers) > 0.25


def test_rows_are_not_encoded_from_their_own_group_or_from_the_future():
    X, y = make_frame_with_random_labels()
    groups = np.arange(len(y)) % 30

    def encode_rows(labels, **options):
        return fit_target_encoding(make_training_data(X, labels, **options).dataset, True)[
            1
        ].numbers[:, :4]

    flipped = np.where(groups == 3, 1 - y, y)
    before, after = encode_rows(y, groups=groups), encode_rows(flipped, groups=groups)
    np.testing.assert_allclose(after[groups == 3], before[groups == 3], atol=1e-6)
    assert not np.allclose(after, before)

    flipped = np.where(np.arange(len(y)) >= 900, 1 - y, y)
    before, after = (
        encode_rows(y, cv=TimeSeriesSplit(3)),
        encode_rows(flipped, cv=TimeSeriesSplit(3)),
    )
    np.testing.assert_allclose(after[:1050], before[:1050], atol=1e-6)
    assert not np.allclose(after, before)


def test_imputation_scaling_and_one_hot_match_known_values():
    X = pd.DataFrame({"n": [1.0, 3.0, np.nan, 8.0, 3.0, 3.0], "c": list("xyxyxx")})
    numbers = fit_preprocessing(
        make_training_data(X, [0, 1] * 3).dataset, InputRequirements(), DEFAULT_PARAMS, seed=0
    ).table.numbers
    filled, indicator = np.array([1, 3, 3, 8, 3, 3]), np.eye(6)[2]
    expected = [(v - v.mean()) / v.std() for v in (filled, indicator)] + [
        X["c"] == "x",
        X["c"] == "y",
    ]
    np.testing.assert_allclose(numbers, np.column_stack(expected), rtol=1e-5)


def test_arithmetic_features_include_the_predictive_ratio():
    X = np.random.default_rng(0).lognormal(size=(800, 15))
    dataset = make_training_data(X, X[:, 3] / X[:, 11] > 2).dataset
    features = fit_arithmetic_features(dataset).combine_columns(dataset.table.numbers)
    assert np.isclose(features, (X[:, 3] / X[:, 11])[:, None], rtol=1e-5).all(axis=0).any()


def test_nystroem_features_reproduce_the_kernel_on_their_landmarks():
    landmarks = np.random.default_rng(0).normal(size=(30, 4))
    kernel = GaussianKernel(landmarks, 0.5)(landmarks)
    assert kernel[0, 1] == pytest.approx(np.exp(-0.5 * np.sum((landmarks[0] - landmarks[1]) ** 2)))
    features = kernel @ compute_kernel_whitening(landmarks, 0.5)
    np.testing.assert_allclose(features @ features.T, kernel, atol=2e-3)
