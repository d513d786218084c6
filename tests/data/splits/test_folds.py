import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import PredefinedSplit

from metaml.data.splits._custom import convert_user_splits
from metaml.data.splits._folds import create_grouped_splits, create_stratified_splits

deterministic_settings = settings(derandomize=True, deadline=None, max_examples=50)


@deterministic_settings
@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.integers(2, 8))
def test_stratified_folds_always_train_on_every_class(counts, fold_count):
    labels = np.repeat(range(len(counts) + 1), [*counts, 2])
    splits = create_stratified_splits(labels, None, fold_count, seed=0).splits
    validated = np.concatenate([valid for _, valid in splits])
    assert sorted(validated) == np.flatnonzero(np.bincount(labels)[labels] > 1).tolist()
    for train, valid in splits:
        assert set(labels[train]) == set(labels)
        assert sorted([*train, *valid]) == list(range(len(labels)))


@deterministic_settings
@given(st.lists(st.integers(0, 12), min_size=4).filter(lambda groups: len(set(groups)) > 1))
def test_group_is_never_split(groups):
    groups = np.array(groups)
    cv = create_grouped_splits(groups, None, 5, seed=0)
    for train, valid in cv.splits:
        assert not set(groups[train]) & set(groups[valid])
    assert all(len(set(cv.inner_fold_ids[groups == group])) == 1 for group in groups)


def test_inner_folds_follow_custom_folds():
    folds = np.arange(60) % 4
    cv = convert_user_splits(
        PredefinedSplit(folds).split(), np.maximum(np.arange(60) - 10, -1), None, seed=0
    )
    assert cv.splits[0][1].tolist() == list(range(2, 50, 4))
    assert all(len(set(cv.inner_fold_ids[folds[10:] == fold])) == 1 for fold in range(4))
