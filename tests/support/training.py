"""Train one pipeline directly, without a search."""

import numpy as np

from metaml.engine import Job, run_job
from metaml.objectives.classification import ClassificationObjective


def train_fold(learner, params, data, fold=0, **options):
    """Train on one fold of `data`, or on all rows if `fold` is None, and assert success."""
    return _run_checked_job(learner, params, data.dataset, data.cv.splits, fold, **options)


def train_on_all_rows(learner, params, dataset):
    return _run_checked_job(learner, params, dataset, [], None)


def _run_checked_job(learner, params, dataset, splits, fold, cancelled=None, **job_options):
    objective = ClassificationObjective(np.arange(dataset.n_classes))
    job = Job(learner, params, objective, fold, seed=0, max_rows=len(dataset), **job_options)
    result = run_job(dataset, splits, job, cancelled)
    assert not result.error, (result.error, params)
    return result
