"""Evaluate candidates within a time budget: an event loop, its policies and its executors."""

from metaml.engine._config import EngineConfig
from metaml.engine._history import TrialHistory
from metaml.engine._job import EarlyStopping, FoldResult, Job
from metaml.engine._job_factory import JobFactory, SearchSettings
from metaml.engine._scheduler import Scheduler
from metaml.engine._training import run_job
from metaml.engine.executors import ExecutionBackend, LocalExecutor, open_backend
from metaml.engine.policies import PolicyContext, SchedulingPolicy, create_policy

__all__ = [
    "EarlyStopping",
    "EngineConfig",
    "ExecutionBackend",
    "FoldResult",
    "Job",
    "JobFactory",
    "LocalExecutor",
    "PolicyContext",
    "Scheduler",
    "SchedulingPolicy",
    "SearchSettings",
    "TrialHistory",
    "create_policy",
    "open_backend",
    "run_job",
]
