"""Load real learning curves, split into training tasks (for priors and tuning) and test tasks."""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

# No dataset family is in both splits.
TUNING_TABLES = (
    *("cces_vote_2016", "census_fertility", "eeg_eye_state", "gss_happiness", "htru2"),
    *("jungle_chess", "mozilla4", "noaa_rain", "nursery", "travel_insurance"),
)
TEST_TABLES = (
    *("chicago_taxi_tip", "connect_4", "electricity", "give_me_some_credit", "heloc", "jm1"),
    *("mammography", "minneapolis_stops", "phishing_websites", "rain_australia", "sleep"),
    "wives_health_insurance",
)
# The LCDB training tables. All are in the knowledge base, so none is a benchmark table.
LCDB_TRAINING_TABLES = (
    *("Diabetes130US", "JapaneseVowels", "MiceProtein", "PhishingWebsites", "breast-w", "car"),
    *("cmc", "connect-4", "credit-approval", "cylinder-bands", "electricity", "eucalyptus"),
    *("hepatitis", "ilpd", "isolet", "kr-vs-kp", "kropt", "mushroom", "nursery", "optdigits"),
    *("page-blocks", "parkinsons", "pendigits", "satimage", "semeion", "shuttle", "spambase"),
    *("texture", "vowel", "wdbc", "wilt", "wine-quality-white", "yeast"),
)
KINDS = {"lightgbm": "boosting", "xgboost": "boosting", "network": "annealed"}


class Curve(NamedTuple):
    task: str
    x: np.ndarray
    y: np.ndarray
    greater_is_better: bool
    kind: str = "any"
    table: str = ""

    def get_prefix(self, fraction: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the points up to `fraction` of the last x, and at least three."""
        point_count = max(3, int(np.sum(self.x <= fraction * self.x[-1])))
        return self.x[:point_count], self.y[:point_count]


def create_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("published", type=Path, help="directory of the published collections")
    parser.add_argument("recordings", type=Path, help="directory that record.py wrote")
    return parser


def load_recorded_runs(recordings: Path, table: str) -> list[dict]:
    files = sorted(recordings.glob(f"{table}.*.json"))
    return [run for file in files for run in json.loads(file.read_text())]


def load_recorded_curves(recordings: Path, is_test: bool) -> list[Curve]:
    return [
        Curve(
            run["family"],
            *np.array([run["steps"], run["losses"]]),
            False,
            KINDS[run["family"]],
            table,
        )
        for table in (TEST_TABLES if is_test else TUNING_TABLES)
        for run in load_recorded_runs(recordings, table)
    ]


def _load_published_curves(file: Path, is_test: bool) -> list[Curve]:
    """Load one collection. Sorted tasks alternate between splits; a single task is a test task."""
    runs = pd.read_parquet(file)
    tasks = sorted(runs.task.unique())
    if len(tasks) > 1 or not is_test:
        runs = runs[runs.task.isin(tasks[:-1][::2]) != is_test]
    return [
        Curve(task, np.arange(1.0, len(y) + 1), y.astype(float), bool(greater_is_better))
        for task, y, greater_is_better in zip(
            runs.task, runs.curve, runs.higher_is_better, strict=True
        )
    ]


def _load_sample_size_curves(file: Path, is_test: bool) -> list[Curve]:
    points = pd.read_parquet(file).dropna(subset="val_error").sort_values("train_size")
    points = points[points.dataset.isin(LCDB_TRAINING_TABLES) != is_test]
    return [
        Curve("lcdb", *curve[["train_size", "val_error"]].to_numpy(float).T, False, "rows")
        for _, curve in points.groupby(["openml_id", "learner"])
        if (curve.train_size <= curve.train_size.max() / 4).sum() >= 3
    ]


def load_collections(published: Path, recordings: Path, is_test: bool) -> dict[str, list[Curve]]:
    curves = {"our learners": load_recorded_curves(recordings, is_test)}
    for name in ("baker2018", "taskset", "klein2017_cnn"):
        curves[name] = _load_published_curves(published / f"{name}.parquet", is_test)
    curves["lcdb11"] = _load_sample_size_curves(published / "lcdb11_sample_size.parquet", is_test)
    return {name: group for name, group in curves.items() if group}


def sample_curves(curves: list[Curve], count: int, rng: np.random.Generator) -> list[Curve]:
    return [curves[index] for index in rng.permutation(len(curves))[:count]]
