"""Naive Bayes: Gaussian in the numbers, and multinomial in the sparse block."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from ConfigSpace import ConfigurationSpace, Float

from metaml._core.trials import Params, Shape
from metaml.data import Table
from metaml.learners._base import Capabilities, Checkpoint, Learner, TrainingContext
from metaml.learners._discriminant import (
    compute_class_means,
    compute_inverse_temperature,
    compute_log_priors,
)
from metaml.learners._linear import LinearPredictor
from metaml.objectives.classification import normalize_rows, softmax
from metaml.preprocessing import InputRequirements, pool_small_classes


@dataclass(frozen=True)
class NaiveBayesPredictor:
    linear: LinearPredictor
    square_weights: np.ndarray
    inverse_temperature: float

    def predict_proba(self, table: Table) -> np.ndarray:
        scores = self.linear.compute_scores(table) + np.square(table.numbers) @ self.square_weights
        return softmax(self.inverse_temperature * scores)


class NaiveBayes(Learner):
    name = "naive_bayes"
    revision = 2
    capabilities = Capabilities(InputRequirements(supports_sparse=True, max_columns=5000))

    def space(self) -> ConfigurationSpace:
        space = ConfigurationSpace()
        space.add(Float("smoothing", (0.003, 3.0), default=0.2, log=True))
        return space

    def estimate_min_seconds(self, params: Params, shape: Shape) -> float:
        return 0.001 + shape.row_count * shape.column_count * 5e-9

    def train(self, params: Params, task: TrainingContext) -> Iterator[Checkpoint]:
        train, numbers = task.train, task.train.table.numbers
        means = compute_class_means(train, numbers)
        variances = (compute_class_means(train, np.square(numbers)) - means**2).clip(0)
        variances += params["smoothing"]
        weights = (means / variances).T
        intercepts = (
            compute_log_priors(train) - (means**2 / variances + np.log(variances)).sum(axis=1) / 2
        )
        if train.table.sparse is not None:
            counts = (train.build_class_indicators() @ abs(train.table.sparse)).toarray()
            counts = pool_small_classes(counts, train, train.table.sparse)
            word_weights = np.log(normalize_rows(counts.astype(float) + params["smoothing"])).T
            weights = np.vstack([weights, word_weights / 3])
        predictor = NaiveBayesPredictor(
            LinearPredictor(weights, intercepts),
            -0.5 / variances.T,
            compute_inverse_temperature(train.table),
        )
        yield Checkpoint(lambda: predictor)
