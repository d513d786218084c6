"""Run the analyses that the report shows."""

from typing import Any

import pandas as pd

from metaml.data import DROPPED_KINDS
from metaml.inspection._attributions import compute_shapley_importance
from metaml.inspection._effects import compute_column_effects
from metaml.inspection._held_out import evaluate_held_out
from metaml.inspection._importance import MAX_COLUMNS
from metaml.inspection._row_mixer import list_used_columns
from metaml.report import ColumnAnalysis, render_report
from metaml.results import FitResult

EFFECT_COUNT = 6
KINDS_WITHOUT_EFFECTS = ("text", "list", *DROPPED_KINDS)


def create_report(result: FitResult, scoring: Any, X: Any, y: Any, thread_count: int) -> str:
    """Return the page for held-out rows, or for the stored summaries if `X` is None."""
    held_out, importance, shapley_importance = None, None, None
    if X is not None:
        held_out = evaluate_held_out(result, scoring, X, y, thread_count)
        importance = held_out.importance
    elif result.background is not None and len(list_used_columns(result)) <= MAX_COLUMNS:
        importance = shapley_importance = compute_shapley_importance(result, thread_count)
    effects = None
    if importance is not None:
        indices = _select_leading_columns(result, importance)
        effects = compute_column_effects(result, indices, X, thread_count)
    return render_report(result, held_out, ColumnAnalysis(shapley_importance, effects))


def _select_leading_columns(result: FitResult, importance: pd.Series) -> list[int]:
    """`importance` is indexed by column name, largest first."""
    columns = result.columns
    indices = pd.Series(range(len(columns.names)), columns.names).reindex(importance.index)
    kinds = columns.schema.kinds
    return [i for i in indices.tolist() if kinds[i] not in KINDS_WITHOUT_EFFECTS][:EFFECT_COUNT]
