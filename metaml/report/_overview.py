"""The opening of the report: the data, the validation, the decision rule and the constraints."""

from xml.etree.ElementTree import Element

import numpy as np

from metaml.objectives.classification import ClassificationObjective
from metaml.report._formatting import format_count, format_percent, truncate_text
from metaml.report._markup import Content, assemble_table, create_element
from metaml.report._validation import describe_threshold, quote_label
from metaml.results import FitResult

MAX_LISTED_CLASSES, MAX_LISTED_CONSTRAINTS = 8, 50


def build_overview(result: FitResult) -> Element:
    summary, objective = result.summary, result.objective
    facts: dict[str, Content] = {"Target": _describe_target(result), "Rows": _describe_rows(result)}
    facts["Validation"] = (
        f"{result.validation_scheme} ({result.validation_reason})"
        if result.validation_scheme
        else "not recorded in this model file"
    )
    if isinstance(objective, ClassificationObjective):
        if objective.positive_index is not None:
            facts["Positive class"] = quote_label(objective.positive_class)
            facts["Threshold"] = describe_threshold(result)
        else:
            facts["Prediction"] = _describe_multiclass_rule(result)
        facts["Costs"] = _describe_costs(objective)
    facts["Constraints"] = _describe_constraints(result, summary.monotonic_signs if summary else {})
    facts["Model"] = (
        f"an ensemble of {len(result.ensemble.members):,} of "
        f"{format_count(len(result.trials), 'trial')}, fitted in {result.seconds:,.1f} s on "
        f"{format_count(len(result.columns.names), 'column')}"
    )
    rows = (
        create_element(
            "tr", "", create_element("th", "", name, scope="row"), create_element("td", "", value)
        )
        for name, value in facts.items()
    )
    return create_element("table", "overview", create_element("tbody", "", *rows))


def _describe_target(result: FitResult) -> str:
    name = result.summary and result.summary.target_name
    subject, objective = quote_label(name) if name else "y", result.objective
    if not isinstance(objective, ClassificationObjective):
        return f"{subject}, a number"
    description = f"{subject}, with {len(objective.classes):,} classes"
    supports = (result.default_outcome or result.diagnostics).confusion.sum(axis=1)
    if len(supports) > MAX_LISTED_CLASSES:
        return description
    fractions = [
        f"{quote_label(label)} {format_percent(support / supports.sum())}"
        for label, support in zip(objective.classes, supports, strict=True)
    ]
    weighting = " by weight" if result.summary and result.summary.is_weighted else ""
    return f"{description}: {', '.join(fractions)} of the validated rows{weighting}"


def _describe_rows(result: FitResult) -> str:
    if (summary := result.summary) is None:
        return f"{result.diagnostics.bin_row_counts.sum():,.0f} validated out of fold"
    parts = [f"{summary.row_count:,} given to fit"]
    if summary.used_row_count < summary.row_count:
        parts.append(f"{summary.used_row_count:,} used")
    parts.append(f"{summary.validated_row_count:,} validated out of fold")
    return ", ".join(parts + ["weighted by sample_weight"] * summary.is_weighted)


def _describe_multiclass_rule(result: FitResult) -> str:
    if result.objective.cost_matrix is not None:
        return "the class of lowest expected cost"
    if np.ptp(result.ensemble.decision_weights):
        return f"the most probable class, after weights tuned for {truncate_text(result.scoring)}"
    return "the most probable class"


def _describe_costs(objective: ClassificationObjective) -> Content:
    if (costs := objective.cost_matrix) is None:
        return "none"
    if len(costs) > MAX_LISTED_CLASSES:
        return f"from {costs.min():g} to {costs.max():g}; model.cost_matrix has them all"
    labels = list(map(quote_label, objective.classes))
    header = [create_element("th", "number", f"predicted {label}", scope="col") for label in labels]
    body = (
        [
            create_element("th", "", f"true {label}", scope="row"),
            *(create_element("td", "number", f"{cost:,g}") for cost in row),
        ]
        for label, row in zip(labels, costs, strict=True)
    )
    return assemble_table([create_element("th"), *header], body, "costs")


def _describe_constraints(result: FitResult, signs: dict[int, int]) -> str:
    is_classifier = isinstance(result.objective, ClassificationObjective)
    subject = "The positive class's probability" if is_classifier else "The prediction"
    sentences = []
    for sign, verb in ((1, "decreases"), (-1, "increases")):
        names = [quote_label(result.columns.names[i]) for i in signs if signs[i] == sign]
        if len(names) > MAX_LISTED_CONSTRAINTS:
            names[MAX_LISTED_CONSTRAINTS:] = [f"{len(names) - MAX_LISTED_CONSTRAINTS:,} more"]
        if names:
            sentences.append(f"{subject} never {verb} with {', '.join(names)}.")
    return " ".join(sentences) or "none"
