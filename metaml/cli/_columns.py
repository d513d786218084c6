"""Mapping a file's columns and labels to a model's."""

import re
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from metaml import MetaAutoClassifier, MetaAutoRegressor, load
from metaml.data import DROPPED_KINDS, ParseOptions, parse_numbers
from metaml.data.io import ReadOptions
from metaml.results import FitResult

Model = MetaAutoClassifier | MetaAutoRegressor


def load_model(arguments: Namespace) -> Model:
    """Load the model, and apply `--decision-threshold` to it. The file is unchanged."""
    model = load(arguments.model)
    if arguments.decision_threshold is not None:
        if isinstance(model, MetaAutoRegressor):
            raise ValueError(
                f"--decision-threshold needs a classifier, but {arguments.model} is a regressor."
            )
        model.set_decision_threshold(arguments.decision_threshold)
    return model


def get_parse_options(arguments: Namespace) -> ParseOptions:
    return ParseOptions(
        tuple(arguments.missing), arguments.decimal, arguments.date_order, arguments.strip_units
    )


def get_read_options(arguments: Namespace, parsing: ParseOptions) -> ReadOptions:
    return ReadOptions(
        arguments.encoding, arguments.separator, arguments.sheet, parsing.decimal, parsing.missing
    )


def apply_parse_options(model: Model, arguments: Namespace) -> ReadOptions:
    """Override the loaded model's parse options, and return the reader options that match."""
    result: FitResult[Any] = model._fitted
    schema = result.columns.schema.with_parse_options(get_parse_options(arguments))
    model._result = replace(result, columns=replace(result.columns, schema=schema))
    return get_read_options(arguments, schema.parse_options)


def get_required_columns(model: Model) -> dict[str, str]:
    """The columns that a file must have, each with its kind for `metaml.data.io`."""
    decimal_comma_columns = set(model._fitted.columns.schema.decimal_comma_columns)
    return {
        str(name): "auto" if kind == "number" and index not in decimal_comma_columns else "text"
        for index, (name, kind) in enumerate(model.column_kinds_.items())
        if kind not in DROPPED_KINDS
    }


def select_features(model: Model, frame: pd.DataFrame) -> pd.DataFrame:
    """The model's columns in its order. Those that it dropped need not be in `frame`."""
    names = model.column_kinds_.index
    return frame.reindex(columns=list(map(str, names))).set_axis(names, axis=1)


def check_no_missing(column: pd.Series) -> pd.Series:
    if len(missing := column.index[column.isna()]):
        raise ValueError(
            f"Column {column.name!r} has no value in {len(missing):,} of {len(column):,} rows, "
            f"first on {missing.name} {missing[0]}. Fill them in, or delete those rows."
        )
    return column


def parse_targets(table: pd.DataFrame, target: str, parsing: ParseOptions) -> np.ndarray:
    """The column `target` as numbers, without the unit that its values share."""
    column = table[target]
    if column.dtype.kind in "mM":
        raise ValueError(f"Column {target!r} has the type {column.dtype}. Convert it to numbers.")
    numbers = parse_numbers(column, replace(parsing, strip_units=True), table)
    return check_no_missing(pd.Series(numbers, table.index, name=target)).to_numpy()


def match_labels(labels: Iterable[Any], classes: Iterable[Any], source: str) -> list[Any]:
    """The element of `classes` that each label spells. `source` names the labels in an error."""
    classes = list(classes)
    known = {_normalize_label(label): label for label in classes}
    known |= {str(label): label for label in classes}
    matches = {label: known.get(str(label), known.get(_normalize_label(label))) for label in labels}
    if unknown := [str(label) for label, match in matches.items() if match is None]:
        raise ValueError(
            f"{source} has the labels {unknown[:5]}, which are not among the classes "
            f"{sorted(map(str, classes))[:10]}."
        )
    return list(matches.values())


def convert_to_classes(model: MetaAutoClassifier, labels: pd.Series) -> np.ndarray:
    """Labels from a file, in the type of the model's classes."""
    codes, values = pd.factorize(check_no_missing(labels))
    classes = match_labels(values, model.classes_, f"Column {labels.name!r}")
    return np.array(classes, model.classes_.dtype)[codes]


def _normalize_label(label: object) -> str:
    text = re.sub(r"^(-?\d+)(?:(\.\d*?[1-9])|\.)0*$", r"\1\2", str(label).strip())  # 1.50 is 1.5
    return {"true": "1", "false": "0"}.get(text.lower(), text)
