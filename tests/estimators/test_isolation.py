import logging
import multiprocessing
import os
import pickle
import random
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import psutil
from support import make_blobs, make_classifier, wait_until
from support.learners import NearestCentroid
from threadpoolctl import threadpool_info

from metaml._core.resources import get_cpu_count

TESTS_DIRECTORY = str(Path(__file__).parents[1])
X, y = make_blobs()


def test_fit_runs_inside_a_multiprocessing_pool(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(get_cpu_count, [-1]) == 1
        model = pool.apply(
            make_classifier(learners=[NearestCentroid(), "lightgbm"], n_jobs=-1).fit, (X, y)
        )
    assert set(model.leaderboard_["status"]) <= {"complete", "pruned"}


def test_script_without_a_main_guard_fits_a_custom_learner(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from support import make_blobs, make_classifier\n"
        "from support.learners import NearestCentroid\n"
        "class CustomLearner(NearestCentroid):\n    name = 'custom'\n"
        "X, y = make_blobs()\n"
        "print(make_classifier(learners=[CustomLearner()]).fit(X, y).score(X, y) > 0.9)\n"
    )
    process = subprocess.run(
        [sys.executable, script],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([TESTS_DIRECTORY, *sys.path])},
    )
    assert process.stdout == "True\n", process.stderr


def test_workers_exit_when_their_parent_is_killed(tmp_path):
    pid_path = tmp_path / "pid"
    code = (
        "from support import make_blobs, make_classifier\n"
        "from support.learners import FailingLearner\n"
        f"learner = FailingLearner('hang', {str(pid_path)!r})\n"
        "make_classifier(learners=[learner], max_trials=1).fit(*make_blobs())"
    )
    with subprocess.Popen([sys.executable, "-c", code], cwd=TESTS_DIRECTORY) as parent:
        worker_pid = wait_until(lambda: pid_path.exists() and pid_path.read_text())
        workers = psutil.Process(parent.pid).children()
        parent.kill()
    assert [str(worker.pid) for worker in workers] == [worker_pid]
    assert wait_until(
        lambda: not workers[0].is_running() or workers[0].status() == psutil.STATUS_ZOMBIE
    )


def test_global_state_is_unchanged():
    def get_global_state():
        root = logging.getLogger()
        return (
            pickle.dumps((np.random.get_state(), random.getstate(), np.geterr())),  # noqa: NPY002
            (root.level, list(root.handlers), logging.getLogger("metaml").handlers[:]),
            list(warnings.filters),
            dict(os.environ),
            [pool["num_threads"] for pool in threadpool_info()],
        )

    before = get_global_state()
    model = make_classifier(
        learners=None, knowledge_base="default", max_trials=14, random_state=None, n_jobs=2
    )
    model.fit(X, y).predict(np.tile(X, (2, 1)))
    assert get_global_state() == before
