"""A worker process that can be killed, and that exits when its parent does.

It is a plain subprocess or a fork, not a `multiprocessing` one. So it needs no `__main__` guard,
can be started from another pool's daemon worker, and leaves no tracker process or file behind.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

import cloudpickle
from threadpoolctl import threadpool_limits

from metaml._core.threads import limit_openmp_in_this_thread
from metaml.data import Dataset
from metaml.data.splits import Split
from metaml.engine._job import FoldResult, Job
from metaml.engine._training import run_job
from metaml.engine.executors._fork import THREAD_NAME_PREFIX, ForkedProcess

BOOTSTRAP_CODE = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from metaml.engine.executors._process import run_spawned_worker; run_spawned_worker()"
)
# Raised by writing to or reading from a process that has exited.
PIPE_ERRORS = (OSError, EOFError, ValueError, pickle.UnpicklingError)


class WorkerProcess:
    def __init__(self, process: subprocess.Popen[bytes] | ForkedProcess) -> None:
        self._process = process

    @classmethod
    def spawn(cls) -> "WorkerProcess":
        """Start a new interpreter. Call `send_data` before `run_job`."""
        return cls(
            subprocess.Popen(
                [sys.executable, "-P", "-c", BOOTSTRAP_CODE],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"OMP_NUM_THREADS": "1"},
                start_new_session=True,  # only the parent handles SIGINT
            )
        )

    @classmethod
    def fork(cls, dataset: Dataset, splits: Sequence[Split], thread_count: int) -> "WorkerProcess":
        def run_forked_worker(requests: IO[bytes], replies: IO[bytes]) -> None:
            warnings.simplefilter("ignore")
            limit_openmp_in_this_thread(thread_count)
            _serve_requests(_start_reader(requests), replies, dataset, splits)

        return cls(ForkedProcess(run_forked_worker))

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send_data(self, dataset: Dataset, splits: Sequence[Split]) -> None:
        """Send the training data and wait until it is loaded. `run_job` reports a crash."""
        with suppress(*PIPE_ERRORS):
            _send_message(self._process.stdin, sys.path)
            self._send_request((dataset, splits))

    def run_job(self, job: Job, timeout: float | None) -> FoldResult:
        """Run `job`, and kill the process if it takes more than `timeout` seconds."""
        start_time = time.monotonic()
        message = cloudpickle.dumps(job)
        watchdog = threading.Timer(timeout, self._process.kill)  # type: ignore[arg-type]
        watchdog.name = f"{THREAD_NAME_PREFIX}-watchdog"
        watchdog.start()
        try:
            return pickle.loads(self._send_request(message))
        except PIPE_ERRORS:
            self.kill()
            seconds = time.monotonic() - start_time
            if timeout is not None and seconds >= timeout:
                return FoldResult(seconds, error=f"killed after {timeout:.1f} s", timed_out=True)
            return FoldResult(seconds, error=_format_exit_status(self._process.returncode))
        finally:
            watchdog.cancel()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in (self._process.stdin, self._process.stdout):
            with suppress(OSError):
                pipe.close()  # type: ignore[union-attr]

    def _send_request(self, message: Any) -> Any:
        _send_message(self._process.stdin, message)
        return pickle.load(self._process.stdout)  # type: ignore[arg-type]


def _format_exit_status(exit_code: int | None) -> str:
    hint = " (SIGKILL, possibly out of memory)" if exit_code == -9 else ""
    return f"its process crashed with exit code {exit_code}{hint}"


def _send_message(pipe: IO[bytes] | None, message: Any) -> None:
    assert pipe is not None
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def run_spawned_worker() -> None:
    """The entry point of a spawned worker process."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a learner's printed output must not corrupt the replies
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    messages = _start_reader(sys.stdin.buffer)
    dataset, splits = messages.get()
    with suppress(BrokenPipeError):
        _send_message(replies, "ready")
    _serve_requests(messages, replies, dataset, splits)
    os._exit(0)  # the parent has exited


def _start_reader(requests: IO[bytes]) -> SimpleQueue[Any]:
    messages: SimpleQueue[Any] = SimpleQueue()

    def read_messages() -> None:
        try:
            while True:
                messages.put(pickle.load(requests))
        finally:
            os._exit(0)  # the pipe closes when the parent exits, even during a job

    threading.Thread(target=read_messages, daemon=True).start()
    return messages


def _serve_requests(
    messages: SimpleQueue[Any], replies: IO[bytes], dataset: Dataset, splits: Sequence[Split]
) -> None:
    with suppress(BrokenPipeError):
        while True:
            message = messages.get()
            try:
                reply = cloudpickle.dumps(run_job(dataset, splits, pickle.loads(message)))
            except Exception as error:
                cause = f"cannot be pickled between processes: {type(error).__name__}: {error}"
                reply = pickle.dumps(FoldResult(0.0, error=cause))
            _send_message(replies, reply)
