"""Validate the option `cost_matrix`."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from metaml.storage import is_default_index

MAX_SHOWN_LABELS = 10


def check_cost_matrix(cost_matrix: Any, classes: np.ndarray) -> np.ndarray | None:
    """Return the costs as a new array, indexed by [true, predicted] in the order of `classes`."""
    if cost_matrix is None:
        return None
    labels = classes.tolist()
    values = _order_by_labels(cost_matrix, labels)
    requirement = (
        f"cost_matrix must be {len(labels)} rows (true classes) of {len(labels)} numbers "
        f"(predicted classes), in the order {labels[:MAX_SHOWN_LABELS]}"
    )
    try:
        costs = np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{requirement}: {error}") from error
    if costs.shape != (len(labels), len(labels)):
        raise ValueError(f"{requirement}, but it has the shape {costs.shape}.")
    if len(invalid := np.argwhere(~np.isfinite(costs))):
        true, predicted = invalid[0]
        raise ValueError(
            f"cost_matrix has {costs[true, predicted]} for the true class {labels[true]!r} and the "
            f"predicted class {labels[predicted]!r}. Every cost must be a finite number."
        )
    if (costs <= np.diag(costs)[:, None]).all():
        raise ValueError(
            "cost_matrix gives no error a higher cost than the correct prediction, which is on "
            "the diagonal. If its entries are gains, negate them."
        )
    return costs


def _order_by_labels(cost_matrix: Any, labels: list[Any]) -> Any:
    """Reorder a labeled frame or a dict of dicts. Return any other matrix unchanged."""
    if isinstance(cost_matrix, Mapping):
        if not all(isinstance(row, Mapping) for row in cost_matrix.values()):
            raise ValueError("As a dict, cost_matrix must be {true: {predicted: cost}}.")
        cost_matrix = pd.DataFrame(list(map(dict, cost_matrix.values())), list(cost_matrix))
    elif not isinstance(cost_matrix, pd.DataFrame):
        if nw.dependencies.is_into_dataframe(cost_matrix):
            raise ValueError(
                "cost_matrix is a table without row labels. Pass a pandas DataFrame with the true "
                "classes as its index, or an array in the order of classes_."
            )
        return cost_matrix
    elif all(map(is_default_index, cost_matrix.axes)):
        return cost_matrix
    indices = []
    for axis_name, axis in zip(("row", "column"), cost_matrix.axes, strict=True):
        names = axis.tolist()
        for label in labels:
            if (count := names.count(label)) != 1:
                raise ValueError(
                    f"cost_matrix must have one {axis_name} for the class {label!r}, but it has "
                    f"{count}. Its {axis_name} labels are {names[:MAX_SHOWN_LABELS]}."
                )
        indices.append([names.index(label) for label in labels])
    return cost_matrix.to_numpy()[np.ix_(*indices)]
