"""Files of format version 3 must load in every later release. Fixtures are never rewritten."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from support import make_classifier

from metaml import load
from metaml.knowledge import KnowledgeBase

VERSION_3 = Path(__file__).parent / "fixtures/version-3"
ROWS = pd.DataFrame(json.loads((VERSION_3 / "rows.json").read_text()))
ROWS["grade"] = pd.Categorical(ROWS["grade"], ["low", "medium", "high"], ordered=True)
X, LABELS = ROWS.drop(columns=["label", "amount"]), ROWS["label"]
EXPECTED = json.loads((VERSION_3 / "expected.json").read_text())


def test_classifier_keeps_its_probabilities_and_decision_rules():
    model = load(VERSION_3 / "classifier.metaml")
    np.testing.assert_allclose(model.predict_proba(X), EXPECTED["proba"], atol=1e-5)
    assert model.monotonic_cst == {"a": 1, "grade": 1}
    assert model.decision_threshold_ == 0.3
    assert model.set_decision_threshold(None).decision_threshold_ == 0.2  # from its costs


def test_classifier_keeps_its_background():
    explanation = load(VERSION_3 / "classifier.metaml").explain_predictions(X[:1])
    np.testing.assert_allclose(explanation.base_values, EXPECTED["base_values"], atol=1e-5)


def test_regressor_keeps_its_intervals():
    actual = load(VERSION_3 / "regressor.metaml").predict_interval(X)
    np.testing.assert_allclose(actual, EXPECTED["intervals"], atol=1e-4)


def test_knowledge_base_has_a_table_of_each_task():
    tables = KnowledgeBase.load(VERSION_3 / "base.metaml-kb").tables
    assert [table.task for table in tables] == ["classification", "regression"]


def test_checkpoint_resumes(tmp_path):
    shutil.copytree(VERSION_3 / "metaml-checkpoint", tmp_path / "metaml-checkpoint")
    stored = (tmp_path / "metaml-checkpoint/trial-0.zip").read_bytes()
    model = make_classifier(checkpoint=tmp_path, max_trials=3, monotonic_cst={"a": 1})
    assert len(model.fit(X, LABELS).leaderboard_) == 3
    assert (tmp_path / "metaml-checkpoint/trial-0.zip").read_bytes() == stored
