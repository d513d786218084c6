"""Every later release must load the files that a release wrote. Fixtures are never rewritten."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import make_classifier

from metaml import load
from metaml.knowledge import KnowledgeBase
from metaml.learners import BUILT_IN_BY_TASK

VERSION_1 = Path(__file__).parent / "fixtures/version-1"
ROWS = pd.read_csv(VERSION_1 / "rows.csv", parse_dates=["day"], dtype={"written": str})
X, y = ROWS.assign(wait=pd.to_timedelta(ROWS["wait"], "s")).drop(columns="label"), ROWS["label"]


def test_model_with_every_family_and_step_gives_the_stored_probabilities():
    model = load(VERSION_1 / "model.metaml")
    assert {member.learner for member in model.ensemble_.members} == set(
        BUILT_IN_BY_TASK["classification"]
    )
    np.testing.assert_allclose(
        model.predict_proba(X), np.loadtxt(VERSION_1 / "proba.txt"), atol=1e-6
    )
    assert len(model.leaderboard_) == 2


def test_knowledge_base_provides_the_first_candidate():
    base = KnowledgeBase.load(VERSION_1 / "base.metaml-kb")
    assert [(table.name, len(table.candidates)) for table in base.tables] == [("mine", 2)]
    assert (
        make_classifier(knowledge_base=base).fit(X, y).leaderboard_.loc[0, "origin"]
        == "knowledge base"
    )


def test_a_checkpoint_resumes(tmp_path):
    shutil.copytree(VERSION_1 / "metaml-checkpoint", tmp_path / "metaml-checkpoint")
    resumed = make_classifier(checkpoint=tmp_path, max_trials=3).fit(X, y).leaderboard_
    before = load(VERSION_1 / "model.metaml").leaderboard_
    assert len(resumed) == 3
    assert resumed.loc[before.index, "seconds"].tolist() == pytest.approx(
        before["seconds"].tolist()
    )


def copy_model_without_option(name, path):
    """Copy the fixture as version 1 would have written it if option `name` had been an object."""
    with (
        zipfile.ZipFile(VERSION_1 / "model.metaml") as source,
        zipfile.ZipFile(path, "w") as destination,
    ):
        tree = json.loads(source.read("tree.json"))
        options = dict(tree["content"]["dict"])["options"]
        options["dict"] = [pair for pair in options["dict"] if pair[0] != name]
        destination.writestr("tree.json", json.dumps(tree))
        destination.writestr("arrays.bin", source.read("arrays.bin"))


@pytest.mark.parametrize(
    ("name", "value"),
    [("cv", 2), ("scoring", "neg_log_loss"), ("learners", ["naive_bayes"]), ("strategy", "random")],
)
def test_option_that_was_an_object_raises_until_it_is_set_again(name, value, tmp_path):
    copy_model_without_option(name, tmp_path / "model")
    model = load(tmp_path / "model").set_params(warm_start=False, knowledge_base=None)
    np.testing.assert_allclose(
        model.predict_proba(X), np.loadtxt(VERSION_1 / "proba.txt"), atol=1e-6
    )
    message = rf"{name} was an object.*set_params\({name}="
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    if name == "scoring":
        with pytest.raises(ValueError, match=message):
            model.feature_importance(X, y)
        with pytest.raises(ValueError, match=message):
            model.report(tmp_path / "report.html", X, y)
    assert len(model.set_params(**{name: value}).fit(X, y).leaderboard_) == 2
