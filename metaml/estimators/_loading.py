"""Load a saved estimator."""

from typing import Any

from metaml._core.serialization import PathLike
from metaml.estimators._classifier import MetaAutoClassifier
from metaml.estimators._regressor import MetaAutoRegressor
from metaml.storage import read_model

ESTIMATORS = {"classification": MetaAutoClassifier, "regression": MetaAutoRegressor}


def load(path: PathLike) -> Any:
    """Read the `MetaAutoClassifier` or `MetaAutoRegressor` that `save` wrote.

    No code in the file is executed.
    """
    result, options = read_model(path)
    model = ESTIMATORS[result.objective.task](**options)
    model._result = result
    if isinstance(model, MetaAutoClassifier):
        model._user_threshold = result.objective.user_threshold
    return model
