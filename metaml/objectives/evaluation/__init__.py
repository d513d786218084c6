"""Summaries of a model's predictions for the report: scores with intervals, and histograms."""

from metaml.objectives.evaluation._decision_scores import estimate_decision_scores
from metaml.objectives.evaluation._estimates import CONFIDENCE_LEVEL, ScoreEstimate
from metaml.objectives.evaluation._evaluation import (
    Evaluation,
    decode_predictions,
    evaluate_predictions,
)
from metaml.objectives.evaluation._histogram import ProbabilityHistogram, build_histogram

__all__ = [
    "CONFIDENCE_LEVEL",
    "Evaluation",
    "ProbabilityHistogram",
    "ScoreEstimate",
    "build_histogram",
    "decode_predictions",
    "estimate_decision_scores",
    "evaluate_predictions",
]
