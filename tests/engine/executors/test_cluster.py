"""Against a real scheduler and real workers, on loopback."""

import json
import logging
import pickle
import subprocess
import sys
import time

import numpy as np
import psutil
from distributed import Client
from sklearn.base import clone
from support import make_blobs, make_classifier

from metaml.knowledge_build import build_knowledge_base, find_tables

X, y = make_blobs()
DASK = [sys.executable, "-m", "dask"]
LOOPBACK_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def test_cluster_fits_builds_and_tolerates_stalled_or_killed_processes(
    tmp_path, caplog, monkeypatch
):
    scheduler_file = tmp_path / "scheduler.json"
    common_options = [*LOOPBACK_OPTIONS, "--scheduler-file", str(scheduler_file)]
    worker = [
        *DASK,
        "worker",
        *common_options,
        "--nthreads=1",
        "--no-nanny",
        f"--local-directory={tmp_path}",
    ]
    commands = [[*DASK, "scheduler", "--port", "0", *common_options], worker, worker]
    processes = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for command in commands]

    def fit_and_call_after_trial_1(model, callback):
        def filter_record(record):
            if record.getMessage().startswith("Trial 1,"):
                callback()
            return True

        with monkeypatch.context() as patch, caplog.at_level(logging.INFO, "metaml"):
            patch.setattr(logging.getLogger("metaml"), "filters", [filter_record])
            return model.fit(X, y)

    try:
        with Client(scheduler_file=str(scheduler_file), timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            address = json.loads(scheduler_file.read_text())["address"]
            expected = make_classifier(max_trials=8).fit(X, y).predict_proba(X)
            np.testing.assert_array_equal(
                make_classifier(max_trials=8, cluster=address).fit(X, y).predict_proba(X), expected
            )

            (tmp_path / "tables").mkdir()
            np.savetxt(
                tmp_path / "tables/t.csv",
                np.c_[X, y],
                "%g",
                ",",
                header="a,b,c,d,target",
                comments="",
            )
            tables = find_tables(tmp_path / "tables")
            base = build_knowledge_base(
                tables,
                tmp_path / "cache",
                tmp_path / "shards",
                1.0,
                ["naive_bayes"],
                cluster=address,
            )
            assert len(base) == 1

            stalled_worker = psutil.Process(processes[-1].pid)
            stalled_worker.suspend()
            model = make_classifier(max_trials=8, cluster=address).fit(X, y)
            np.testing.assert_array_equal(model.predict_proba(X), expected)
            stalled_worker.resume()

            model = make_classifier(max_trials=8, cluster=client)
            fit_and_call_after_trial_1(model, stalled_worker.suspend)
            np.testing.assert_array_equal(model.predict_proba(X), expected)
            assert len(client.nthreads()) == 2  # the scheduler has not yet removed it
            stalled_worker.resume()

            model = clone(make_classifier(max_trials=8, cluster=client))
            fit_and_call_after_trial_1(model, processes[-1].kill)
            assert len(client.nthreads()) == 1
            np.testing.assert_array_equal(model.predict_proba(X), expected)

            assert pickle.loads(pickle.dumps(model)).cluster == address

            time.sleep(0.5)
            plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
            assert not any(
                name.startswith("metaml") for names in plugins.values() for name in names
            )

            model = make_classifier(max_trials=30, time_budget=10, cluster=address)
            fit_and_call_after_trial_1(model, processes[0].kill)
            assert model.score(X, y) > 0.9
    finally:
        for process in processes:
            process.kill()
            process.wait()
