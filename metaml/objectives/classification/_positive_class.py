"""Choose the positive class of a binary target."""

import inspect
from typing import Any

import numpy as np

# Named scorers of two classes whose value depends on which class is positive.
ASYMMETRIC_SCORERS = (
    "average_precision",
    "f1",
    "jaccard",
    "neg_negative_likelihood_ratio",
    "positive_likelihood_ratio",
    "precision",
    "recall",
)
# A default positive class with this many times the rows of the other is probably not the one meant.
MAX_DEFAULT_POSITIVE_RATIO = 2


def choose_positive_class(
    scoring: Any,
    pos_label: Any,
    classes: np.ndarray,
    class_counts: np.ndarray,
    is_constrained: bool = False,
) -> int | None:
    """Return the index of the positive class, or None unless there are two classes."""
    labels = classes.tolist()
    scorer_label = getattr(scoring, "_kwargs", {}).get("pos_label")
    if len(labels) != 2:
        if pos_label is not None:
            raise ValueError(f"pos_label={pos_label!r} needs two classes, but y has {len(labels)}.")
        return None
    if None not in (pos_label, scorer_label) and pos_label != scorer_label:
        raise ValueError(f"pos_label={pos_label!r}, but scoring has pos_label={scorer_label!r}.")
    if (requested := scorer_label if pos_label is None else pos_label) is not None:
        if requested not in labels:
            raise ValueError(f"pos_label={requested!r} is not among the labels of y, {labels}.")
        return labels.index(requested)
    for index, label in enumerate(labels):
        if label not in (1, "1"):  # the default of scikit-learn's metrics
            continue
        if index == 1 or not is_constrained:
            return index
        if _is_asymmetric(scoring):
            raise ValueError(
                f"The positive class is ambiguous: scoring={scoring!r} takes {label!r} by default, "
                f"but monotonic_cst takes {labels[1]!r}. Pass pos_label (--pos-label)."
            )
        return 1  # scikit-learn's constraints refer to the second class
    if _is_asymmetric(scoring) and class_counts[1] >= MAX_DEFAULT_POSITIVE_RATIO * class_counts[0]:
        raise ValueError(
            f"scoring={scoring!r} needs a positive class. By sort order it would be {labels[1]!r}, "
            f"which has {class_counts[1]:,} rows against {class_counts[0]:,} of {labels[0]!r}. "
            f"Pass pos_label={labels[0]!r} or pos_label={labels[1]!r} (--pos-label)."
        )
    return 1


def _is_asymmetric(scoring: Any) -> bool:
    if isinstance(scoring, str):
        return scoring in ASYMMETRIC_SCORERS
    metric = getattr(scoring, "_score_func", None)
    if metric is None or "brier" in getattr(metric, "__name__", ""):
        return False
    is_binary = scoring._kwargs.get("average", "binary") == "binary"
    return is_binary and "pos_label" in inspect.signature(metric).parameters
