"""Forked child processes, which start in milliseconds and share the parent's training data."""

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO

from metaml._core.threads import suppress_warnings

THREAD_NAME_PREFIX = "metaml-worker"
# How long to wait for the threads of an earlier fit, which exit after their current training step.
JOIN_TIMEOUT_SECONDS = 1.0


def can_fork() -> bool:
    """Return whether no other thread runs: a lock that one holds is never released in a child."""
    # macOS system libraries are not fork-safe, and Windows has no fork.
    if sys.platform != "linux" or threading.current_thread() is not threading.main_thread():
        return False
    threads = _list_other_threads()
    if not all(thread.name.startswith(THREAD_NAME_PREFIX) for thread in threads):
        return False
    deadline = time.monotonic() + JOIN_TIMEOUT_SECONDS
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0.0))
    return not _list_other_threads()


def _list_other_threads() -> list[threading.Thread]:
    # `enumerate` keeps listing a native thread that once called into Python; it has no frame.
    running_ids = sys._current_frames().keys() - {threading.get_ident()}
    return [
        thread
        for thread in threading.enumerate()
        # tqdm's monitor never exits, and takes only tqdm's lock, which no child uses.
        if thread.ident in running_ids and type(thread).__module__ != "tqdm._monitor"
    ]


class ForkedProcess:
    """Runs `serve(requests, replies)` in a child. Implements part of `subprocess.Popen`."""

    def __init__(self, serve: Callable[[IO[bytes], IO[bytes]], None]) -> None:
        (request_fd, stdin_fd), (stdout_fd, reply_fd) = os.pipe(), os.pipe()
        self.stdin, self.stdout = os.fdopen(stdin_fd, "wb"), os.fdopen(stdout_fd, "rb")
        self.returncode: int | None = None
        self._lock = threading.Lock()
        with os.fdopen(request_fd, "rb") as requests, os.fdopen(reply_fd, "wb") as replies:
            with suppress_warnings():  # Python 3.12 warns even of idle native threads
                self._pid = os.fork()
            if not self._pid:
                _run_child_process(serve, requests, replies)

    def poll(self) -> int | None:
        return self._reap_child(os.WNOHANG)

    def wait(self) -> int | None:
        return self._reap_child(0)

    def kill(self) -> None:
        with self._lock, suppress(ProcessLookupError):
            if self.returncode is None:
                os.kill(self._pid, signal.SIGKILL)

    def _reap_child(self, flags: int) -> int | None:
        with self._lock:
            if self.returncode is None:
                try:
                    pid, status = os.waitpid(self._pid, flags)
                except ChildProcessError:  # the application reaps child processes itself
                    pid, status = self._pid, 0
                if pid:
                    self.returncode = os.waitstatus_to_exitcode(status)
            return self.returncode


def _run_child_process(
    serve: Callable[[IO[bytes], IO[bytes]], None], requests: IO[bytes], replies: IO[bytes]
) -> None:
    try:
        gc.freeze()  # collecting the parent's objects would finalize them and copy their pages
        os.setsid()  # only the parent handles SIGINT
        # The parent's files, sockets and locks must close when the parent closes them.
        open_fds = set(map(int, os.listdir("/proc/self/fd")))
        for fd in open_fds - {0, 1, 2, requests.fileno(), replies.fileno()}:
            with suppress(OSError):  # the listing includes its own, already closed, descriptor
                os.close(fd)
        # OpenMP would wait for this thread's pool, which exists only in the parent.
        thread = threading.Thread(target=serve, args=(requests, replies))
        thread.start()
        thread.join()
    finally:
        os._exit(0)
