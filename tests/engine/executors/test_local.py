from contextlib import closing

import numpy as np
from support import make_blobs, make_training_data

from metaml.engine import Job, LocalExecutor, run_job
from metaml.learners import BUILT_IN
from metaml.objectives.classification import ClassificationObjective
from metaml.search import SearchSpace


def test_an_isolated_learner_gives_the_same_result_as_in_a_thread(monkeypatch):
    data = make_training_data(*make_blobs(200))
    params = SearchSpace(BUILT_IN).get_default_candidate("xgboost").params
    job = Job(BUILT_IN["xgboost"], params, ClassificationObjective(np.arange(2), 1), 0, 0, 10**9)
    monkeypatch.setattr("metaml.engine.executors._local.can_run_in_process", lambda _: False)
    with closing(LocalExecutor(data.dataset, data.cv.splits, slot_count=1)) as executor:
        actual = executor.submit(job).result()
        executor.close()  # as the scheduler does, before the stage closes it again
    assert not actual.error
    expected = run_job(data.dataset, data.cv.splits, job)
    np.testing.assert_array_equal(actual.predictions, expected.predictions)
