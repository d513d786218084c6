"""The constant inputs of a policy."""

from dataclasses import dataclass

from metaml._core.clock import TimeBudget
from metaml.data import TrainingData
from metaml.engine._config import EngineConfig
from metaml.objectives import Scorer


@dataclass(frozen=True)
class PolicyContext:
    budget: TimeBudget  # holds the only clock that a policy reads
    data: TrainingData
    scorer: Scorer
    threads_per_job: int = 1
    allows_pruning: bool = True
    max_latency_seconds: float | None = None
    config: EngineConfig = EngineConfig()
