"""Compare checkouts of metaml on the same tables and seeds, in alternating runs. It resumes."""

import json
import os
import subprocess
import sys
import time
import warnings
from argparse import ArgumentParser
from pathlib import Path

import pandas as pd
from protocol import (
    ERROR_OFFSET,
    choose_scoring,
    compute_error,
    format_ratio_summary,
    split_table,
)


def measure_fit(path: str, family: str, seed: int, budget: float) -> dict[str, float]:
    """Run in a child process, with the checkout's metaml on its path."""
    from metaml import MetaAutoClassifier
    from metaml.knowledge import KnowledgeBase

    warnings.simplefilter("ignore")
    X = pd.read_parquet(path)
    y = X.pop("target")
    X_train, X_test, y_train, y_test = split_table(X, y, seed)
    base, scoring = KnowledgeBase.default().without(family), choose_scoring(y.nunique())
    model = MetaAutoClassifier(budget, scoring=scoring, knowledge_base=base, random_state=seed)
    start_time = time.perf_counter()
    model.fit(X_train, y_train)
    return {
        "fit_seconds": time.perf_counter() - start_time,
        "error": compute_error(y_test, model.predict_proba(X_test)),
        "trials": len(model.leaderboard_),
    }


def print_comparison(results: pd.DataFrame, names: list[str]) -> None:
    for name in names[1:]:
        for column, offset in (("error", ERROR_OFFSET), ("trials", 0)):
            runs = results.pivot(index=["table", "seed"], columns="checkout", values=column)
            means = runs[[name, names[0]]].dropna().groupby("table").mean() + offset
            ratios = means[name] / means[names[0]]
            print(f"{column} of {name} over {names[0]}: {format_ratio_summary(ratios)}")
    print("longest fit:", results.groupby("checkout")["fit_seconds"].max().round(2).to_dict())


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="Parquet tables with a manifest.csv")
    parser.add_argument("results", type=Path, help="the CSV file to add rows to")
    parser.add_argument("checkouts", nargs="+", metavar="NAME=PATH", help="the baseline first")
    parser.add_argument("--tables", nargs="+", required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--budget", type=float, default=5)
    arguments = parser.parse_args()
    checkouts = dict(checkout.split("=") for checkout in arguments.checkouts)
    families = pd.read_csv(arguments.directory / "manifest.csv", index_col="name")["family"]
    rows = pd.read_csv(arguments.results).to_dict("records") if arguments.results.exists() else []
    finished = {(row["table"], row["seed"], row["checkout"]) for row in rows}
    for seed in arguments.seeds:
        for table in arguments.tables:
            for name in [name for name in checkouts if (table, seed, name) not in finished]:
                path = str(arguments.directory / f"{table}.parquet")
                job = json.dumps([path, families[table], seed, arguments.budget])
                environment = os.environ | {"PYTHONPATH": checkouts[name]}
                output = subprocess.check_output([sys.executable, __file__, job], env=environment)
                rows.append({"table": table, "seed": seed, "checkout": name, **json.loads(output)})
                pd.DataFrame(rows).to_csv(arguments.results, index=False, float_format="%.5g")
    print_comparison(pd.DataFrame(rows), list(checkouts))


if __name__ == "__main__":
    if len(sys.argv) == 2 and sys.argv[1].startswith("["):
        print(json.dumps(measure_fit(*json.loads(sys.argv[1]))))
    else:
        main()
