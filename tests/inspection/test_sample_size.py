import numpy as np
import pytest
from support import make_blobs, make_classifier


def test_interval_contains_the_row_count_that_reached_the_target():
    def make_sphere_table(row_count, seed):
        X = np.random.default_rng(seed).normal(size=(row_count, 5))
        return X, (np.linalg.norm(X, axis=1) > 2.1).astype(int)

    options = {
        "learners": ["lightgbm"],
        "max_trials": 1,
        "cv": "auto",
        "scoring": "neg_brier_score",
    }
    target = make_classifier(**options).fit(*make_sphere_table(2400, 1)).validation_score_
    estimate = make_classifier(**options).fit(*make_sphere_table(800, 0)).rows_needed(target)
    assert 800 < estimate.rows < 10_000
    assert estimate.low < 2400 < estimate.high


@pytest.mark.parametrize(("scoring", "perfect_score"), [("roc_auc", 1), ("neg_log_loss", 0)])
def test_forecast_never_exceeds_a_perfect_score(scoring, perfect_score):
    estimate = (
        make_classifier(scoring=scoring).fit(*make_blobs(300)).rows_needed(perfect_score + 0.001)
    )
    assert estimate.interval.max() <= perfect_score
    assert estimate.low == np.inf
