import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import fbeta_score, get_scorer, make_scorer
from sklearn.model_selection import KFold, PredefinedSplit, RepeatedStratifiedKFold
from support import make_blobs, make_classifier, make_mixed_frame
from support.learners import NearestCentroid

from metaml import load
from metaml.knowledge import KnowledgeBase
from metaml.learners import BUILT_IN_BY_TASK


@pytest.mark.parametrize("family", BUILT_IN_BY_TASK["classification"])
def test_a_loaded_model_gives_the_same_probabilities(family, tmp_path):
    X, y = (
        make_blobs(120, n_classes=3) if family == "evolved" else make_mixed_frame(120, n_classes=3)
    )
    model = make_classifier(learners=[family], max_trials=1, cv=2).fit(X, np.array(list("xyz"))[y])
    model.save(tmp_path / "m.metaml")
    loaded = load(tmp_path / "m.metaml")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.score(X, np.array(list("xyz"))[y]) > 0.7
    assert loaded.leaderboard_.equals(model.leaderboard_)
    assert loaded.validation_score_ == model.validation_score_


@pytest.mark.parametrize(
    "options",
    [
        {"cv": KFold(2, shuffle=True, random_state=3), "scoring": "roc_auc"},
        {"cv": RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0)},
        {"cv": PredefinedSplit(np.arange(150) % 2), "max_trials": np.int64(1)},
        {"cv": [(range(50, 150), np.arange(50))]},
        {"scoring": make_scorer(fbeta_score, beta=2, pos_label=0)},
        {"scoring": get_scorer("neg_brier_score"), "column_kinds": {3: "number"}},
    ],
)
def test_loaded_model_refits_with_the_same_options(options, tmp_path):
    model = make_classifier(**options).fit(*make_blobs())
    model.save(tmp_path / "m")
    assert load(tmp_path / "m").fit(*make_blobs()).validation_score_ == model.validation_score_


def test_checkpoint_directory_is_not_saved(tmp_path):
    make_classifier(checkpoint=str(tmp_path)).fit(*make_blobs()).save(tmp_path / "m")
    assert load(tmp_path / "m").checkpoint is None


class CustomSplitter(KFold):
    pass


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("scoring", lambda estimator, X, y: np.mean(estimator.predict(X) == y)),
        ("scoring", make_scorer(lambda actual, predicted: np.mean(actual == predicted))),
        ("cv", CustomSplitter(2)),
        ("knowledge_base", KnowledgeBase()),
    ],
)
def test_unsaved_option_must_be_set_again(name, value, tmp_path):
    X, y = make_blobs()
    model = make_classifier(**{name: value}).fit(X, y)
    model.save(tmp_path / "m")
    load(tmp_path / "m").save(tmp_path / "m")
    loaded = load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(ValueError, match=rf"set_params\({name}="):
        clone(loaded).fit(X, y)
    if name == "scoring":
        with pytest.raises(ValueError, match="scoring"):
            loaded.report(tmp_path / "report.html", X, y)
    assert loaded.set_params(**{name: value}).fit(X, y).validation_score_ == model.validation_score_


def test_custom_learner_is_rejected_by_name(tmp_path):
    model = make_classifier(learners=[NearestCentroid()], max_trials=1).fit(*make_blobs())
    with pytest.raises(ValueError, match=r"your own learner nearest_centroid.*pickle"):
        model.save(tmp_path / "m")
    assert not list(tmp_path.iterdir())
