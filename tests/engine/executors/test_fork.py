import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import lightgbm
import numpy as np
import psutil
import pytest
from support import make_blobs, make_training_data

from metaml.engine import Job, LocalExecutor, run_job
from metaml.learners import BUILT_IN
from metaml.objectives.classification import ClassificationObjective
from metaml.search import SearchSpace

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

DATA = make_training_data(*make_blobs(400))
PARAMS = SearchSpace(BUILT_IN).get_default_candidate("lightgbm").params
OBJECTIVE = ClassificationObjective(np.arange(2), 1)
JOB = Job(BUILT_IN["lightgbm"], PARAMS, OBJECTIVE, 0, 0, 10**9, thread_count=2)


@pytest.fixture
def start_forked_worker(monkeypatch):
    # Earlier tests may have left idle threads.
    monkeypatch.setattr("metaml.engine.executors._local.can_fork", lambda: True)

    def start_worker():
        previous_children = set(psutil.Process().children())
        executor = LocalExecutor(
            DATA.dataset, DATA.cv.splits, slot_count=2, threads_per_job=2, fork_count=1
        )
        [child] = set(psutil.Process().children()) - previous_children
        return executor, child

    return start_worker


def test_child_trains_like_a_thread_after_the_parent_used_openmp(start_forked_worker):
    lightgbm.train({"num_threads": 2, "verbosity": -1}, lightgbm.Dataset(*make_blobs()), 2)
    executor, child = start_forked_worker()
    with closing(executor):
        result = executor.submit(JOB).result(timeout=60)
    assert (
        result.predictions.tolist()
        == run_job(DATA.dataset, DATA.cv.splits, JOB).predictions.tolist()
    )
    assert not child.is_running()


def test_child_closes_only_open_descriptors_under_a_huge_limit(start_forked_worker, monkeypatch):
    def close_small_range(start, stop, closerange=os.closerange):
        assert stop - start < 10**6, "takes minutes without the close_range system call"
        closerange(start, stop)

    monkeypatch.setattr(os, "sysconf", lambda name, sysconf=os.sysconf: max(sysconf(name), 10**9))
    monkeypatch.setattr(os, "closerange", close_small_range)
    read_fd, write_fd = os.pipe()
    executor, _ = start_forked_worker()
    with closing(executor), os.fdopen(read_fd, "rb") as pipe:
        assert not executor.submit(JOB).result(timeout=60).error
        os.close(write_fd)
        os.set_blocking(read_fd, False)
        assert pipe.read() == b""  # None if the child still had the write end


def test_jobs_run_in_threads_after_the_child_is_killed(start_forked_worker):
    executor, child = start_forked_worker()
    with closing(executor):
        child.kill()
        errors = [executor.submit(JOB).result(timeout=60).error for _ in range(2)]
    assert ["crashed" in error for error in errors] == [True, False]


FORK_COUNT_SCRIPT = """
import os, sys, threading
from support import make_blobs, make_classifier

forks = []
os.register_at_fork(after_in_parent=lambda: forks.append(1))

def print_fork_count(**options):
    forks.clear()
    model = make_classifier(time_budget=11, n_jobs=2, **options).fit(*make_blobs(300))
    model.predict_proba(make_blobs(300)[0])
    print(len(forks))

print_fork_count(verbose=True)
print_fork_count(checkpoint=sys.argv[1])
stop = threading.Event()
(thread := threading.Thread(target=stop.wait, daemon=True)).start()
print_fork_count()
stop.set()
thread.join()
(thread := threading.Thread(target=print_fork_count)).start()
thread.join()
print_fork_count()
"""


def test_fit_forks_unless_the_application_has_another_thread(tmp_path):
    command = [sys.executable, "-c", FORK_COUNT_SCRIPT, tmp_path]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.stdout.split() == ["1", "1", "0", "0", "1"], result.stderr
