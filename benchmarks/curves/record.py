"""Record the built-in learners' curves, with CPU time and test loss at each point.

python benchmarks/curves/record.py CORPUS RECORDINGS {boosting,networks}
"""

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from curve_data import TEST_TABLES, TUNING_TABLES

from metaml.neural import Recipe, Trainer

MAX_ROWS = 20_000
MAX_ROUNDS = 600
MAX_SECONDS = 1.0
ROUNDS_PER_EVALUATION = 4
NETWORK_EVALUATION_COUNT = 32

Split = tuple[np.ndarray, np.ndarray]
Points = Iterator[tuple[int, float, float]]


def read_splits(path: Path) -> list[Split]:
    """Return the training, validation and test splits (60/20/20), with categories as codes."""
    table = pd.read_parquet(path).sample(frac=1, random_state=0).head(MAX_ROWS)
    y = pd.factorize(table.pop("target"))[0]
    for name in table.select_dtypes(exclude="number"):
        table[name] = pd.factorize(table[name], sort=True)[0]
    X = table.to_numpy(np.float32, na_value=np.nan)
    split_indices = [int(0.6 * len(y)), int(0.8 * len(y))]
    return list(zip(np.split(X, split_indices), np.split(y, split_indices), strict=True))


def interpolate_log(low: float, high: float, fraction: float) -> float:
    return low * (high / low) ** fraction


def train_lightgbm(splits: list[Split], class_count: int, settings: np.ndarray) -> Points:
    params = {
        "objective": "binary" if class_count == 2 else "multiclass",
        "num_class": 1 if class_count == 2 else class_count,
        "learning_rate": interpolate_log(0.03, 0.3, settings[0]),
        "num_leaves": round(interpolate_log(2, 200, settings[1])),
        "feature_fraction": 0.4 + 0.6 * settings[2],
        "min_data_in_leaf": round(interpolate_log(1, 64, settings[3])),
        "extra_trees": settings[4] > 0.5,
        "bagging_fraction": 0.75,
        "bagging_freq": 1,
        "num_threads": 1,
        "verbose": -1,
    }
    train = lightgbm.Dataset(*splits[0], params=params)
    booster = lightgbm.Booster(params, train)
    booster.add_valid(train.create_valid(*splits[1]), "validation")
    booster.add_valid(train.create_valid(*splits[2]), "test")
    for step in range(1, MAX_ROUNDS + 1):
        booster.update()
        if step % ROUNDS_PER_EVALUATION == 0:
            validation, test = booster.eval_valid()
            yield step, validation[2], test[2]


def train_xgboost(splits: list[Split], class_count: int, settings: np.ndarray) -> Points:
    params = {
        "objective": "binary:logistic" if class_count == 2 else "multi:softprob",
        "num_class": 0 if class_count == 2 else class_count,
        "eta": interpolate_log(0.03, 0.3, settings[0]),
        "max_depth": 4 + int(7 * settings[1]),
        "colsample_bylevel": 0.6 + 0.4 * settings[2],
        "min_child_weight": interpolate_log(0.001, 5, settings[3]),
        "subsample": 0.6 + 0.4 * settings[4],
        "lambda": 5 * settings[5] ** 2,
        "nthread": 1,
    }
    train, *held_out = (xgboost.DMatrix(*split, nthread=1) for split in splits)
    booster = xgboost.Booster(params, [train, *held_out])
    for step in range(1, MAX_ROUNDS + 1):
        booster.update(train, step - 1)
        if step % ROUNDS_PER_EVALUATION == 0:
            validation, test = (float(booster.eval(rows).split(":")[-1]) for rows in held_out)
            yield step, validation, test


def train_network(splits: list[Split], class_count: int, settings: np.ndarray) -> Points:
    recipe = Recipe(
        learning_rate=interpolate_log(0.002, 0.04, settings[0]),
        width=round(interpolate_log(32, 128, settings[1])),
        depth=1 + int(3 * settings[2]),
        dropout=0.3 * settings[3],
        weight_decay=interpolate_log(0.003, 0.3, settings[4]),
        numeric_embedding="periodic" if settings[5] > 0.4 else "none",
    )
    inputs = [(X, np.empty((len(X), 0), int)) for X, _ in splits]
    trainer = Trainer(recipe, *inputs[0], [], splits[0][1], class_count)
    held_out = [(trainer.encode(*inputs[split]), splits[split][1]) for split in (1, 2)]
    for _ in range(NETWORK_EVALUATION_COUNT):
        trainer.train(trainer.total_steps // NETWORK_EVALUATION_COUNT)
        true_class_probabilities = (
            trainer.predict_proba(rows)[np.arange(len(y)), y] for rows, y in held_out
        )
        validation, test = (
            float(-np.log(np.maximum(p, 1e-15)).mean()) for p in true_class_probabilities
        )
        yield trainer.steps_done, validation, test


LEARNERS = {"boosting": [train_lightgbm, train_xgboost] * 11, "networks": [train_network] * 8}


def record_runs(path: Path, kind: str, rng: np.random.Generator) -> list[dict]:
    splits = read_splits(path)
    class_count = 1 + max(int(y.max()) for _, y in splits)
    runs = []
    for learner in LEARNERS[kind]:
        settings = rng.random(6)
        start_time = time.process_time()
        points = []
        for point in learner(splits, class_count, settings):
            points.append((*point, time.process_time() - start_time))
            if kind == "boosting" and points[-1][-1] > MAX_SECONDS and len(points) >= 20:
                break
        columns = dict(
            zip(("steps", "losses", "test", "seconds"), zip(*points, strict=True), strict=True)
        )
        family = learner.__name__.removeprefix("train_")
        runs.append({"family": family, "settings": settings.tolist(), **columns})
    return runs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("kind", choices=LEARNERS)
    args = parser.parse_args()
    args.recordings.mkdir(parents=True, exist_ok=True)
    for seed, name in enumerate(TUNING_TABLES + TEST_TABLES):
        output = args.recordings / f"{name}.{args.kind}.json"
        if not output.exists():
            rng = np.random.default_rng(seed if args.kind == "boosting" else [seed, 1])
            runs = record_runs(args.corpus / f"{name}.parquet", args.kind, rng)
            output.write_text(json.dumps(runs))
            print(name, f"{sum(run['seconds'][-1] for run in runs):.0f} s", flush=True)
