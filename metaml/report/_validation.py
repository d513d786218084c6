"""Describe how a model was validated, and how it decides between two classes."""

import numpy as np

from metaml.objectives.classification import ClassificationObjective
from metaml.report._formatting import truncate_text
from metaml.results import FitResult


def quote_label(label: object) -> str:
    return f"“{truncate_text(label)}”"


def describe_validation(result: FitResult) -> str:
    """State the validation scheme with its reason, and any positive class and threshold."""
    sentences, objective = [], result.objective
    if result.validation_scheme is not None:
        sentences.append(f"Validation: {result.validation_scheme} ({result.validation_reason}).")
    if isinstance(objective, ClassificationObjective) and objective.positive_class is not None:
        sentences.append(f"Positive class: {quote_label(objective.positive_class)}.")
        sentences.append(f"Threshold: {describe_threshold(result)}.")
    return " ".join(sentences)


def describe_threshold(result: FitResult[ClassificationObjective]) -> str:
    objective, decision_weights = result.objective, result.ensemble.decision_weights
    if objective.user_threshold is not None:
        override = "" if objective.cost_matrix is None else ", which overrides the costs"
        return f"{objective.user_threshold:.12g} (set by the user{override})"
    if objective.cost_matrix is not None:
        origin = "minimizes the expected cost"
    elif np.ptp(decision_weights):
        origin = f"tuned for {truncate_text(result.scoring)}"
    else:
        origin = "the more probable class"
    return f"{objective.get_threshold(decision_weights):.4g} ({origin})"
