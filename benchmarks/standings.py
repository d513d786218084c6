"""Summarize results files: each system against a reference, and metaml against each baseline."""

from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import pandas as pd
from protocol import (
    ERROR_OFFSET,
    build_error_table,
    compute_bootstrap_interval,
    compute_geometric_mean,
    format_ratio_summary,
)

from metaml._core.plots import create_axes

LATENCY_BASELINE = "autogluon-medium 60 s"
INTERVAL_COLUMNS = ["coverage", "lowest_third_coverage", "width_ratio"]


def select_common_runs(results: pd.DataFrame) -> pd.DataFrame:
    """Keep only the splits that every system has run, since splits differ in difficulty."""
    system_counts = results.groupby(["table", "split"])["system"].transform("nunique")
    is_common = system_counts == results["system"].nunique()
    if not is_common.any():
        raise SystemExit("No split has been run by every system. Pass results for the same tables.")
    if not is_common.all():
        counts = results["system"].value_counts()
        print(f"Excluded {(~is_common).sum()} runs: {counts.idxmin()} has only {counts.min()}.")
    return results[is_common]


def summarize_systems(results: pd.DataFrame, reference: str) -> pd.DataFrame:
    errors, rows = build_error_table(results), {}
    for system, runs in results.groupby("system"):
        ratios = (errors[system] / errors[reference]).dropna()
        tolerance = np.maximum(0.5, 0.02 * runs["budget"])
        validation_ratios = (runs["validation_error"] + ERROR_OFFSET) / (
            runs["error"] + ERROR_OFFSET
        )
        rows[system] = {
            "tables": runs["table"].nunique(),
            "error ratio": compute_geometric_mean(ratios),
            "95% interval": "{:.3f} to {:.3f}".format(*compute_bootstrap_interval(ratios)),
            "wins": f"{(ratios < 1).sum()} of {len(ratios)}",
            "regret": compute_geometric_mean(errors[system] / errors.min(axis=1)) - 1,
            "failed runs": runs["error"].isna().sum(),
            "runs over budget": (runs["fit_seconds"] > runs["budget"] + tolerance).sum(),
            "longest fit, s": runs["fit_seconds"].max(),
            "validation over test error": compute_geometric_mean(validation_ratios),
            "median trials": runs["trials"].median(),
            "median row, ms": runs["row_ms"].median(),
            "median rows per second": runs["rows_per_second"].median(),
            "peak memory, MB": runs["peak_mb"].max(),
            "calibration, ms": 1000 * runs["calibration_seconds"].median(),
        }
    return pd.DataFrame(rows)


def summarize_activity(results: pd.DataFrame) -> pd.DataFrame:
    """Return each activity metric's mean over tables, and the fraction of fits where it is > 0."""
    runs = results.dropna(subset="busy").set_index(["system", "table"])
    runs = runs.loc[:, "first_model_seconds":].drop(columns=INTERVAL_COLUMNS, errors="ignore")
    means, nonzero_fractions = (
        values.groupby(["system", "table"]).mean().groupby("system").mean().T
        for values in (runs, runs > 0)
    )
    return means.map("{:.2f}".format) + nonzero_fractions.map(" ({:.0%})".format)


def summarize_intervals(results: pd.DataFrame) -> pd.DataFrame:
    """Summarize the 90% intervals over tables, after averaging each table's splits."""
    runs, rows = results.dropna(subset="coverage"), {}
    for system, system_runs in runs.groupby("system"):
        tables = system_runs.groupby("table")[INTERVAL_COLUMNS].mean()
        coverages, lowest_coverages, width_ratios = (tables[name] for name in INTERVAL_COLUMNS)
        rows[system] = {
            "mean coverage": f"{coverages.mean():.3f}",
            "range over tables": f"{coverages.min():.3f} to {coverages.max():.3f}",
            "mean of the lowest third by width": f"{lowest_coverages.mean():.3f}",
            "its minimum": f"{lowest_coverages.min():.3f} ({lowest_coverages.idxmin()})",
            "width over constant width": format_ratio_summary(width_ratios),
            "narrower": f"{(width_ratios < 1).sum()} of {len(tables)}",
        }
    return pd.DataFrame(rows)


def compare_prediction_times(results: pd.DataFrame) -> pd.DataFrame:
    """Summarize the per-table ratios of metaml's prediction time to `LATENCY_BASELINE`'s."""
    times = results.assign(batch=1 / results["rows_per_second"], row=results["row_ms"])
    times = times.groupby(["system", "table"])[["row", "batch"]].mean()
    metaml_times = times.filter(like="metaml", axis=0)
    return (
        metaml_times.div(times.loc[LATENCY_BASELINE], level="table")
        .groupby("system")
        .agg(format_ratio_summary)
        .T
    )


def compare_with_baselines(errors: pd.DataFrame, reference: str) -> pd.DataFrame:
    metaml_errors = errors.filter(like="metaml")
    baselines = errors.drop(columns=[*metaml_errors, reference], errors="ignore")
    if baselines.empty:
        return pd.DataFrame()
    baselines = baselines.assign(**{"best baseline per table": baselines.min(axis=1)})

    def format_comparison(ratios: pd.Series) -> str:
        return f"{format_ratio_summary(ratios)}, {(ratios < 1).sum()} wins"

    return pd.DataFrame(
        {
            name: baselines.rdiv(metaml_errors[name], axis=0).apply(format_comparison)
            for name in metaml_errors
        }
    )


def plot_error_by_budget(results: pd.DataFrame, reference: str, path: Path) -> None:
    errors, axes = build_error_table(results), create_axes()
    points = results.groupby("system")[["budget"]].first().drop(reference).sort_values("budget")
    points["ratio"] = errors.div(errors[reference], axis=0).apply(compute_geometric_mean)
    for name, system_points in points.groupby(points.index.str.split().str[0]):
        axes.plot(system_points["budget"], system_points["ratio"], "o-", label=name)
    axes.set(xscale="log", xlabel="budget, seconds", ylabel=f"error relative to {reference}")
    axes.set_xticks(budgets := points["budget"].unique(), [f"{budget:g}" for budget in budgets])
    axes.minorticks_off()
    axes.legend()
    axes.figure.savefig(path, dpi=80, bbox_inches="tight")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+")
    parser.add_argument("--reference", default="xgboost")
    parser.add_argument("--plot", type=Path, help="output path for a plot of error by budget")
    arguments = parser.parse_args()
    runs = select_common_runs(pd.concat(map(pd.read_csv, arguments.results), ignore_index=True))
    print(summarize_systems(runs, arguments.reference).to_string(float_format="{:.3f}".format))
    comparisons = compare_with_baselines(build_error_table(runs), arguments.reference)
    if not comparisons.empty:
        print(comparisons.to_string())
    if LATENCY_BASELINE in set(runs["system"]) and "busy" in runs:
        print(compare_prediction_times(runs).to_string())
    if "busy" in runs:
        print(summarize_activity(runs).to_string())
    if "coverage" in runs:
        print(summarize_intervals(runs).to_string())
    if arguments.plot:
        plot_error_by_budget(runs, arguments.reference, arguments.plot)
