"""The section on column effects: the partial dependence of the prediction on each column."""

from collections.abc import Sequence
from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from metaml.report._charts import (
    SERIES_COUNT,
    Axis,
    Plot,
    create_bar_chart,
    create_legend,
    get_series_class,
)
from metaml.report._formatting import format_number, format_percent, truncate_text
from metaml.report._markup import create_element, create_note, create_table
from metaml.report._regression import MIN_RELATIVE_RANGE
from metaml.report._validation import quote_label

SECONDS_BY_UNIT = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
MIN_UNIT_COUNT = 3  # a unit is used if the range spans this many


def build_effects_section(
    effects: Sequence[pd.DataFrame], is_probability: bool, rows_name: str
) -> list[Element]:
    """Each frame is indexed by the values of one column, and has a column for each output."""
    if not effects:
        return [create_note("No leading column is a number, a category, a date or a duration.")]
    output_count = effects[0].shape[1]
    shown = np.sort(np.argsort(-effects[0].mean().to_numpy(), kind="stable")[:SERIES_COUNT])
    effects = [effect.iloc[:, shown] for effect in effects]
    labels = effects[0].columns
    values = np.concatenate([effect.to_numpy() for effect in effects], axis=None)
    y_axis = Axis.from_values("prediction", values, min_relative_range=MIN_RELATIVE_RANGE)
    subject = "prediction"
    if is_probability:
        y_axis = Axis.from_values("probability", values, start=0.0)
        subject = f"probability of {quote_label(labels[0]) if output_count == 1 else 'each class'}"
    description = (
        f"Partial dependence: the mean {subject} over {rows_name}, when one column is set to each "
        "value. It describes the model, and not a causal effect."
    )
    if len(labels) < output_count:
        description += f" The {len(labels)} most probable of {output_count:,} classes are shown."
    panels = [
        create_element(
            "figure",
            "",
            create_element("b", "", truncate_text(effect.index.name)),
            _create_level_table(effect, y_axis, is_probability)
            if isinstance(effect.index, pd.CategoricalIndex)
            else _create_plot(effect, y_axis),
        )
        for effect in effects
    ]
    elements = [create_note(description), create_element("div", "panels effects", *panels)]
    if len(labels) > 1:
        legend = {get_series_class(i): truncate_text(label) for i, label in enumerate(labels)}
        elements.insert(1, create_legend(legend))
    return elements


def _create_level_table(effect: pd.DataFrame, y_axis: Axis, is_probability: bool) -> Element:
    levels = list(map(truncate_text, effect.index))
    format_value = format_percent if is_probability else format_number
    if effect.shape[1] == 1:
        headings = ("Level", "Probability" if is_probability else "Prediction")
        bars = list(zip(levels, effect.iloc[:, 0], strict=True))
        return create_bar_chart(headings, bars, format_value, min_high=max(y_axis.high, 0.0))
    rows = zip(levels, effect.to_numpy(), strict=True)
    return create_table(
        {"Level": "kind"} | {quote_label(label): "number" for label in effect.columns},
        ([level, *map(format_value, values)] for level, values in rows),
    )


def _create_plot(effect: pd.DataFrame, y_axis: Axis) -> Element:
    x_values, x_axis = _create_x_axis(effect.index)
    plot = Plot(x_axis, y_axis)
    for series_index, y_values in enumerate(effect.to_numpy().T):
        points, css_class = (
            list(zip(x_values, y_values, strict=True)),
            get_series_class(series_index),
        )
        plot.add_line(points, css_class)
        for value, point in zip(effect.index, points, strict=True):
            label = f"{value:,.6g}" if isinstance(value, float) else str(value)
            plot.add_marker(point, css_class, f"{label}: {format_number(point[1])}", radius=2.0)
    return plot.build_element()


def _create_x_axis(grid: pd.Index) -> tuple[np.ndarray, Axis]:
    """Return the grid as numbers, with their axis."""
    if not isinstance(grid, pd.DatetimeIndex | pd.TimedeltaIndex):
        values = grid.to_numpy(float)
        return values, Axis.from_values("", values, min_relative_range=MIN_RELATIVE_RANGE)
    origin = grid[0].normalize() if isinstance(grid, pd.DatetimeIndex) else pd.Timedelta(0)
    seconds = (grid - origin).total_seconds().to_numpy()
    units = (u for u, size in SECONDS_BY_UNIT.items() if np.ptp(seconds) >= MIN_UNIT_COUNT * size)
    unit = next(units, "seconds")
    values = seconds / SECONDS_BY_UNIT[unit]
    if isinstance(grid, pd.TimedeltaIndex):
        return values, Axis.from_values(unit, values)
    pattern = "%Y-%m-%d" if unit == "days" else "%m-%d %H:%M:%S"

    def format_date(value: float) -> str:
        offset = np.timedelta64(round(value * SECONDS_BY_UNIT[unit]), "s")
        return (origin + offset).strftime(pattern)

    return values, replace(Axis.from_values("", values), format_tick=format_date)
