"""Replay random searches over recorded runs under each stopping rule, or tune the rules.

A search processes a table's runs in random order and selects the point with the lowest validation
loss. The loss threshold is the third-best loss so far. Time is the recorded training time plus the
rule's CPU time.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from curve_data import TEST_TABLES, TUNING_TABLES, load_recorded_runs
from scipy.stats import gmean
from sklearn.model_selection import ParameterSampler

from metaml.curves import FinishedRun, Progress, Stop, _stopping


@dataclass
class OracleStopper(_stopping.PatienceStopper):
    """An upper bound: stops a run at once if it misses the threshold, else at its best loss."""

    all_losses: Sequence[float] = ()

    def check(self, progress: Progress) -> Stop | None:
        best = min(self.all_losses)
        misses_threshold = progress.bar is not None and best > progress.bar
        return Stop("oracle") if misses_threshold or progress.losses[-1] == best else None


RULES = {
    "patience": _stopping.PatienceStopper,
    "halving": _stopping.HalvingStopper,
    "regression": _stopping.SequentialRegressionStopper,
    "curve_ensemble": _stopping.CurveEnsembleStopper,
    "auto": _stopping.AutoStopper,
    "oracle": OracleStopper,
}
PATIENCE_SPACE = {
    "window": [0.05, 0.1, 0.15, 0.2, 0.3, 0.4],
    "min_points": [1, 2, 3, 5, 8],
    "min_steps": [4, 12, 24],
    "min_gain": [0, 1e-4, 3e-4, 1e-3, 3e-3],
    "annealed_noise_factor": [-1, 0, 1, 2],
}
SPACES = {
    "patience": PATIENCE_SPACE,
    "halving": {**PATIENCE_SPACE, "eta": [1.5, 2, 3, 4], "rungs": [1, 2, 3, 4]},
    "auto": {
        **PATIENCE_SPACE,
        "gain_factor": [0.7, 1, 1.1, 1.5, 2],
        "tolerance": [0, 0.001, 0.003, 0.01],
        "annealed_tolerance": [0, 0.01, 0.03, 0.1],
        "annealed_warmup_fraction": [0.1, 0.2, 0.3, 0.5],
        "slope_window": [0.1, 0.2, 0.3],
        "min_cost_ratio": [10, 40, 100],
        "min_probability": [0.02, 0.05, 0.1],
    },
}
# The target test loss forgoes this fraction of the improvement of a search without stopping.
TARGET_REGRET = 0.1


class SearchResult(NamedTuple):
    """Cumulative time and incumbent test loss after each run, and counts of lost top-3 runs."""

    seconds: np.ndarray
    test_losses: np.ndarray
    lost_count: int
    pruned_count: int


def replay_run(
    run: dict, stopper: _stopping.Stopper, loss_threshold: float | None
) -> tuple[int, float, str]:
    """Return the points trained, the seconds spent, and the rule that ended the run."""
    steps, losses, seconds = run["steps"], run["losses"], run["seconds"]
    forecasts, overhead = run.setdefault("forecasts", {}), 0.0
    if isinstance(stopper, _stopping.CurveEnsembleStopper):
        forecast = stopper._sample_best_losses

        def sample_with_cache(progress: Progress) -> np.ndarray:
            """Cache forecasts across run orders, but count their time on each use."""
            nonlocal overhead
            if len(progress.steps) in forecasts:
                overhead += forecasts[len(progress.steps)][1]
            else:
                forecast_start_time = time.process_time()
                forecasts[len(progress.steps)] = (
                    forecast(progress),
                    time.process_time() - forecast_start_time,
                )
            return forecasts[len(progress.steps)][0]

        stopper._sample_best_losses = sample_with_cache
    start_time, annealed = time.process_time(), run["family"] == "network"
    stop: Stop | None = None
    for point_count in range(1, len(steps) + 1):
        remaining_seconds = seconds[-1] - seconds[point_count - 1]
        if stop := stopper.check(
            Progress(
                steps[:point_count],
                losses[:point_count],
                steps[-1],
                loss_threshold,
                remaining_seconds,
                annealed,
            )
        ):
            break
    overhead += time.process_time() - start_time
    return point_count, seconds[point_count - 1] + overhead, stop.rule if stop else ""


def replay_search(
    runs: list[dict], create_stopper: Callable[..., _stopping.Stopper] | None
) -> SearchResult:
    fourth_best_loss = sorted(min(run["losses"]) for run in runs)[3]
    finished: dict[str, list[FinishedRun]] = {run["family"]: [] for run in runs}
    results, durations, test_losses, responsible_rules = [], [], [], []
    for run in runs:
        point_count, seconds, rule = len(run["steps"]), run["seconds"][-1], ""
        if create_stopper:
            loss_threshold = sorted(results)[2][0] if len(results) >= 3 else None
            finished_runs = tuple(finished[run["family"]])
            stopper = create_stopper(
                seed=0, finished=finished_runs, settings=run["settings"], all_losses=run["losses"]
            )
            point_count, seconds, rule = replay_run(run, stopper, loss_threshold)
        losses = run["losses"][:point_count]
        finished[run["family"]].append(
            FinishedRun(run["steps"][:point_count], losses, run["settings"])
        )
        results.append((min(losses), run["test"][losses.index(min(losses))]))
        durations.append(seconds)
        test_losses.append(min(results)[1])
        if min(run["losses"]) < fourth_best_loss <= min(losses):
            responsible_rules.append(rule)
    pruned_count = sum(rule not in ("patience", "overfitting") for rule in responsible_rules)
    return SearchResult(
        np.cumsum(durations), np.array(test_losses), len(responsible_rules), pruned_count
    )


class DatasetReplay:
    """One table's recorded runs in `order_count` random orders, and its target test loss."""

    def __init__(self, runs: list[dict], order_count: int) -> None:
        rng = np.random.default_rng(0)
        self.orders = [[runs[i] for i in rng.permutation(len(runs))] for _ in range(order_count)]
        unstopped = [replay_search(order, None) for order in self.orders]
        initial_loss, self.final_loss = np.mean(
            [result.test_losses[[0, -1]] for result in unstopped], axis=0
        )
        self.target = self.final_loss + TARGET_REGRET * abs(initial_loss - self.final_loss)
        self.unstopped_seconds = unstopped[0].seconds[-1]

    def evaluate_rule(self, name: str, options: dict) -> dict:
        accepted = {field.name for field in fields(RULES[name])}

        def create_stopper(**context: object) -> _stopping.Stopper:
            return RULES[name](**{k: v for k, v in (context | options).items() if k in accepted})

        searches = [replay_search(order, create_stopper) for order in self.orders]
        times = np.sort(np.concatenate([result.seconds for result in searches]))
        times = times[times >= max(result.seconds[0] for result in searches)]
        mean_loss = np.mean(
            [s.test_losses[np.searchsorted(s.seconds, times, "right") - 1] for s in searches],
            axis=0,
        )
        times_at_target = times[mean_loss <= self.target]
        return {
            # A rule that misses the target is assigned the time of a search without stopping.
            "to target, s": times_at_target[0] if len(times_at_target) else self.unstopped_seconds,
            "whole search, s": np.mean([result.seconds[-1] for result in searches]),
            "final loss": mean_loss[-1] / self.final_loss,
            "reached": len(times_at_target) > 0,
            "top three lost": np.mean([result.lost_count for result in searches]) / 3,
            "lost to pruning": np.mean([result.pruned_count for result in searches]) / 3,
        }


def evaluate_on_tables(tables: list[DatasetReplay], name: str, options: dict) -> pd.Series:
    results = pd.DataFrame([table.evaluate_rule(name, options) for table in tables])
    return pd.concat([results.iloc[:, :3].apply(gmean), results.iloc[:, 3:].mean()])


def tune_rule(tables: list[DatasetReplay], name: str, trials: int) -> dict:
    """Tune by random search, then coordinate search. `auto` is penalized for lost top-3 runs."""

    def compute_objective(options: dict) -> float:
        result = evaluate_on_tables(tables, name, options)
        excess = max(result["top three lost"] - 0.04, 0) if name == "auto" else 0
        return np.log(result["to target, s"]) + 20 * excess

    history = [
        (compute_objective(o), o)
        for o in ParameterSampler(SPACES[name], trials // 4, random_state=0)
    ]
    history.append((compute_objective({}), {}))
    rng = np.random.default_rng(0)
    changes = [(key, value) for key, values in SPACES[name].items() for value in values]
    for index in np.resize(rng.permutation(len(changes)), trials - len(history)):
        options = min(history, key=lambda trial: trial[0])[1] | dict([changes[index]])
        if all(options != previous_options for _, previous_options in history):
            history.append((compute_objective(options), options))
    return min(history, key=lambda trial: trial[0])[1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--rules", nargs="+", default=list(RULES), choices=RULES)
    parser.add_argument("--tune", nargs="+", default=[], choices=SPACES, help="rules to tune first")
    parser.add_argument("--trials", type=int, default=80, help="for each rule that is tuned")
    parser.add_argument("--orders", type=int, default=20)
    args = parser.parse_args()
    test_tables = [
        DatasetReplay(load_recorded_runs(args.recordings, name), args.orders)
        for name in TEST_TABLES
    ]
    tuning_tables = [
        DatasetReplay(load_recorded_runs(args.recordings, name), 10) for name in TUNING_TABLES
    ]
    rows = {}
    for rule in args.rules:
        rows[rule] = evaluate_on_tables(test_tables, rule, {})
        if rule in args.tune:
            best = tune_rule(tuning_tables, rule, args.trials)
            print(
                rule,
                best,
                evaluate_on_tables(tuning_tables, rule, best).round(3).to_dict(),
                flush=True,
            )
            rows[f"{rule}, tuned"] = evaluate_on_tables(test_tables, rule, best)
    print(pd.DataFrame(rows).T.round(4).to_string())
