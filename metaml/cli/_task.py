"""Choosing between classification and regression, and converting the target for the task."""

import warnings
from argparse import Namespace
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import get_scorer, get_scorer_names

from metaml.cli._columns import check_no_missing, parse_targets
from metaml.data import ColumnOptions, ParseOptions, infer_schema
from metaml.objectives.classification import MAX_CLASSES, is_quantity

# A target with up to this many distinct integers or strings is classified by default.
MAX_DEFAULT_CLASSES = 100
REGRESSION_HINT = "To predict a number instead, pass --task regression."


class TaskChoice(NamedTuple):
    task: str
    reason: str
    hint: str = ""


def get_declared_task(arguments: Namespace, target_kind: str | None) -> TaskChoice | None:
    """Return the task that the options require, whatever the target's values are."""
    choices = []
    if arguments.task:
        choices.append(TaskChoice(arguments.task, f"--task {arguments.task}"))
    if target_kind in ("category", "number"):
        task = "regression" if target_kind == "number" else "classification"
        choices.append(TaskChoice(task, f"the target is declared a {target_kind}"))
    for name in ("pos_label", "cost_matrix", "decision_threshold"):
        if getattr(arguments, name) is not None:
            choices.append(TaskChoice("classification", f"--{name.replace('_', '-')}"))
    # A classifier of integers may have a regression scorer, as for ordinal classes.
    if _get_scorer_task(arguments.scoring) == "classification":
        choices.append(TaskChoice("classification", f"--scoring {arguments.scoring}"))
    for other in choices[1:]:
        if other.task != choices[0].task:
            raise ValueError(
                f"The options require both {choices[0].task} ({choices[0].reason}) and "
                f"{other.task} ({other.reason}). Remove one."
            )
    return choices[0] if choices else None


def infer_task(
    table: pd.DataFrame, target: str, scoring: str | None, parsing: ParseOptions
) -> TaskChoice:
    """Choose the task from the column `target`, which was read as labels."""
    y = check_no_missing(table[target])
    counts = y.value_counts()
    is_typed_number = y.dtype.kind in "iuf"
    reason = f"{target} has {len(counts):,} distinct values"
    if y.dtype.kind == "b" or isinstance(y.dtype, pd.CategoricalDtype):
        return TaskChoice("classification", reason)
    if not (is_typed_number or _holds_numeric_strings(y, parsing)):
        return TaskChoice("classification", f"{target} is not numeric")

    has_regression_scorer = _get_scorer_task(scoring) == "regression"
    if is_typed_number:
        are_labels = not _has_fractions(y.to_numpy(float))
    else:
        are_labels = isinstance(y.iloc[0], str) and not has_regression_scorer
    if are_labels and len(counts) <= MAX_DEFAULT_CLASSES and counts.max() > 1:
        with suppress(ValueError):  # class labels need not parse
            if len(counts) > 2 and _are_quantities(parse_targets(table, target, parsing)):
                warnings.warn(
                    f"Column {target!r} looks like a quantity, but its {len(counts)} distinct "
                    "values are treated as classes. Pass --task regression if it is one.",
                    stacklevel=2,
                )
        return TaskChoice("classification", reason, REGRESSION_HINT if len(counts) > 2 else "")

    numbers = parse_targets(table, target, parsing)
    if _has_fractions(numbers):
        return TaskChoice("regression", f"{target} has non-integer values")
    if has_regression_scorer:
        return TaskChoice("regression", f"--scoring {scoring}")
    if counts.max() == 1 or _are_quantities(numbers):
        return TaskChoice("regression", f"{reason} in {len(y):,} rows")
    raise ValueError(
        f"Column {target!r} has {len(counts):,} distinct integers from {numbers.min():g} to "
        f"{numbers.max():g}, which may be classes or a quantity. Pass --task classification or "
        "--task regression."
    )


def convert_target(table: pd.DataFrame, target: str, task: str, parsing: ParseOptions) -> pd.Series:
    """Return the column `target` as the estimator of `task` requires it."""
    if task == "regression":
        return pd.Series(parse_targets(table, target, parsing), table.index, name=target)
    y = check_no_missing(table[target])
    if y.dtype.kind not in "iuf":
        return y
    # A categorical declares that numbers are classes. scikit-learn rejects fractional labels.
    return y.astype(str) if _has_fractions(y.to_numpy(float)) else y.astype("category")


def _get_scorer_task(scoring: str | None) -> str | None:
    if scoring not in get_scorer_names():
        return None
    module_name = get_scorer(scoring)._score_func.__module__
    return "regression" if module_name.endswith("._regression") else "classification"


def _holds_numeric_strings(y: pd.Series, parsing: ParseOptions) -> bool:
    try:
        schema = infer_schema(y.to_frame(), ColumnOptions(parsing=parsing))
    except ValueError:  # an ambiguous or malformed value, which `parse_targets` reports
        return True
    return bool(schema.kinds[0] == "number")


def _has_fractions(numbers: np.ndarray) -> bool:
    return bool((numbers != np.trunc(numbers)).any())


def _are_quantities(numbers: np.ndarray) -> bool:
    values, counts = np.unique(numbers, return_counts=True)
    return _has_fractions(values) or len(values) > MAX_CLASSES or is_quantity(values, counts)
