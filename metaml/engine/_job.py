"""The unit of work that executors run, one pipeline trained on one fold, and its result."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from metaml._core.clock import Clock
from metaml._core.trials import Curve, Params
from metaml.curves import FinishedRun, Stop
from metaml.engine._config import JobConfig
from metaml.learners import FittedPipeline, Learner
from metaml.objectives import Objective


@dataclass(frozen=True)
class EarlyStopping:
    """The stopping rule of a job, and its inputs."""

    rule: str | None = "auto"
    expected_seconds: float = 0.0
    loss_threshold: float | None = None  # a run that cannot reach it is stopped
    screens_samples: bool = False  # whether to extrapolate from small row samples first
    finished_runs: Sequence[FinishedRun] = ()
    encoded_params: Sequence[float] = ()  # comparable with those of `finished_runs`


@dataclass(frozen=True)
class Initialization:
    """A fitted pipeline to continue training, if its learner and preprocessing allow that."""

    pipeline: FittedPipeline
    # If they do not: True evaluates the pipeline unchanged, and False trains from scratch.
    is_inherited: bool = False


@dataclass(frozen=True)
class Job:
    learner: Learner
    params: Params
    objective: Objective
    fold: int | None  # None refits on all rows
    seed: int
    max_rows: int
    timeout_seconds: float | None = None
    clock: Clock = time.monotonic
    thread_count: int = 1
    early_stopping: EarlyStopping = EarlyStopping()
    initialization: Initialization | None = None
    refit_params: Params = field(default_factory=dict)
    stores_optimizer_state: bool = False
    measures_latency: bool = False
    config: JobConfig = JobConfig()


@dataclass(frozen=True)
class FoldResult:
    seconds: float
    pipeline: FittedPipeline | None = None
    predictions: np.ndarray | None = None
    curve: Curve = field(default_factory=Curve)
    refit_params: Params = field(default_factory=dict)
    stop: Stop | None = None
    is_time_limited: bool = False  # the timeout, not the learner, set the rows or the steps
    cross_fitted_predictions: np.ndarray | None = None
    error: str = ""
    timed_out: bool = False
    latency_seconds: float = 0.0  # for one row, if the job measures it
    is_resumable: bool = False  # the loss was still falling, and training can continue
