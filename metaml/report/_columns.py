"""The sections on input columns: their kinds and their importance."""

import math
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from metaml.data import Columns
from metaml.report._charts import create_bar_chart
from metaml.report._formatting import MISSING, count_decimals, format_count, truncate_text
from metaml.report._markup import (
    Content,
    create_collapsible,
    create_element,
    create_note,
    create_table,
)

VISIBLE_NAME_COUNT, MAX_NAME_COUNT = 20, 1000
VISIBLE_BAR_COUNT, MAX_BAR_COUNT = 15, 200
HELD_OUT_CALL = 'model.report("report.html", X_test, y_test)'


def build_column_kinds_section(
    columns: Columns, max_name_count: int = MAX_NAME_COUNT
) -> list[Element]:
    kinds, dropped_indices = columns.schema.kinds, columns.schema.dropped_indices
    dropped_kinds = set(kinds[dropped_indices])
    rows: list[list[Content]] = []
    for kind in sorted(np.unique(kinds), key=lambda kind: kind in dropped_kinds):
        indices = np.flatnonzero(kinds == kind)
        label = f"dropped: {kind}" if kind in dropped_kinds else str(kind)
        names = _create_name_list(columns, indices, max_name_count)
        rows.append([label, f"{len(indices):,}", names])
    used_count = len(kinds) - len(dropped_indices)
    return [
        create_note(f"The model uses {used_count:,} of {format_count(len(kinds), 'column')}."),
        create_table({"Kind": "kind", "Count": "number", "Columns": "names"}, rows),
    ]


def _create_name_list(columns: Columns, indices: np.ndarray, max_count: int) -> Element:
    items = [
        create_element("li", "", truncate_text(columns.names[index]))
        for index in indices[:max_count]
    ]
    elements = [create_element("ul", "", *items[:VISIBLE_NAME_COUNT])]
    if collapsed := items[VISIBLE_NAME_COUNT:]:
        summary = f"{len(collapsed):,} more"
        elements.append(create_collapsible(summary, create_element("ul", "", *collapsed)))
    if len(indices) > max_count:
        elements.append(create_note(f"model.column_kinds_ has all {len(indices):,}."))
    return create_element("div", "", *elements)


def build_permutation_importance_section(importance: pd.Series, scoring: str) -> list[Element]:
    description = (
        f"The decrease in {truncate_text(scoring)} on the held-out rows when one column is "
        "permuted. The importance of correlated columns is underestimated."
    )
    return [create_note(description), *_create_importance_charts(importance, "Score decrease")]


def build_shapley_importance_section(importance: pd.Series) -> list[Element]:
    description = (
        "How far each column moves the prediction: its mean absolute Shapley value over the "
        "model's summary of the training rows. For permutation importance, pass held-out rows: "
        f"{HELD_OUT_CALL}."
    )
    return [create_note(description), *_create_importance_charts(importance, "Mean contribution")]


def _create_importance_charts(importance: pd.Series, heading: str) -> list[Element]:
    largest = importance.sort_values(ascending=False, kind="stable").iloc[:MAX_BAR_COUNT]
    rows = [(truncate_text(name), float(value)) for name, value in largest.items()]
    elements = [_create_importance_chart(rows[:VISIBLE_BAR_COUNT], heading)]
    if collapsed := rows[VISIBLE_BAR_COUNT:]:
        summary = f"{len(collapsed)} more of the {len(importance):,} columns, on a separate scale"
        elements.append(create_collapsible(summary, _create_importance_chart(collapsed, heading)))
    return elements


def _create_importance_chart(rows: list[tuple[str, float]], heading: str) -> Element:
    magnitude = max((abs(value) for _, value in rows if math.isfinite(value)), default=0.0)
    format_spec = f"z,.{count_decimals(magnitude or 1.0, significant_digits=3)}f"
    return create_bar_chart(
        ("Column", heading),
        rows,
        lambda value: MISSING if math.isnan(value) else format(value, format_spec),
    )
