"""Training rows are stored only if `store_rows` or `learners` permits it."""

import pickle
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import make_classifier, make_training_data
from support.training import train_on_all_rows

from metaml import load
from metaml.knowledge import KnowledgeBase
from metaml.learners import BUILT_IN, _registry, holds_training_rows, resolve_learners
from metaml.search import SearchSpace

COLUMN_COUNT = 24
y = np.arange(120) % 2
X = np.random.default_rng(0).normal(size=(120, COLUMN_COUNT)) + 0.5 * y[:, None] - 0.25
SPACE = SearchSpace(BUILT_IN)


def standardize_rows(rows):
    rows = rows - rows.mean(axis=1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-30)


def find_rows(payload, rows=X):
    """Return the indices of `rows` that consecutive floats at any byte offset correlate with.

    The columns of X share one distribution, so any scaling keeps a row's correlation near 1.
    """
    found = set()
    for dtype in map(np.dtype, ("f4", "f8")):
        for offset in range(dtype.itemsize):
            count = (len(payload) - offset) // dtype.itemsize
            values = np.frombuffer(payload, dtype, count, offset)
            windows = np.lib.stride_tricks.sliding_window_view(values, COLUMN_COUNT)
            with np.errstate(invalid="ignore"):
                windows = windows[(np.abs(windows) < 20).all(axis=1)].astype(float)
            correlations = standardize_rows(windows) @ standardize_rows(rows).T
            found.update(np.nonzero(correlations > 0.96)[1].tolist())
    return found


def read_payload(*paths):
    payload = b""
    for path in paths:
        with zipfile.ZipFile(path) as archive:
            payload += b"".join(map(archive.read, archive.namelist()))
    return payload


def fit_pipeline(learner, changes=None, dataset=None):
    dataset = dataset or make_training_data(X, y).dataset
    params = SPACE.get_default_candidate(learner.name, changes).params
    return train_on_all_rows(learner, params, dataset).pipeline


@pytest.mark.parametrize("store_rows", [False, True])
@pytest.mark.parametrize("family", ["svm", "nearest_neighbours"])
def test_saved_state_contains_rows_only_with_store_rows(family, store_rows, tmp_path, monkeypatch):
    monkeypatch.setattr(_registry, "DEFAULT_LEARNERS", (BUILT_IN[family],))
    options = {"checkpoint": tmp_path / "checkpoint", "warm_start": True, "max_trials": 1}
    model = make_classifier(learners=None, store_rows=store_rows, **options).fit(X, y)
    model.save(tmp_path / "model")
    base = KnowledgeBase()
    base.remember(model, weights=True)
    base.save(tmp_path / "base")
    payloads = {
        "model": read_payload(tmp_path / "model"),
        "pickle": pickle.dumps(model),
        "checkpoint": read_payload(*tmp_path.glob("checkpoint/**/*.zip")),
        "knowledge base": read_payload(tmp_path / "base"),
    }
    for name, payload in payloads.items():
        row_count = len(find_rows(payload))
        assert row_count > 100 if store_rows else row_count == 0, name


@pytest.mark.parametrize(
    ("learners", "store_rows", "family", "expected"),
    [
        (None, False, "logistic_regression", False),
        (None, False, "svm", False),
        (None, True, "logistic_regression", True),
        (["svm", "logistic_regression"], False, "logistic_regression", False),
        (["svm", "logistic_regression"], False, "svm", True),
        (["nearest_neighbours"], False, "nearest_neighbours", True),
    ],
)
def test_kernel_features_follow_the_permission_of_their_family(
    learners, store_rows, family, expected
):
    learner = resolve_learners(learners, store_rows)[family]
    pipeline = fit_pipeline(learner, {"features": "kernel"})
    assert bool(find_rows(pickle.dumps(pipeline))) == holds_training_rows(pipeline) == expected
    assert learner.input_requirements.store_rows == expected
    assert not BUILT_IN[family].input_requirements.store_rows


@pytest.mark.parametrize("case", ["one row", "two rows", "copies", "dominant weight"])
@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("svm", None),
        ("nearest_neighbours", None),
        ("discriminant_analysis", {"boundary": "quadratic"}),
    ],
)
def test_rare_or_dominant_rows_are_not_stored(family, changes, case):
    rows, labels, weights = X, y.copy(), np.ones(len(y))
    if case == "dominant weight":
        weights[0] = 1e6
    else:
        labels[: 1 + (case == "two rows")] = 2
    dataset = make_training_data(rows, np.arange(len(y)) % 3).dataset
    dataset = replace(dataset, labels=labels, weights=weights)
    if case == "copies":
        dataset = dataset.take(np.r_[np.arange(len(y)), np.zeros(9, int)])
    assert not find_rows(pickle.dumps(fit_pipeline(BUILT_IN[family], changes, dataset)))


def test_naive_bayes_parameters_do_not_determine_a_class_of_one_row():
    dataset = make_training_data(X, np.arange(len(y)) % 3).dataset
    predictor = fit_pipeline(
        BUILT_IN["naive_bayes"], dataset=replace(dataset, labels=np.r_[2, y[1:]])
    ).predictor
    means = predictor.linear.weights / (-2 * predictor.square_weights)
    assert not find_rows(means.T.tobytes())


def test_version_1_neighbors_and_landmarks_are_marked_as_rows():
    path = Path(__file__).parents[1] / "storage/fixtures/version-1/model.metaml"
    for member in load(path).ensemble_.members:
        expected = (
            member.learner in ("svm", "nearest_neighbours") or member.params["features"] == "kernel"
        )
        assert {holds_training_rows(pipeline) for pipeline in member.pipelines} == {expected}


@pytest.mark.parametrize("family", ["svm", "nearest_neighbours"])
def test_centroids_resolve_a_checkerboard(family):
    points = np.random.default_rng(0).uniform(0, 3, (1200, 2))
    dataset = make_training_data(points, points.astype(int).sum(axis=1) % 2).dataset
    changes = {"C": 30.0, "relative_gamma": 2.5} if family == "svm" else None
    pipeline = fit_pipeline(BUILT_IN[family], changes, dataset.take(np.arange(800)))
    test = dataset.take(np.arange(800, 1200))
    assert np.mean(pipeline.predict(test.table).argmax(axis=1) == test.labels) > 0.87
