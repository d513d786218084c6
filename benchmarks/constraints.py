"""Test error with true monotonic constraints: metaml with and without them, and LightGBM with them.

The constraints come from domain knowledge. A second call resumes from the results file.
"""

import time
import warnings
from argparse import ArgumentParser, Namespace
from itertools import product
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from protocol import (
    REGRESSION_SCORING,
    compute_error,
    compute_geometric_mean,
    split_table,
)
from sklearn.model_selection import train_test_split

from metaml import MetaAutoClassifier, MetaAutoRegressor
from metaml._core.trials import Task
from metaml.knowledge import KnowledgeBase

# For two classes, the signs refer to the last label in sorted order.
TABLES: dict[str, tuple[Task, dict[str, int]]] = {
    "give_me_some_credit": (
        "classification",
        {
            "RevolvingUtilizationOfUnsecuredLines": 1,
            "NumberOfTime30-59DaysPastDueNotWorse": 1,
            "NumberOfTime60-89DaysPastDueNotWorse": 1,
            "NumberOfTimes90DaysLate": 1,
        },
    ),
    "boston_hmda": ("classification", {"pirat": 1, "lvrat": 1, "unemp": 1}),
    "pima_diabetes": ("classification", {"plas": 1, "mass": 1, "pedi": 1}),
    "king_county_houses": (
        "regression",
        dict.fromkeys(("sqft_living", "grade", "condition", "view", "waterfront"), 1),
    ),
    # The data contradict "hd" and "ram": either alone increases LightGBM's error too.
    "computer_prices": (
        "regression",
        {"speed": 1, "hd": 1, "ram": 1, "screen": 1, "trend": -1},
    ),
    "saratoga_houses": (
        "regression",
        dict.fromkeys(("livingArea", "landValue", "lotSize", "bathrooms"), 1),
    ),
}
SYSTEMS = ("constrained", "unconstrained", "lightgbm")
RUN_KEYS = ["table", "seed", "budget", "system"]
PROBE_ROWS, PROBE_VALUES = 200, 30


def fit_lightgbm(X: pd.DataFrame, y: np.ndarray, task: str, signs: dict[str, int]) -> Any:
    """Choose the number of rounds by early stopping, and refit on all rows."""
    model_class = lightgbm.LGBMRegressor if task == "regression" else lightgbm.LGBMClassifier
    constraints = [signs.get(name, 0) for name in X]
    model = model_class(
        n_estimators=3000,
        learning_rate=0.05,
        monotone_constraints=constraints,
        n_jobs=1,
        verbose=-1,
    )
    X_train, X_valid, y_train, y_valid = train_test_split(X, y, test_size=0.2, random_state=0)
    stopping = lightgbm.early_stopping(50, verbose=False)
    model.fit(X_train, y_train, eval_set=[(X_valid, y_valid)], callbacks=[stopping])
    return model.set_params(n_estimators=model.best_iteration_).fit(X, y)


def predict_outputs(model: Any, X: pd.DataFrame) -> np.ndarray:
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)


def compute_violation_fraction(model: Any, X: pd.DataFrame, signs: dict[str, int]) -> float:
    """Return the fraction of rows whose prediction moves the wrong way along any column."""
    rows = X[:PROBE_ROWS]
    is_violated = np.zeros(len(rows), dtype=bool)
    for name, sign in signs.items():
        values = np.unique(X[name].quantile(np.linspace(0, 1, PROBE_VALUES)))
        values = np.r_[values[0] - np.ptp(values), values, values[-1] + np.ptp(values)]
        probe = pd.concat([rows.assign(**{name: value}) for value in values])
        outputs = predict_outputs(model, probe).reshape(len(values), len(rows), -1)[:, :, -1]
        is_violated |= (sign * np.diff(outputs, axis=0) < 0).any(axis=0)
    return float(is_violated.mean())


def measure_run(arguments: Namespace, table: str, seed: int, system: str) -> dict[str, float]:
    task, signs = TABLES[table]
    directory = arguments.regression if task == "regression" else arguments.corpus
    X = pd.read_parquet(directory / f"{table}.parquet")
    y = X.pop("target")
    if system == "lightgbm":
        X = X.assign(**{name: X[name].astype("int64") for name in X.select_dtypes("datetime")})
    X_train, X_test, y_train, y_test = split_table(X, y, seed, task)
    start_time = time.perf_counter()
    if system == "lightgbm":
        model = fit_lightgbm(X_train, y_train, task, signs)
    else:
        family = pd.read_csv(directory / "manifest.csv", index_col="name")["family"][table]
        model = (MetaAutoRegressor if task == "regression" else MetaAutoClassifier)(
            arguments.budget,
            scoring=REGRESSION_SCORING if task == "regression" else "roc_auc",
            knowledge_base=KnowledgeBase.default(task).without(family),
            monotonic_cst=signs if system == "constrained" else None,
            random_state=seed,
        ).fit(X_train, y_train)
    return {
        "fit_seconds": time.perf_counter() - start_time,
        "error": compute_error(y_test, predict_outputs(model, X_test)),
        "violation_fraction": compute_violation_fraction(model, X_test, signs),
    }


def print_comparison(results: pd.DataFrame) -> None:
    errors = results.pivot_table("error", "table", "system")
    ratios = errors[list(SYSTEMS[1:])].rdiv(errors["constrained"], axis=0)
    print(errors.join(ratios.add_prefix("ratio to ")).round(4).to_string())
    print("Geometric mean ratios:", ratios.apply(compute_geometric_mean).round(3).to_dict())
    print("Fraction of rows with a violation:")
    print(results.pivot_table("violation_fraction", "table", "system").round(3).to_string())


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="classification tables, with a manifest.csv")
    parser.add_argument("regression", type=Path, help="regression tables, with a manifest.csv")
    default_results = Path(__file__).parent / "results/constraints.csv"
    parser.add_argument("--results", type=Path, default=default_results)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--budget", type=float, default=5.0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = pd.read_csv(arguments.results).to_dict("records") if arguments.results.exists() else []
    finished = {tuple(row[key] for key in RUN_KEYS) for row in rows}
    for seed, table, system in product(arguments.seeds, arguments.tables, SYSTEMS):
        if (run := (table, seed, arguments.budget, system)) not in finished:
            measurements = measure_run(arguments, table, seed, system)
            rows.append(dict(zip(RUN_KEYS, run, strict=True)) | measurements)
            pd.DataFrame(rows).to_csv(arguments.results, index=False, float_format="%.5g")
    results = pd.DataFrame(rows)
    print_comparison(results[results["budget"] == arguments.budget])


if __name__ == "__main__":
    main()
