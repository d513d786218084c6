"""How many trials each strategy needs to reach the best validation loss of 100 random ones.

Rows already in the output are not run again.
"""

import warnings
from argparse import ArgumentParser
from contextlib import nullcontext
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from protocol import (
    ERROR_OFFSET,
    compute_bootstrap_interval,
    compute_error,
    compute_geometric_mean,
    split_table,
)
from sklearn.model_selection import StratifiedShuffleSplit

from metaml import MetaAutoClassifier
from metaml.knowledge import KnowledgeBase
from metaml.knowledge_build import TableFile, find_tables
from metaml.search import STRATEGIES, Candidate, Problem, Trial

# The ten of 500 rows or more that are fastest to train on.
TABLES = [
    "breast_w",
    "credit_approval",
    "cylinder_bands",
    "dmft",
    "dresses_sales",
    "ilpd",
    "mammographic_mass",
    "pima_diabetes",
    "profb",
    "titanic",
]
SEEDS = range(3)
RANDOM_TRIALS, GOAL_TRIALS = 100, 50
# A strategy, and then "cold" for no knowledge base, or "unscreened" for no surrogate.
SYSTEMS = [
    "bayesian",
    "evolution",
    "controller",
    "evolution cold",
    "controller cold",
    "controller unscreened",
]


class TargetLossStrategy:
    """Wraps a strategy, and stops it after `GOAL_TRIALS` trials once it has reached `target`."""

    def __init__(self, name: str, target: float) -> None:
        self._name, self._target = name, target
        self.losses: list[float] = []

    def __call__(self, problem: Problem) -> "TargetLossStrategy":
        self._search = STRATEGIES[self._name](problem)
        return self

    def ask(self, seconds: float) -> Candidate | None:
        if len(self._search.asked) >= GOAL_TRIALS and min(self.losses) <= self._target:
            return None
        return self._search.ask(seconds)

    def tell(self, trial: Trial) -> None:
        # The loss of a trial that was stopped early is only an extrapolation.
        self.losses.append(trial.loss if trial.status == "complete" else np.inf)
        self._search.tell(trial)


def run_system(table: TableFile, seed: int, system: str, target: float) -> dict[str, Any]:
    X_train, X_test, y_train, y_test = split_table(*table.read(), seed)
    name, _, variant = system.partition(" ")
    strategy = TargetLossStrategy(name, target)
    base = None if variant == "cold" else KnowledgeBase.default().without(table.family)
    model = MetaAutoClassifier(
        time_budget=None,
        max_trials=RANDOM_TRIALS,
        cv=StratifiedShuffleSplit(1, test_size=1 / 3, random_state=seed),
        strategy=strategy,
        knowledge_base=base,
        n_jobs=1,
        random_state=seed,
        verbose=False,
    )
    without_surrogate = patch("metaml.search._controller.SURROGATE_START_TRIAL", np.inf)
    with without_surrogate if variant == "unscreened" else nullcontext():
        model.fit(X_train, y_train)
    best = np.minimum.accumulate(strategy.losses)
    reached = np.flatnonzero(best <= target)
    return {
        "table": table.name,
        "seed": seed,
        "system": system,
        "trials": len(best),
        "trials_to_target": reached[0] + 1 if len(reached) else np.nan,
        "loss_at_goal": best[:GOAL_TRIALS][-1],
        "loss": best[-1],
        "error": compute_error(y_test, model.predict_proba(X_test)),
    }


def run_systems(tables: list[TableFile], systems: list[str], output: Path) -> None:
    rows = pd.read_csv(output, float_precision="round_trip") if output.exists() else pd.DataFrame()
    finished_runs = {
        (row["table"], row["seed"], row["system"]): row for row in rows.to_dict("records")
    }
    for system, table, seed in product(["random", *systems], tables, SEEDS):
        if (key := (table.name, seed, system)) not in finished_runs:
            target = (
                -np.inf if system == "random" else finished_runs[table.name, seed, "random"]["loss"]
            )
            finished_runs[key] = run_system(table, seed, system, target)
            pd.DataFrame(finished_runs.values()).to_csv(output, index=False)


def summarize_results(results: pd.DataFrame) -> pd.DataFrame:
    runs = results.set_index(["system", "table", "seed"]).sort_index()
    random, rows = runs.loc["random"], {}
    for system in results["system"].unique()[1:]:
        system_runs = runs.loc[system]
        trials_to_target = system_runs["trials_to_target"].fillna(np.inf)
        errors = ((system_runs["error"] + ERROR_OFFSET) / (random["error"] + ERROR_OFFSET)).dropna()
        by_table = errors.groupby("table").agg(compute_geometric_mean)
        rows[system] = {
            "runs": len(system_runs),
            "median trials": trials_to_target.median(),
            f"within {GOAL_TRIALS}": (trials_to_target <= GOAL_TRIALS).sum(),
            f"within {RANDOM_TRIALS}": (trials_to_target <= RANDOM_TRIALS).sum(),
            f"loss ratio at {GOAL_TRIALS}": compute_geometric_mean(
                system_runs["loss_at_goal"] / random["loss"]
            ),
            "test error ratio": compute_geometric_mean(by_table),
            "95% interval": "{:.2f} to {:.2f}".format(*compute_bootstrap_interval(by_table)),
        }
    return pd.DataFrame.from_dict(rows, orient="index").round(3)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="the tables, with their manifest.csv")
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--systems", nargs="*", default=SYSTEMS, choices=SYSTEMS)
    parser.add_argument(
        "--output", type=Path, default=Path(__file__).parent / "results" / "strategies.csv"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    table_by_name = {
        table.name: table for table in find_tables(arguments.directory, role="knowledge")
    }
    if missing := sorted(set(arguments.tables) - set(table_by_name)):
        parser.error(f"{arguments.directory} has no table with role=knowledge named {missing}")
    run_systems(
        [table_by_name[name] for name in arguments.tables], arguments.systems, arguments.output
    )
    print(summarize_results(pd.read_csv(arguments.output)).to_string())
