"""Display a fit: the progress bar, the leaderboard, the notebook view and the HTML report."""

from metaml.report._formatting import format_number
from metaml.report._leaderboard import build_leaderboard, format_failure_causes, summarize_failures
from metaml.report._page import (
    ColumnAnalysis,
    HeldOutEvaluation,
    render_notebook_view,
    render_report,
)
from metaml.report._progress import open_progress_bar
from metaml.report._regression import INTERVAL_LEVEL
from metaml.report._validation import describe_validation

__all__ = [
    "INTERVAL_LEVEL",
    "ColumnAnalysis",
    "HeldOutEvaluation",
    "build_leaderboard",
    "describe_validation",
    "format_failure_causes",
    "format_number",
    "open_progress_bar",
    "render_notebook_view",
    "render_report",
    "summarize_failures",
]
