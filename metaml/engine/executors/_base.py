"""The interface of an executor."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait

from metaml.engine._job import FoldResult, Job


class Executor(ABC):
    """Runs jobs on the dataset that it was created with. A new dataset needs a new executor."""

    slot_count: int  # the number of jobs that can run concurrently; it may change
    threads_per_job = 1

    @abstractmethod
    def submit(self, job: Job) -> Future[FoldResult]: ...

    @abstractmethod
    def close(self) -> None:
        """Cancel all jobs without waiting for them. It may be called more than once."""

    def wait_for_any(self, futures: Iterable[Future[FoldResult]], timeout_seconds: float) -> None:
        wait(futures, timeout_seconds, FIRST_COMPLETED)
