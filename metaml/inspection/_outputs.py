"""The outputs that explanations refer to: y, the positive class's probability, or all classes'."""

from typing import Any

import numpy as np

from metaml.data import Table, split_row_chunks
from metaml.ensemble import Ensemble
from metaml.objectives.regression import RegressionObjective
from metaml.results import FitResult

# With at least this many cells counted for a row, a chunk's hidden layers fit in the cache.
MIN_CELLS_PER_ROW = 500


def list_output_names(result: FitResult) -> list[Any]:
    objective = result.objective
    if isinstance(objective, RegressionObjective):
        return ["prediction"]
    is_binary = objective.positive_index is not None
    return [objective.positive_class] if is_binary else objective.classes.tolist()


def split_prediction_chunks(row_count: int, table: Table) -> list[slice]:
    """Return the slices in which to build and predict `row_count` rows like those of `table`."""
    cell_count = table.width
    if table.text is not None:
        cell_count += 2 * table.text.ngrams_per_row + table.text.embeddings.shape[1]
    return split_row_chunks(row_count, max(MIN_CELLS_PER_ROW, cell_count))


def predict_outputs(
    result: FitResult, table: Table, ensemble: Ensemble | None = None, thread_count: int = 1
) -> np.ndarray:
    """Predict with `ensemble`, by default the result's. The shape is (rows, outputs)."""
    objective, ensemble = result.objective, ensemble or result.ensemble
    chunks = split_prediction_chunks(len(table), table)
    tables = [table] if len(chunks) == 1 else map(table.take, chunks)
    predictions = np.vstack([ensemble.predict(chunk, thread_count) for chunk in tables])
    if isinstance(objective, RegressionObjective):
        return objective.scaler.decode_predictions(predictions)
    if objective.positive_index is None:
        return predictions
    return predictions[:, [objective.positive_index]]
