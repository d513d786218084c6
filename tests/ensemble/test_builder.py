import numpy as np
import pytest
from scipy.special import softmax

from metaml._core.trials import Candidate, Curve, FinishedTrial, Trial
from metaml.data import ValidationSet
from metaml.ensemble import EnsembleBuilder, Pool
from metaml.objectives.classification import ClassificationObjective


def make_pool(labels, scoring):
    indices, class_count = np.arange(len(labels)), labels.max() + 1
    rows = ValidationSet(indices, labels, np.ones(len(labels)), indices % 5)
    objective = ClassificationObjective(np.arange(class_count), 1 if class_count == 2 else None)
    return Pool(rows, objective, objective.create_scorer(scoring, np.asarray, rows, rows))


def add_trial(pool, number, logits, family="noise", model_count=1, cost=1.0):
    trial = Trial(number, Candidate(family, {}), "complete", "", 0, 0, 1, 1, 0, Curve(), None, 100)
    pipelines, predictions = [None] * model_count, softmax(logits, axis=1)
    return pool.add_trial(FinishedTrial(trial, 1, 0, pipelines, predictions, prediction_cost=cost))


def test_selecting_among_random_models_does_not_bias_the_score():
    reported_scores, best_trial_scores = [], []
    for seed in range(8):
        rng, pool = np.random.default_rng(seed), make_pool(np.arange(120) % 2, "roc_auc")
        entries = [add_trial(pool, number, rng.normal(size=(120, 2))) for number in range(20)]
        best_trial_scores.append(max(entry.score for entry in entries))
        reported_scores.append(EnsembleBuilder(pool, lambda: False).build()[1])
    assert np.mean(best_trial_scores) > 0.58
    assert np.mean(reported_scores) < 0.55


def test_tuning_a_threshold_does_not_bias_the_score():
    reported_scores = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        pool = make_pool(rng.permutation(100) % 2, "balanced_accuracy")
        add_trial(pool, 0, rng.normal(size=(100, 2)))
        reported_scores.append(EnsembleBuilder(pool, lambda: False).build()[1])
    assert np.mean(reported_scores) < 0.52


def build_equally_accurate_members(costs):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(4000, 3))
    labels = (rng.random((4000, 1)) > softmax(logits, axis=1).cumsum(axis=1)).sum(axis=1)
    pool = make_pool(labels, "neg_log_loss")
    for number, cost in enumerate(costs):
        add_trial(pool, number, logits + 0.5 * rng.normal(size=logits.shape), str(number), 10, cost)
    members = EnsembleBuilder(pool, lambda: False).build()[0].members
    assert pool.expected_weights == pytest.approx({m.trial: m.weight for m in members})
    return sorted(members, key=lambda member: member.trial)


def test_a_slow_member_keeps_fewer_models_than_an_equally_accurate_fast_one():
    fast, slow = build_equally_accurate_members([1, 30])
    assert slow.weight == pytest.approx(fast.weight, abs=0.15)
    assert (len(fast.pipelines), len(slow.pipelines)) == (10, 5)
    assert [len(member.pipelines) for member in build_equally_accurate_members([7, 7])] == [6, 7]
