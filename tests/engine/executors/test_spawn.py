"""The executor on macOS and Windows, where worker processes are spawned and never forked."""

import time
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from support import make_blobs, make_training_data

from metaml.engine import Job, LocalExecutor, run_job
from metaml.learners import BUILT_IN, resolve_learners
from metaml.objectives.classification import ClassificationObjective
from metaml.search import SearchSpace


def test_spawned_worker_trains_every_default_family_like_a_thread(monkeypatch):
    data, space = make_training_data(*make_blobs()), SearchSpace(BUILT_IN)
    objective = ClassificationObjective(np.arange(2), 1)
    jobs = [
        Job(learner, space.get_default_candidate(name).params, objective, 0, 0, 10**9)
        for name, learner in resolve_learners(None).items()
    ]
    monkeypatch.setattr("metaml.engine.executors._fork.sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr("os.fork", lambda: pytest.fail("forked"), raising=False)
    # A job that runs in a thread returns None.
    monkeypatch.setattr("metaml.engine.executors._local.run_job", lambda *_: None)
    previous_children = set(psutil.Process().children())
    with closing(
        LocalExecutor(data.dataset, data.cv.splits, 1, fork_count=1, spawn_count=1)
    ) as executor:
        deadline = time.monotonic() + 120
        while executor.submit(jobs[0]).result() is None:  # until the process is ready
            assert time.monotonic() < deadline
            time.sleep(0.05)
        [child] = set(psutil.Process().children()) - previous_children
        for job in jobs:
            actual = executor.submit(job).result(timeout=60)
            expected = run_job(data.dataset, data.cv.splits, job)
            assert not actual.error
            np.testing.assert_array_equal(actual.predictions, expected.predictions)
            np.testing.assert_array_equal(
                actual.pipeline.predict(data.dataset.table),
                expected.pipeline.predict(data.dataset.table),
            )
    assert not child.is_running()
