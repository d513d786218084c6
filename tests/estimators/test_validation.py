import numpy as np
import pytest
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from support import (
    make_blobs,
    make_classifier,
    make_mixed_frame,
    make_training_data,
)

from metaml._core.clock import TimeBudget
from metaml.data import subsample_rows
from metaml.engine import PolicyContext, create_policy
from metaml.objectives.classification import ClassificationObjective


def test_random_labels_score_near_chance():
    scores = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X, y = make_mixed_frame(300, seed=seed)[0].drop(columns="note"), rng.integers(0, 2, 300)
        model = make_classifier(
            learners=None, knowledge_base="default", max_trials=12, scoring="roc_auc", cv="auto"
        )
        scores.append(model.fit(X, y).validation_score_)
    assert np.mean(scores) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("cv", ["auto", 4, GroupKFold(4)])
def test_groups_prevent_leakage_into_the_validation_score(cv):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(80), 6)
    X = rng.normal(size=(80, 3))[groups] + 0.01 * rng.normal(size=(480, 3))
    y = rng.integers(0, 2, 80)[groups]
    options = {"learners": ["extra_trees"], "max_trials": 1, "scoring": "roc_auc"}
    assert make_classifier(**options).fit(X, y).validation_score_ > 0.95
    assert make_classifier(cv=cv, **options).fit(X, y, groups=groups).validation_score_ < 0.7


def test_time_ordered_folds_end_with_a_model_of_the_newest_rows():
    X, y = make_blobs(400)
    X[:, 2] = np.arange(400) >= 300
    y = np.where(X[:, 2], 1 - y, y)  # only the last fold's validation rows show the reversal
    model = make_classifier(cv=TimeSeriesSplit(3), learners=["extra_trees"], max_trials=1).fit(X, y)
    assert len(model.ensemble_.members[0].pipelines) == 1
    assert model.score(X[300:], y[300:]) > 0.85


@pytest.mark.parametrize("seconds", [None, 5])
@pytest.mark.parametrize(
    ("rare_counts", "scoring", "expected"),
    [([45], "neg_log_loss", 45), ([500], "roc_auc", 100), ([9000, 30], "f1_macro", 30)],
)
def test_validation_is_sized_by_the_rarest_class(rare_counts, scoring, expected, seconds):
    y = np.repeat(range(len(rare_counts) + 1), [50_000 - sum(rare_counts), *rare_counts])
    data = make_training_data(np.random.default_rng(0).normal(size=(50_000, 2)), y)
    objective, rows = ClassificationObjective(np.unique(y)), data.get_validation_set()
    scorer = objective.create_scorer(scoring, None, rows, rows)
    fold_count = create_policy(
        PolicyContext(TimeBudget(seconds), data, scorer)
    ).choose_initial_fold_count()
    assert np.bincount(data.get_validation_set(fold_count).labels).min() == expected


def test_subsample_keeps_a_rare_class_and_its_total_weight():
    labels = (np.arange(50_000) % 1000 == 7).astype(int)
    indices, weights = subsample_rows(labels, np.ones(50_000), 4000)
    assert labels[indices].sum() == 50
    np.testing.assert_allclose(np.bincount(labels[indices], weights), [49_950, 50])
