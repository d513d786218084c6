"""Assemble the sections into the HTML report and the compact notebook view."""

from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from metaml.objectives.classification import Diagnostics
from metaml.objectives.evaluation import Evaluation
from metaml.objectives.regression import RegressionDiagnostics
from metaml.report._columns import (
    HELD_OUT_CALL,
    build_column_kinds_section,
    build_permutation_importance_section,
    build_shapley_importance_section,
)
from metaml.report._curves import build_curves_section
from metaml.report._effects import build_effects_section
from metaml.report._formatting import format_count, format_number, format_percent, truncate_text
from metaml.report._leaderboard import rank_trials
from metaml.report._markup import create_collapsible, create_element, create_note, serialize_html
from metaml.report._overview import build_overview
from metaml.report._predictions import build_calibration_section, build_confusion_section
from metaml.report._ranking import build_ranking_section
from metaml.report._regression import (
    INTERVAL_NAME,
    build_coverage_section,
    build_predicted_against_actual_section,
    build_residuals_section,
)
from metaml.report._scores import build_scores_section, list_scores
from metaml.report._search import (
    build_leaderboard_section,
    build_nearest_tables_section,
    build_score_over_time_section,
    build_weights_section,
    create_trial_table,
)
from metaml.report._style import PAGE_STYLE, SCOPE_CLASS, SHARED_STYLE
from metaml.report._validation import describe_validation
from metaml.results import FitResult

TITLE = "metaml report"
ESTIMATOR_NAMES = {"classification": "MetaAutoClassifier", "regression": "MetaAutoRegressor"}
WEIGHTING_NOTE = "If fit had sample_weight, rows count by their weight, scaled to a mean of 1."
OLD_FILE_NOTE = (
    "This model file is of an earlier format, which stores too little for {}. "
    f"Pass held-out rows: {HELD_OUT_CALL}."
)
NOTEBOOK_TRIAL_COUNT, NOTEBOOK_NAME_COUNT = 5, 50
# Without these, Jupyter's MathJax typesets the text between two dollar signs in a name.
MATHJAX_IGNORE_CLASSES = "tex2jax_ignore mathjax_ignore"


@dataclass(frozen=True)
class HeldOutEvaluation:
    """A model's results on rows that it was not fitted on."""

    score: float
    diagnostics: Diagnostics | RegressionDiagnostics
    importance: pd.Series | None  # None if there are too many columns to permute
    coverage_by_width: np.ndarray | None = None  # as in `IntervalModel`; only for regression
    evaluation: Evaluation | None = None


@dataclass(frozen=True)
class ColumnAnalysis:
    """How the columns act on the prediction. It needs no labels."""

    shapley_importance: pd.Series | None = None
    # The partial dependence on each leading column; None if there were no rows to average over.
    effects: list[pd.DataFrame] | None = None


def render_report(
    result: FitResult,
    held_out: HeldOutEvaluation | None = None,
    analysis: ColumnAnalysis = ColumnAnalysis(),
) -> str:
    """Return a self-contained HTML page. Without `held_out`, it uses out-of-fold predictions."""
    sections = {
        "Scores": _build_scores_section(result, held_out),
        **_build_prediction_sections(result, held_out),
        **_build_importance_sections(result, held_out, analysis.shapley_importance),
        "Column effects": _build_optional_effects_section(result, held_out, analysis.effects),
        "Columns": build_column_kinds_section(result.columns),
        "Leaderboard": build_leaderboard_section(result),
        "Score over time": build_score_over_time_section(result),
        "Ensemble weights": build_weights_section(result),
        "Learning curves": build_curves_section(result),
        "Nearest past tables": build_nearest_tables_section(result),
    }
    navigation, overview = create_element("nav"), build_overview(result)
    body = create_element(
        "body", SCOPE_CLASS, create_element("h1", "", TITLE), overview, navigation
    )
    for title, elements in sections.items():
        anchor, heading = title.lower().replace(" ", "-"), create_element("h2", "", title)
        navigation.append(create_element("a", "", title, href=f"#{anchor}"))
        body.append(create_element("section", "", heading, *elements, id=anchor))
    head = create_element(
        "head",
        "",
        create_element("meta", charset="utf-8"),
        create_element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        create_element("title", "", TITLE),
        create_element("style", "", SHARED_STYLE, PAGE_STYLE),
    )
    return f"<!DOCTYPE html>\n{serialize_html(create_element('html', '', head, body, lang='en'))}\n"


def render_notebook_view(result: FitResult) -> str:
    """Return an HTML fragment with scoped styles."""
    view = create_element(
        "div",
        f"{SCOPE_CLASS} {MATHJAX_IGNORE_CLASSES}",
        create_element("style", "", SHARED_STYLE),
        create_element("b", "", ESTIMATOR_NAMES[result.objective.task]),
        *_build_notebook_summary(result),
        create_trial_table(result, rank_trials(result.trials)[:NOTEBOOK_TRIAL_COUNT]),
        create_collapsible("Ensemble weights", *build_weights_section(result)),
        *(
            [create_collapsible("Interval coverage", *_build_coverage_section(result, None))]
            if result.intervals
            else []
        ),
        create_collapsible(
            "Columns", *build_column_kinds_section(result.columns, NOTEBOOK_NAME_COUNT)
        ),
        create_note('model.report("report.html") writes the full report.'),
    )
    return serialize_html(view)


def _build_notebook_summary(result: FitResult) -> list[Element]:
    member_count = len(result.ensemble.members)
    metrics = _format_headline_scores(result, None) | {
        "Ensemble": f"{member_count:,} of {format_count(len(result.trials), 'trial')}",
        "Fit time": f"{result.seconds:,.1f} s",
        "Columns": f"{len(result.columns.names):,}",
    }
    if result.intervals is None:
        metrics["Classes"] = f"{len(result.objective.classes):,}"
    validation = describe_validation(result)
    return [_create_cards(metrics), *([create_note(validation)] if validation else [])]


def _format_headline_scores(
    result: FitResult, held_out: HeldOutEvaluation | None
) -> dict[str, str]:
    scoring = truncate_text(result.scoring)
    metrics = {f"Validation {scoring}": format_number(result.validation_score)}
    if held_out:
        metrics[f"Held-out {scoring}"] = format_number(held_out.score)
        if held_out.coverage_by_width is not None:
            coverage = held_out.coverage_by_width.mean()
            metrics[f"Held-out coverage of the {INTERVAL_NAME}"] = format_percent(coverage)
    return metrics


def _create_cards(metrics: dict[str, str]) -> Element:
    items = (
        create_element("div", "", create_element("dt", "", name), create_element("dd", "", value))
        for name, value in metrics.items()
    )
    return create_element("dl", "", *items)


def _build_scores_section(result: FitResult, held_out: HeldOutEvaluation | None) -> list[Element]:
    scores = {}
    if held_out:
        caption = format_count(round(held_out.diagnostics.bin_row_counts.sum()), "held-out row")
        scores[caption] = list_scores(result.objective, held_out.diagnostics, held_out.evaluation)
    evaluation = _get_evaluation(result, None)
    scores["Out of fold"] = list_scores(result.objective, result.diagnostics, evaluation)
    elements = [_create_cards(_format_headline_scores(result, held_out))]
    elements += build_scores_section(scores) + _list_threshold_notes(result)
    if not (evaluation or held_out):
        elements.append(create_note(OLD_FILE_NOTE.format("further scores")))
    return elements


def _list_threshold_notes(result: FitResult) -> list[Element]:
    """Say where the out-of-fold labels are not exactly those of the model's threshold."""
    if not isinstance(result.diagnostics, Diagnostics):
        return []
    objective, evaluation = result.objective, _get_evaluation(result, None)
    if not objective.has_fixed_decision_rule and np.ptp(result.ensemble.decision_weights):
        note = "Out of fold, each row's label comes from a decision rule tuned on other rows."
        return [create_note(note)]
    if evaluation and (threshold := objective.user_threshold) is not None:
        histogram = evaluation.histograms[objective.positive_index]
        if not histogram.is_exact_at(threshold):
            note = "Out-of-fold counts at this threshold are interpolated within one bin."
            return [create_note(note)]
    return []


def _get_split_name(held_out: HeldOutEvaluation | None) -> str:
    return "held-out" if held_out else "out-of-fold"


def _get_evaluation(result: FitResult, held_out: HeldOutEvaluation | None) -> Evaluation | None:
    source = held_out or result.summary
    return source.evaluation if source else None


def _build_prediction_sections(
    result: FitResult, held_out: HeldOutEvaluation | None
) -> dict[str, list[Element]]:
    diagnostics, objective = (held_out or result).diagnostics, result.objective
    split_name, evaluation = _get_split_name(held_out), _get_evaluation(result, held_out)
    may_be_weighted = not held_out and (result.summary is None or result.summary.is_weighted)
    notes = [create_note(WEIGHTING_NOTE)] if may_be_weighted else []
    if isinstance(diagnostics, RegressionDiagnostics):
        return {
            "Predicted against actual": build_predicted_against_actual_section(
                diagnostics, split_name
            ),
            "Residuals": build_residuals_section(diagnostics, split_name) + notes,
            "Interval coverage": _build_coverage_section(result, held_out),
        }
    confusion, has_equal_counts = diagnostics.confusion, evaluation is not None
    ranking = [create_note(OLD_FILE_NOTE.format("these curves"))]
    if evaluation:
        ranking = build_ranking_section(evaluation.histograms, confusion, objective, split_name)
    matrix = [create_note(OLD_FILE_NOTE.format("the matrix at a new threshold"))]
    if not np.isnan(confusion).any():
        matrix = build_confusion_section(confusion, objective.classes, split_name) + notes
        matrix += [] if held_out else _list_threshold_notes(result)
    calibration = build_calibration_section(
        diagnostics, objective.positive_class, split_name, has_equal_counts
    )
    return {
        "ROC and precision-recall curves": ranking,
        "Confusion matrix": matrix,
        "Calibration": calibration + notes,
    }


def _build_coverage_section(result: FitResult, held_out: HeldOutEvaluation | None) -> list[Element]:
    assert result.intervals is not None
    coverage_by_width = (held_out or result.intervals).coverage_by_width
    assert coverage_by_width is not None
    has_constant_width = not result.intervals.scale_pipelines
    return build_coverage_section(coverage_by_width, has_constant_width, _get_split_name(held_out))


def _build_importance_sections(
    result: FitResult, held_out: HeldOutEvaluation | None, shapley_importance: pd.Series | None
) -> dict[str, list[Element]]:
    if held_out and held_out.importance is not None:
        section = build_permutation_importance_section(held_out.importance, result.scoring)
    elif held_out:
        section = [create_note("The table has too many columns to compute permutation importance.")]
    elif shapley_importance is not None:
        return {"Shapley importance": build_shapley_importance_section(shapley_importance)}
    else:
        section = [create_note(f"Permutation importance requires held-out rows: {HELD_OUT_CALL}.")]
    return {"Permutation importance": section}


def _build_optional_effects_section(
    result: FitResult, held_out: HeldOutEvaluation | None, effects: list[pd.DataFrame] | None
) -> list[Element]:
    if effects is None:
        return [create_note("Column effects require the importance of the columns.")]
    rows_name = "the held-out rows" if held_out else "the model's summary of the training rows"
    return build_effects_section(effects, result.objective.task == "classification", rows_name)
