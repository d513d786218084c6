"""The benchmark's splits, errors and comparisons."""

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import train_test_split

# Added to every error, so that a nearly solved table cannot dominate.
ERROR_OFFSET = 0.01
SMALL_TABLE_ROWS, SMALL_TABLE_SPLITS = 2000, 3
REGRESSION_SCORING, INTERVAL_LEVEL = "neg_root_mean_squared_error", 0.9


def list_split_seeds(row_count: int) -> range:
    return range(SMALL_TABLE_SPLITS if row_count < SMALL_TABLE_ROWS else 1)


def split_table(X: pd.DataFrame, y: pd.Series, seed: int, task: str = "classification") -> list:
    if task == "regression":
        return train_test_split(X, y.to_numpy(float), test_size=1 / 3, random_state=seed)
    labels = pd.factorize(y, sort=True)[0]
    return train_test_split(X, labels, test_size=1 / 3, stratify=labels, random_state=seed)


def choose_scoring(class_count: int) -> str:
    return "roc_auc" if class_count == 2 else "neg_log_loss"


def compute_error(labels: np.ndarray, predictions: np.ndarray) -> float:
    """`predictions` are a regressor's vector, or a classifier's matrix of probabilities."""
    if predictions.ndim == 1:
        return float(np.sqrt(np.mean((labels - predictions) ** 2)) / labels.std())
    if predictions.shape[1] == 2:
        return 1 - roc_auc_score(labels, predictions[:, 1])
    proba = predictions / predictions.sum(axis=1, keepdims=True)
    return log_loss(labels, proba, labels=range(proba.shape[1]))


def build_error_table(results: pd.DataFrame) -> pd.DataFrame:
    """Return mean errors plus `ERROR_OFFSET`. A failed run gets its table's highest error."""
    errors = results["error"].fillna(results.groupby("table")["error"].transform("max"))
    return errors.groupby([results["table"], results["system"]]).mean().unstack() + ERROR_OFFSET


def compute_geometric_mean(values: pd.Series) -> float:
    return float(np.exp(np.log(values).mean()))


def compute_bootstrap_interval(ratios: pd.Series) -> tuple[float, float]:
    """Return the 95% interval of the geometric mean, by resampling the tables."""
    resamples = np.random.default_rng(0).choice(np.log(ratios), (5000, len(ratios)))
    low, high = np.exp(np.quantile(resamples.mean(axis=1), [0.025, 0.975]))
    return low, high


def format_ratio_summary(ratios: pd.Series) -> str:
    return "{:.3f} ({:.3f} to {:.3f})".format(
        compute_geometric_mean(ratios), *compute_bootstrap_interval(ratios)
    )
