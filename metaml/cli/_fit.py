"""`metaml fit`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from metaml import MetaAutoClassifier, MetaAutoRegressor
from metaml.cli._columns import (
    Model,
    check_no_missing,
    get_parse_options,
    get_read_options,
    match_labels,
)
from metaml.cli._summary import print_results, print_table_summary
from metaml.cli._task import TaskChoice, convert_target, get_declared_task, infer_task
from metaml.cli._terminal import print_line
from metaml.data import parse_numbers
from metaml.data.io import check_output, is_table_file, read_table

# The kind, for `metaml.data.io`, of the target of a declared task.
TARGET_READ_KINDS = {"classification": "code", "regression": "auto"}


def run(arguments: Namespace) -> None:
    _check_output(arguments)
    parsing, column_kinds = get_parse_options(arguments), _get_column_kinds(arguments)
    target_kind = column_kinds.pop(arguments.target, None)
    choice, kinds = (
        get_declared_task(arguments, target_kind),
        _get_read_kinds(arguments, column_kinds),
    )
    if choice:
        is_categorical = target_kind == "category"
        kinds[arguments.target] = "category" if is_categorical else TARGET_READ_KINDS[choice.task]
    X = read_table(arguments.table, kinds, get_read_options(arguments, parsing))
    choice = choice or infer_task(X, arguments.target, arguments.scoring, parsing)
    y, weights, groups = convert_target(X, arguments.target, choice.task, parsing), None, None
    del X[arguments.target]
    if arguments.weight is not None:
        weights = parse_numbers(X.pop(arguments.weight), parsing)
        check_no_missing(pd.Series(weights, X.index, name=arguments.weight))
    if arguments.group is not None:
        groups = check_no_missing(X.pop(arguments.group)).to_numpy()
    model = _create_estimator(arguments, choice)
    model._parse_options = parsing
    model.column_kinds = {name: kind for name, kind in column_kinds.items() if name in X} or None
    if isinstance(model, MetaAutoClassifier):
        _set_decision_options(model, arguments, y.drop_duplicates().tolist())
    if not arguments.quiet:
        print_line(f"Task: {choice.task} ({choice.reason}). {choice.hint}".rstrip())
    try:
        model.fit(X, y, weights, groups)
    finally:
        # After Ctrl-C the estimator holds the best ensemble so far, if any trial had finished.
        if hasattr(model, "ensemble_"):
            model.save(arguments.output)
            if not arguments.quiet:
                print_table_summary(model, y)
                print_results(model)
                print_line(f"Saved the model to {arguments.output}")


def _check_output(arguments: Namespace) -> None:
    check_output(arguments.output, [arguments.table, Path(arguments.knowledge_base)])
    if is_table_file(arguments.output):
        raise ValueError(f"The output {arguments.output} is named like a table. End it in .metaml.")
    if arguments.checkpoint and arguments.checkpoint.resolve() == arguments.output.resolve():
        raise ValueError("--output and --checkpoint are the same path. Change one.")


def _get_column_kinds(arguments: Namespace) -> dict[str, str]:
    kinds = dict.fromkeys(arguments.categorical, "category")
    for name, kind in arguments.column_kinds:
        if kinds.setdefault(name, kind) != kind:
            raise ValueError(f"Column {name!r} is declared as both {kinds[name]} and {kind}.")
    return kinds


def _get_constraints(arguments: Namespace) -> dict[str, int] | None:
    signs: dict[str, int] = {}
    for name, sign in arguments.monotonic_cst or ():
        if signs.setdefault(name, sign) != sign:
            raise ValueError(f"--monotonic-cst gives {name!r} both {signs[name]} and {sign}.")
    return signs or None


def _set_decision_options(
    model: MetaAutoClassifier, arguments: Namespace, classes: list[Any]
) -> None:
    def match_keys(node: Any) -> Any:
        """JSON has only string keys, which must become labels of the target's type."""
        if not isinstance(node, dict):
            return node
        labels = match_labels(node, classes, "--cost-matrix")
        return dict(zip(labels, map(match_keys, node.values()), strict=True))

    if arguments.pos_label is not None:
        model.pos_label = match_labels([arguments.pos_label], classes, "--pos-label")[0]
    model.cost_matrix = match_keys(arguments.cost_matrix)
    model.set_decision_threshold(arguments.decision_threshold)


def _get_read_kinds(arguments: Namespace, column_kinds: dict[str, str]) -> dict[str, str]:
    """The kind, for `metaml.data.io`, of each column that an option names."""
    roles = [(arguments.target, "label"), (arguments.weight, "auto"), (arguments.group, "code")]
    roles += [(name, "ignored") for name in dict.fromkeys(arguments.ignore)]
    kinds: dict[str, str] = {}
    for name, kind in [*roles, (arguments.time_column, "auto")]:
        if name in kinds:
            raise ValueError(
                f"Column {name!r} can be only one of --target, --weight, --group, --time-column "
                "and --ignore."
            )
        if name is not None:
            kinds[name] = kind
    declared = {n: "auto" if kind == "number" else "text" for n, kind in column_kinds.items()}
    return dict.fromkeys(_get_constraints(arguments) or (), "auto") | declared | kinds


def _create_estimator(arguments: Namespace, choice: TaskChoice) -> Model:
    estimator_type = MetaAutoRegressor if choice.task == "regression" else MetaAutoClassifier
    return estimator_type(
        arguments.time_budget,
        max_trials=arguments.max_trials,
        scoring=estimator_type.scoring if arguments.scoring is None else arguments.scoring,
        learners=arguments.learners,
        strategy=arguments.strategy,
        time_column=arguments.time_column,
        text_encoder=arguments.text_encoder,
        monotonic_cst=_get_constraints(arguments),
        store_rows=arguments.store_rows,
        max_latency_ms=arguments.max_latency_ms,
        knowledge_base=None if arguments.knowledge_base == "none" else arguments.knowledge_base,
        checkpoint=arguments.checkpoint,
        cluster=arguments.cluster,
        n_jobs=arguments.n_jobs,
        random_state=arguments.seed,
        verbose=False if arguments.quiet else "auto",
    )
