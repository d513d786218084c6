import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import random as sparse_random
from support import make_classifier, make_training_data

RNG = np.random.default_rng(0)


def count_leaked_rows(data, original_rows):
    original_rows = original_rows[data.source_indices]
    return [np.intersect1d(original_rows[a], original_rows[b]).size for a, b in data.cv.splits]


def make_continuous_frame(row_count):
    return pd.DataFrame(RNG.normal(size=(row_count, 5))).add_prefix("x")


TABLES = {
    "continuous": make_continuous_frame(400),
    "coarse integers": pd.DataFrame(RNG.integers(0, 25, (400, 3))).add_prefix("x"),
    "categories": pd.DataFrame(RNG.choice(list("abcd"), (400, 12))).add_prefix("x"),
}
IDENTIFIERS = {
    "none": lambda n: {},
    "integer": lambda n: {"id": RNG.permutation(n) + 10**9},
    "string": lambda n: {"id": [f"row{index}" for index in range(n)]},
    "restarted": lambda n: {"id": np.arange(n) % (n // 2)},
    "partly missing": lambda n: {"id": np.r_[np.nan, np.arange(n - 1)]},
    "text": lambda n: {"id": [f"Order {index} of batch {index**2}" for index in range(n)]},
    "two columns": lambda n: {"id": np.arange(n), "key": RNG.permutation(n)},
    "timestamp": lambda n: {"loaded": pd.to_datetime(RNG.integers(0, 10**6, n), unit="m")},
}


@pytest.mark.parametrize("identifier", IDENTIFIERS)
@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("copying", ["all rows", "oversampled minority"])
def test_copies_share_a_fold(table, identifier, copying):
    y = np.arange(400) % 5 == 0
    rows = np.r_[np.arange(400), RNG.choice(np.flatnonzero(y), 240)]
    rows = RNG.permutation(np.tile(np.arange(400), 3) if copying == "all rows" else rows)
    data = make_training_data(
        TABLES[table].iloc[rows].assign(**IDENTIFIERS[identifier](len(rows))), y[rows]
    )
    assert data.cv.scheme == "grouped"
    assert count_leaked_rows(data, rows) == [0] * 5
    assert pd.Series(data.dataset.inner_fold_ids).groupby(rows).nunique().max() == 1


@pytest.mark.parametrize(("level_count", "column_count"), [(2, 10), (4, 5), (5, 4)])
def test_oversampled_rows_of_few_possible_values_share_a_fold(level_count, column_count):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, level_count, (600, column_count)), rng.random(600) < 0.12
    rows = np.r_[np.arange(600), rng.choice(np.flatnonzero(y), 450)]
    assert count_leaked_rows(make_training_data(X[rows], y[rows]), rows) == [0] * 5


def test_copies_that_span_all_groups_do_not_leak():
    rows, groups = np.tile(np.arange(200), 4), RNG.integers(0, 40, 800)
    data = make_training_data(make_continuous_frame(200).iloc[rows], rows % 2, groups=groups)
    assert count_leaked_rows(data, rows) == count_leaked_rows(data, groups) == [0] * 5


def test_copies_in_a_sparse_matrix_share_a_fold():
    rows = np.tile(np.arange(200), 2)
    data = make_training_data(sparse_random(200, 300, 0.03, "csr", random_state=0)[rows], rows % 2)
    assert count_leaked_rows(data, rows) == [0] * 5


def test_copies_in_an_enumerated_grid_share_a_fold():
    grid = np.indices((4,) * 5).reshape(5, -1).T
    y = grid.sum(axis=1) > 9
    rows = np.r_[np.arange(len(grid)), RNG.choice(np.flatnonzero(y), 300)]
    assert count_leaked_rows(make_training_data(grid[rows], y[rows]), rows) == [0] * 5


def test_groups_that_share_a_copy_share_a_fold():
    rows = np.r_[np.arange(300), np.arange(30)]
    data = make_training_data(
        make_continuous_frame(300).iloc[rows], rows % 2, groups=np.arange(330) // 2
    )
    assert count_leaked_rows(data, rows) == [0] * 5


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(2, 12), st.integers(2, 4), st.integers(0, 999), st.booleans())
def test_rows_that_repeat_by_chance_are_not_grouped(level_count, column_count, seed, one_hot):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.binomial(level_count, 0.4, (2000, column_count)))
    y = X[0] + rng.normal(size=2000) > 0.4 * level_count
    X = pd.get_dummies(X.astype(str), dtype=int) if one_hot else X
    assert make_training_data(X, y).cv.scheme == "stratified"


def test_rows_of_one_level_are_not_copies_although_it_determines_the_label():
    shops, days = RNG.integers(0, 60, 300), pd.to_datetime(RNG.integers(0, 99, 300), unit="D")
    X = pd.DataFrame({"shop": pd.Categorical(shops), "day": days})
    assert make_training_data(X, RNG.integers(0, 2, 60)[shops]).cv.scheme == "stratified"


def test_copies_do_not_inflate_the_score_of_random_labels():
    rows = np.tile(np.arange(200), 3)
    X, y = make_continuous_frame(200).iloc[rows], RNG.integers(0, 2, 200)[rows]
    model = make_classifier(
        learners=["extra_trees"], max_trials=1, scoring="roc_auc", cv="auto"
    ).fit(X, y)
    assert model.validation_scheme_ == "grouped"
    assert model.validation_score_ < 0.62


def test_custom_splits_are_kept_with_a_warning_about_split_copies():
    rows = np.tile(np.arange(100), 2)
    with pytest.warns(UserWarning, match="copies of one row"):
        data = make_training_data(
            make_continuous_frame(100).iloc[rows], rows % 2, cv=[(rows[:100] + 100, rows[:100])]
        )
    assert data.cv.scheme == "custom"
