"""`metaml report`."""

from argparse import Namespace

from metaml import MetaAutoRegressor
from metaml.cli._columns import (
    apply_parse_options,
    convert_to_classes,
    get_required_columns,
    load_model,
    parse_targets,
    select_features,
)
from metaml.cli._terminal import print_line
from metaml.data.io import check_output, read_table


def run(arguments: Namespace) -> None:
    if (arguments.table is None) != (arguments.target is None):
        raise ValueError("--table and --target go together. Pass both or neither.")
    check_output(arguments.output, filter(None, [arguments.model, arguments.table]))
    model, X, y = load_model(arguments), None, None
    if arguments.table:
        options = apply_parse_options(model, arguments)
        kinds = get_required_columns(model)
        if arguments.target in kinds:
            raise ValueError(f"--target {arguments.target} is one of the model's features.")
        if is_regressor := isinstance(model, MetaAutoRegressor):
            kinds[arguments.target] = "auto"
        else:
            kinds[arguments.target] = "code" if model.classes_.dtype.kind in "iuf" else "text"
        table = read_table(arguments.table, kinds, options, others="ignored")
        X = select_features(model, table)
        if is_regressor:
            y = parse_targets(table, arguments.target, model._fitted.columns.schema.parse_options)
        else:
            y = convert_to_classes(model, table[arguments.target])
    model.report(arguments.output, X, y)
    print_line(f"Wrote the report to {arguments.output}")
