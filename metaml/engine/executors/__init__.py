"""Executors run jobs: in threads, in worker processes, or on a Dask cluster."""

from metaml.engine.executors._backend import ExecutionBackend, open_backend
from metaml.engine.executors._base import Executor
from metaml.engine.executors._local import LocalExecutor

__all__ = ["ExecutionBackend", "Executor", "LocalExecutor", "open_backend"]
