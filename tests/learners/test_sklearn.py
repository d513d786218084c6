"""`SklearnLearner(preprocess=False)` gives the estimator the user's columns."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from metaml import MetaAutoClassifier
from metaml.data import DataOptions, FitInputs, build_training_data
from metaml.engine import Job, run_job
from metaml.learners import SklearnLearner
from metaml.objectives.regression import RegressionObjective
from metaml.search import SearchSpace

NUMBERS = np.random.default_rng(0).permutation(np.arange(100, 300))
X = pd.DataFrame({"noise": np.arange(200) % 7, "order": [f"order-{n}" for n in NUMBERS]})


def create_learner(estimator):
    parser = FunctionTransformer(lambda column: column.str[6:].astype(int).to_frame())
    pipeline = make_pipeline(make_column_transformer((parser, "order")), estimator)
    return SklearnLearner(pipeline, preprocess=False)


def test_a_classifier_reads_a_column_that_encoding_drops():
    y, learners = NUMBERS >= 200, [create_learner(LogisticRegression())]
    model = MetaAutoClassifier(None, max_trials=3, learners=learners, cv=2, n_jobs=1)
    model.fit(X, y, sample_weight=np.r_[0, 0, np.resize([1, 2], 198)])
    assert model.column_kinds_["order"] == "identifier"
    assert model.validation_score_ > -0.2
    assert model.score(X[::-1], y[::-1]) > 0.97


def test_a_regressor_gets_the_rows_of_its_fold():
    objective, labels = RegressionObjective.create_unscaled("squared_error"), NUMBERS / 100
    inputs = FitInputs(X, labels, NUMBERS // 200, 1, np.ones(200), loss="squared_error")
    data = build_training_data(inputs, DataOptions(cv=2, keeps_source=True))
    learner = create_learner(LinearRegression()).bind_task("regression")
    params = SearchSpace({"own": learner}).get_default_candidate("own").params
    result = run_job(data.dataset, data.cv.splits, Job(learner, params, objective, 0, 0, 200))
    assert result.predictions[:, 0] == pytest.approx(data.get_validation_set(1).labels)
