"""Compare two one-core Dask workers with `n_jobs=2`, and measure the utilization of 64 workers."""

import time
from argparse import ArgumentParser
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any
from unittest.mock import patch

import numpy as np
from distributed import Client, LocalCluster
from sklearn.datasets import make_classification

from metaml import MetaAutoClassifier
from metaml._core.trials import Curve
from metaml.data import TrainingData
from metaml.engine import ExecutionBackend, FoldResult, Job
from metaml.engine.executors import Executor
from metaml.learners import FittedPipeline
from metaml.objectives.classification import softmax

X, y = make_classification(4000, 20, n_informative=10, random_state=0)


def fit_model(budget: float, seed: int, **options: Any) -> MetaAutoClassifier:
    defaults = {"max_trials": 10**6, "cv": 5, "random_state": seed, "verbose": False}
    return MetaAutoClassifier(budget, **defaults, **options).fit(X, y)


def compare_backends(budget: float, repeat_count: int) -> None:
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        client.run(exec, "import metaml")  # workers are long-lived, so their imports are not timed
        for name, options in (("n_jobs=2", {"n_jobs": 2}), ("Dask", {"cluster": client})):
            # Random search samples the same candidates on both backends, so counts are comparable.
            models = [
                fit_model(budget, seed, strategy="random", **options)
                for seed in range(repeat_count)
            ]
            counts = [int((model.leaderboard_["status"] != "timeout").sum()) for model in models]
            max_seconds = max(model._result.seconds for model in models)
            print(f"{name}: {sum(counts)} trials {counts}, longest fit {max_seconds:.2f} s")
            untimed = MetaAutoClassifier(
                None, max_trials=12, random_state=0, verbose=False, **options
            )
            print(f"{name}: the same 12 trials in {untimed.fit(X, y)._result.seconds:.2f} s")


class SimulatedExecutor(Executor):
    """Each job sleeps for about a second, and predicts the true labels with noise."""

    slot_count = 64

    def __init__(self, data: TrainingData) -> None:
        self._data, self._thread_pool = data, ThreadPoolExecutor(self.slot_count)
        self.job_durations: list[float] = []

    def submit(self, job: Job) -> Future[FoldResult]:
        return self._thread_pool.submit(self._simulate_job, job)

    def close(self) -> None:
        self._thread_pool.shutdown(wait=False)

    def _simulate_job(self, job: Job) -> FoldResult:
        rng, start_time = np.random.default_rng(job.seed), time.monotonic()
        time.sleep(seconds := min(rng.uniform(0.5, 1.5), job.timeout_seconds))
        self.job_durations.append(time.monotonic() - start_time)
        pipeline = FittedPipeline([], None, None)
        if job.fold is None:  # a refit has no validation rows
            return FoldResult(seconds, pipeline)
        labels = self._data.dataset.labels[self._data.cv.splits[job.fold][1]]
        proba = softmax(np.eye(2)[labels] + rng.normal(size=(len(labels), 2))).astype(np.float32)
        return FoldResult(seconds, pipeline, proba, Curve([1], [0.5]))


def measure_simulated_utilization(budget: float) -> None:
    executors = []

    def start_executor(data: TrainingData, *_: Any) -> SimulatedExecutor:
        executors.append(SimulatedExecutor(data))
        return executors[0]

    slot_count = SimulatedExecutor.slot_count
    backend = nullcontext(ExecutionBackend(slot_count, start_executor))
    with patch("metaml.automl._run.open_backend", return_value=backend):
        trial_count = len(fit_model(budget, seed=0).leaderboard_)
    utilization = sum(executors[0].job_durations) / (slot_count * budget)
    print(f"{slot_count} simulated workers: {trial_count} trials, {utilization:.0%} utilization")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=20)
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    measure_simulated_utilization(arguments.budget)
    if arguments.repeats:
        compare_backends(arguments.budget, arguments.repeats)
