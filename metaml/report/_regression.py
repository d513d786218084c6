"""The sections on a regressor's predictions: actual values, residuals and interval coverage."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

import numpy as np

from metaml.objectives.regression import RegressionDiagnostics
from metaml.report._charts import Axis, Plot, create_bar_chart, create_legend
from metaml.report._formatting import format_count, format_number, format_percent
from metaml.report._markup import create_element, create_note

INTERVAL_LEVEL = 0.9
INTERVAL_NAME = f"{INTERVAL_LEVEL:.0%} interval"
WIDTH_GROUP_NAMES = ("Narrowest third", "Middle third", "Widest third")
# A target may vary by a tiny fraction of its offset, as timestamps do.
MIN_RELATIVE_RANGE = 1e-13


def build_predicted_against_actual_section(
    diagnostics: RegressionDiagnostics, split_name: str
) -> list[Element]:
    predictions, actuals = diagnostics.bin_mean_predictions, diagnostics.bin_mean_actuals
    ranges, row_counts = diagnostics.bin_actual_ranges, diagnostics.bin_row_counts
    values = [*predictions, *actuals, *ranges.ravel()]
    x_axis = _create_axis("mean prediction", values)
    plot = Plot(x_axis, _create_axis("actual value", values))
    plot.add_line([(x_axis.low, x_axis.low), (x_axis.high, x_axis.high)], "dashed")
    for prediction, actual, (low, high), count in zip(
        predictions, actuals, ranges, row_counts, strict=True
    ):
        plot.add_line([(prediction, low), (prediction, high)], "range")
        tooltip = (
            f"{format_count(count, 'row')}: predicted {format_number(prediction)}, "
            f"actual {format_number(actual)} ({format_number(low)} to {format_number(high)})"
        )
        plot.add_marker((prediction, actual), "member", tooltip)
    legend = create_legend(
        {"member": "mean", "range": "10% to 90% quantile", "dashed": "actual = predicted"}
    )
    return [
        create_note(
            f"{format_count(row_counts.sum(), split_name + ' row')}, in "
            f"{format_count(len(row_counts), 'bin')} of equal size by prediction. "
            "A mean above the diagonal shows underprediction."
        ),
        create_element(
            "div", "side-by-side", create_element("div", "square", plot.build_element(), legend)
        ),
    ]


def build_residuals_section(diagnostics: RegressionDiagnostics, split_name: str) -> list[Element]:
    edges = diagnostics.residual_edges
    percentages = 100 * diagnostics.residual_counts / diagnostics.residual_counts.sum()
    y_axis = Axis.from_values("% of rows", percentages, start=0.0)
    plot = Plot(_create_axis("actual minus predicted", [*edges, 0.0]), y_axis)
    heights = [0.0, *np.repeat(percentages, 2), 0.0]
    plot.add_line(zip(np.repeat(edges, 2), heights, strict=True), "histogram")
    plot.add_line([(0.0, 0.0), (0.0, y_axis.high)], "dashed")
    return [
        create_note(
            f"A histogram of the {split_name} residuals. The first and last bins include the tails."
        ),
        plot.build_element(),
    ]


def build_coverage_section(
    coverage_by_width: np.ndarray, has_constant_width: bool, split_name: str
) -> list[Element]:
    sentences = [f"The fraction of {split_name} rows inside their {INTERVAL_NAME}."]
    if split_name == "out-of-fold":
        sentences.append(
            "The intervals were calibrated on these rows, so only held-out rows test the total."
        )
    rows = [("All", float(coverage_by_width.mean()))]
    if has_constant_width:
        sentences.append(
            "No column predicted the size of the residuals, so their scale is constant."
        )
    elif len(coverage_by_width) == len(WIDTH_GROUP_NAMES):
        sentences.append(f"Each third by interval width should be near {INTERVAL_LEVEL:.0%}.")
        rows += zip(WIDTH_GROUP_NAMES, map(float, coverage_by_width), strict=True)
    return [
        create_note(" ".join(sentences)),
        create_bar_chart(("Rows", "Coverage"), rows, format_percent, min_high=1.0),
    ]


def _create_axis(title: str, values: Iterable[float]) -> Axis:
    return Axis.from_values(title, values, min_relative_range=MIN_RELATIVE_RANGE)
