"""Files of format version 2 must load in every later release. Fixtures are never rewritten."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from support import make_classifier

from metaml import load
from metaml.knowledge import KnowledgeBase

VERSION_2 = Path(__file__).parent / "fixtures/version-2"
ROWS = pd.DataFrame(json.loads((VERSION_2 / "rows.json").read_text()))
X, LABELS = ROWS.drop(columns=["label", "amount"]), ROWS["label"]


def test_classifier_gives_the_stored_probabilities():
    expected = np.loadtxt(VERSION_2 / "proba.txt")
    model = load(VERSION_2 / "classifier.metaml")
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-5)


def test_regressor_gives_the_stored_predictions_and_intervals():
    model = load(VERSION_2 / "regressor.metaml")
    actual = np.column_stack([model.predict(X), model.predict_interval(X)])
    np.testing.assert_allclose(actual, np.loadtxt(VERSION_2 / "intervals.txt"), atol=1e-4)


def test_knowledge_base_has_a_table_of_each_task():
    tables = KnowledgeBase.load(VERSION_2 / "base.metaml-kb").tables
    assert [table.task for table in tables] == ["classification", "regression"]


def test_checkpoint_resumes(tmp_path):
    shutil.copytree(VERSION_2 / "metaml-checkpoint", tmp_path / "metaml-checkpoint")
    stored = (tmp_path / "metaml-checkpoint/trial-0.zip").read_bytes()
    assert len(make_classifier(checkpoint=tmp_path, max_trials=3).fit(X, LABELS).leaderboard_) == 3
    assert (tmp_path / "metaml-checkpoint/trial-0.zip").read_bytes() == stored
