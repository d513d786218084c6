import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from support import make_training_data

from metaml._core.clock import Deadline
from metaml.learners import BUILT_IN, TrainingContext, resolve_learners

rng = np.random.default_rng(0)
y = np.arange(900) % 3
X = (rng.normal(size=(900, 3)) * (1 + y[:, None] / 2) + np.eye(3)[y]).astype(np.float32)
DATASET = make_training_data(X, y).dataset


def predict_with_builtin(family, params, dataset=DATASET):
    *_, last = resolve_learners([family])[family].train(
        params, TrainingContext(dataset, None, 0, 1, Deadline(None))
    )
    return last.freeze().predict_proba(dataset.table)


@pytest.mark.parametrize(
    ("family", "params", "reference_estimator"),
    [
        ("logistic_regression", {"C": 0.05}, LogisticRegression(C=0.05, tol=1e-8)),
        ("naive_bayes", {"smoothing": 1e-9}, GaussianNB()),
        (
            "discriminant_analysis",
            {"boundary": "linear", "shrinkage": 0},
            LinearDiscriminantAnalysis(),
        ),
        (
            "discriminant_analysis",
            {"boundary": "quadratic", "shrinkage": 0, "pooling": 0},
            QuadraticDiscriminantAnalysis(),
        ),
        (
            "nearest_neighbours",
            {"n_neighbors": 100, "distance_power": 0},
            KNeighborsClassifier(100),
        ),
    ],
)
def test_probabilities_agree(family, params, reference_estimator):
    np.testing.assert_allclose(
        predict_with_builtin(family, params),
        reference_estimator.fit(X, y).predict_proba(X),
        atol=0.01,
    )


def test_svm_decision_boundary_matches_libsvm():
    rings = np.linalg.norm(X, axis=1) > 2.5
    proba = predict_with_builtin(
        "svm", {"C": 10.0, "relative_gamma": 1.0}, make_training_data(X, rings).dataset
    )
    assert np.mean(proba.argmax(axis=1) == SVC(C=10).fit(X, rings).predict(X)) > 0.98


def test_a_time_limited_booster_raises_its_learning_rate():
    def measure_mean_learning_rate(max_rounds):
        ticks = iter(range(10**6))
        task = TrainingContext(
            DATASET, DATASET.table, 0, 1, Deadline(max_rounds, clock=lambda: next(ticks))
        )
        params = {"learning_rate": 0.02, "bin_scale": 1.0, "min_data_in_leaf": 20, "num_leaves": 15}
        checkpoints = BUILT_IN["lightgbm"].train(params, task)
        return next(c.settled["distance"] / c.step for c in checkpoints if c.step > 20)

    assert measure_mean_learning_rate(10**6) == pytest.approx(0.02)
    assert measure_mean_learning_rate(150) > 0.1
