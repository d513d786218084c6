"""Turn a fit's out-of-fold predictions into a frame for the user, and a summary to store."""

from typing import Any

import numpy as np
import pandas as pd

from metaml.data import FitInputs, TrainingData, ValidationSet
from metaml.objectives import Objective
from metaml.objectives.evaluation import decode_predictions, evaluate_predictions
from metaml.results import FitSummary, OutOfFoldPredictions

TIME_BLOCK_COUNT = 10


def build_prediction_frame(out_of_fold: OutOfFoldPredictions, objective: Objective) -> pd.DataFrame:
    """A row that several splits validated gets the mean of its predictions."""
    predictions = decode_predictions(objective, out_of_fold.predictions)
    column_names = getattr(objective, "classes", ["prediction"])
    frame = pd.DataFrame(predictions, out_of_fold.rows.source_indices, pd.Index(column_names))
    return frame.groupby(level=0).mean()


def summarize_fit(
    inputs: FitInputs,
    data: TrainingData,
    objective: Objective,
    out_of_fold: OutOfFoldPredictions,
    monotonic_signs: dict[int, int],
) -> FitSummary:
    rows = out_of_fold.rows
    cluster_ids = _assign_clusters(rows, inputs, data)
    return FitSummary(
        _get_target_name(inputs.raw_y),
        len(inputs.labels),
        len(data.dataset),
        int(np.count_nonzero(np.bincount(rows.source_indices))),
        bool(np.ptp(rows.weights)),
        monotonic_signs,
        evaluate_predictions(objective, out_of_fold.predictions, rows, cluster_ids),
    )


def _get_target_name(y: Any) -> str | None:
    name = y.columns[0] if isinstance(y, pd.DataFrame) else getattr(y, "name", None)
    return None if name is None else str(name) or None


def _assign_clusters(rows: ValidationSet, inputs: FitInputs, data: TrainingData) -> np.ndarray:
    """Give the same id to validation rows whose errors may be correlated."""
    if inputs.group_ids is not None:
        return inputs.group_ids[rows.source_indices]
    if data.cv.is_time_ordered:  # the dataset is then sorted by time
        times = pd.Index(data.source_indices).get_indexer(pd.Index(rows.source_indices))
        return (times - times.min()) * TIME_BLOCK_COUNT // (np.ptp(times) + 1)
    if data.cv.scheme == "grouped":  # inner folds keep each detected group whole
        return rows.inner_fold_ids
    return rows.source_indices
