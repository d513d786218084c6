"""What the preparation stage gives to the later stages."""

from dataclasses import dataclass

from metaml.automl._warm_start import WarmStartState
from metaml.data import TrainingData
from metaml.learners import Learner
from metaml.objectives import Scorer
from metaml.search import Problem


@dataclass(frozen=True)
class PreparedFit:
    data: TrainingData
    scorer: Scorer
    learners: dict[str, Learner]
    problem: Problem
    warm_start: WarmStartState
    max_latency_seconds: float | None  # what `max_latency_ms` leaves for the models
