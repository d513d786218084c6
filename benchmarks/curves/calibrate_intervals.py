"""Fit each prior's `interval_inflation` for 90% coverage. Run it after fit_prior.py.

It uses the tables that fit_prior.py holds out. The printed coverage is cross-fitted: each table is
evaluated with the inflation fitted on the other tables.
"""

from dataclasses import replace

import pandas as pd
from curve_data import Curve, create_parser, load_recorded_curves

from metaml.curves import CurveEnsemble
from metaml.curves._prior import PRIOR_DIRECTORY, compute_extrapolation_weight, load_prior

LEVEL = 0.9


def evaluate_forecast(curve: Curve, seed: int) -> dict:
    x, y = curve.get_prefix(0.25)
    model = CurveEnsemble(False, seed, kind=curve.kind).fit(x, y)
    forecast = model._fitted_forecast
    forecast.prior = replace(forecast.prior, interval_inflation=0.0)
    median, (low, high) = model.predict(curve.x[-1]), model.predict_interval(curve.x[-1], LEVEL)
    residual = curve.y[-1] - median
    relative_excess = max(residual / (high - median), residual / (low - median)) - 1
    return {
        "kind": curve.kind,
        "table": curve.table,
        "required_inflation": relative_excess
        / compute_extrapolation_weight(forecast.curve.normalize_time(curve.x[-1:])).item(),
        "error": abs(residual),
        "baseline_error": abs(y[-1] - curve.y[-1]),
    }


def fit_inflation(results: pd.DataFrame) -> float:
    return round(max(float(results.required_inflation.quantile(LEVEL)), 0.0), 3)


def update_inflations(curves: list[Curve]) -> None:
    """Print the cross-fitted coverage of each kind of `curves`, and save its inflation."""
    results = pd.DataFrame([evaluate_forecast(curve, seed) for seed, curve in enumerate(curves)])
    for (kind, table), held_out in results.groupby(["kind", "table"]):
        others = results[(results.kind == kind) & (results.table != table)]
        results.loc[held_out.index, "covered"] = (
            held_out.required_inflation <= fit_inflation(others)
        ).astype(float)
    for kind, group in [*results.groupby("kind"), ("all", results)]:
        print(
            f"{kind}: {len(group)} curves, coverage {group.covered.mean():.3f} "
            f"({(group.required_inflation <= 0).mean():.3f} without inflation), "
            "error / baseline error "
            f"{group.error.median() / group.baseline_error.median():.3f}"
        )
        if kind != "all":
            replace(load_prior(kind), interval_inflation=fit_inflation(group)).save(
                PRIOR_DIRECTORY / f"{kind}.json"
            )


if __name__ == "__main__":
    recordings = create_parser(__doc__).parse_args().recordings
    update_inflations(load_recorded_curves(recordings, is_test=True))
