"""A missing value in a column that was complete in training is read as a typical value."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import make_training_data
from support.training import train_fold

from metaml.learners import BUILT_IN, resolve_learners
from metaml.search import SearchSpace

SPACE = SearchSpace(BUILT_IN)


def predict_missing_row(family, X, y, **changes):
    """Return the probability of class 1 for a row in which every value is missing."""
    data = make_training_data(X, y)
    params = SPACE.get_default_candidate(family, changes).params
    row = data.dataset.table.take(slice(1))
    row = replace(row, numbers=row.numbers * np.nan, categories=np.full_like(row.categories, -1))
    return train_fold(BUILT_IN[family], params, data).pipeline.predict(row)[0, 1]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("family", resolve_learners(None))
def test_missing_number_is_read_as_the_median(family, sign):
    ages = np.random.default_rng(0).uniform(18, 90, (300, 1))
    assert predict_missing_row(family, sign * ages, ages[:, 0] < 30) < 0.2


@pytest.mark.parametrize("rare_level", "ac")
@pytest.mark.parametrize("encoding", ["native", "ordinal", "one_hot"])
@pytest.mark.parametrize("family", ["lightgbm", "xgboost"])
def test_missing_category_is_read_as_a_typical_level(family, encoding, rare_level):
    levels = np.where(np.arange(300) % 5, "b", rare_level)
    X = pd.DataFrame({"plan": pd.Categorical(levels)})
    assert predict_missing_row(family, X, levels == rare_level, encoding=encoding) < 0.2


@pytest.mark.parametrize("family", ["lightgbm", "xgboost"])
def test_missing_values_seen_in_training_are_not_imputed(family):
    y = np.arange(300) % 4 == 0
    numbers = np.where(y, np.nan, np.random.default_rng(0).normal(size=300))
    assert predict_missing_row(family, numbers[:, None], y) > 0.8
    levels = pd.Categorical(np.where(y, None, np.resize(list("abc"), 300)))
    assert predict_missing_row(family, pd.DataFrame({"plan": levels}), y) > 0.8
