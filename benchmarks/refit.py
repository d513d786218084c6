"""Compare a `warm_start` refit in a third of the budget with a cold fit on the same rows."""

import copy
from argparse import ArgumentParser
from pathlib import Path

import pandas as pd
from protocol import ERROR_OFFSET, choose_scoring, compute_error, format_ratio_summary, split_table
from systems import RunConfig, create_metaml

from metaml.knowledge_build import TableFile, find_tables

TABLES = [
    "eeg_eye_state", "gss_happiness", "heloc", "jm1", "pendigits", "phishing_websites",
    "satimage", "spambase", "speed_dating", "wine_quality_white",
]  # fmt: skip


def compute_error_ratios(table: TableFile, budget: float) -> dict[str, float]:
    """The initial fit uses the first three quarters of the rows, and the refit uses all rows."""
    X, y = table.read()
    X_train, X_test, y_train, y_test = split_table(X, y, seed=0)
    config = RunConfig(budget, choose_scoring(y.nunique()), table.family, 0, Path())
    initial_rows = slice(3 * len(y_train) // 4)
    initial_model = create_metaml(config, warm_start=True).fit(
        X_train[initial_rows], y_train[initial_rows]
    )
    models = {
        "cold": create_metaml(config),
        "cold in a third": create_metaml(config._replace(budget=budget / 3)),
        "warm in a third": copy.deepcopy(initial_model).set_params(time_budget=budget / 3),
    }
    errors = {
        name: compute_error(y_test, model.fit(X_train, y_train).predict_proba(X_test))
        + ERROR_OFFSET
        for name, model in models.items()
    }
    return {name: errors[name] / errors["cold"] for name in list(models)[1:]}


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--budget", type=float, default=9)
    arguments = parser.parse_args()
    tables = [table for table in find_tables(arguments.directory) if table.name in TABLES]
    results = pd.DataFrame(
        {table.name: compute_error_ratios(table, arguments.budget) for table in tables}
    ).T
    print(results.round(3))
    for name, column in results.items():
        print(f"{name}: {format_ratio_summary(column)} of the cold fit's error")
