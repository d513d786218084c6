"""Error and CPU time of NeuralClassifier, RealMLP-TD and scikit-learn's MLP on held-out tables.

    python benchmarks/neural/accuracy.py CORPUS RESULTS.csv --run realmlp   # needs pytabkit
    python benchmarks/neural/accuracy.py CORPUS RESULTS.csv --run metaml mlp

Runs already in RESULTS.csv are skipped. Use one thread (OMP_NUM_THREADS=1).
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

# No table here, nor any of its family, was used to choose the defaults.
TABLES = [
    "abalone_3class", "alzheimer_csf", "boston_hmda", "cardiotocography", "chile_plebiscite",
    "credit_approval", "cylinder_bands", "ecoli", "eucalyptus", "flchain_death", "ilpd",
    "ionosphere", "japanese_vowels", "kc1", "kr_vs_kp", "mfeat_morphological", "soybean",
    "toronto_arrests", "vertebral_column", "wall_robot", "wilt", "yeast",
]  # fmt: skip
SMALL_TABLE_ROWS = 2000


def read_table(corpus: Path, name: str) -> tuple[pd.DataFrame, np.ndarray]:
    X = pd.read_parquet(corpus / f"{name}.parquet")
    y = pd.factorize(X.pop("target"), sort=True)[0]
    numeric = X.select_dtypes("number").columns
    return X.astype({column: float if column in numeric else "category" for column in X}), y


def compute_error(y: np.ndarray, probabilities: np.ndarray) -> float:
    if probabilities.shape[1] == 2:
        return 1 - roc_auc_score(y, probabilities[:, 1])
    return log_loss(y, probabilities, labels=range(probabilities.shape[1]))


def make_model(system: str, seed: int) -> Any:
    if system == "metaml":
        from metaml.neural import NeuralClassifier

        return NeuralClassifier(random_state=seed)
    if system == "mlp":
        scaled = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
        one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        columns = make_column_transformer(
            (scaled, make_column_selector(dtype_include="number")), remainder=one_hot
        )
        return make_pipeline(columns, MLPClassifier((128, 128), random_state=seed))
    from pytabkit import RealMLP_TD_Classifier

    return RealMLP_TD_Classifier(
        use_ls=False, val_metric_name="cross_entropy", n_threads=1, device="cpu", random_state=seed
    )


def run_system(system: str, X: pd.DataFrame, y: np.ndarray, split: int) -> tuple[float, float]:
    """Return the test error and the CPU seconds of `fit`."""
    train, test, y_train, y_test = train_test_split(
        X, y, test_size=1 / 3, stratify=y, random_state=split
    )
    if system == "realmlp":  # It rejects missing numbers.
        medians = train.median(numeric_only=True)
        train, test = train.fillna(medians), test.fillna(medians)
    model = make_model(system, split)
    start = time.process_time()
    model.fit(train, y_train)
    seconds = time.process_time() - start
    return compute_error(y_test, model.predict_proba(test)), seconds


def print_summary(results: pd.DataFrame) -> None:
    tables = results.groupby(["table", "system"])[["error", "seconds"]].mean().unstack().dropna()
    print(tables.round(3).to_string())
    if "metaml" not in tables["error"]:
        return
    rng = np.random.default_rng(0)
    for baseline in tables["error"].columns.drop("metaml"):
        log_ratios = np.log((tables["error", "metaml"] + 0.01) / (tables["error", baseline] + 0.01))
        resampled = rng.choice(log_ratios, (10_000, len(log_ratios))).mean(axis=1)
        low, high = np.exp(np.quantile(resampled, [0.025, 0.975]))
        metaml_seconds, baseline_seconds = tables["seconds", "metaml"], tables["seconds", baseline]
        time_ratio = metaml_seconds.sum() / baseline_seconds.sum()
        mean_time_ratio = np.exp(np.log(metaml_seconds / baseline_seconds).mean())
        print(
            f"against {baseline}: error ratio {np.exp(log_ratios.mean()):.3f} "
            f"({low:.3f} to {high:.3f}), {(log_ratios < 0).sum()} wins of {len(log_ratios)}; "
            f"time ratio {time_ratio:.3f} in total, {mean_time_ratio:.3f} as a geometric mean"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--run", nargs="*", default=[], choices=["metaml", "mlp", "realmlp"])
    parser.add_argument("--splits", type=int, default=3, help="splits of a small table")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if not arguments.results.exists():
        arguments.results.write_text("table,split,system,error,seconds\n")
    finished_runs = set(
        pd.read_csv(arguments.results).set_index(["table", "split", "system"]).index
    )
    for split in range(arguments.splits):
        for name in TABLES:
            X, y = read_table(arguments.corpus, name)
            if split and len(y) >= SMALL_TABLE_ROWS:
                continue
            for system in arguments.run:
                if (name, split, system) not in finished_runs:
                    test_error, seconds = run_system(system, X, y, split)
                    with arguments.results.open("a") as file:
                        print(name, split, system, test_error, seconds, sep=",", file=file)
    print_summary(pd.read_csv(arguments.results))


if __name__ == "__main__":
    main()
