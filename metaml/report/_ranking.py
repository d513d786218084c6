"""The section on ranking: ROC and precision-recall curves."""

from xml.etree.ElementTree import Element

import numpy as np

from metaml.objectives.classification import ClassificationObjective
from metaml.objectives.evaluation import ProbabilityHistogram
from metaml.report._charts import Axis, Plot, create_legend, get_series_class
from metaml.report._formatting import format_percent, truncate_text
from metaml.report._markup import create_element, create_note
from metaml.report._validation import quote_label


def build_ranking_section(
    histograms: dict[int, ProbabilityHistogram],
    confusion: np.ndarray,
    objective: ClassificationObjective,
    split_name: str,
) -> list[Element]:
    histograms = {
        index: histogram
        for index, histogram in histograms.items()
        if histogram.positive_counts.any() and histogram.negative_counts.any()
    }
    if not histograms:
        return [create_note(f"The curves need {split_name} rows of two or more classes.")]
    roc = Plot(Axis("false positive rate", 0.0, 1.0), Axis("true positive rate", 0.0, 1.0))
    precision_recall = Plot(Axis("recall", 0.0, 1.0), Axis("precision", 0.0, 1.0))
    roc.add_line([(0.0, 0.0), (1.0, 1.0)], "dashed")
    legend_labels = {}
    for series_index, (class_index, histogram) in enumerate(histograms.items()):
        css_class = get_series_class(series_index)
        legend_labels[css_class] = truncate_text(objective.classes[class_index])
        _add_curves(roc, precision_recall, histogram, css_class)

    if (index := objective.positive_index) is None:
        subject = "Each class against the rest"
        if len(histograms) < len(confusion):
            subject += f", for the {len(histograms)} most frequent classes"
    else:
        subject = f"The positive class, {quote_label(objective.positive_class)}, at every threshold"
        _add_operating_point(roc, precision_recall, confusion, index)
        legend_labels["stop"] = "at the model's threshold"
    plots = (
        create_element("div", "square", plot.build_element()) for plot in (roc, precision_recall)
    )
    return [
        create_note(f"{subject}, on the {split_name} rows."),
        create_element("div", "side-by-side", *plots),
        create_legend(legend_labels | {"dashed": "baseline"}),
    ]


def _add_curves(
    roc: Plot, precision_recall: Plot, histogram: ProbabilityHistogram, css_class: str
) -> None:
    false_positives, true_positives = histogram.count_predicted_positives()
    recalls = true_positives / true_positives[-1]
    precisions = true_positives / (true_positives + false_positives)
    false_positive_rates = false_positives / false_positives[-1]
    roc.add_line([(0.0, 0.0), *zip(false_positive_rates, recalls, strict=True)], css_class)
    # Steps, since linear interpolation of precision is optimistic.
    step_recalls = np.repeat([0.0, *recalls], 2)[1:-1]
    precision_recall.add_line(zip(step_recalls, np.repeat(precisions, 2), strict=True), css_class)


def _add_operating_point(
    roc: Plot, precision_recall: Plot, confusion: np.ndarray, positive_index: int
) -> None:
    supports, predicted = confusion.sum(axis=1), confusion[:, positive_index]
    prevalence = supports[positive_index] / supports.sum()
    precision_recall.add_line([(0.0, prevalence), (1.0, prevalence)], "dashed")
    recall, false_positive_rate = (predicted / supports)[[positive_index, 1 - positive_index]]
    precision = predicted[positive_index] / predicted.sum() if predicted.any() else np.nan
    tooltip = (
        f"recall {format_percent(recall)}, precision {format_percent(precision)}, "
        f"false positive rate {format_percent(false_positive_rate)}"
    )
    roc.add_marker((false_positive_rate, recall), "stop", tooltip, radius=5.0)
    precision_recall.add_marker((recall, precision), "stop", tooltip, radius=5.0)
