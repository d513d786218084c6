"""R² of `SequentialRegressor` from a quarter of each curve and 100 finished runs."""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score

from metaml.curves import SequentialRegressor

TRAINING_RUN_COUNT = 100


def evaluate_regressor(runs: pd.DataFrame, regressor: str, seed: int) -> dict:
    runs = runs.sample(frac=1, random_state=seed)
    curves = np.stack(runs.curve.tolist())
    settings = np.log(pd.DataFrame(map(json.loads, runs.config)).select_dtypes("number").to_numpy())
    model = SequentialRegressor(regressor, random_state=seed)
    model.fit(curves[:TRAINING_RUN_COUNT], settings[:TRAINING_RUN_COUNT])
    test_inputs = curves[TRAINING_RUN_COUNT:, : curves.shape[1] // 4], settings[TRAINING_RUN_COUNT:]
    final_scores = curves[TRAINING_RUN_COUNT:, -1]
    low, high = model.predict_interval(*test_inputs).T
    coverage = np.mean((low <= final_scores) & (final_scores <= high))
    return {"R²": r2_score(final_scores, model.predict(*test_inputs)), "coverage": coverage}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("published", type=Path)
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--regressors", nargs="+", default=["svr", "forest", "least_squares"])
    args = parser.parse_args()
    results = pd.DataFrame(
        {"task": task, "regressor": regressor, **evaluate_regressor(runs, regressor, seed)}
        for task, runs in pd.read_parquet(args.published / "baker2018.parquet").groupby("task")
        for regressor in args.regressors
        for seed in range(args.splits)
    )
    print(results.groupby(["task", "regressor"]).mean().unstack().round(3).to_string())
