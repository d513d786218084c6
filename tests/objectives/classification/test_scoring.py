from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from metaml.data import ValidationSet
from metaml.objectives.classification import ClassificationObjective
from metaml.objectives.classification._scoring import ClassificationScorer

RNG = np.random.default_rng(0)
ROWS = ValidationSet(np.arange(99), RNG.integers(0, 2, 99), np.ones(99), np.arange(99) % 5)
PROBA = RNG.dirichlet([1, 1], 99)


def tune_decision_weights(scorer):
    return scorer.tune_decision_weights(PROBA, ROWS, lambda: False)


def test_roc_auc_scores_stored_probabilities_and_tunes_no_threshold():
    scorer = ClassificationScorer(
        "roc_auc", ClassificationObjective(np.array(["no", "yes"]), 1), None, ROWS
    )
    rows, tied = replace(ROWS, weights=np.arange(1.0, 100)), PROBA[:, 1].round(1)
    expected = roc_auc_score(rows.labels, tied, sample_weight=rows.weights)
    assert scorer(np.column_stack([1 - tied, tied]), rows) == pytest.approx(expected, rel=1e-12)
    assert np.isnan(scorer(PROBA, replace(ROWS, labels=np.ones(99, int))))
    assert tune_decision_weights(scorer).tolist() == [1, 1]


def test_recall_scores_and_favors_the_positive_class():
    scorer = ClassificationScorer(
        "recall", ClassificationObjective(np.array([1, 2]), 0), None, ROWS
    )
    assert scorer(np.tile([0.9, 0.1], (99, 1)), ROWS) == 1
    positive_weight, negative_weight = tune_decision_weights(scorer)
    assert positive_weight > negative_weight
