"""Progressive search against random search, and convolutional networks against dense ones.

    python benchmarks/progressive.py CORPUS RESULTS.jsonl trials
    python benchmarks/progressive.py CORPUS RESULTS.jsonl images

Runs already in RESULTS.jsonl are skipped. No clock is read, so a seed fixes every figure.
"""

import argparse
import json
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from protocol import (
    ERROR_OFFSET,
    compute_bootstrap_interval,
    compute_error,
    compute_geometric_mean,
    split_table,
)
from scipy.stats import spearmanr
from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedShuffleSplit

from metaml import MetaAutoClassifier
from metaml.learners import GrownNetwork, decode_blocks
from metaml.search import STRATEGIES, Problem, Search, Trial

# None of these was used to develop the strategy.
TABLES = [
    "credit_approval", "cylinder_bands", "dermatology", "ecoli", "eucalyptus", "ilpd",
    "ionosphere", "saheart", "user_knowledge", "wdbc",
]  # fmt: skip
MAX_TRIALS = 100
IMAGES = {"digits": (8, 8), "semeion": (16, 16), "mnist_10k": (28, 28)}
IMAGE_TRIALS = 32
MIN_RANKED_TRIALS = 5


def read_table(corpus: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    if name == "digits":
        return load_digits(return_X_y=True, as_frame=True)
    X = pd.read_parquet(corpus / f"{name}.parquet")
    return X, X.pop("target")


def get_systems(study: str, table: str) -> dict[str, tuple[str, Any, int, str | None]]:
    """Return, for each system's name, its strategy, family, trial count and stopping rule."""
    # No early stopping, so that it cannot weaken the baseline.
    if study == "trials":
        return {
            name: (name, GrownNetwork(), MAX_TRIALS, None) for name in ("random", "progressive")
        }
    return {
        "convolutional": ("progressive", GrownNetwork(IMAGES[table]), IMAGE_TRIALS, "auto"),
        "grown dense": ("progressive", GrownNetwork(), IMAGE_TRIALS, "auto"),
        "tuned dense": ("bayesian", "neural_network", IMAGE_TRIALS, "auto"),
    }


def run_system(
    X: pd.DataFrame,
    y: pd.Series,
    seed: int,
    strategy: str,
    family: Any,
    max_trials: int,
    stopping: str | None,
) -> dict[str, Any]:
    X_train, X_test, y_train, y_test = split_table(X, y, seed)
    searches: list[Search] = []

    def create_search(problem: Problem) -> Search:
        searches.append(STRATEGIES[strategy](problem))
        return searches[0]

    model = MetaAutoClassifier(
        time_budget=None,
        max_trials=max_trials,
        cv=StratifiedShuffleSplit(1, test_size=0.25, random_state=seed),
        learners=[family],
        strategy=create_search,
        stopping=stopping,
        knowledge_base="default" if strategy == "bayesian" else None,
        n_jobs=1,
        random_state=seed,
    ).fit(X_train, y_train)
    proba, trials = model.predict_proba(X_test), searches[0].trials
    complete = [trial for trial in trials if trial.status == "complete"]
    return {
        "losses": [trial.loss if trial in complete else np.inf for trial in trials],
        "origins": [trial.candidate.origin for trial in trials],
        "best": min(complete, key=lambda trial: trial.loss).candidate.params,
        "error": compute_error(y_test, proba),
        "misclassification_rate": np.mean(proba.argmax(axis=1) != y_test),
        "correlations": dict(compute_rank_correlations(searches[0].problem, complete)),
    }


def compute_rank_correlations(problem: Problem, trials: list[Trial]) -> Iterator[tuple[int, float]]:
    """Yield each size with the rank correlation of a surrogate fitted to smaller networks."""
    sizes = [(len(decode_blocks(trial.candidate.params)), trial) for trial in trials]
    for size in sorted({size for size, _ in sizes})[1:]:
        search = STRATEGIES["progressive"](problem)
        for trial in (trial for blocks, trial in sizes if blocks < size):
            search.tell(trial)
        unseen = [trial for blocks, trial in sizes if blocks == size]
        if len(unseen) >= MIN_RANKED_TRIALS:
            improvements = search.compute_expected_improvement(
                [trial.candidate for trial in unseen]
            )
            yield size, spearmanr(-improvements, [trial.loss for trial in unseen]).statistic


def report_trials(runs: pd.DataFrame) -> None:
    random, progressive = (
        runs[runs.system == name].set_index(["table", "seed"]) for name in ("random", "progressive")
    )
    target_losses = random.losses.map(min)
    trials_to_target = pd.Series(
        {
            run: next((n for n, loss in enumerate(losses, 1) if loss <= target_losses[run]), np.inf)
            for run, losses in progressive.losses.items()
        }
    )
    errors = runs.groupby(["table", "system"]).error.mean().unstack()
    print(trials_to_target.unstack().join(errors.round(4)).to_string())
    print(f"Median trials to reach random search's best: {trials_to_target.median()}")
    print(f"Random search itself: {random.losses.map(np.argmin).median() + 1}")
    for trial_count in (20, 50, MAX_TRIALS):
        losses = progressive.losses.map(
            lambda losses, trial_count=trial_count: min(losses[:trial_count])
        )
        ratio = compute_geometric_mean((losses + ERROR_OFFSET) / (target_losses + ERROR_OFFSET))
        reached = f"{(trials_to_target <= trial_count).sum()} of {len(trials_to_target)}"
        print(
            f"After {trial_count} trials: {reached} reached it; validation loss ratio {ratio:.3f}"
        )
    print(f"Median trials before the plateau: {progressive.losses.map(len).median()}")
    ratios = (errors.progressive + ERROR_OFFSET) / (errors.random + ERROR_OFFSET)
    low, high = compute_bootstrap_interval(ratios)
    print(f"Test error ratio {compute_geometric_mean(ratios):.3f} ({low:.3f} to {high:.3f})")
    for name, system_runs in (("random", random), ("progressive", progressive)):
        means = pd.DataFrame(system_runs.correlations.tolist()).mean().sort_index().round(2)
        print(f"Rank correlation by size, on the {name} trials: {means.to_dict()}")


def report_images(runs: pd.DataFrame) -> None:
    print(
        runs.groupby(["table", "system"])[["error", "misclassification_rate"]]
        .mean()
        .round(4)
        .to_string()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("study", choices=["trials", "images"])
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    args.results.touch()
    rows = [json.loads(line) for line in args.results.read_text().splitlines()]
    finished_runs = {(row["table"], row["seed"], row["system"]) for row in rows}
    tables = args.tables or (TABLES if args.study == "trials" else list(IMAGES))
    for seed, table in product(range(args.seeds), tables):
        for name, system in get_systems(args.study, table).items():
            if (table, seed, name) not in finished_runs:
                outcome = run_system(*read_table(args.corpus, table), seed, *system)
                rows.append({"table": table, "seed": seed, "system": name, **outcome})
                with args.results.open("a") as file:
                    print(json.dumps(rows[-1]), file=file)
    runs = pd.DataFrame(rows)
    (report_trials if args.study == "trials" else report_images)(runs[runs.table.isin(tables)])


if __name__ == "__main__":
    main()
