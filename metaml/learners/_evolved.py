"""The learner that wraps `metaml.zero`. It is opt-in, because it requires the `zero` extra."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from ConfigSpace import Categorical, ConfigurationSpace, Integer

from metaml._core.trials import Params, Shape
from metaml.data import Table
from metaml.learners._base import Capabilities, Checkpoint, Learner, TrainingContext
from metaml.objectives.classification import expand_class_columns
from metaml.preprocessing import InputRequirements

if TYPE_CHECKING:
    from metaml.zero import EvolvedPredictor


@dataclass(frozen=True)
class ProgramPredictor:
    program: "EvolvedPredictor"
    class_indices: np.ndarray
    n_classes: int

    def predict_proba(self, table: Table) -> np.ndarray:
        proba = self.program.predict_proba(table.numbers.astype(np.float64))
        return expand_class_columns(proba, self.class_indices, self.n_classes)


class EvolvedProgramLearner(Learner):
    name = "evolved"
    capabilities = Capabilities(InputRequirements(max_columns=64), checks_deadline=False)

    def space(self) -> ConfigurationSpace:
        space = ConfigurationSpace()
        space.add(
            Categorical("start", ["discoveries", "empty"]),
            Integer("max_programs", (500, 500_000), default=2000, log=True),
        )
        return space

    def estimate_min_seconds(self, params: Params, shape: Shape) -> float:
        return 0.1

    def estimate_seconds(self, params: Params, shape: Shape) -> float:
        return 0.2 + params["max_programs"] * 2e-4

    def train(self, params: Params, task: TrainingContext) -> Iterator[Checkpoint]:
        from metaml.zero import EvolvedClassifier

        train, remaining_seconds = task.train, task.deadline.remaining_seconds
        time_budget = max(remaining_seconds, 0.05) if math.isfinite(remaining_seconds) else None
        model = EvolvedClassifier(
            **params, time_budget=time_budget, n_jobs=1, random_state=task.seed
        )
        model.fit(train.table.numbers, train.labels, train.weights)
        yield Checkpoint(
            lambda: ProgramPredictor(model.predictor_, model.classes_, train.n_classes)
        )
