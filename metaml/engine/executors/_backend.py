"""The execution backend: this machine, or a Dask cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from metaml._core.clock import TimeBudget
from metaml._core.resources import get_cpu_count
from metaml.data import TrainingData
from metaml.data.splits import estimate_fold_seconds
from metaml.engine._config import ParallelismConfig
from metaml.engine.executors._base import Executor
from metaml.engine.executors._local import LocalExecutor


@dataclass(frozen=True)
class ExecutionBackend:
    cpu_count: int
    start_executor: Callable[[TrainingData, TimeBudget, ParallelismConfig], Executor]


@contextmanager
def open_backend(cluster: Any, n_jobs: int | None) -> Iterator[ExecutionBackend]:
    if cluster is None:
        cpu_count = get_cpu_count(n_jobs)
        yield ExecutionBackend(cpu_count, partial(_start_local_executor, cpu_count))
        return

    from metaml.engine.executors._cluster import ClusterExecutor, count_cluster_threads, open_client

    with open_client(cluster) as client:
        if not (thread_count := count_cluster_threads(client)):
            raise ValueError("The cluster has no workers. Start one with `dask worker ADDRESS`.")
        yield ExecutionBackend(
            thread_count,
            lambda data, *_: ClusterExecutor(client, data.dataset, data.cv.splits, thread_count),
        )


def _start_local_executor(
    cpu_count: int, data: TrainingData, budget: TimeBudget, config: ParallelismConfig
) -> Executor:
    if not budget.is_timed:  # the thread count can change a model's last digits
        return LocalExecutor(data.dataset, data.cv.splits, cpu_count)
    shape = data.fold_shape
    is_threaded = estimate_fold_seconds(shape) > config.min_threaded_fold_seconds
    threads_per_job = max(1, cpu_count // config.threaded_slot_count) if is_threaded else 1
    slot_count, cell_count = cpu_count // threads_per_job, shape.row_count * shape.column_count
    process_count = slot_count - 1  # one slot stays in a thread of this process
    amortizes_spawning = budget.seconds * process_count >= config.min_spawned_slot_seconds
    return LocalExecutor(
        data.dataset,
        data.cv.splits,
        slot_count,
        threads_per_job,
        fork_count=process_count if cell_count < config.max_forked_cells else 0,
        spawn_count=process_count
        if cell_count < config.max_spawned_cells and amortizes_spawning
        else 0,
    )
