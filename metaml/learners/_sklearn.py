"""Any scikit-learn classifier or regressor as a learner family."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from ConfigSpace import ConfigurationSpace
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.utils.validation import has_fit_parameter

from metaml._core.trials import Params, Task
from metaml.data import Table
from metaml.learners._base import ALL_TASKS, Capabilities, Checkpoint, Learner, TrainingContext
from metaml.objectives.classification import expand_class_columns, softmax
from metaml.preprocessing import InputRequirements


def _get_features(table: Table, uses_source: bool) -> Any:
    if not uses_source:
        return table.numbers.astype(np.float64)
    if table.source is None:
        raise ValueError("SklearnLearner(preprocess=False) needs the rows of X, not encoded ones.")
    return table.source.copy()  # the estimator may modify its input


@dataclass(frozen=True)
class SklearnPredictor:
    estimator: Any
    class_indices: np.ndarray
    n_classes: int
    uses_source: bool = False

    def predict_proba(self, table: Table) -> np.ndarray:
        features = _get_features(table, self.uses_source)
        if hasattr(self.estimator, "predict_proba"):
            proba = self.estimator.predict_proba(features)
        elif hasattr(self.estimator, "decision_function"):
            scores = self.estimator.decision_function(features)
            proba = softmax(np.column_stack([0 * scores, scores]) if scores.ndim == 1 else scores)
        else:
            proba = np.eye(len(self.class_indices))[self.estimator.predict(features)]
        return expand_class_columns(
            np.asarray(proba, dtype=np.float64), self.class_indices, self.n_classes
        )


@dataclass(frozen=True)
class SklearnRegressionPredictor:
    estimator: Any
    uses_source: bool = False

    def predict(self, table: Table) -> np.ndarray:
        return np.reshape(self.estimator.predict(_get_features(table, self.uses_source)), (-1, 1))


class SklearnLearner(Learner):
    """A family made from a scikit-learn estimator.

    Parameters
    ----------
    estimator : classifier or regressor
        Cloned for every run. A regressor is given a standardized target.
    space : dict or ConfigurationSpace, optional
        Parameters of the estimator to search, as ``{"C": (0.1, 10.0), "loss": ["a", "b"]}``.
        A tuple of two numbers gives bounds, for integers only if both are integers. Any other
        sequence, such as a list, range or array, gives choices. A SciPy distribution, such as
        ``loguniform(1e-3, 10)``, is sampled.
    name : str, optional
        The name on the leaderboard; by default, that of the estimator's class.
    preprocess : bool, default=True
        If true, the estimator is given scaled, imputed numeric data. If false, it is given rows of
        X with their column names, types and missing values, as a pipeline with a
        `ColumnTransformer` needs.
    """

    capabilities = Capabilities(tasks=ALL_TASKS)

    def __init__(
        self,
        estimator: Any,
        space: ConfigurationSpace | Mapping[str, Any] | None = None,
        name: str | None = None,
        *,
        preprocess: bool = True,
    ) -> None:
        self.estimator = estimator
        self._space = {} if space is None else space
        self.name = name or type(estimator).__name__
        if not preprocess:
            self.capabilities = Capabilities(
                InputRequirements(requires_scaling=False, uses_source=True), tasks=ALL_TASKS
            )

    def bind_task(self, task: Task) -> Self:
        """An estimator that has no scikit-learn tags is accepted for either task."""
        is_other_kind = is_classifier if task == "regression" else is_regressor
        if isinstance(self.estimator, BaseEstimator) and is_other_kind(self.estimator):
            expected = "regressor" if task == "regression" else "classifier"
            raise ValueError(
                f"learners holds SklearnLearner({type(self.estimator).__name__}), which does not "
                f"support {task}. Pass a scikit-learn {expected}."
            )
        return super().bind_task(task)

    def space(self) -> ConfigurationSpace | Mapping[str, Any]:
        return self._space

    def train(self, params: Params, task: TrainingContext) -> Iterator[Checkpoint]:
        estimator = clone(self.estimator).set_params(**params)
        for name, value in estimator.get_params().items():
            if name.endswith("random_state") and value is None:
                estimator.set_params(**{name: task.seed})
        train, fit_params = task.train, {}
        if np.ptp(train.weights) and has_fit_parameter(estimator, "sample_weight"):
            fit_params = {"sample_weight": train.weights}
        elif np.ptp(train.weights):
            probabilities = train.weights / train.weights.sum()
            rng = np.random.default_rng(task.seed)
            train = train.take(rng.choice(len(train), len(train), p=probabilities))
        uses_source = self.input_requirements.uses_source
        features = _get_features(train.table, uses_source)
        if train.is_regression:
            estimator.fit(features, train.labels, **fit_params)
            yield Checkpoint(lambda: SklearnRegressionPredictor(estimator, uses_source))
            return
        class_indices, labels = np.unique(train.labels, return_inverse=True)
        estimator.fit(features, labels, **fit_params)
        yield Checkpoint(
            lambda: SklearnPredictor(estimator, class_indices, train.n_classes, uses_source)
        )
