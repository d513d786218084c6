"""EvolvedClassifier from empty programs against logistic regression, on real binary tables.

python benchmarks/zero_tables.py CORPUS
"""

import argparse
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from metaml.zero import EvolvedClassifier, warm_up

# The default settings were tuned on these tables, so they are excluded.
TUNING_TABLES = ["wdbc", "pima_diabetes", "heloc", "spambase", "ilpd"]


def sample_tables(corpus: Path, table_count: int) -> list[str]:
    """Draw binary tables of 500 rows or more, with 60 columns or fewer, all of them numeric."""
    eligible = pd.read_csv(corpus / "manifest.csv").query(
        "role == 'knowledge' and classes == 2 and rows >= 500 and features <= 60 "
        "and categorical_features == 0"
    )
    names = [
        name
        for name in sorted(set(eligible.name) - set(TUNING_TABLES))
        if read_table(corpus, name)[0].select_dtypes(exclude=["number", "bool"]).columns.empty
    ]
    return list(np.random.default_rng(0).choice(names, table_count, replace=False))


def read_table(corpus: Path, name: str) -> tuple[pd.DataFrame, np.ndarray]:
    table = pd.read_parquet(corpus / f"{name}.parquet")
    return table.drop(columns="target"), pd.factorize(table["target"])[0]


def compare_models(corpus: Path, name: str, evolved: EvolvedClassifier) -> dict[str, object]:
    X, y = read_table(corpus, name)
    X = pd.get_dummies(X).astype(float)
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=1 / 3, stratify=y, random_state=0
    )
    row: dict[str, object] = {"table": name, "rows": len(X), "columns": X.shape[1]}
    for label, model in ("logistic", LogisticRegression(max_iter=1000)), ("evolved", evolved):
        pipeline = make_pipeline(SimpleImputer(), StandardScaler(), model)
        start_time = time.process_time()
        probabilities = pipeline.fit(X_train, y_train).predict_proba(X_test)[:, 1]
        row[f"{label}_auc"] = roc_auc_score(y_test, probabilities)
        row[f"{label}_log_loss"] = log_loss(y_test, probabilities)
    row["cpu_seconds"] = time.process_time() - start_time
    row["programs"] = evolved.evolution_.n_programs
    row["completed"] = evolved.evolution_.n_completed
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="directory of Parquet tables with a manifest.csv")
    parser.add_argument("--tables", nargs="+", help="default: five drawn at random")
    parser.add_argument("--seconds", type=float, default=60.0, help="CPU seconds for each fit")
    parser.add_argument("--start", default="empty")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    warm_up()
    evolved = EvolvedClassifier(
        args.start, time_budget=args.seconds, n_jobs=1, random_state=args.seed
    )
    rows = []
    # Measure the budget in CPU time, so that other processes do not reduce it.
    with threadpool_limits(1), mock.patch("metaml.zero._budget.perf_counter", time.process_time):
        for name in args.tables or sample_tables(args.corpus, 5):
            rows.append(compare_models(args.corpus, name, evolved))
            print(f"# {name}\n{evolved.program_}\n", flush=True)
    results = pd.DataFrame(rows)
    print(results.round(3).to_string(index=False))
    close_count = (results.logistic_auc - results.evolved_auc <= 0.03).sum()
    print(f"Within 0.03 AUC of logistic regression on {close_count} of {len(results)} tables.")


if __name__ == "__main__":
    main()
