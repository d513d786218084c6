"""The sections on the search: trials, scores over time, ensemble weights and nearest tables."""

import math
from collections import Counter
from collections.abc import Sequence
from xml.etree.ElementTree import Element

import numpy as np

from metaml._core.trials import Trial
from metaml.report._charts import Axis, Plot, Point, create_bar_chart, create_legend
from metaml.report._formatting import (
    MAX_CAUSE_LENGTH,
    MISSING,
    format_count,
    format_number,
    format_params,
    format_percent,
    format_trial_name,
    truncate_text,
)
from metaml.report._leaderboard import get_trial_weights, rank_trials
from metaml.report._markup import (
    Content,
    create_collapsible,
    create_element,
    create_note,
    create_table,
)
from metaml.results import FitResult

VISIBLE_TRIAL_COUNT, MAX_TRIAL_COUNT = 10, 1000
MAX_TABLE_COUNT = 10
# A score is an outlier if its distance from the best exceeds this multiple of the median's.
OUTLIER_FACTOR = 6
LEADERBOARD_COLUMNS = {
    "Trial": "trial",
    "Score": "number",
    "Weight": "number",
    "Seconds": "number secondary",
    "Origin": "secondary",
    "Status": "status",
}


def build_leaderboard_section(result: FitResult) -> list[Element]:
    trials = rank_trials(result.trials)
    status_counts = Counter(trial.status for trial in trials).most_common()
    status_summary = ", ".join(f"{count:,} {status}" for status, count in status_counts)
    elements = [
        create_note(
            f"{status_summary}. Expand a trial to see its parameters. The best trial scores have "
            "selection bias; the validation score above is corrected for it, and may be lower."
        ),
        create_trial_table(result, trials[:VISIBLE_TRIAL_COUNT]),
    ]
    if collapsed := trials[VISIBLE_TRIAL_COUNT:MAX_TRIAL_COUNT]:
        summary = format_count(len(collapsed), "more trial")
        elements.append(create_collapsible(summary, create_trial_table(result, collapsed)))
    if len(trials) > MAX_TRIAL_COUNT:
        elements.append(create_note(f"model.leaderboard_ has all {len(trials):,} trials."))
    return elements


def create_trial_table(result: FitResult, trials: Sequence[Trial]) -> Element:
    weights = get_trial_weights(result.ensemble)

    def create_row(trial: Trial) -> list[Content]:
        params = format_params(trial.candidate.params) or "default parameters"
        status = create_element("div", trial.status, trial.status)
        if trial.cause:
            status.append(create_note(truncate_text(trial.cause, MAX_CAUSE_LENGTH)))
        return [
            create_collapsible(format_trial_name(trial), create_note(params)),
            format_number(trial.score),
            format_percent(weights[trial.number]) if trial.number in weights else MISSING,
            f"{trial.seconds:,.2f}",
            truncate_text(trial.candidate.origin),
            status,
        ]

    return create_table(LEADERBOARD_COLUMNS, map(create_row, trials))


def build_score_over_time_section(result: FitResult) -> list[Element]:
    scored_trials = [trial for trial in result.trials if math.isfinite(trial.score)]
    if not scored_trials:
        return [create_note("No trial has a finite score.")]
    scores, ensemble_score = np.array([t.score for t in scored_trials]), result.validation_score
    min_score = scores.max() - OUTLIER_FACTOR * (scores.max() - np.median(scores) or np.inf)
    end_seconds = max(result.seconds, *(trial.finished_at for trial in scored_trials))
    displayed_scores = [*scores[scores >= min_score], ensemble_score]
    plot = Plot(
        Axis.from_values("seconds", [end_seconds], start=0.0),
        Axis.from_values(truncate_text(result.scoring), displayed_scores),
    )
    plot.add_line(_compute_running_maximum(scored_trials, end_seconds), "solid")
    plot.add_line([(0.0, ensemble_score), (end_seconds, ensemble_score)], "dashed")
    weights = get_trial_weights(result.ensemble)
    for trial in sorted(scored_trials, key=lambda trial: trial.number in weights):
        css_class, radius = ("member", 4.5) if trial.number in weights else ("other", 3.0)
        tooltip = f"{format_trial_name(trial)}: {format_number(trial.score)}"
        plot.add_marker((trial.finished_at, trial.score), css_class, tooltip, radius)

    sentences = ["Each trial's validation score at its completion time. Higher is better."]
    if outlier_count := np.sum(scores < min_score):
        sentences.append(f"Clipped to the lower edge: {format_count(outlier_count, 'outlier')}.")
    if unscored_count := len(result.trials) - len(scored_trials):
        sentences.append(f"Omitted: {format_count(unscored_count, 'trial')} with no finite score.")
    legend_labels = {
        "member": "ensemble member",
        "other": "other trial",
        "solid": "best score so far",
        "dashed": "final ensemble, corrected for selection bias",
    }
    return [create_note(" ".join(sentences)), plot.build_element(), create_legend(legend_labels)]


def _compute_running_maximum(scored_trials: Sequence[Trial], end_seconds: float) -> list[Point]:
    """Return the vertices of the best score as a step function of time."""
    first_trial, *later_trials = sorted(scored_trials, key=lambda trial: trial.finished_at)
    vertices = [(first_trial.finished_at, first_trial.score)]
    for trial in later_trials:
        if trial.score > (best_score := vertices[-1][1]):
            vertices += [(trial.finished_at, best_score), (trial.finished_at, trial.score)]
    return [*vertices, (end_seconds, vertices[-1][1])]


def build_weights_section(result: FitResult) -> list[Element]:
    weights = get_trial_weights(result.ensemble)
    rows = [(format_trial_name(t), weights[t.number]) for t in result.trials if t.number in weights]
    rows.sort(key=lambda row: -row[1])
    return [
        create_note("Each member's weight in the prediction."),
        create_bar_chart(("Member", "Weight"), rows, format_percent),
    ]


def build_nearest_tables_section(result: FitResult) -> list[Element]:
    if not result.nearest_tables:
        return [create_note("The search used no past tables from a knowledge base (cold start).")]
    ranked_tables = sorted(result.nearest_tables.items(), key=lambda entry: -entry[1])
    rows = [(truncate_text(name), weight) for name, weight in ranked_tables[:MAX_TABLE_COUNT]]
    return [
        create_note(
            f"The search used {format_count(len(ranked_tables), 'table')} from the knowledge base. "
            "These had the highest weights in candidate selection at the end of the search."
        ),
        create_bar_chart(("Table", "Weight"), rows, format_percent),
    ]
