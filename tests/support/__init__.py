"""Factories for the tables and estimators that many tests share."""

import time

import numpy as np
import pandas as pd
from scipy.special import expit

from metaml import MetaAutoClassifier, MetaAutoRegressor
from metaml._core.validation import check_sample_weight, encode_groups
from metaml.data import DataOptions, FitInputs, build_training_data, to_source
from metaml.objectives.classification import encode_labels

WORDS = [f"word{number}" for number in range(60)]


def make_classifier(**options):
    """Return a fast classifier with `time_budget=None`, so that its result is deterministic."""
    defaults = {
        "time_budget": None,
        "max_trials": 2,
        "learners": ["lightgbm", "logistic_regression"],
        "knowledge_base": None,
        "cv": 3,
        "n_jobs": 1,
        "random_state": 0,
    }
    return MetaAutoClassifier(**defaults | options)


def make_blobs(row_count=150, n_classes=2, column_count=4, seed=0):
    """Return slightly overlapping Gaussian classes. Only the first two columns are informative."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(row_count) % n_classes
    X = rng.normal(size=(row_count, column_count))
    angles = 2 * np.pi * (y + 0.125) / n_classes
    X[:, :2] += 0.8 * n_classes * np.column_stack([np.cos(angles), np.sin(angles)])
    return X, y


def make_mixed_frame(row_count=240, n_classes=2, seed=0):
    """Return number, category, boolean, date and text columns, with missing values."""
    X, y = make_blobs(row_count, n_classes, 3, seed)
    rng = np.random.default_rng(seed + 1)
    frame = pd.DataFrame(X, columns=["a", "b", "noise"])
    frame["count"] = rng.integers(0, 6, row_count)
    frame["color"] = np.array(["red", "green", "blue", "gray", "pink"])[
        (y + rng.integers(0, 3, row_count)) % 5
    ]
    frame["shop"] = pd.Categorical(rng.integers(0, 50, row_count))
    frame["member"] = rng.random(row_count) < 0.5
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(
        rng.integers(0, 900, row_count), "D"
    )
    frame["note"] = [" ".join(rng.choice(WORDS, 5)) for _ in range(row_count)]
    for name in ("noise", "color", "day", "note"):
        frame[name] = frame[name].mask(rng.random(row_count) < 0.1)
    return frame, y


def make_logistic_table(row_count, seed, intercept=0.0, column_count=4):
    """Return X, y and the true P(y = 1), which is logistic in the first two columns."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, column_count))
    probabilities = expit(1.5 * X[:, 0] - X[:, 1] + intercept)
    return X, (rng.random(row_count) < probabilities).astype(int), probabilities


def make_training_data(X, y, sample_weight=None, groups=None, cv="auto"):
    source, (classes, labels) = to_source(X), encode_labels(y)
    weights, group_ids = check_sample_weight(sample_weight, len(y)), encode_groups(groups, len(y))
    inputs = FitInputs(source, labels, labels, len(classes), weights, group_ids, y, groups)
    return build_training_data(inputs, DataOptions(cv))


def wait_until(condition, timeout_seconds=60):
    """Poll `condition` until it is truthy or the timeout expires, and return its last value."""
    deadline = time.monotonic() + timeout_seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def make_regressor(**options):
    """Without a clock, so that a test gives one result on any machine."""
    defaults = make_classifier(learners=["lightgbm", "ridge"]).get_params(deep=False)
    shared_names = MetaAutoRegressor().get_params().keys() - {"scoring"}
    defaults = {name: defaults[name] for name in shared_names}
    return MetaAutoRegressor(**defaults | options)


def make_regression(row_count=400, noise=0.3, seed=0):
    """Return features, noisy targets, and the targets' conditional means."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 4))
    means = 2 * X[:, 0] + np.sin(2 * X[:, 1])
    return X, means + noise * rng.normal(size=row_count), means
