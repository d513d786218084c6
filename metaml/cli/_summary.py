"""What `metaml fit` prints."""

from collections.abc import Sequence

import pandas as pd

from metaml import MetaAutoRegressor
from metaml.cli._columns import Model
from metaml.cli._terminal import print_line
from metaml.data import DROPPED_KINDS
from metaml.report import describe_validation, format_number

MAX_LISTED = 8


def print_table_summary(model: Model, y: pd.Series) -> None:
    """Print the class counts or the target's range, and the inferred column kinds."""
    if isinstance(model, MetaAutoRegressor):
        low, median, high = map(format_number, y.quantile([0, 0.5, 1]))
        print_line(f"{len(y):,} rows with {y.name} from {low} to {high}, median {median}")
    else:
        counts = [f"{label} ({count:,})" for label, count in y.value_counts().items() if count]
        print_line(f"{len(y):,} rows in {len(counts)} classes: {_format_list(counts)}")
    for kind, columns in model.column_kinds_.groupby(model.column_kinds_):
        heading = f"dropped as {kind}" if kind in DROPPED_KINDS else kind
        print_line(f"  {heading}: {_format_list(columns.index)}")


def print_results(model: Model) -> None:
    # A regressor's score has the target's scale, which may be far from 1.
    format_score = format_number if isinstance(model, MetaAutoRegressor) else "{:.4f}".format
    board = model.leaderboard_
    best = board.sort_values("weight", ascending=False, kind="stable").head(MAX_LISTED)
    best = board.loc[
        board.index.isin(best.index), ["learner", "status", "score", "seconds", "weight"]
    ]
    formats = {"score": format_score, "seconds": "{:.1f}".format, "weight": "{:.2f}".format}
    for line in [
        "",
        *best.reset_index().to_string(index=False, formatters=formats).splitlines(),
        "",
    ]:
        print_line(line)
    statuses = ", ".join(f"{n} {status}" for status, n in board["status"].value_counts().items())
    print_line(f"Trials: {statuses}; {(board['weight'] > 0).sum()} in the ensemble")
    print_line(describe_validation(model._fitted))
    print_line(f"Validation score ({model.scoring}): {format_score(model.validation_score_)}")


def _format_list(names: Sequence[str]) -> str:
    suffix = f" and {len(names) - MAX_LISTED:,} more" if len(names) > MAX_LISTED else ""
    return ", ".join(names[:MAX_LISTED]) + suffix
