"""Fit generated tables that are tall, wide or sparse, each in a new process."""

import sys
from argparse import SUPPRESS, ArgumentParser
from functools import partial
from typing import Any

import numpy as np
import psutil
from measure import time_call
from run import measure_peak_megabytes
from scipy.sparse import csr_matrix
from sklearn.metrics import roc_auc_score

from metaml import MetaAutoClassifier

TEST_ROWS = 2000


def generate_dense_table(
    row_count: int, column_count: int, rng: np.random.Generator
) -> tuple[Any, np.ndarray]:
    X = rng.standard_normal((row_count + TEST_ROWS, column_count))
    return X, X[:, 0] + X[:, 1] * X[:, 2] + np.sin(2 * X[:, 3]) + (X[:, 4] > 0.5)


def generate_sparse_table(
    row_count: int, column_count: int, rng: np.random.Generator
) -> tuple[Any, np.ndarray]:
    """Simulate a bag of words: 50 tokens per row, with skewed token frequencies."""
    rows = np.arange(row_count + TEST_ROWS).repeat(50)
    columns = (column_count * rng.random(len(rows)) ** 4).astype(int)
    X = csr_matrix((np.ones(len(rows)), (rows, columns)), (row_count + TEST_ROWS, column_count))
    return X, X @ rng.normal(0, 0.25, column_count)


TABLES = {
    "100000x50": partial(generate_dense_table, 100_000, 50),
    "1000000x50": partial(generate_dense_table, 1_000_000, 50),
    "2000x20000": partial(generate_dense_table, 2000, 20_000),
    "sparse": partial(generate_sparse_table, 100_000, 100_000),
}


def measure_fit(name: str, budget: float) -> str:
    X, signal = TABLES[name](rng := np.random.default_rng(0))
    y = signal + rng.normal(size=len(signal)) > np.median(signal)
    train, test = slice(-TEST_ROWS), slice(-TEST_ROWS, None)
    model = MetaAutoClassifier(budget, scoring="roc_auc", random_state=0, verbose=False)
    fit_seconds, _ = time_call(model.fit, X[train], y[train])
    predict_seconds, proba = time_call(model.predict_proba, X)
    auc, oracle_auc = (roc_auc_score(y[test], scores[test]) for scores in (proba[:, 1], signal))
    return (
        f"{name}: fit {fit_seconds:.2f} s, predict {predict_seconds:.2f} s, "
        f"AUC {auc:.3f} of {oracle_auc:.3f}"
    )


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--budget", type=float, default=60)
    parser.add_argument("--child", help=SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        print(measure_fit(arguments.child, arguments.budget), end=", ")
    else:
        for table in arguments.tables:
            command = [sys.executable, *sys.argv, "--child", table]
            print(f"peak {measure_peak_megabytes(psutil.Popen(command))} MB", flush=True)
