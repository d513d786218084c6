"""The argument parser. It imports only the standard library, so that `--help` is fast."""

import codecs
import json
from argparse import Action, ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from metaml.cli._terminal import print_error, print_line

EXIT_USAGE = 2
# A test compares these names, and the defaults below, with the library's.
DEFAULT_LEARNERS = (
    "lightgbm",
    "neural_network",
    "logistic_regression",
    "ridge",
    "xgboost",
    "extra_trees",
    "svm",
    "random_forest",
    "nearest_neighbours",
    "discriminant_analysis",
    "naive_bayes",
    "decision_tree",
)
LEARNERS = (*DEFAULT_LEARNERS, "evolved", "grown_network")
TASKS = ("classification", "regression")
STRATEGIES = ("bayesian", "progressive", "random", "evolution", "controller")
TABLE_HELP = "a CSV, TSV, Parquet, .xlsx or JSON Lines file; - for standard input"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        print_error(f"error: {message}. See '{self.prog} --help'.")
        self.exit(EXIT_USAGE)


class _VersionAction(Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print_line(f"metaml {version('metaml')}")
        parser.exit()


def build_parser() -> ArgumentParser:
    """The parsed `module` names the module whose `run` function executes the command."""
    parser = _Parser(prog="metaml", description="From a table file to a model, in seconds.")
    parser.add_argument("--version", action=_VersionAction, nargs=0, help="show the version")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, add_arguments, summary in (
        ("fit", _add_fit_arguments, "search for a model of a table, and save it"),
        ("predict", _add_predict_arguments, "predict the rows of a table with a saved model"),
        ("report", _add_report_arguments, "describe a saved model in one HTML page"),
    ):
        command = _add_command(commands, name, f"metaml.cli._{name}", summary)
        add_arguments(command)
        _add_file_arguments(command)
    summary = "write a saved model as one ONNX file"
    _add_export_arguments(_add_command(commands, "export", "metaml.cli._export", summary))
    knowledge = commands.add_parser("knowledge", help="work with knowledge bases")
    actions = knowledge.add_subparsers(required=True, metavar="ACTION")
    summary = "build a knowledge base from files or OpenML"
    _add_build_arguments(_add_command(actions, "build", "metaml.knowledge_build", summary))
    return parser


def _add_command(commands: Any, name: str, module: str, summary: str) -> ArgumentParser:
    parser = commands.add_parser(
        name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
    )
    parser.add_argument("--traceback", action="store_true", help="show an error's traceback")
    parser.set_defaults(module=module)
    return parser


def _add_fit_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("table", type=Path, metavar="TABLE", help=TABLE_HELP)
    add("--target", required=True, metavar="NAME", help="the column to predict")
    add("--task", choices=TASKS, help="default: inferred from the target")
    add("--output", type=Path, required=True, metavar="FILE", help="the model file to write")
    add("--pos-label", metavar="LABEL", help="the positive class, for scorers such as f1")
    add("--store-rows", action="store_true", help="let the model keep exact training rows")
    add("--quiet", action="store_true", help="print only warnings and errors")

    add = parser.add_argument_group("columns").add_argument
    many: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add("--ignore", metavar="NAME", help="columns to exclude", **many)
    add("--categorical", metavar="NAME", help="codes that look like numbers or dates", **many)
    add(
        "--column-kinds",
        type=_parse_column_kind,
        metavar="NAME=KIND",
        help="overrides inferred kinds: number, category, text, date, duration or list",
        **many,
    )
    add("--weight", metavar="NAME", help="a column of row weights")
    add("--group", metavar="NAME", help="a column of groups, which validation never splits")
    add("--time-column", metavar="NAME", help="dates or numbers to validate forward along")
    add("--text-encoder", metavar="MODEL", help="static text embeddings: a hub name or directory")

    add = parser.add_argument_group("decisions and constraints").add_argument
    add(
        "--cost-matrix",
        type=_parse_cost_matrix,
        metavar="COSTS",
        help="predict the class of lowest expected cost. A row for each true class, in sorted "
        "order, as in '0,1;5,0'; or JSON, which may be {true: {predicted: cost}}",
    )
    _add_threshold_argument(add)
    add(
        "--monotonic-cst",
        type=_parse_constraint,
        metavar="NAME=SIGN",
        help="1 if the prediction must never decrease with a column, -1 if it must never increase",
        nargs="+",
        action="extend",
    )

    add = parser.add_argument_group("search").add_argument
    add(
        "--time-budget",
        type=_parse_seconds,
        default=60.0,
        metavar="S",
        help="seconds once the table is read, or 'none' (default: %(default)g)",
    )
    add("--max-trials", type=int, metavar="N", help="the maximum number of candidates")
    add(
        "--scoring",
        metavar="NAME",
        help="a scikit-learn scorer, such as roc_auc (default: neg_log_loss, or "
        "neg_root_mean_squared_error for regression)",
    )
    add("--learners", nargs="+", choices=LEARNERS, metavar="NAME", help="of: %(choices)s")
    add("--strategy", choices=STRATEGIES, default="bayesian", help="default: %(default)s")
    add("--max-latency-ms", type=float, metavar="MS", help="a bound on predicting one row")
    add(
        "--knowledge-base",
        default="default",
        metavar="FILE",
        help="past results to start from, or 'none' (default: the built-in ones)",
    )
    add("--checkpoint", type=Path, metavar="DIR", help="keep trials here, and resume from them")
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler, whose workers do the training")
    add("--n-jobs", type=int, default=-1, metavar="N", help="cores (default: all)")
    add("--seed", type=int, metavar="N", help="the random seed")


def _add_predict_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a model file")
    add("table", type=Path, metavar="TABLE", help=TABLE_HELP)
    add("--output", type=Path, metavar="FILE", help=".csv, .tsv or .parquet (default: print CSV)")
    add("--probabilities", action="store_true", help="add a column for each class")
    add(
        "--interval",
        type=_parse_level,
        metavar="LEVEL",
        help="add a regressor's lower and upper bounds, which cover this fraction, such as 0.9",
    )
    add(
        "--reasons",
        type=_parse_count,
        metavar="N",
        help="add the N columns that contributed most to each prediction, and their Shapley values",
    )
    _add_threshold_argument(add)
    add("--id", action="append", default=[], metavar="NAME", help="a column to copy; repeatable")
    add("--verbatim", action="store_true", help="put no apostrophe before text such as =A1")
    add("--quiet", action="store_true", help="show no progress")


def _add_report_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a model file")
    add("--output", type=Path, required=True, metavar="FILE", help="the HTML page to write")
    add("--table", type=Path, help="labeled rows that the model was not fitted on")
    add("--target", metavar="NAME", help="the target column in --table")
    _add_threshold_argument(add)


def _add_export_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a model file")
    add("--output", type=Path, required=True, metavar="FILE", help="the ONNX file to write")
    _add_threshold_argument(add)


def _add_threshold_argument(add: Callable[..., Action]) -> None:
    add(
        "--decision-threshold",
        type=_parse_threshold,
        metavar="P",
        help="predict the positive class of two where its probability is P or more",
    )


def _add_build_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("directory", type=Path, nargs="?", metavar="DIR", help="a directory of table files")
    add("--openml", type=int, nargs="+", default=[], metavar="ID", help="OpenML tables")
    add("--suite", type=int, metavar="ID", help="all the tables of an OpenML suite")
    add(
        "--output",
        type=Path,
        required=True,
        help="the knowledge base to write; remembered fits in it are kept",
    )
    add("--cache", type=Path, required=True, help="a directory of results, to resume from")
    add("--shards", type=Path, help="a directory for each table's summary (default: in the cache)")
    add(
        "--manifest",
        type=Path,
        help="roles, families, tasks and timeouts (default: DIR/manifest.csv)",
    )
    add("--target", default="target", help="the target column (default: %(default)s)")
    add(
        "--task",
        choices=TASKS,
        default="classification",
        help="of tables that have none in the manifest (default: %(default)s)",
    )
    add("--cell-seconds", type=float, default=2.5, help="fold timeout (default: %(default)s)")
    add("--learners", nargs="+", choices=DEFAULT_LEARNERS, metavar="NAME", help="of: %(choices)s")
    add("--n-jobs", type=int, default=-1, help="tables at a time (default: one for each core)")
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler whose workers see the same paths")


def _add_file_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "table files", "The model stores --decimal, --date-order, --missing and --strip-units."
    ).add_argument
    add("--encoding", type=_parse_encoding, default="utf-8", metavar="NAME", help="default: utf-8")
    add("--separator", type=_parse_separator, metavar="CHARACTER", help="'tab' for a tab")
    add("--sheet", metavar="NAME", help="of a workbook (default: the one with the columns)")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: '.' or ','")
    add("--date-order", choices=("dmy", "mdy", "ymd"), help="for dates such as 01/02/2024")
    add(
        "--missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="a marker of missing values; repeatable",
    )
    add(
        "--strip-units", action="store_true", help="read $5, 5%% and 5 kg as 5 in any number column"
    )


def _parse_column_kind(text: str) -> tuple[str, str]:
    name, _, kind = text.rpartition("=")
    if not (name and kind):
        raise ArgumentTypeError(f"{text!r} is not NAME=KIND")
    return name, kind


def _parse_constraint(text: str) -> tuple[str, int]:
    name, _, sign = text.rpartition("=")
    if not name or sign not in ("1", "+1", "0", "-1"):
        raise ArgumentTypeError(f"{text!r} is not NAME=1, NAME=-1 or NAME=0")
    return name, int(sign)


def _parse_cost_matrix(text: str) -> Any:
    try:
        if text.lstrip().startswith(("[", "{")):
            return json.loads(text)
        return [[float(cost) for cost in row.split(",")] for row in text.split(";")]
    except ValueError:
        raise ArgumentTypeError(
            f"{text!r} is neither rows of numbers, as in '0,1;5,0', nor JSON"
        ) from None


def _parse_count(text: str) -> int:
    with suppress(ValueError):
        if (count := int(text)) > 0:
            return count
    raise ArgumentTypeError(f"{text!r} is not a positive integer")


def _parse_threshold(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (threshold := float(text)) <= 1:
            return threshold
    raise ArgumentTypeError(f"{text!r} is not a probability from 0 to 1")


def _parse_seconds(text: str) -> float | None:
    try:
        return None if text.lower() == "none" else float(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a number of seconds, or 'none'") from None


def _parse_level(text: str) -> float:
    with suppress(ValueError):
        if 0 < (level := float(text)) < 1:
            return level
    raise ArgumentTypeError(f"{text!r} is not a number between 0 and 1, exclusive, such as 0.9")


def _parse_encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name.removesuffix("-sig")
    except LookupError:
        raise ArgumentTypeError(f"{name!r} is not an encoding") from None


def _parse_separator(text: str) -> str:
    text = "\t" if text in ("tab", r"\t") else text
    if len(text) != 1 or text in '"\r\n':
        raise ArgumentTypeError(f"{text!r} is not one character other than a quote or a newline")
    return text
