import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold
from sklearn.svm import LinearSVC
from support import (
    make_blobs,
    make_classifier,
)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time_budget": 0}, "time_budget must be a positive"),
        ({"max_trials": None}, "both None"),
        ({"max_trials": 1.5}, "max_trials must be"),
        ({"scoring": "auc"}, "scoring='auc' is unknown"),
        ({"scoring": "roc_auc"}, "cannot score these 3 classes"),
        ({"cv": 1}, "cv must be"),
        ({"cv": "five"}, "cv must be"),
        ({"cv": KFold(60)}, "1 to 50 splits"),
        ({"cv": [([0, 1], [1, 2])]}, "validates on rows that it trains on"),
        ({"cv": [([0], [999])]}, "indices into 150 rows"),
        ({"learners": ["catboost"]}, "learners holds 'catboost'"),
        ({"learners": [LinearSVC()]}, "SklearnLearner"),
        ({"learners": "svm"}, "must be a list"),
        ({"learners": []}, "empty"),
        ({"strategy": "grid"}, "strategy must be one of"),
        ({"stopping": "never"}, "stopping must be"),
        ({"knowledge_base": 3}, "knowledge_base must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"cluster": 3}, "cluster must be"),
    ],
)
def test_invalid_option_is_rejected_before_training(options, message, monkeypatch):
    monkeypatch.setattr("metaml.engine.Scheduler.run", lambda *_: pytest.fail("training began"))
    with pytest.raises(ValueError, match=message):
        make_classifier(**options).fit(*make_blobs(n_classes=3))


def test_splitter_that_splits_a_group_is_rejected():
    with pytest.raises(ValueError, match="rows of one group in both"):
        make_classifier(cv=KFold(3)).fit(*make_blobs(), groups=np.arange(150) % 10)


def test_permuted_index_is_refused():
    features, labels = make_blobs()
    frame, y = pd.DataFrame(features), pd.Series(labels)
    model = make_classifier(learners=["logistic_regression"], max_trials=1).fit(
        frame.set_index(frame.index + 1000), y
    )
    for call in (model.fit, model.score, model.feature_importance):
        with pytest.raises(ValueError, match="same index labels in different orders"):
            call(frame, y.sort_values())
    with pytest.raises(ValueError, match="X and groups"):
        model.fit(frame, y, groups=y[::-1])
