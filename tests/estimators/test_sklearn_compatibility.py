import logging
import pickle
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)
from support import make_blobs, make_classifier, make_mixed_frame

from metaml import MetaAutoClassifier

EXPECTED_FAILURES = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "Weights are not equivalent to repeating rows, as for scikit-learn's forests.",
)

pytestmark = pytest.mark.filterwarnings("ignore:.*target leakage")


@parametrize_with_checks(
    [MetaAutoClassifier(time_budget=None, max_trials=2, random_state=0)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
    xfail_strict=True,
)
def test_scikit_learn_checks(estimator, check):
    if check.func.__name__ in EXPECTED_FAILURES:
        # With a fixed family, the outcome does not depend on what the knowledge base proposes.
        estimator = clone(estimator).set_params(learners=["random_forest"])
    check(estimator)


def test_column_names_are_checked_as_scikit_learn_does():
    check_dataframe_column_names_consistency("MetaAutoClassifier", make_classifier())


def test_grid_search_tunes_the_estimator_in_a_pipeline():
    X, y = make_blobs()
    pipeline = make_pipeline(StandardScaler(), make_classifier())
    search = GridSearchCV(pipeline, {"metaautoclassifier__max_trials": [1, 2]}, cv=2).fit(X, y)
    assert search.best_score_ > 0.9


def test_cross_val_score_runs_in_parallel():
    with joblib.parallel_config("loky", idle_worker_timeout=1):
        assert (
            cross_val_score(make_classifier(n_jobs=-1), *make_blobs(), cv=2, n_jobs=2).min() > 0.9
        )


def test_calibrated_classifier_cv_wraps_the_estimator():
    X, y = make_blobs(n_classes=3)
    assert CalibratedClassifierCV(make_classifier(), cv=2).fit(X, y).score(X, y) > 0.9


def test_pickle_keeps_the_predictions_and_omits_the_training_rows():
    X, y = make_mixed_frame()
    model = make_classifier(learners=["lightgbm", "xgboost"]).fit(X, y)
    expected = model.predict_proba(X)
    restored = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(restored.predict_proba(X), expected)
    assert not hasattr(clone(model), "classes_")
    with pytest.raises(ValueError, match="Call it before saving"):
        restored.rows_needed(-0.1)
    assert model.rows_needed(-10).rows < len(X)


def test_metadata_routing_passes_weights_and_groups():
    X, y = make_blobs()
    groups, weights = np.arange(len(y)) % 6, np.where(y == 1, 1.0, 2.0)
    group_counts = []

    class RecordingSplitter(GroupKFold):
        def split(self, X, y=None, groups=None):
            group_counts.append(len(set(groups)))
            return super().split(X, y, groups)

    with sklearn.config_context(enable_metadata_routing=True):
        model = make_classifier(cv=RecordingSplitter(2), scoring="roc_auc").set_fit_request(
            sample_weight=True, groups=True
        )
        model.set_score_request(sample_weight=False)
        params = {"sample_weight": weights, "groups": groups}
        results = cross_validate(
            model, X, y, cv=GroupKFold(2), params=params, return_estimator=True
        )
    assert group_counts == [3, 3]
    assert results["test_score"].min() > 0.85
    for fitted in results["estimator"]:
        dataset = fitted._sample_size_analysis.data.dataset
        relative_weights = dataset.weights / dataset.weights.min()
        np.testing.assert_allclose(relative_weights, np.where(dataset.labels == 1, 1, 2))


def test_fit_logs_trials_and_prints_a_progress_bar_only_if_verbose(capfd, caplog):
    X, y = make_blobs()
    with caplog.at_level(logging.INFO, "metaml"):
        make_classifier(learners=["lightgbm", "xgboost"]).fit(X, y)
    assert capfd.readouterr() == ("", "")
    assert "Trial 0, lightgbm, complete" in caplog.text
    make_classifier(verbose=True).fit(X, y)
    assert "2 trials, best" in capfd.readouterr().err


def test_estimator_pickles_after_its_client_closed():
    closed_client = SimpleNamespace(scheduler=None, connection=(byte for byte in b""))
    assert pickle.loads(pickle.dumps(make_classifier(cluster=closed_client))).cluster is None
