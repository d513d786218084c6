"""The section on scores: each with its confidence interval, against a baseline."""

import math
from xml.etree.ElementTree import Element

import numpy as np

from metaml.objectives import Objective
from metaml.objectives.classification import ClassificationObjective, Diagnostics
from metaml.objectives.evaluation import (
    CONFIDENCE_LEVEL,
    Evaluation,
    ScoreEstimate,
    estimate_decision_scores,
)
from metaml.report._formatting import MISSING, format_number
from metaml.report._markup import create_element, create_note, create_table

SCORE_COLUMNS = {
    "Metric": "",
    "Model": "number estimate",
    f"{CONFIDENCE_LEVEL:.0%} interval": "number interval",
    "Baseline": "number",
}
LOSS_NAMES = ("Log loss", "Brier score", "Mean cost", "RMSE", "MAE")


def list_scores(
    objective: Objective, diagnostics: object, evaluation: Evaluation | None
) -> list[ScoreEstimate]:
    scores = list(evaluation.scores) if evaluation else []
    if isinstance(diagnostics, Diagnostics) and not np.isnan(diagnostics.confusion).any():
        assert isinstance(objective, ClassificationObjective)
        factors = evaluation.variance_factors if evaluation else None
        factors = np.ones(len(diagnostics.confusion)) if factors is None else factors
        scores += estimate_decision_scores(diagnostics.confusion, factors, objective)
    return scores


def build_scores_section(scores_by_caption: dict[str, list[ScoreEstimate]]) -> list[Element]:
    tables = [
        create_element(
            "div",
            "scores",
            create_element("b", "", caption),
            create_table(SCORE_COLUMNS, map(_format_row, scores)),
        )
        for caption, scores in scores_by_caption.items()
        if scores
    ]
    if not tables:
        return []
    return [
        create_note(
            "The baseline is the best constant prediction for the same rows. An interval reflects "
            "the sampling of the rows, for this model. ↓ marks a metric for which lower is better."
        ),
        create_element("div", "side-by-side", *tables),
    ]


def _format_row(score: ScoreEstimate) -> list[str]:
    interval = f"{format_number(score.low)} to {format_number(score.high)}"
    return [
        score.name + "\N{NO-BREAK SPACE}↓" * (score.name in LOSS_NAMES),
        format_number(score.value),
        MISSING if math.isnan(score.low) else interval,
        format_number(score.baseline),
    ]
