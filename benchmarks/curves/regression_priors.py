"""Fit and evaluate the regression curve priors, on the curves in a knowledge base build's cache.

Steps, in order: `fit` writes the priors, `widen` fits their interval inflation, `compare` evaluates
the log-loss priors on the same curves, and `stopping` replays the stopping rules. All but `fit`
use held-out families of tables.
"""

import argparse
import zlib
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
from curve_data import Curve, sample_curves
from fit_prior import fit_prior
from widen import evaluate_forecast, update_inflations

from metaml._core.trials import Task
from metaml.curves import Progress, make_stopper
from metaml.curves._prior import PRIOR_DIRECTORY, load_prior
from metaml.engine._config import PruningConfig
from metaml.engine.policies import compute_loss_threshold
from metaml.knowledge_build._evaluation import FORMAT
from metaml.learners._boosting import MAX_ROUNDS

CATALOGUE = Path(__file__).parents[2] / "datasets" / "regression" / "catalogue.csv"
KINDS = {"lightgbm": "boosting", "xgboost": "boosting", "neural_network": "annealed"}
MIN_POINTS = 10
CURVES_PER_KIND = 250
STOPPING_SETTINGS = [
    ("auto", "classification"),
    ("auto", "regression"),
    ("curve_ensemble", "regression"),
]


def load_cached_curves(cache: Path, is_test: bool) -> list[Curve]:
    """Load the runs that no timeout cut short. A family's checksum decides its split."""
    curves = []
    for table in pd.read_csv(CATALOGUE).query("role == 'knowledge'").itertuples():
        if bool(zlib.crc32(table.family.encode()) % 2) != is_test:
            continue
        for learner, kind in KINDS.items():
            for path in sorted(cache.glob(f"{table.name}-*/{learner}-*.zip")):
                cell = FORMAT.read(path)
                if not cell.truncated and len(cell.curve.steps) >= MIN_POINTS:
                    x, y = np.array([cell.curve.steps, cell.curve.losses], float)
                    curves.append(Curve(learner, x, y, False, kind, table.name))
    return curves


def select_test_curves(curves: list[Curve], kind: str) -> list[Curve]:
    selected = [curve for curve in curves if curve.kind == kind and np.isfinite(curve.y).all()]
    return sample_curves(selected, CURVES_PER_KIND, np.random.default_rng(0))


def replay_run(curve: Curve, rule: str, task: Task, loss_threshold: float) -> tuple[float, float]:
    """Return the fraction of the recorded steps that the run trains, and its best loss."""
    stopper, is_annealed = make_stopper(rule, 0), curve.kind == "annealed"
    horizon = curve.x[-1] if is_annealed else MAX_ROUNDS
    for count in range(1, len(curve.x) + 1):
        x, y = curve.x[:count], curve.y[:count]
        if stopper.check(Progress(x, y, horizon, loss_threshold, 0.0, is_annealed, task)):
            break
    return x[-1] / curve.x[-1], y.min()


def replay_stopping(curves: list[Curve], rule: str, task: Task) -> dict[str, float]:
    """Stop each table's runs at the threshold that the engine derives from the best of them."""
    rows = []
    for _, group in groupby(curves, lambda curve: curve.table):
        runs = sorted(group, key=lambda curve: curve.y.min())
        threshold = compute_loss_threshold(runs[0].y.min(), 1.0, PruningConfig())
        for rank, run in enumerate(runs):
            fraction, loss = replay_run(run, rule, task, threshold)
            rows.append((rank, run.y.min() <= threshold, loss > threshold, fraction))
    results = pd.DataFrame(rows, columns=["rank", "is_useful", "is_lost", "fraction"])
    useful = results[results.is_useful]
    return {
        "runs": len(results),
        "useful runs lost": useful.is_lost.mean(),
        "top three lost": useful[useful["rank"] < 3].is_lost.mean(),
        "steps of the other runs": results.fraction[~results.is_useful].mean(),
    }


def run_step(step: str, cache: Path, kinds: list[str]) -> None:
    curves = load_cached_curves(cache, is_test=step != "fit")
    if step == "stopping":
        results = {setting: replay_stopping(curves, *setting) for setting in STOPPING_SETTINGS}
        print(pd.DataFrame(results).T.round(3).to_string())
        return
    for kind in kinds:
        name = f"regression_{kind}"
        if step == "fit":
            group = [curve for curve in curves if curve.kind == kind]
            print(f"{name}: {len(group)} curves of {len({curve.table for curve in group})} tables")
            fit_prior([group], kind).save(PRIOR_DIRECTORY / f"{name}.json")
        elif step == "widen":
            update_inflations([c._replace(kind=name) for c in select_test_curves(curves, kind)])
        else:
            selected = select_test_curves(curves, kind)
            results = pd.DataFrame([evaluate_forecast(c, seed) for seed, c in enumerate(selected)])
            coverage = np.mean(results.required_inflation <= load_prior(kind).interval_inflation)
            ratio = results.error.median() / results.baseline_error.median()
            print(f"{kind}: coverage {coverage:.3f}, error / baseline error {ratio:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="the --cache of the regression build")
    parser.add_argument("step", choices=("fit", "widen", "compare", "stopping"))
    all_kinds = ["boosting", "annealed"]
    parser.add_argument("--kinds", nargs="+", choices=all_kinds, default=all_kinds)
    args = parser.parse_args()
    run_step(args.step, args.cache, args.kinds)
