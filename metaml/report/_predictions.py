"""The sections on predictions: the confusion matrix and the calibration plot."""

from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from metaml.objectives.classification import Diagnostics
from metaml.report._charts import Axis, Plot, create_bar_chart, create_legend
from metaml.report._formatting import format_count, format_percent, truncate_text
from metaml.report._markup import assemble_table, create_element, create_note, create_table
from metaml.report._validation import quote_label

MAX_CLASS_COUNT = 30
MAX_MISCLASSIFICATION_COUNT = 10
# With more classes, the matrix is compact and the most frequent misclassifications are listed.
MAX_SMALL_MATRIX_CLASS_COUNT = 4
MAX_LABEL_LENGTH, MAX_UNROTATED_LABEL_LENGTH = 20, 3


def build_confusion_section(
    confusion: np.ndarray, classes: np.ndarray, split_name: str
) -> list[Element]:
    row_count, error_pairs = confusion.sum(), _rank_misclassifications(confusion)
    description = (
        f"Accuracy is {format_percent(np.trace(confusion) / row_count)} on "
        f"{format_count(row_count, split_name + ' row')}. "
        "Cells are shaded by their fraction of the true class."
    )
    # Classes are selected in pairs, or a large matrix would show little except its diagonal.
    ranked_indices = pd.unique(np.concatenate([error_pairs.ravel(), np.arange(len(classes))]))
    class_indices = np.sort(ranked_indices[:MAX_CLASS_COUNT])
    if len(class_indices) < len(classes):
        description += (
            f" The matrix shows the {len(class_indices)} most confused of {len(classes):,} "
            "classes; recall counts all rows of a class."
        )
    elements = [_create_matrix(confusion, classes, class_indices)]
    if len(classes) > MAX_SMALL_MATRIX_CLASS_COUNT and len(error_pairs):
        rows = [
            (" → ".join(map(truncate_text, classes[pair])), float(confusion[tuple(pair)]))
            for pair in error_pairs[:MAX_MISCLASSIFICATION_COUNT]
        ]
        elements.append(create_bar_chart(("True → predicted", "Rows"), rows, "{:,.0f}".format))
    return [create_note(description), create_element("div", "side-by-side", *elements)]


def _rank_misclassifications(confusion: np.ndarray) -> np.ndarray:
    """Return the (true, predicted) indices of nonzero off-diagonal cells, by descending count."""
    pairs = np.argwhere(confusion)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    return pairs[np.argsort(-confusion[pairs[:, 0], pairs[:, 1]], kind="stable")]


def _create_matrix(
    confusion: np.ndarray, classes: np.ndarray, class_indices: np.ndarray
) -> Element:
    def create_heading(index: int, scope: str) -> Element:
        label = create_element("span", "", truncate_text(classes[index], MAX_LABEL_LENGTH))
        return create_element("th", "", label, scope=scope, title=truncate_text(classes[index]))

    def create_cell(true_index: int, predicted_index: int) -> Element:
        if not (count := confusion[true_index, predicted_index]):
            return create_element("td", "zero", "0")
        fraction = count / confusion[true_index].sum()
        return create_element(
            "td",
            "correct" if true_index == predicted_index else "incorrect",
            f"{count:,.0f}",
            style=f"--fraction:{fraction:.3f}",
            title=format_percent(fraction),
        )

    def create_row(true_index: int) -> list[Element]:
        support = confusion[true_index].sum()
        recall = confusion[true_index, true_index] / support if support else np.nan
        return [
            create_heading(true_index, "row"),
            *(create_cell(true_index, index) for index in class_indices),
            create_element("td", "recall", format_percent(recall)),
        ]

    header = [
        create_element("th", "corner", "predicted →", create_element("br"), "true ↓"),
        *(create_heading(index, "col") for index in class_indices),
        create_element("th", "", "recall"),
    ]
    css_class = "matrix"
    if len(class_indices) > MAX_SMALL_MATRIX_CLASS_COUNT:
        label_length = max(len(str(label)) for label in classes[class_indices])
        css_class += " compact rotated" if label_length > MAX_UNROTATED_LABEL_LENGTH else " compact"
    return assemble_table(header, map(create_row, class_indices), css_class)


def build_calibration_section(
    diagnostics: Diagnostics, positive_class: object, split_name: str, has_equal_counts: bool
) -> list[Element]:
    is_nonempty = diagnostics.bin_row_counts > 0
    row_counts = diagnostics.bin_row_counts[is_nonempty]
    probabilities = diagnostics.bin_probability_sums[is_nonempty] / row_counts
    frequencies = diagnostics.bin_positive_counts[is_nonempty] / row_counts
    calibration_error = np.average(np.abs(probabilities - frequencies), weights=row_counts)

    # With a rare class, all bins are near zero.
    high = min(1.0, Axis.from_values("", [*probabilities, *frequencies], start=0.0).high)
    plot = Plot(Axis("predicted probability", 0.0, high), Axis("observed frequency", 0.0, high))
    plot.add_line([(0.0, 0.0), (high, high)], "dashed")
    rows = []
    for probability, frequency, count in zip(probabilities, frequencies, row_counts, strict=True):
        predicted, observed = format_percent(probability), format_percent(frequency)
        rows.append([predicted, observed, f"{count:,.0f}"])
        tooltip = f"{format_count(count, 'row')}: predicted {predicted}, observed {observed}"
        radius = 2.5 + 2.5 * np.sqrt(count / row_counts.max())
        plot.add_marker((probability, frequency), "member", tooltip, radius)
    binned_class = (
        "the most probable class"
        if positive_class is None
        else f"the positive class, {quote_label(positive_class)}"
    )
    legend = create_legend({"member": "bin, sized by row count", "dashed": "perfect calibration"})
    headings = ("Predicted probability", "Observed frequency", "Rows")
    return [
        create_note(
            f"The {split_name} rows, in bins of equal {'count' if has_equal_counts else 'width'} "
            f"by the probability of {binned_class}. "
            f"The expected calibration error is {format_percent(calibration_error)}."
        ),
        create_element(
            "div",
            "side-by-side",
            create_element("div", "square", plot.build_element(), legend),
            create_table(dict.fromkeys(headings, "number"), rows),
        ),
    ]
