"""The local executor: jobs run in threads of the calling process, or in worker processes."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue

from metaml._core.threads import ignore_warnings_in_this_thread, limit_openmp_in_this_thread
from metaml.data import Dataset
from metaml.data.splits import Split
from metaml.engine._job import FoldResult, Job
from metaml.engine._training import run_job
from metaml.engine.executors._base import Executor
from metaml.engine.executors._fork import THREAD_NAME_PREFIX, can_fork
from metaml.engine.executors._process import WorkerProcess
from metaml.learners import can_run_in_process


class LocalExecutor(Executor):
    """Threads start immediately and share the training data, but they contend for the GIL.

    So `fork_count` forked processes take jobs in preference to threads. Where forking is unsafe,
    `spawn_count` new interpreters start in the background, and each takes jobs once it is ready.
    """

    def __init__(
        self,
        dataset: Dataset,
        splits: Sequence[Split],
        slot_count: int,
        threads_per_job: int = 1,
        fork_count: int = 0,
        spawn_count: int = 0,
    ) -> None:
        self.slot_count, self.threads_per_job = slot_count, threads_per_job
        self._dataset, self._splits = dataset, splits
        self._cancelled = threading.Event()
        self._lock = threading.Lock()
        self._processes: list[WorkerProcess] = []
        self._idle_spawned: SimpleQueue[WorkerProcess] = SimpleQueue()
        self._idle_forked: SimpleQueue[WorkerProcess] = SimpleQueue()
        with suppress(OSError):  # at the system's process limit, jobs run in threads
            for _ in range(fork_count if fork_count and can_fork() else 0):
                self._processes.append(WorkerProcess.fork(dataset, splits, threads_per_job))
                self._idle_forked.put(self._processes[-1])
                spawn_count = 0
        self._thread_pool = ThreadPoolExecutor(
            slot_count + spawn_count, THREAD_NAME_PREFIX, _initialize_thread, (threads_per_job,)
        )
        for _ in range(spawn_count):
            self._thread_pool.submit(lambda: self._idle_spawned.put(self._spawn_process()))

    def submit(self, job: Job) -> Future[FoldResult]:
        return self._thread_pool.submit(self._run_job, job)

    def close(self) -> None:
        """Cancel all jobs without waiting. A thread that is training exits after its step."""
        with self._lock:
            self._cancelled.set()
        for process in self._processes:
            process.kill()
        self._thread_pool.shutdown(wait=False, cancel_futures=True)

    def _run_job(self, job: Job) -> FoldResult:
        is_in_process_safe = can_run_in_process(job.learner)
        use_fork = is_in_process_safe and not self._idle_forked.empty()
        idle_processes = self._idle_forked if use_fork else self._idle_spawned
        try:
            process = idle_processes.get_nowait()
        except Empty:
            if is_in_process_safe:
                return run_job(self._dataset, self._splits, job, self._cancelled)
            process = self._spawn_process()
        # A built-in learner checks its own deadline, and its result may be the only model.
        timeout = None
        if not is_in_process_safe and job.timeout_seconds is not None:
            config = job.config
            timeout = config.kill_timeout_factor * job.timeout_seconds + config.kill_margin_seconds
        try:
            return process.run_job(job, timeout)
        finally:
            if process.is_alive:
                idle_processes.put(process)

    def _spawn_process(self) -> WorkerProcess:
        with self._lock:
            if self._cancelled.is_set():
                raise RuntimeError("The executor is closed.")
            self._processes.append(process := WorkerProcess.spawn())
        process.send_data(self._dataset, self._splits)
        return process


def _initialize_thread(openmp_thread_count: int) -> None:
    limit_openmp_in_this_thread(openmp_thread_count)
    ignore_warnings_in_this_thread()
