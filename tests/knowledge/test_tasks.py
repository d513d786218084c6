"""Regression in the knowledge layer, alone and beside classification."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import make_blobs, make_classifier, make_regression, make_regressor
from support.knowledge import CANDIDATES, make_minimal_record

from metaml.data import ValidationSet
from metaml.knowledge import (
    KnowledgeBase,
    MetaLearningPrior,
    _base,
    compute_loss_offset,
    meta_features,
    resolve_knowledge_base,
    summarize_predictions,
)
from metaml.learners import resolve_learners
from metaml.objectives.regression import RegressionObjective
from metaml.search import SearchSpace

X, Y, _ = make_regression()
FEATURES = meta_features(X, Y).to_dict()


def make_rows(labels):
    return ValidationSet(np.arange(len(labels)), labels, np.ones(len(labels)), 0 * labels)


def make_regression_record(name, scale=1.0, noises=(0.1, 0.2, 0.4), **features):
    rng = np.random.default_rng(0)
    predictions = [scale * (Y + noise * rng.normal(size=len(Y)))[:, None] for noise in noises]
    objective, ones = RegressionObjective.create_unscaled("squared_error"), np.ones(len(noises))
    return replace(
        make_minimal_record(name),
        meta_features=FEATURES | features,
        candidates=CANDIDATES,
        cost_factors=ones,
        **summarize_predictions(predictions, make_rows(scale * Y), objective),
    )


def test_target_meta_features_match_known_values():
    y = np.array([0.0, 1, 1, 1, 2, 2, 5, 20])
    features = meta_features(X[:8], y, "regression")
    expected = {
        "target_skewness": stats.skew(y), "target_kurtosis": stats.kurtosis(y),
        "target_mode_share": 3 / 8, "target_minimum_share": 1 / 8,
        "target_distinct_share": 5 / 8, "log_target_distinct": np.log(5),
    }  # fmt: skip
    assert features[list(expected)].to_dict() == pytest.approx(expected)
    assert not features.index.str.startswith("class").any()


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e6), (250, -3e4)])
def test_meta_features_ignore_the_scale_and_offset_of_the_target(scale, offset):
    features = meta_features(X, scale * Y + offset, "regression")
    assert features.to_dict() == pytest.approx(FEATURES, abs=1e-6)


def test_landmarks_estimate_the_explained_variance():
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(600, 2)), rng.normal(size=600)
    names = ["landmark_linear", "landmark_nearest", "landmark_column"]
    linear, product = X.sum(axis=1) + 2**0.5 * noise, X.prod(axis=1)
    assert meta_features(X, linear)[names].tolist() == pytest.approx([0.5, 0.5, 0.25], abs=0.1)
    assert meta_features(X, product)[names].tolist() == pytest.approx([0, 1, 0.05], abs=0.15)


@pytest.mark.parametrize("y", [[0.5, 1.5], [0.0] * 2999 + [0.5], [0.0] * 399 + [1e30]])
def test_meta_features_of_a_degenerate_target_are_finite(y):
    X = np.random.default_rng(0).normal(size=(len(y), 2))
    assert np.isfinite(meta_features(X, y, "regression")).all()


def test_meta_features_treat_whole_numbers_as_classes_by_default():
    assert meta_features(X, pd.Series(Y > 0, dtype=float))["classes"] == 2
    assert "target_skewness" in meta_features(X, pd.Series(Y, dtype="Float64"))
    with pytest.raises(ValueError, match="task must be 'classification' or 'regression'"):
        meta_features(X, Y, "ranking")


def test_each_fit_uses_only_the_remembered_fits_of_its_task(tmp_path):
    base = KnowledgeBase()
    base.remember(make_classifier().fit(*make_blobs()), "classes")
    base.remember(make_regressor().fit(X, Y), "numbers")
    base.save(path := tmp_path / "base")
    assert make_regressor(knowledge_base=path).fit(X, Y).nearest_tables_.to_dict() == {"numbers": 1}
    classifier = make_classifier(knowledge_base=path).fit(*make_blobs())
    assert classifier.nearest_tables_.to_dict() == {"classes": 1}


def test_file_keeps_each_task_with_its_relevance_and_equal_names(tmp_path):
    KnowledgeBase([make_minimal_record("a")], relevance={"classes": 1}).save(tmp_path / "base")
    record = make_regression_record("a")
    KnowledgeBase([record], relevance={"target_skewness": 2}).save(tmp_path / "base")
    base = KnowledgeBase.load(tmp_path / "base")
    assert [table.name for table in base.tables] == ["a", "a"]
    assert base.get_tables("regression")[0].loss_offset == record.loss_offset
    assert base.relevance == {"classes": 1}
    assert base.get_relevance("regression") == {"target_skewness": 2}


def test_eviction_compares_only_tables_of_one_task():
    tables = [make_regression_record("old"), make_minimal_record("classes")]
    base = KnowledgeBase([*tables, make_regression_record("new")], max_tables=2)
    assert [table.name for table in base.tables] == ["classes", "new"]


def test_default_option_loads_only_the_file_of_its_task(monkeypatch):
    _base._load_default_base.cache_clear()
    monkeypatch.setitem(_base.DEFAULT_BASE_FILES, "classification", "missing")
    base = resolve_knowledge_base("default", "regression")
    assert {table.task for table in base.tables} == {"regression"}


def test_base_without_a_table_of_the_task_is_reported(caplog):
    resolve_knowledge_base(KnowledgeBase.default(), "regression")
    assert "has no regression table" in caplog.text


def test_shipped_regression_base_matches_the_current_spaces():
    base = KnowledgeBase.default("regression")
    space = SearchSpace(resolve_learners(None, task="regression"))
    candidates = {c.key: c for table in base.tables for c in table.candidates}.values()
    assert len(base) >= 20
    assert all(candidate in space for candidate in candidates)
    assert {candidate.learner for candidate in candidates} == set(space.families)
    assert base.tables[0].meta_features.keys() == FEATURES.keys() >= base.relevance.keys()
    assert all(np.isfinite(table.losses / table.cost_factors).all() for table in base.tables)


@pytest.mark.parametrize(
    ("loss", "baseline_loss"), [("squared_error", 9.0), ("absolute_error", 3.0)]
)
def test_loss_offset_is_a_fraction_of_the_baseline_loss(loss, baseline_loss):
    objective, rows = RegressionObjective.create_unscaled(loss), make_rows(np.array([1.0, 7] * 5))
    assert compute_loss_offset(objective, rows) == pytest.approx(0.005 * baseline_loss)


def test_prior_ignores_the_scale_of_a_recorded_loss():
    small, large = (
        MetaLearningPrior(
            KnowledgeBase([make_regression_record("a", scale)]),
            FEATURES,
            lambda _: True,
            "regression",
        )
        for scale in (0.2, 20.0)
    )
    assert small.predict_regrets() == pytest.approx(large.predict_regrets())
    assert small.predict_gains([]) == pytest.approx(large.predict_gains([]), rel=0.02)
    assert small.predict_gains([]).argmax() == 0


def test_diverged_predictions_leave_the_distances_finite():
    assert np.isfinite(make_regression_record("a", noises=(0.1, 0.2, 1e4)).distances).all()
