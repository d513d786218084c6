"""`metaml predict`."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import pandas as pd
from tqdm import tqdm

from metaml import MetaAutoRegressor
from metaml.cli._columns import (
    Model,
    apply_parse_options,
    get_required_columns,
    load_model,
    select_features,
)
from metaml.data.io import check_output, read_blocks, write_blocks
from metaml.inspection import compute_reasons


def run(arguments: Namespace) -> None:
    if arguments.output:
        check_output(arguments.output, [arguments.model, arguments.table])
    model = load_model(arguments)
    _check_task_options(model, arguments)
    write_blocks(arguments.output, _predict_blocks(model, arguments), arguments.verbatim)


def _check_task_options(model: Model, arguments: Namespace) -> None:
    is_regressor = isinstance(model, MetaAutoRegressor)
    if is_regressor and arguments.probabilities:
        raise ValueError(
            f"--probabilities needs a classifier, but {arguments.model} is a regressor. "
            "For its uncertainty, pass --interval 0.9."
        )
    if not is_regressor and arguments.interval is not None:
        raise ValueError(
            f"--interval needs a regressor, but {arguments.model} is a classifier. "
            "Pass --probabilities, or fit with --task regression."
        )


def _predict_columns(model: Model, X: pd.DataFrame, arguments: Namespace) -> dict[str, Any]:
    columns: dict[str, Any]
    class_indices = None
    if isinstance(model, MetaAutoRegressor):
        columns = {"prediction": model.predict(X)}
        if arguments.interval is not None:
            columns["lower"], columns["upper"] = model.predict_interval(X, arguments.interval).T
    else:
        probabilities = model.predict_proba(X)
        class_indices = model._predict_class_indices(probabilities)
        columns = {"prediction": model.classes_[class_indices]}
        if arguments.probabilities:
            for label, column in zip(model.classes_, probabilities.T, strict=True):
                columns[f"probability_{label}"] = column
    if arguments.reasons is not None:
        reasons = compute_reasons(model._fitted, X, arguments.reasons, class_indices, model.n_jobs)
        # A Parquet file takes its types from the first block, where a column may be all missing.
        names = dict.fromkeys(reasons.select_dtypes(exclude="number").columns, "string")
        columns |= {str(name): column.array for name, column in reasons.astype(names).items()}
    return columns


def _predict_blocks(model: Model, arguments: Namespace) -> Iterator[pd.DataFrame]:
    options = apply_parse_options(model, arguments)
    blocks = read_blocks(arguments.table, get_required_columns(model), options, arguments.id)
    # With disable=None, tqdm is shown only in a terminal.
    disable = True if arguments.quiet or not arguments.output else None
    with tqdm(unit=" rows", unit_scale=True, disable=disable, leave=False) as progress:
        for features, ids, is_empty in blocks:
            columns = _predict_columns(model, select_features(model, features), arguments)
            if conflicts := columns.keys() & set(ids):
                raise ValueError(
                    f"--id {conflicts.pop()} has the name of an output column. Rename it."
                )
            outputs = pd.DataFrame(columns, ids.index)
            if is_empty.any():  # the row stays, so that the output aligns with the input
                if outputs["prediction"].dtype.kind in "biu":
                    outputs["prediction"] = outputs["prediction"].convert_dtypes()
                outputs.loc[is_empty] = None
            yield pd.concat([ids, outputs], axis=1)
            progress.update(len(ids))
