"""The number of folds for `cv="auto"`, from a prior estimate of their cost."""

import math

from metaml._core.trials import Shape
from metaml.data.splits._folds import MAX_AUTO_SPLITS

DEFAULT_FOLD_COUNT, LARGE_BUDGET_FOLD_COUNT = 5, 8
# A budget is large if it has time for this many trials on every fold.
LARGE_BUDGET_TRIAL_COUNT = 30
MIN_ROWS_PER_EXTRA_FOLD, MAX_VALIDATION_ROWS = 3000, 20_000
MIN_MINORITY_ROWS_PER_EXTRA_FOLD = 20


def estimate_fold_seconds(shape: Shape) -> float:
    """Estimate a strong model's training time on one core, before anything has been measured."""
    outputs = 1 if shape.output_count == 2 else shape.output_count
    columns = min(shape.column_count, 1000)
    return outputs * (0.02 + 1e-3 * columns + shape.row_count * (1e-5 + 2e-7 * columns))


def choose_fold_count(shape: Shape, core_seconds: float, minority_count: int) -> int:
    fold_jobs = LARGE_BUDGET_TRIAL_COUNT * LARGE_BUDGET_FOLD_COUNT
    if fold_jobs * estimate_fold_seconds(shape) < core_seconds < math.inf:
        return LARGE_BUDGET_FOLD_COUNT
    count = min(shape.row_count // MIN_ROWS_PER_EXTRA_FOLD, MAX_AUTO_SPLITS)
    count = max(count, shape.row_count // MAX_VALIDATION_ROWS)
    return max(DEFAULT_FOLD_COUNT, min(count, minority_count // MIN_MINORITY_ROWS_PER_EXTRA_FOLD))
