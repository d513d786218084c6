"""The cores and the memory that this process may use."""

import multiprocessing
import os

import joblib
import psutil

from metaml._core.cgroups import read_cpu_limit, read_memory_limit


def get_cpu_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs` as scikit-learn does, within the limit of an enclosing pool or cgroup."""
    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    cpu_count = int(min(joblib.cpu_count(), read_cpu_limit()))
    # joblib and Dask pass each worker its thread limit in this variable.
    thread_limit = os.environ.get("OMP_NUM_THREADS", "")
    if thread_limit.isdigit():
        cpu_count = min(cpu_count, int(thread_limit))
    elif multiprocessing.current_process().daemon:
        cpu_count = 1
    return max(1, cpu_count + 1 + n_jobs)


def get_memory_limit() -> int:
    """Return the machine's memory in bytes, or the limit of this process's cgroup if lower."""
    return int(min(psutil.virtual_memory().total, read_memory_limit()))
