"""Test log loss on tables with text: metaml, a tuned TF-IDF logistic regression, and a release.

Each run has a new process. A second call resumes from the results file.
"""

import os
import subprocess
import sys
import time
import warnings
from argparse import SUPPRESS, ArgumentParser, Namespace
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from protocol import compute_geometric_mean, split_table
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

TEXT_COLUMNS = {"fine_food_reviews": ["review"], "clothing_reviews": ["Title", "Review Text"]}
TRAINING_SIZES = ("600", "full")
HOLDOUT_MIN_ROWS = 5000
RUN_KEYS = ["table", "size", "split", "system"]
REPOSITORY = Path(__file__).resolve().parents[1]


def create_tfidf_baseline(X: pd.DataFrame, text_columns: list[str]) -> Pipeline:
    """Word unigrams and bigrams beside the other columns, with C chosen by cross-validation."""
    features = make_column_transformer(
        *[
            (TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True), name)
            for name in text_columns
        ],
        (StandardScaler(), list(X.select_dtypes("number"))),
        (OneHotEncoder(handle_unknown="ignore"), list(X.select_dtypes("category"))),
    )
    splitter = 3 if len(X) < HOLDOUT_MIN_ROWS else ShuffleSplit(1, test_size=1 / 3, random_state=0)
    classifier = LogisticRegressionCV(
        Cs=[0.1, 0.3, 1, 3, 10], cv=splitter, tol=3e-4, scoring="neg_log_loss"
    )
    return make_pipeline(features, classifier)


def measure_run(arguments: Namespace, table: str, size: str, seed: int, system: str) -> pd.Series:
    X = pd.read_parquet(arguments.corpus / f"{table}.parquet")
    y = X.pop("target")
    X_train, X_test, y_train, y_test = split_table(X, y, seed)
    if size != "full":
        X_train, y_train = X_train[: int(size)], y_train[: int(size)]
    model: Any
    if system == "tfidf":
        empty_texts = dict.fromkeys(TEXT_COLUMNS[table], "")
        X_train, X_test = X_train.fillna(empty_texts), X_test.fillna(empty_texts)
        model = create_tfidf_baseline(X_train, TEXT_COLUMNS[table])
    else:
        from metaml import MetaAutoClassifier
        from metaml.knowledge import KnowledgeBase

        # Both tables are in the default knowledge base, which must not have seen the test rows.
        base = KnowledgeBase.default().without(table)
        options = {"text_encoder": arguments.text_encoder} if system == "metaml+encoder" else {}
        model = MetaAutoClassifier(
            time_budget=arguments.budget,
            scoring="neg_log_loss",
            knowledge_base=base,
            n_jobs=2,
            random_state=seed,
            **options,
        )
    start_time = time.perf_counter()
    # BLAS threads slow down L-BFGS on sparse features.
    with threadpool_limits(1 if system == "tfidf" else None):
        model.fit(X_train, y_train)
    fit_seconds = time.perf_counter() - start_time
    loss = log_loss(y_test, model.predict_proba(X_test))
    run = dict(zip(RUN_KEYS, (table, size, seed, system), strict=True))
    return pd.Series(run | {"log_loss": loss, "fit_seconds": round(fit_seconds, 2)})


def read_results(path: Path) -> pd.DataFrame:
    if not path.exists():
        return pd.DataFrame(columns=RUN_KEYS)
    return pd.read_csv(path, dtype={"size": str})


def run_missing(arguments: Namespace) -> None:
    systems = ["metaml", "metaml+encoder", "tfidf", *(["release"] if arguments.release else [])]
    finished = set(read_results(arguments.results)[RUN_KEYS].itertuples(index=False, name=None))
    for run in product(TEXT_COLUMNS, TRAINING_SIZES, range(arguments.splits), systems):
        if run not in finished:
            checkout = arguments.release if run[-1] == "release" else REPOSITORY
            command = [sys.executable, __file__, *sys.argv[1:], "--run", *map(str, run)]
            subprocess.run(command, env=os.environ | {"PYTHONPATH": str(checkout)}, check=True)


def print_comparison(results: pd.DataFrame) -> None:
    losses = results.pivot_table("log_loss", ["table", "size"], "system")
    print(losses.round(3).to_string())
    print(f"Longest fit, in seconds: {results.groupby('system').fit_seconds.max().to_dict()}")
    baselines = losses.columns.intersection(["tfidf", "release"])
    for system, baseline in product(["metaml", "metaml+encoder"], baselines):
        ratios = losses[system] / losses[baseline]
        print(
            f"{system} / {baseline}: {compute_geometric_mean(ratios):.3f}, "
            f"lower on {(ratios < 1).sum()} of {len(ratios)}"
        )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="directory with the tables as Parquet files")
    parser.add_argument("release", type=Path, nargs="?", help="checkout of a release to compare")
    parser.add_argument("--results", type=Path, default=REPOSITORY / "benchmarks/results/text.csv")
    parser.add_argument("--budget", type=float, default=10.0)
    parser.add_argument("--splits", type=int, default=1)
    parser.add_argument("--text-encoder", default="minishlab/potion-base-8M")
    parser.add_argument("--run", nargs=4, help=SUPPRESS)
    arguments = parser.parse_args()
    if arguments.run:
        warnings.simplefilter("ignore")
        table, size, seed, system = arguments.run
        row = measure_run(arguments, table, size, int(seed), system).to_frame().T
        row.to_csv(arguments.results, mode="a", header=not arguments.results.exists(), index=False)
    else:
        run_missing(arguments)
        print_comparison(read_results(arguments.results))


if __name__ == "__main__":
    main()
