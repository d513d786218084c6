"""Plant copies, a rare class or time order in real tables, and check `validation_score_`.

The score is compared with that on fresh or later rows, in standard errors of the difference.
"""

from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from metaml import MetaAutoClassifier
from metaml.knowledge import KnowledgeBase
from metaml.knowledge_build import find_tables

STREAK_ROWS, RARE_ROWS, BOOTSTRAP_DRAWS = 20, 45, 200
COPY_COUNTS = np.arange(1, 6)
# Training rows and labels, test rows and labels, and the rows in one independent unit.
Planted = tuple[pd.DataFrame, np.ndarray, pd.DataFrame, np.ndarray, int]


def plant_copies(X: pd.DataFrame, y: np.ndarray, rng: np.random.Generator) -> Planted:
    """Repeat each training row one to five times, beside a row id."""
    half = len(y) // 2
    rows = rng.permutation(np.repeat(np.arange(half), rng.choice(COPY_COUNTS, half)))
    train = X.iloc[rows].assign(row_id=np.arange(len(rows)))
    test = X[half:].assign(row_id=len(rows) + np.arange(len(y) - half))
    return train, y[rows], test, y[half:], 1


def plant_rare_class(X: pd.DataFrame, y: np.ndarray, rng: np.random.Generator) -> Planted:
    half = len(y) // 2
    rows = np.flatnonzero((y[:half] == 0) | (np.cumsum(y[:half]) <= RARE_ROWS))
    return X.iloc[rows], y[rows], X[half:], y[half:], 1


def plant_time_order(X: pd.DataFrame, y: np.ndarray, rng: np.random.Generator) -> Planted:
    """Date the rows, and in half of the streaks replace the labels by a constant."""
    streaks = np.arange(len(y)) // STREAK_ROWS
    is_replaced, constant = rng.random((2, streaks.max() + 1))[:, streaks] < 0.5
    y = np.where(is_replaced, constant, y)
    X = X.assign(planted_date=pd.date_range("2020-01-01", periods=len(y), freq="h"))
    end = 2 * len(y) // 3
    return X[:end], y[:end], X[end:], y[end:], STREAK_ROWS


def measure_test_score(model: MetaAutoClassifier, planted: Planted) -> tuple[float, float]:
    """Return the test score, and the bootstrap standard error of validation minus test."""
    _, _, X_test, y_test, unit_size = planted
    proba, rng = model.predict_proba(X_test)[:, 1], np.random.default_rng(0)
    units = np.arange(len(y_test) // unit_size * unit_size).reshape(-1, unit_size)
    validated = model._fitted.diagnostics.confusion.sum(axis=1)
    if model.validation_scheme_ == "grouped":
        # The effective number of rows, where each has one to five copies.
        validated = validated * COPY_COUNTS.mean() / np.square(COPY_COUNTS).mean()
    pools = [np.flatnonzero(y_test == label) for label in (0, 1)]

    def draw_score(counts: np.ndarray) -> float:
        if unit_size > 1:
            rows = rng.choice(units, int(counts.sum() / unit_size)).ravel()
        else:
            rows = np.concatenate(
                [rng.choice(p, int(n)) for p, n in zip(pools, counts, strict=True)]
            )
        return roc_auc_score(y_test[rows], proba[rows])

    gaps = [draw_score(validated) - draw_score(np.bincount(y_test)) for _ in range(BOOTSTRAP_DRAWS)]
    return roc_auc_score(y_test, proba), float(np.nanstd(gaps))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="Parquet or CSV tables")
    parser.add_argument("--tables", nargs="+", required=True, help="tables of two classes")
    parser.add_argument("--budget", type=float, default=3)
    arguments = parser.parse_args()
    for table in find_tables(arguments.directory, "target", None):
        if table.name not in arguments.tables:
            continue
        X, labels = table.read()
        order = np.random.default_rng(0).permutation(len(X))[:60_000]
        X, y = X.iloc[order], (labels != labels.mode()[0]).to_numpy(int)[order]
        for plant in (plant_copies, plant_rare_class, plant_time_order):
            planted = plant(X, y, np.random.default_rng(1))
            base = KnowledgeBase.default().without(table.family)
            model = MetaAutoClassifier(
                arguments.budget, scoring="roc_auc", knowledge_base=base, random_state=0
            ).fit(*planted[:2])
            score, error = measure_test_score(model, planted)
            print(
                f"{table.name:22} {plant.__name__:17} {model.validation_scheme_:10} validation "
                f"{model.validation_score_:.3f} test {score:.3f} "
                f"z {(model.validation_score_ - score) / error:+.1f}"
            )


if __name__ == "__main__":
    main()
