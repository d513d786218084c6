"""Bar charts in HTML, and plots in inline SVG.

Coordinates are percentages, so a plot scales to any width while its font size stays constant.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from metaml.report._formatting import count_decimals
from metaml.report._markup import create_element, create_table

Point = tuple[float, float]
# The total length of the tick labels that fit along a horizontal axis on a narrow screen.
MAX_TICK_CHARACTERS = 36
SERIES_COUNT = 6  # the colors in the style sheet


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    has_integer_ticks: bool = False
    format_tick: Callable[[float], str] | None = None

    @classmethod
    def from_values(
        cls,
        title: str,
        values: Iterable[float],
        start: float | None = None,
        min_relative_range: float = 1e-6,
    ) -> "Axis":
        """Span the finite `values` with a margin. `start` fixes the lower limit.

        Values whose range is below `min_relative_range` of their magnitude count as equal.
        """
        finite = [value for value in values if math.isfinite(value)] or [0.0]
        low, high = min(finite) if start is None else start, max(finite)
        magnitude = max(abs(low), abs(high)) or 1.0
        margin = 0.06 * (high - low if high - low > min_relative_range * magnitude else magnitude)
        return cls(title, low - margin if start is None else low, high + margin)

    def normalize_value(self, value: float) -> float:
        """Map `low` to 0 and `high` to 1."""
        return (value - self.low) / (self.high - self.low)

    def compute_ticks(self, max_count: int) -> dict[float, str]:
        """Return up to `max_count` round values, with their labels."""
        min_step = max((self.high - self.low) / (max_count - 1), float(self.has_integer_ticks))
        power = 10.0 ** math.floor(math.log10(min_step))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= min_step)
        multiples = range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)
        format_spec = f",.{count_decimals(step, 1)}f" if 1e-8 < step < 1e8 else ".14g"
        format_tick = self.format_tick or f"{{:{format_spec}}}".format
        return {multiple * step: format_tick(multiple * step) for multiple in multiples}


class Plot:
    """Lines are clipped to the axis limits, and markers are clamped to them."""

    def __init__(self, x_axis: Axis, y_axis: Axis, max_tick_count: int = 7) -> None:
        self._x_axis, self._y_axis = x_axis, y_axis
        self._x_ticks = _subsample_ticks(x_axis.compute_ticks(max_tick_count))
        self._y_ticks = y_axis.compute_ticks(max_tick_count)
        self._lines: list[Element] = []
        self._markers: list[Element] = []

    def add_line(self, points: Iterable[Point], css_class: str) -> None:
        vertices = [self._project_point(p) for p in points if all(map(math.isfinite, p))]
        path = " ".join(f"{x:.2f},{y:.2f}" for x, y in vertices)
        self._lines.append(create_element("polyline", css_class, points=path))

    def add_marker(self, point: Point, css_class: str, tooltip: str, radius: float = 4.0) -> None:
        if all(map(math.isfinite, point)):
            x, y = (f"{min(max(percent, 0), 100):.2f}%" for percent in self._project_point(point))
            title = create_element("title", "", tooltip)
            self._markers.append(
                create_element("circle", css_class, title, cx=x, cy=y, r=f"{radius:.1f}")
            )

    def build_element(self) -> Element:
        x_title, y_title = self._x_axis.title, self._y_axis.title
        lines = create_element(
            "svg", "", *self._lines, viewBox="0 0 100 100", preserveAspectRatio="none"
        )
        children = (*self._build_grid(), lines, *self._markers)
        return create_element(
            "div",
            "plot",
            create_element("p", "y", y_title),
            create_element(
                "svg", "", *children, aria_label=f"{y_title} against {x_title or 'value'}"
            ),
            create_element("p", "x", x_title),
            style=f"--label-length:{max(map(len, self._y_ticks.values()))}",
        )

    def _project_point(self, point: Point) -> Point:
        """Return percentages of the plot's size, from its top left corner."""
        x, y = point
        return 100 * self._x_axis.normalize_value(x), 100 * (1 - self._y_axis.normalize_value(y))

    def _build_grid(self) -> list[Element]:
        elements = [create_element("rect", "", width="100%", height="100%")]
        for value, label in self._x_ticks.items():
            x = f"{self._x_axis.normalize_value(value):.2%}"
            elements += [
                create_element("line", "", x1=x, x2=x, y1=0, y2="100%"),
                create_element("text", "", label, x=x, y="100%", dy=15, text_anchor="middle"),
            ]
        for value, label in self._y_ticks.items():
            y = f"{1 - self._y_axis.normalize_value(value):.2%}"
            elements += [
                create_element("line", "", x1=0, x2="100%", y1=y, y2=y),
                create_element("text", "", label, x=-6, y=y, dy=4, text_anchor="end"),
            ]
        return elements


def _subsample_ticks(ticks: dict[float, str]) -> dict[float, str]:
    """Skip ticks if their labels would overlap, but keep at least two."""
    stride = math.ceil(sum(map(len, ticks.values())) / MAX_TICK_CHARACTERS)
    return dict(list(ticks.items())[:: max(1, min(stride, len(ticks) - 1))])


def get_series_class(index: int) -> str:
    """Return the CSS class of one of up to `SERIES_COUNT` lines in a plot."""
    return f"solid series-{index}" if index else "solid"


def create_legend(labels: dict[str, str]) -> Element:
    """`labels` maps the CSS class of each line or marker to its label."""
    items = (
        create_element("li", "", create_element("i", css_class), label)
        for css_class, label in labels.items()
    )
    return create_element("ul", "legend", *items)


def create_bar_chart(
    headings: tuple[str, str],
    rows: Sequence[tuple[str, float]],
    format_value: Callable[[float], str],
    min_high: float = 0.0,
) -> Element:
    """Create a table of named values, with bars on an axis from zero to at least `min_high`."""
    lengths = [value if math.isfinite(value) else 0.0 for _, value in rows]
    low, high = min(0.0, *lengths), max(min_high, *lengths)
    axis = Axis(headings[1], low, high if high > low else 1.0)

    def create_bar(length: float) -> Element:
        start, end = sorted((axis.normalize_value(0.0), axis.normalize_value(length)))
        style = f"margin-left:{start:.1%};width:{end - start:.1%}"
        return create_element("div", "negative" if length < 0 else "", style=style)

    return create_table(
        {headings[0]: "name", headings[1]: "number", "": "bar"},
        [
            (name, format_value(value), create_bar(length))
            for (name, value), length in zip(rows, lengths, strict=True)
        ],
    )
