"""`monotonic_cst` holds for the final prediction."""

import numpy as np
import pandas as pd
import pytest

from metaml import MetaAutoClassifier, MetaAutoRegressor, load
from metaml.knowledge import KnowledgeBase

ROW_COUNT = 300
SIGNS = {"late": 1, "income": -1}
OPTIONS = {"time_budget": None, "cv": 2, "n_jobs": 1, "random_state": 0}
VALUES = np.r_[-np.inf, -1e30, -1e4, np.linspace(-4, 4, 33), 1e4, 1e30, np.inf]


def make_table(seed=0):
    """Return a frame, and a score that violates `SIGNS` in part of each column's range."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(ROW_COUNT, 3)), columns=["age", "late", "income"])
    X["city"] = rng.choice(list("abc"), ROW_COUNT)
    score = X["late"] + np.sin(3 * X["late"]) - X["income"] * (1 + X["age"])
    return X, score + rng.normal(size=ROW_COUNT) / 2


X, SCORE = make_table()


def compute_steps(predict, name):
    rows = pd.concat([X[:21].assign(**{name: value}) for value in VALUES])
    return np.diff(predict(rows).reshape(len(VALUES), -1), axis=0)


def assert_monotonic(predict, signs=SIGNS):
    for name, sign in signs.items():
        steps = sign * compute_steps(predict, name)
        assert steps.min() >= 0, name
        assert steps.max() > 0, name


def create_ridge(**options):
    return MetaAutoRegressor(
        **OPTIONS, max_trials=1, learners=["ridge"], knowledge_base=None, **options
    )


def test_the_default_regression_ensemble_is_monotonic_after_saving(tmp_path):
    model = MetaAutoRegressor(**OPTIONS, max_trials=3, monotonic_cst=SIGNS).fit(X, SCORE)
    assert len(model.ensemble_.members) > 1
    assert not any(member.contrast for member in model.ensemble_.members)
    assert model.score(*make_table(1)) > 0.5
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.monotonic_cst == SIGNS
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    assert_monotonic(loaded.predict)


@pytest.mark.parametrize(("pos_label", "trial_count"), [(None, 3), ("bad", 1)])
def test_signs_refer_to_the_positive_class(pos_label, trial_count):
    positive, negative = ("bad", "good") if pos_label else ("good", "bad")
    model = MetaAutoClassifier(
        **OPTIONS, max_trials=trial_count, monotonic_cst=[0, 1, -1, 0], pos_label=pos_label
    ).fit(X, np.where(SCORE > 0, positive, negative))
    index = model.classes_.tolist().index(positive)
    assert_monotonic(lambda rows: model.predict_proba(rows)[:, index])
    assert_monotonic(lambda rows: -model.predict_proba(rows)[:, 1 - index])
    assert_monotonic(lambda rows: 1 * (model.predict(rows) == positive))


def test_ordered_kinds_are_constrained_and_a_constant_is_dropped(tmp_path):
    levels = pd.CategoricalDtype(["low", "unseen", "high"], ordered=True)
    frame = pd.DataFrame(
        {
            "flag": np.where(np.arange(ROW_COUNT) % 9, X["age"] > 0, None),
            "count": X["late"].round().astype(int).astype(str),
            "wait": pd.to_timedelta(X["income"].abs(), "D"),
            "grade": pd.Categorical(np.where(SCORE > 0, "high", "low"), dtype=levels),
            "constant": "x",
        }
    )
    model = create_ridge(monotonic_cst=np.ones(5)).fit(frame, SCORE)
    assert model.column_kinds_.tolist() == ["number", "number", "duration", "category", "constant"]
    model.save(tmp_path / "model")
    rows = frame.iloc[[0, 0, 0]].assign(grade=["low", "unseen", "high"])
    assert (np.diff(load(tmp_path / "model").predict(rows)) > 0).all()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"incom": 1}, "'incom', which is not a column of X. Did you mean 'income'"),
        ({"late": 2}, "has 2 for column 'late'"),
        ({"late": True}, "has True for column 'late'"),
        ([0, "up", 0, 0], "has 'up' for column 'late'"),
        ([0, 1], "2 entries, but X has 4 columns"),
        ("late", "must be a dict"),
        ({"city": 1}, "'city', whose kind is 'category'"),
    ],
)
def test_invalid_constraints_raise(option, message):
    with pytest.raises(ValueError, match=message):
        create_ridge(monotonic_cst=option).fit(X, SCORE)


def test_a_level_that_is_not_a_number_raises():
    frame = X.assign(children=np.resize(["0", "1", "2", "3+"], ROW_COUNT))
    with pytest.raises(ValueError, match="'children', whose kind is 'category'"):
        create_ridge(monotonic_cst={"children": 1}).fit(frame, SCORE)


def test_more_than_two_classes_raise():
    with pytest.raises(ValueError, match="monotonic_cst needs two classes, but y has 3"):
        MetaAutoClassifier(monotonic_cst=SIGNS).fit(X, np.arange(ROW_COUNT) % 3)


def test_only_unsupported_learners_raise():
    with pytest.raises(ValueError, match=r"only \['svm'\].*supports monotonic_cst"):
        MetaAutoRegressor(learners=["svm"], monotonic_cst=SIGNS).fit(X, SCORE)


@pytest.mark.parametrize(("first", "second"), [(None, SIGNS), (SIGNS, None), (SIGNS, {"late": -1})])
def test_a_checkpoint_with_other_constraints_is_refused(tmp_path, first, second):
    expected = create_ridge(monotonic_cst=first, checkpoint=tmp_path).fit(X, SCORE).predict(X)
    with pytest.raises(ValueError, match="different monotonic_cst"):
        create_ridge(monotonic_cst=second, checkpoint=tmp_path).fit(X, SCORE)
    resumed = create_ridge(monotonic_cst=first, checkpoint=tmp_path).fit(X, SCORE)
    np.testing.assert_array_equal(resumed.predict(X), expected)


@pytest.mark.parametrize(("first", "is_remembered"), [(None, False), (None, True), (SIGNS, False)])
def test_a_warm_start_inherits_only_models_with_equal_constraints(first, is_remembered):
    options = OPTIONS | {"max_trials": 1, "learners": ["neural_network"], "warm_start": True}
    model = MetaAutoRegressor(**options, monotonic_cst=first, knowledge_base=None).fit(X, SCORE)
    if is_remembered:
        base = KnowledgeBase()
        base.remember(model, weights=True)
        model = MetaAutoRegressor(**options, knowledge_base=base)
    model.set_params(monotonic_cst=SIGNS).fit(*make_table(1))
    assert model._result.trials[0].candidate.is_inherited == (first == SIGNS)
    assert_monotonic(model.predict)
