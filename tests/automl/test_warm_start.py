import io

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, cross_validate
from support import make_blobs, make_classifier

from metaml import load
from metaml.knowledge import KnowledgeBase

MEMORIZING_OPTIONS = {"learners": ["nearest_neighbours", "extra_trees"], "warm_start": True}


def get_validation_indices(model):
    return model._sample_size_analysis.data.get_validation_set().source_indices


def make_random_table(row_count, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, 4)), columns=list("abcd"))
    return X.assign(kind=rng.choice(list("uvwxyz")[seed % 2 :], row_count)), rng.integers(
        0, 2, row_count
    )


def concatenate_tables(*parts):
    return pd.concat([X for X, _ in parts]), np.concatenate([y for _, y in parts])


def list_inherited_trials(model):
    return [trial for trial in model._result.trials if trial.candidate.is_inherited]


def test_first_candidate_is_the_top_member_of_the_earlier_fit():
    model = make_classifier(max_trials=5, strategy="random").fit(*make_blobs(seed=0))
    top_member = model.ensemble_.members[0]
    leaderboard = (
        model.set_params(warm_start=True, random_state=1).fit(*make_blobs(seed=1)).leaderboard_
    )
    assert leaderboard.loc[0, ["origin", "params"]].tolist() == ["earlier fit", top_member.params]
    assert not list_inherited_trials(model)  # the first fit stored no row hashes


def test_warm_start_from_a_loaded_model_improves_a_small_table(tmp_path):
    rng = np.random.default_rng(0)
    names, shop_labels = np.array([f"shop {n}" for n in range(60)]), rng.integers(0, 2, 60)

    def make_month(row_count, first_shop):
        shops = rng.integers(first_shop, 60, row_count)
        day = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 99, row_count), "D")
        return pd.DataFrame({"shop": names[shops], "day": day}), shop_labels[shops]

    make_classifier(warm_start=True).fit(*make_month(900, 0)).save(tmp_path / "m")
    small_table, test = make_month(60, 20), make_month(500, 0)  # the levels get different codes
    small_table[0]["day"] += pd.Timedelta(days=100)
    model = load(tmp_path / "m").set_params(knowledge_base=None).fit(*small_table)
    assert model.score(*test) > 0.95 > 0.8 > make_classifier().fit(*small_table).score(*test)


def test_training_rows_of_every_earlier_fit_are_excluded_from_validation():
    months = [make_random_table(200, seed) for seed in range(3)]
    model = (
        make_classifier(**MEMORIZING_OPTIONS, max_trials=4, scoring="roc_auc")
        .fit(*months[0])
        .fit(*months[1])
    )
    X, y = concatenate_tables(months[0], months[2], make_random_table(200, 4))
    model.fit(X, y)
    assert list_inherited_trials(model)
    assert get_validation_indices(model).min() >= 200
    assert max(model.validation_score_, model.leaderboard_["score"].max()) < 0.6


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (make_random_table(200, 0), {}),
        (
            concatenate_tables(make_random_table(200, 0), make_random_table(300, 2)),
            {"cv": KFold(3, shuffle=True, random_state=0)},
        ),
        ((make_random_table(200, 2)[0], make_random_table(200, 2)[1] + 1), {}),
        (
            concatenate_tables(
                make_random_table(200, 0), (make_random_table(300, 2)[0], np.ones(300, int))
            ),
            {},
        ),
        (
            concatenate_tables(
                make_random_table(300, 2), *[(make_random_table(200, 0)[0][:1], [0])] * 40
            ),
            {},
        ),
        ((make_random_table(200, 2)[0].eval("a = a + 1.7e9"), make_random_table(200, 2)[1]), {}),
        ((make_random_table(200, 2)[0].drop(columns="a"), make_random_table(200, 2)[1]), {}),
        ((make_random_table(200, 2)[0][[*"bacd", "kind"]], make_random_table(200, 2)[1]), {}),
    ],
    ids=[
        "same rows",
        "custom splits",
        "other classes",
        "one new class",
        "recurring rows",
        "other units",
        "fewer columns",
        "other order",
    ],
)
def test_models_that_cannot_be_validated_without_leakage_are_not_inherited(table, options):
    model = (
        make_classifier(**MEMORIZING_OPTIONS)
        .fit(*make_random_table(200, 0))
        .set_params(**options)
        .fit(*table)
    )
    assert not list_inherited_trials(model)
    assert model.leaderboard_.loc[0, "origin"] == "earlier fit"


def test_seen_groups_are_excluded_from_validation():
    model = make_classifier(**MEMORIZING_OPTIONS).fit(
        *make_random_table(200, 0), groups=np.arange(200) // 4
    )
    model.fit(*make_random_table(400, 2), groups=np.arange(400) // 4)
    assert list_inherited_trials(model)
    assert get_validation_indices(model).min() == 200


def test_remembered_weights_initialize_a_new_estimator(tmp_path):
    base, options = KnowledgeBase(), {"learners": ["neural_network"], "max_trials": 1}
    with pytest.raises(ValueError, match="warm_start=True"):
        base.remember(make_classifier().fit(*make_blobs()), weights=True)
    base.remember(make_classifier(**options, warm_start=True).fit(*make_blobs()), weights=True)
    base.save(tmp_path / "base")
    for warm_start in (False, True):
        model = make_classifier(**options, knowledge_base=tmp_path / "base", warm_start=warm_start)
        assert model.fit(*make_blobs(seed=1)).score(*make_blobs(seed=2)) > 0.85
        assert len(list_inherited_trials(model)) == warm_start


def test_rows_are_recognized_after_a_change_of_precision():
    X, y = make_random_table(200, 0)
    X["latitude"] = (40.7 + 0.01 * X["a"]).astype("f4")
    reread = pd.read_csv(io.StringIO(X.to_csv(index=False)))
    model = make_classifier(**MEMORIZING_OPTIONS).fit(X, y)
    assert not list_inherited_trials(model.fit(reread, y))
    assert not list_inherited_trials(model.fit(reread.astype({"latitude": "f4", "a": "f4"}), y))


def test_seen_row_excludes_its_whole_group_from_validation():
    old, new = make_random_table(50, 0), make_random_table(550, 2)
    groups = np.r_[np.arange(50), np.arange(550) // 2]
    model = (
        make_classifier(**MEMORIZING_OPTIONS)
        .fit(*old)
        .fit(*concatenate_tables(old, new), groups=groups)
    )
    assert list_inherited_trials(model)
    assert groups[get_validation_indices(model)].min() == 50


def test_cross_validation_gets_no_remembered_weights():
    base = KnowledgeBase()
    base.remember(
        make_classifier(**MEMORIZING_OPTIONS).fit(*make_random_table(200, 0)), weights=True
    )
    model, table = (
        make_classifier(**MEMORIZING_OPTIONS, knowledge_base=base),
        concatenate_tables(make_random_table(200, 0), make_random_table(700, 2)),
    )
    clones = cross_validate(model, *table, cv=2, return_estimator=True)["estimator"]
    assert list_inherited_trials(model.fit(*table))
    assert not any(map(list_inherited_trials, clones))


@pytest.mark.parametrize("decimals", [6, 4])
def test_rounded_rows_are_recognized(decimals):
    X, y = concatenate_tables(make_random_table(200, 0), make_random_table(300, 2))
    model = (
        make_classifier(**MEMORIZING_OPTIONS)
        .fit(*make_random_table(200, 0))
        .fit(X.round(decimals), y)
    )
    assert list_inherited_trials(model)
    assert get_validation_indices(model).min() >= 200


@pytest.mark.parametrize("change", [lambda X: X.round(1), lambda X: X.assign(a=X["a"] + 0.2)])
def test_changed_rows_do_not_inflate_the_score(change):
    X, y = make_random_table(400, 0)
    model = make_classifier(**MEMORIZING_OPTIONS, scoring="roc_auc").fit(X, y).fit(change(X), y)
    assert model.validation_score_ < 0.6
